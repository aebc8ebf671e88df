import pytest

from tests.support.avro import array, enum, logical, record
from validator.contract.schemas import AvroSchema
from validator.formats.avro.resolution import layout

PAID, REFUNDED = record("Paid", amount="int"), record("Refunded", amount="int")

ALIKE = {
    "docs, defaults and aliases": (record(a="int"), record(a=("int", {"doc": "x", "default": 1, "aliases": ["b"]}))),
    "the record's name": (record("a.Old", a="int"), record("b.New", a="int")),
    "a primitive in an object": (record(a="int"), record(a={"type": "int"})),
    "a shared type or its twin": (record(a=PAID, b="Paid"), record(a=PAID, b=REFUNDED)),
    "text declared a UUID": (record(a="string"), record(a=logical("string", "uuid"))),
    "a recursive record renamed": (record("A", next=["null", "A"]), record("B", next=["null", "B"])),
}
DIFFERENT = {
    "like fields swapped": (record(a="int", b="int"), record(b="int", a="int")),
    "a field renamed": (record(a="int"), record(b=("int", {"aliases": ["a"]}))),
    "a field added": (record(a="int"), record(a="int", b=(["null", "int"], {"default": None}))),
    "symbols reordered": (enum("A", "B"), enum("B", "A")),
    "branches reordered": (["null", "int"], ["int", "null"]),
    "like records swapped in a union": ([PAID, REFUNDED], [REFUNDED, PAID]),
    "a unit": (logical("long", "timestamp-millis"), logical("long", "timestamp-micros")),
    "a scale": (logical("bytes", "decimal", precision=9, scale=2), logical("bytes", "decimal", precision=9, scale=3)),
    "an array for a map": (array("int"), {"type": "map", "values": "int"}),
    "which record recurs": tuple(record("A", b=record("B", next=["null", name])) for name in "AB"),
}


@pytest.mark.parametrize("case", [*ALIKE, *DIFFERENT])
def test_layouts_are_equal_when_bytes_read_the_same(case):
    first, second = (layout(AvroSchema(schema)) for schema in (ALIKE | DIFFERENT)[case])
    assert (first == second) is (case in ALIKE)
