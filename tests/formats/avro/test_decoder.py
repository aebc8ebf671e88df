import struct
from datetime import date
from decimal import Decimal

import pytest

from tests.support.avro import array, decoder, encode, enum, logical, record, violations_of
from validator.contract.timestamps import Instant
from validator.formats.avro.wire import write_long
from validator.formats.codec import MAX_DEPTH, DecodeError, SchemaMismatch
from validator.verdict import MAX_VIOLATIONS

MONEY = logical("bytes", "decimal", precision=4, scale=2)
INTS_BY_NAME = {"type": "map", "values": "int"}
CHAIN = record("Link", next=["null", "Link"])


@pytest.mark.parametrize(
    ("kind", "data", "found"),
    [
        ("int", b"\x02\x00", "1 more byte after"),
        (enum("A", "B"), b"\x01", "enum index"),
        (enum("A", "B"), b"\x04", "enum index"),
        (["null", "int"], b"\x01", "union index"),
        (["null", "int"], b"\x04", "union index"),
        ([], b"\x00", "union index"),
        ("boolean", b"\x02", "boolean"),
        ("int", write_long(2**40), "32 bits"),
        ("int", write_long(2**31), "32 bits"),
        ("long", b"\x80" * 11 + b"\x00", "10 bytes"),
        ("long", b"\xff" * 9 + b"\x02", "64 bits"),
        ("long", b"\x80", "end of the bytes"),
        ("string", b"\x01", "negative length"),
        ("string", b"\x06ab", "end of the bytes"),
        ("string", b"\x02\xff", "not UTF-8"),
        ("bytes", write_long(2**60), "past the end"),
        ("double", b"\x00" * 7, "end of the bytes"),
        ({"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"}, b"short", "end of the bytes"),
        (array("int"), write_long(2**40), "more items than"),
        (array("int"), b"\x01\x04\x02\x00\x00", "not the size it claims"),
    ],
)
def test_rejects_what_lenient_readers_take(kind, data, found):
    with pytest.raises(DecodeError, match=found) as caught:
        decoder(record(x=kind)).decode(data)
    assert caught.value.violation.code == "malformed"


def test_names_the_field_in_which_the_bytes_went_wrong():
    with pytest.raises(DecodeError, match=r"in field 'address\.verified'"):
        decoder(record(id="int", address=record("Address", verified="boolean"))).decode(b"\x02\x07")


@pytest.mark.parametrize(
    ("kind", "data", "event"),
    [
        ("float", struct.pack("<f", 0.1), 0.1),
        ("float", struct.pack("<f", 16777216), 16777216.0),
        ("float", b"\xff\xff\x7f\x7f", 3.4028235e38),
        ("float", b"\x01\x00\x00\x00", 1e-45),
        ("double", struct.pack("<d", 0.1 + 0.2), 0.1 + 0.2),
        ("long", write_long(-(2**63)), -(2**63)),
        (["null", "int"], b"\x82\x00\x06", 3),
        (array("int"), b"\x03\x04\x02\x04\x02\x06\x00", [1, 2, 3]),
        (INTS_BY_NAME, b"\x04\x02a\x02\x02b\x04\x00", {"a": 1, "b": 2}),
        (MONEY, b"\x04\x07\xcf", Decimal("19.99")),
        (logical("int", "date"), write_long(20000), date(2024, 10, 4)),
        (logical("long", "timestamp-nanos"), write_long(1_000_000_001), Instant(1_000_000_001)),
        (logical("long", "local-timestamp-millis"), write_long(-1), Instant(-(10**6))),
        (logical("int", "time-millis"), write_long(86_399_999), 86_399_999),
        (logical("fixed", "uuid", name="Id", size=16), bytes(16), "00000000-0000-0000-0000-000000000000"),
        (logical("long", "no-such-type"), b"\x02", 1),
    ],
)
def test_reads(kind, data, event):
    assert decoder(record(x=kind)).decode(data) == {"x": event}


