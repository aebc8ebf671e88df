import math
import random
import tracemalloc
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from google.protobuf.message import DecodeError

from tests.support.contracts import faults
from tests.support.mutations import mutated
from tests.support.protobuf import (
    EVERYTHING,
    FULL_ORDER,
    official_class,
    proto2,
    proto3,
    proto_contract,
    serialised,
)
from validator import Validator
from validator.contract.timestamps import Instant
from validator.formats.avro.wire import write_varint
from validator.formats.codec import ReadOptions
from validator.formats.protobuf.codec import ProtobufCodec
from validator.formats.protobuf.wire import WireType, write_record
from validator.validation.checker import Checker

ZEROS = {
    "qty": 0,
    "customer_id": 0,
    "note": "",
    "gift": False,
    "status": "UNKNOWN",
    "coupon": None,
    "items": [],
    "counts": {},
    "by_id": {},
    "weight": 0.0,
    "total": 0.0,
    "blob": b"",
    "deltas": [],
    "small": 0,
    "big": 0,
    "codes": [],
    "balance": 0,
    "flags": {},
    "from": [],
}
FULL_EVENT = {
    **{name: FULL_ORDER[name] for name in ("qty", "note", "gift", "status", "tip", "coupon", "counts", "card")},
    **{name: FULL_ORDER[name] for name in ("weight", "total", "deltas", "small", "codes", "extra", "flags", "from")},
    "customer_id": 2**63 - 1,
    "created_at": Instant(1_740_816_000_123_456_789),
    "items": [{"sku": "a", "qty": 1}, {"sku": "", "qty": 0}],
    "by_id": {"-7": {"sku": "b", "qty": 0}},
    "blob": b"\x00\xff",
    "big": 2**64 - 1,
    "balance": -5,
    "parent": ZEROS | {"qty": 1},
    "wait": {"seconds": -1, "nanos": -500_000_000},
}


def number(field, value):
    return write_record(field, WireType.VARINT, write_varint(value))


def sized(field, payload):
    return write_record(field, WireType.SIZED, payload)


def codec(text=EVERYTHING):
    return ProtobufCodec(proto_contract(text).schema, ReadOptions())


def check(value, text=EVERYTHING, body=""):
    return Validator(proto_contract(text, body)).validate(value)


def test_every_kind_of_field_reads_the_same_from_bytes_json_and_its_own_event():
    decoded = codec().decode(serialised(proto_contract(), FULL_ORDER), None)
    assert decoded == FULL_EVENT
    assert decoded["gift"] is True
    assert codec().from_python(FULL_ORDER) == codec().from_python(FULL_EVENT) == FULL_EVENT


def test_no_bytes_are_a_message_of_zeros():
    assert codec().decode(b"", None) == codec().from_python({}) == ZEROS


def test_a_confluent_decimal_is_exact():
    assert codec().decode(sized(24, sized(1, b"\x07\xcf") + number(3, 2)), None)["amount"] == Decimal("19.99")


def test_an_implicit_zero_is_checked_as_zero_and_an_unset_optional_as_missing():
    body = """fields:
      - {name: qty, required: true, constraints: {minimum: 1}}
      - {name: note, required: true}
      - {name: tip, required: true}
      - {name: coupon, required: true}
    """
    expected = [("range", "/qty"), ("required", "/tip"), ("required", "/coupon")]
    assert faults(check(b"", body=body)) == faults(check({"qty": 0}, body=body)) == expected


def test_rules_see_declared_names_and_types():
    body = """rules:
      - {name: big, check: event.customer_id == 9223372036854775807}
      - {name: when, check: "event.created_at > timestamp('2025-03-01T08:00:00.123456788Z')"}
      - {name: paid, check: "event.status == 'PAID' && has(event.tip) && !has(event.voucher)"}
      - {name: light, check: event.weight <= 0.1}
    """
    assert check(serialised(proto_contract(), FULL_ORDER), body=body).violations == ()
    assert [it.rule for it in check(number(6, 1), body=body).violations] == ["big", "paid"]


