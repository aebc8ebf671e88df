import pytest

from tests.support.avro import array, avro_contract, decoder, encode, enum, logical, record, violations_of
from tests.support.contracts import faults
from validator.formats.codec import SchemaMismatch
from validator.validation.checker import Checker

PAID, REFUNDED = record("Paid", amount="int"), record("Refunded", amount="int")


def cents(scale):
    return logical("bytes", "decimal", precision=9, scale=scale)


@pytest.mark.parametrize(
    ("written", "wanted", "data", "event"),
    [
        ("int", "double", b"\x06", 3.0),
        ("int", ["null", "double", "int"], b"\x06", 3),
        ("bytes", "string", b"\x02a", "a"),
        (["null", "int"], "long", b"\x02\x06", 3),
        (enum("A", "B"), enum("B", "C", default="C"), b"\x00", "C"),
        (record("old.Name", a="int"), record("new.Name", a="int"), b"\x02", {"a": 1}),
        (record("Old", a="int"), record("New", a="int") | {"aliases": ["x.Old"]}, b"\x02", {"a": 1}),
        (record("R", a="int", b="int"), record("R", b=("int", {"aliases": ["a"]})), b"\x02\x04", {"a": 1, "b": 2}),
        (record("R"), record("R", raw=("bytes", {"default": "\u00ff"})), b"", {"raw": b"\xff"}),
        (logical("long", "timestamp-millis"), "long", b"\x02", 1),
    ],
)
def test_resolves(written, wanted, data, event):
    resolved = decoder(record(x=written), record(x=wanted)).decode(data)["x"]
    assert (resolved, type(resolved)) == (event, type(event))


@pytest.mark.parametrize(
    ("written", "wanted", "data", "fault"),
    [
        ("long", "int", b"\x02", ("type", "/x")),
        (["null", "int"], "int", b"\x00", ("type", "/x")),
        (array("string"), array("int"), b"\x02\x02a\x00", ("type", "/x/0")),
        ("bytes", logical("string", "uuid"), b"\x02\xff", ("type", "/x")),
        (enum("A", "B"), (enum("B"), {"default": "B"}), b"\x00", ("allowed_values", "/x")),
        (record("R"), record("R", a=["null", "string"]), b"", ("required", "/x/a")),
        (PAID, REFUNDED, b"\x02", ("type", "/x")),
        (logical("long", "timestamp-millis"), logical("long", "timestamp-micros"), b"\x02", ("type", "/x")),
        (cents(2), cents(3), b"\x02\x01", ("type", "/x")),
    ],
)
def test_what_does_not_resolve_is_a_violation_of_the_field(written, wanted, data, fault):
    assert violations_of(decoder(record(x=written), record(x=wanted)).decode, data) == [fault]


def test_a_union_of_like_records_keeps_its_branch():
    reader = [record("Refunded", amount="int", kind=("string", {"default": "refund"})), PAID]
    decode = decoder([PAID, REFUNDED], reader).decode
    assert decode(b"\x00\x02") == {"amount": 1}
    assert decode(b"\x02\x02") == {"amount": 1, "kind": "refund"}


def test_events_do_not_share_a_default():
    decode = decoder(record(), record(tags=(array("string"), {"default": []}))).decode
    decode(b"")["tags"].append("changed")
    assert decode(b"") == {"tags": []}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("rules: [{name: sees_default, check: event.currency == 'EUR'}]", []),
        ("fields: [{name: currency, type: string, required: true}]", [("required", "/currency")]),
        ("additional_fields: reject", [("unknown_field", "/legacy")]),
    ],
)
def test_the_contract_checks_what_an_old_writer_wrote(body, expected):
    old = record(id="int", legacy="string")
    contract = avro_contract(record(id="long", currency=("string", {"default": "EUR"})), body)
    decode = decoder(old, contract.schema.definition, contract.declared).decode
    event = decode(b"\x00\x00\x00\x00\x01" + encode(old, {"id": 1, "legacy": "x"}), 5)
    assert faults(Checker(contract).check_event(event)) == expected


def test_a_fault_within_a_value_of_the_wrong_type_is_reported_too():
    with pytest.raises(SchemaMismatch) as caught:
        decoder(record(x=array(logical("string", "uuid"))), record(x="int")).decode(b"\x02\x02a\x00")
    assert [violation.path for violation in caught.value.violations] == ["/x", "/x/0"]
    assert caught.value.event == {"x": ["a"]}