@pytest.mark.parametrize(
    ("kind", "data", "code", "words"),
    [
        (logical("string", "uuid"), b"\x0eorder-7", "format", "UUID"),
        (logical("long", "timestamp-millis"), write_long(1_740_000_000 * 10**6), "format", "may be in microseconds"),
        (logical("long", "timestamp-micros"), write_long(1_740_000_000 * 10**9), "format", "may be in nanoseconds"),
        (logical("int", "date"), write_long(2**31 - 1), "format", "years 1 to 9999"),
        (logical("int", "time-millis"), write_long(86_400_000), "format", "time of day"),
        (MONEY, b"\x04\x27\x10", "range", "4 digits"),
        (MONEY, b"\x00", "type", "no bytes"),
    ],
)
def test_a_logical_fault_names_its_field_and_leaves_the_rest_readable(kind, data, code, words):
    schema = record(rows={"type": "map", "values": array(record("Row", x=kind))}, after="int")
    with pytest.raises(SchemaMismatch) as caught:
        decoder(schema).decode(b"\x02\x06a/b\x02" + data + b"\x00\x00\x0e")
    [violation] = caught.value.violations
    assert (violation.code, violation.path) == (code, "/rows/a~1b/0/x")
    assert words in violation.message
    assert caught.value.event["after"] == 7


def test_faults_are_capped_and_counted():
    with pytest.raises(SchemaMismatch) as caught:
        decoder(array(logical("string", "uuid"))).decode(encode(array("string"), ["x"] * 500))
    assert (len(caught.value.violations), caught.value.total) == (MAX_VIOLATIONS, 500)


def doubling(levels):
    schema = record("R0")
    for level in range(1, levels):
        schema = record(f"R{level}", left=schema, right=f"R{level - 1}")
    return schema


@pytest.mark.parametrize(
    ("schema", "data", "code"),
    [
        (array("null"), write_long(2**40) + b"\x00", "too_large"),
        (array(record()), write_long(2**40) + b"\x00", "too_large"),
        (array(array("null")), write_long(50) + (write_long(90_000) + b"\x00") * 50 + b"\x00", "too_large"),
        (doubling(60), b"", "too_large"),
        (CHAIN, b"\x02" * MAX_DEPTH + b"\x00", "too_deep"),
        (CHAIN, b"\x02" * 100_000, "too_deep"),
        (record("Loop", again="Loop"), b"", "too_deep"),
    ],
    ids=["nulls", "empty records", "many arrays", "doubling", "one too deep", "far too deep", "endless"],
)
def test_a_few_bytes_cannot_claim_much(schema, data, code):
    assert violations_of(decoder(schema).decode, data) == [(code, "")]


def test_the_limits_themselves_are_allowed():
    assert violations_of(decoder(CHAIN).decode, b"\x02" * (MAX_DEPTH - 1) + b"\x00") == []
    assert decoder("string", max_record_bytes=3).decode(b"\x04ab") == "ab"
    assert violations_of(decoder("string", max_record_bytes=3).decode, b"\x06abc") == [("too_large", "")]


def test_repeated_map_keys_are_rejected():
    decode = decoder(INTS_BY_NAME).decode
    assert violations_of(decode, b"\x04\x02a\x02\x02a\x04\x00") == [("malformed", "")]
    assert decoder(INTS_BY_NAME, reject_repeated_keys=False).decode(b"\x04\x02a\x02\x02a\x04\x00") == {"a": 2}


def test_schemas_larger_than_python_can_nest():
    schema, value = "int", 1
    for _ in range(40):
        schema, value = ["null", array(schema)], [value]
    assert decoder(schema).decode(encode(schema, value)) == value
    union = [record(f"R{index}", **{f"f{index}": "int"}) for index in range(300)]
    assert decoder(union).decode(write_long(299) + b"\x02") == {"f299": 1}
    assert violations_of(decoder(union).decode, write_long(300) + b"\x02") == [("malformed", "")]


def test_names_in_a_schema_stay_text():
    name = "a'\"\n{b}\\"
    assert decoder(record(name, **{name: enum(name)})).decode(b"\x00") == {name: name}


def test_reads_a_body_after_a_prefix():
    assert decoder(record(x="int")).decode(b"\x00\x00\x00\x00\x09\x06", 5) == {"x": 3}