@pytest.mark.parametrize(
    ("value", "said"),
    [
        (b"\x00\x00\x00\x00\x07\x00\x08\x01", "framing: confluent"),
        (b"\x01" + bytes(range(16)) + b"\x00\x08\x01", "framing: confluent"),
        (b'{"qty": 1}', "like JSON"),
        (number(1, 1) + b"\x00", "start no field"),
        (number(1, 1) + b"\x10", "end of the bytes"),
        (number(4, 2), "no bool holds in field 'gift'"),
        (number(1, 2**40), "no int32 holds in field 'qty'"),
        (number(18, -1), "no uint32 holds"),
        (sized(17, write_varint(2**40)), "no sint32 holds"),
        (b"\x08" + b"\x80" * 11 + b"\x01", "more than 10 bytes"),
        (sized(9, sized(1, b"\xff")), "not UTF-8 in field 'items.sku'"),
        (b"\x4a" + write_varint(2**40), "runs past the end"),
        (sized(20, b"abc"), "ends within a number in field 'codes'"),
        (b"\xa3\x06", "group with no end"),
    ],
)
def test_malformed_bytes_name_their_cause(value, said):
    [violation] = check(value).violations
    assert (violation.code, violation.path) == ("malformed", "")
    assert said in violation.message


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (number(5, 9), [("allowed_values", "/status")]),
        (number(5, -1), [("allowed_values", "/status")]),
        (number(5, 2**32 + 1), [("allowed_values", "/status")]),
        (sized(1, b"3"), [("type", "/qty")]),
        (sized(9, b"") + sized(9, number(1, 5)), [("type", "/items/1/sku")]),
        (sized(10, sized(1, b"k") + sized(2, b"v")), [("type", "/counts/k")]),
        (sized(7, number(1, 1_740_816_000_000)), [("format", "/created_at")]),
        (sized(7, number(2, -1)), [("format", "/created_at")]),
        (sized(7, sized(1, b"2025-03-01")), [("type", "/created_at")]),
        (sized(24, sized(1, b"\x01") + number(3, -(2**31))), [("range", "/amount")]),
        (sized(24, sized(1, b"\x01" * 5000)), [("range", "/amount")]),
        (number(99, 1), []),
    ],
)
def test_a_bad_field_is_named(value, expected):
    assert faults(check(value)) == expected


def test_a_bad_field_is_reported_once_under_a_contract_that_also_checks_it():
    body = """fields:
      - {name: status, required: true, allowed_values: [PAID]}
      - {name: qty, required: true, constraints: {minimum: 1}}
      - {name: created_at, required: true}
    """
    value = sized(1, b"3") + number(5, 9) + sized(7, number(2, -1))
    assert sorted(faults(check(value, body=body))) == [
        ("allowed_values", "/status"),
        ("format", "/created_at"),
        ("type", "/qty"),
    ]


@pytest.mark.parametrize(("policy", "valid"), [("warn", True), ("reject", False)])
def test_unknown_fields_fall_under_additional_fields(policy, valid):
    body = f"additional_fields: {policy}"
    verdict = check(number(99, 1) + sized(9, number(3, 1)), body=body)
    assert sorted(faults(verdict)) == [("unknown_field", "/#99"), ("unknown_field", "/items/0/#3")]
    assert verdict.valid is valid
    assert faults(check({"qyt": 1}, body=body)) == [("unknown_field", "/qyt")]
    assert check(serialised(proto_contract(), FULL_ORDER), body=body).violations == ()


def test_the_last_member_of_a_oneof_wins():
    event = codec().decode(sized(12, b"visa") + sized(13, b""), None)
    assert "card" not in event
    assert event["voucher"] == {"sku": "", "qty": 0}


LEGACY = proto2(
    """required int32 id = 1; optional string name = 2 [default = "x"]; optional Kind kind = 3;
    optional group Box = 4 { required int32 side = 1; } extensions 100 to 199;""",
    "enum Kind { A = 1; } extend Order { optional int32 rank = 100; }",
)
EDITION = """edition = "2023"; message Order {
    int32 id = 1 [features.field_presence = LEGACY_REQUIRED]; int32 qty = 2 [features.field_presence = IMPLICIT];
    int32 tip = 3; Order inner = 4 [features.message_encoding = DELIMITED]; }"""


def test_proto2_has_required_fields_closed_enums_groups_and_extensions():
    value = number(1, 0) + write_record(4, WireType.START_GROUP, number(1, 2)) + number(100, 7)
    assert codec(LEGACY).decode(value, None) == {"id": 0, "box": {"side": 2}, "[shop.rank]": 7}
    broken = number(3, 2) + write_record(4, WireType.START_GROUP, b"")
    assert faults(check(broken, LEGACY)) == [
        ("required", "/id"),
        ("allowed_values", "/kind"),
        ("required", "/box/side"),
    ]
    assert faults(check({}, LEGACY)) == [("required", "/id")]
    assert faults(check(number(1, 0) + sized(2, b"\xff"), LEGACY)) == [("malformed", "")]


