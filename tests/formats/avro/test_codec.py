from datetime import UTC, date, datetime, time
from decimal import Decimal
from enum import StrEnum
from uuid import UUID

import pytest

from tests.support.avro import array, avro_contract, container, encode, enum, logical, record
from tests.support.contracts import faults
from validator import Validator
from validator.contract.schemas import AvroSchema
from validator.formats.avro.codec import AvroCodec
from validator.formats.avro.wire import write_long
from validator.formats.codec import ReadOptions

ORDER = record(id="long", note="string", quantity="int")
BODY = encode(ORDER, {"id": 7, "note": "secret", "quantity": 2})
MONEY = logical("bytes", "decimal", precision=4, scale=2)
MILLIS = logical("long", "timestamp-millis")
PAYMENT = [record("Paid", amount="int"), record("Refunded", amount="int", reason="string")]
Letter = StrEnum("Letter", {"FIRST": "A"})


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        (b"\x00\x00\x00\x00\x01" + BODY, "found Confluent framing. If the producer uses a Schema Registry, set 'fram"),
        (b"\x01" + bytes(range(16)) + BODY, "found Confluent framing"),
        (b"\x00\x00\x00\x00\x01 of another schema", "starts like Confluent framing"),
        (b"\xc3\x01" + bytes(8) + BODY, "single-object"),
        (container(ORDER, []), "container file"),
        (b'{"id": 7, "note": "secret"}', "JSON"),
        (b"", "empty value"),
    ],
)
def test_bytes_in_another_wrapping_are_malformed_with_a_hint(value, hint):
    verdict = Validator(avro_contract(ORDER)).validate(value)
    assert faults(verdict) == [("malformed", "")]
    assert hint in verdict.violations[0].message
    assert "secret" not in verdict.violations[0].message


def test_a_record_that_starts_with_zeros_is_not_taken_for_a_framed_one():
    assert Validator(avro_contract(ORDER)).validate(bytes(3)).valid


@pytest.mark.parametrize(("value", "expected"), [(0.1, []), (0.10000001, [("range", "/x")])])
def test_a_float_is_checked_as_the_number_that_was_meant(value, expected):
    schema = record(x="float")
    validator = Validator(avro_contract(schema, "fields: [{name: x, type: number, constraints: {maximum: 0.1}}]"))
    assert faults(validator.validate(encode(schema, {"x": value}))) == expected
    assert faults(validator.validate({"x": value})) == expected


def test_a_logical_fault_is_reported_once_beside_the_others():
    body = "fields: [{name: id, type: uuid, required: true}, {name: n, type: integer, constraints: {minimum: 1}}]"
    validator = Validator(avro_contract(record(id=logical("string", "uuid"), n="int"), body))
    assert faults(validator.validate(b"\x0eorder-7\x00")) == [("format", "/id"), ("range", "/n")]


@pytest.mark.parametrize(
    ("kind", "mapping"),
    [
        (MONEY, {"x": Decimal("-19.9")}),
        (logical("fixed", "decimal", name="Money", size=4, precision=8, scale=2), {"x": Decimal("1.28")}),
        (MILLIS, {"x": datetime(2025, 3, 1, 8, 0, 0, 123456, UTC)}),
        (MILLIS, {"x": 1_740_000_000_000}),
        (logical("long", "local-timestamp-micros"), {"x": datetime.fromisoformat("2025-03-01T08:00")}),
        (logical("int", "date"), {"x": date(2024, 10, 4)}),
        (logical("long", "time-micros"), {"x": time(8, 30, 0, 5)}),
        (logical("string", "uuid"), {"x": UUID(int=5)}),
        (enum("A"), {"x": Letter.FIRST}),
        (["float", "double"], {"x": 0.123456789012}),
        ("double", {"x": 3}),
        (array("int"), {"x": (1, 2)}),
        (("int", {"default": 4}), {}),
        (["null", "int"], {}),
        ("int", {"x": 1, "left_out": 2}),
        (PAYMENT, {"x": {"amount": 1, "reason": "late"}}),
        (PAYMENT, {"x": ("Paid", {"amount": 1, "reason": "late"})}),
    ],
)
def test_a_mapping_gives_the_event_of_its_serialised_form(kind, mapping):
    codec = AvroCodec(AvroSchema(record(x=kind)), ReadOptions())
    assert repr(codec.from_python(mapping)) == repr(codec.decode(encode(record(x=kind), mapping), None))


@pytest.mark.parametrize(
    ("kind", "value", "fault"),
    [
        ("int", None, ("required", "/x")),
        ("int", True, ("type", "/x")),
        ("int", "3", ("type", "/x")),
        ("int", 2**31, ("range", "/x")),
        ("float", 1e39, ("type", "/x")),
        ("double", 10**400, ("type", "/x")),
        ("string", "\ud800", ("format", "/x")),
        ("string", object(), ("type", "/x")),
        ("bytes", "text", ("type", "/x")),
        (enum("A"), "B", ("allowed_values", "/x")),
        ({"type": "fixed", "name": "Two", "size": 2}, b"a", ("length", "/x")),
        ({"type": "map", "values": "int"}, {1: 1}, ("type", "/x")),
        (array("int"), [1, "2"], ("type", "/x/1")),
        (MONEY, Decimal("1.999"), ("range", "/x")),
        (MONEY, Decimal("NaN"), ("type", "/x")),
        (MONEY, Decimal("1e999999999"), ("type", "/x")),
        (MILLIS, datetime.fromisoformat("2025-03-01T08:00"), ("format", "/x")),
        (["null", logical("string", "uuid")], "order-7", ("format", "/x")),
        (["null", "int"], "3", ("type", "/x")),
        (["null", *PAYMENT], {"amount": "1", "reason": "late"}, ("type", "/x/amount")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_mapping_that_cannot_be_serialised_names_each_bad_field(kind, value, fault):
    validator = Validator(avro_contract(record(x=kind, missing="string")))
    assert faults(validator.validate({"x": value})) == [fault, ("required", "/missing")]


@pytest.mark.parametrize(
    ("kind", "declared", "value", "code"),
    [
        (MILLIS, "timestamp", write_long(1_740_000_000 * 10**6), "format"),
        (MILLIS, "timestamp", {"x": datetime.fromisoformat("2025-03-01T08:00")}, "format"),
        (logical("int", "date"), "date", write_long(2**31 - 1), "format"),
        (MONEY, "decimal", b"\x04\x27\x10", "range"),
        (MONEY, "decimal", b"\x00", "type"),
        (MONEY, "decimal", {"x": Decimal("1.999")}, "range"),
        ("double", "number", {"x": 10**400}, "type"),
        ("string", "string", {"x": ["a"]}, "type"),
        ("string", "string", {"x": "\ud800"}, "format"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_contracts_own_fields_and_rules_do_not_repeat_a_fault(kind, declared, value, code):
    body = f"fields: [{{name: x, type: {declared}, required: true}}]\nrules: [{{name: r, check: event.x >= event.x}}]"
    assert faults(Validator(avro_contract(record(x=kind), body)).validate(value)) == [(code, "/x")]


def test_a_mapping_that_holds_itself_is_too_deep():
    loop = {}
    loop["next"] = loop
    validator = Validator(avro_contract(record("Link", next=["null", "Link"])))
    assert faults(validator.validate(loop)) == [("too_deep", "")]