@pytest.mark.parametrize("edition", ["2023", "2024"])
def test_an_edition_has_its_features(edition):
    text = EDITION.replace("2023", edition)
    value = number(1, 1) + write_record(4, WireType.START_GROUP, number(1, 2) + number(3, 0))
    assert codec(text).decode(value, None) == {"id": 1, "qty": 0, "inner": {"id": 2, "qty": 0, "tip": 0}}
    assert faults(check(b"", text)) == [("required", "/id")]


CYCLE = {}
CYCLE["parent"] = CYCLE


@pytest.mark.parametrize(
    ("mapping", "expected"),
    [
        ({"qty": 3.0, "status": 2, "created_at": datetime(2025, 3, 1, tzinfo=UTC), "total": "NaN", "tip": None}, []),
        ({"amount": Decimal("19.99"), "by_id": {7: {}}, "flags": {True: "PAID"}, "total": math.inf}, []),
        ({"qty": "3"}, [("type", "/qty")]),
        ({"qty": True}, [("type", "/qty")]),
        ({"qty": 1.5}, [("type", "/qty")]),
        ({"qty": 2**31}, [("range", "/qty")]),
        ({"weight": 1e60}, [("range", "/weight")]),
        ({"status": "LOST"}, [("allowed_values", "/status")]),
        ({"note": "\ud800"}, [("format", "/note")]),
        ({"blob": "!"}, [("format", "/blob")]),
        ({"created_at": "2025-03-01T08:00:00"}, [("format", "/created_at")]),
        ({"items": [None]}, [("type", "/items/0")]),
        ({"items": {}}, [("type", "/items")]),
        ({"by_id": {"x": {}}}, [("type", "/by_id")]),
        ({"card": "visa", "voucher": {}}, [("schema", "/voucher")]),
        ({"extra": {"a": object()}}, [("type", "/extra/a")]),
        ({"amount": Decimal("NaN")}, [("range", "/amount")]),
        (CYCLE, [("too_deep", "")]),
    ],
)
def test_a_mapping_is_checked_as_if_serialised(mapping, expected):
    assert faults(check(mapping)) == expected


@pytest.mark.parametrize(("levels", "expected"), [(100, []), (101, [("too_deep", "")]), (5000, [("too_deep", "")])])
def test_nesting_stops_where_consumers_would(levels, expected):
    value = b""
    for _ in range(levels):
        value = sized(22, value)
    assert faults(check(value)) == expected


def test_unknown_groups_count_as_nesting():
    assert faults(check(b"\xa3\x06" * 100_000)) == [("too_deep", "")]


def test_empty_messages_cannot_claim_unbounded_memory():
    fields = " ".join(f"int64 f{index} = {index};" for index in range(1, 1001))
    validator = Validator(proto_contract(proto3("repeated Wide all = 1;", f"message Wide {{ {fields} }}")))
    value = sized(1, b"") * 500_000
    tracemalloc.start()
    try:
        assert faults(validator.validate(value)) == [("too_large", "")]
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()
    assert validator.validate(sized(1, number(1, 2**60) * 2000)).valid


def test_a_record_over_the_limit_is_rejected():
    checker = Checker(proto_contract(), ReadOptions(max_record_bytes=10))
    assert faults(checker.check(sized(3, b"x" * 9))) == [("too_large", "")]
    assert checker.check(sized(3, b"x" * 8)).valid


@pytest.mark.slow
@pytest.mark.parametrize("text", [EVERYTHING, LEGACY, EDITION], ids=["proto3", "proto2", "edition"])
def test_no_mutation_raises_or_grows_and_none_passes_that_a_consumer_cannot_parse(text):
    rules = "rules: [{name: r, check: 'event.items.all(i, i.qty <= event.qty) && event.weight < event.total'}]"
    limits = "fields: [{name: weight, constraints: {multiple_of: 0.1}}, {name: amount, constraints: {scale: 2}}]"
    contract = proto_contract(text, "additional_fields: warn\n" + (f"{rules}\n{limits}" if text is EVERYTHING else ""))
    seed = number(1, 1) + write_record(4, WireType.START_GROUP, number(1, 2))
    if text is EVERYTHING:
        seed = serialised(contract, FULL_ORDER | {"qty": 5}) + sized(24, sized(1, b"\x07\xcf") + number(3, 2))
    validator, official, rng, codes = Validator(contract), official_class(contract.schema), random.Random(7), set()
    tracemalloc.start()
    try:
        for _ in range(3000):
            value = mutated(seed, rng)
            verdict = validator.validate(value)
            codes.update(it.code for it in verdict.violations)
            codes.add(verdict.valid)
            try:
                assert official.FromString(value).IsInitialized() or not verdict.valid
            except DecodeError:
                assert not verdict.valid
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()
    assert codes >= {True, "malformed", "type", "unknown_field"}
