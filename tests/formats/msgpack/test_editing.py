import json

import pytest
from msgspec import Raw
from msgspec.msgpack import Ext, decode, encode

from tests.support.contracts import contract_from
from validator.formats.codec import ReadOptions
from validator.transform.repairs import Function, Repair, RepairFailed

# Each of these would be written differently by a serialiser that had decoded it.
KEPT = {
    "wide": Raw(b"\xd3" + bytes(8)),
    "single": Raw(b"\xca\x3d\xcc\xcc\xcd"),
    "nanos": Raw(b"\xd7\xff\0\0\0\x04\0\0\0\x01"),
    "long": Raw(b"\xdb\0\0\0\x01a"),
    "ext": Ext(5, b"a"),
    7: float("nan"),
}
SECOND = Ext(-1, (1).to_bytes(8))


def repaired(value, sets=(), drops=(), declared="any", function=None, **options):
    contract = contract_from(f"format: msgpack\nfields: [{{name: x, type: {declared}}}]")
    repair = Repair(sets, drops, function and Function("fix", function), None, ReadOptions(**options))
    return repair.apply(contract, value, ())[0]


@pytest.mark.parametrize(
    ("old", "declared", "assignment", "new"),
    [
        ("7", "integer", "x=int(value)", 7),
        ("2.5", "decimal", "x=decimal(value)", 2.5),
        (2.5, "decimal, encoding: string", "x=value", "2.5"),
        (1, "number", "x=2.0", 2.0),
        (b"a", "bytes", "x=b'bc'", b"bc"),
        (Ext(-9, b"a"), "bytes", "x=b'bc'", Ext(-9, b"bc")),
        (Ext(-1, bytes(4)), "timestamp", "x=timestamp('1970-01-01T00:00:01Z')", SECOND),
        (Ext(-1, bytes(4)), "timestamp", "x='1970-01-01T00:00:01Z'", SECOND),
        ("soon", "timestamp", "x=timestamp('1970-01-01T00:00:01Z')", "1970-01-01T00:00:01Z"),
        (None, "timestamp, encoding: epoch_millis", "x=timestamp('1970-01-01T00:00:01Z')", 1000),
        ([{"n": 1}, {"n": 2}], "any", "x[].n=value * 2", [{"n": 2}, {"n": 4}]),
        ({1: "a"}, "any", "x.2='b'", {1: "a", 2: "b"}),
        (None, "any", "x.a.b=1", {"a": {"b": 1}}),
        (dict.fromkeys("abcdefghijklmno", 0), "any", "x.p=0", dict.fromkeys("abcdefghijklmnop", 0)),
    ],
)
def test_a_new_value_is_written_and_all_others_keep_their_bytes(old, declared, assignment, new):
    assert repaired(encode({"x": old, **KEPT}), [assignment], declared=declared) == encode({"x": new, **KEPT})


def test_drops():
    value = encode({"x": list(range(16)), "junk": {"a": 1}, **KEPT})
    assert repaired(value, drops=["junk", "x[0]", "absent.a", "wide.a"]) == encode({"x": list(range(1, 16)), **KEPT})


def test_a_function_changes_only_what_it_changed():
    assert repaired(encode({"x": 1, **KEPT}), function=lambda event: event | {"x": 2}) == encode({"x": 2, **KEPT})
    assert decode(repaired(b'{"x": 1}', function=json.loads)) == {"x": 1}


def test_setting_a_repeated_key_writes_it_once():
    assert repaired(b"\x82\xa1x\x01\xa1x\x02", ["x=value + 1"], reject_repeated_keys=False) == encode({"x": 3})


@pytest.mark.parametrize("assignment", ["x[3]=1", "x[0].a=1", "x=decimal('0.10000000000000000001')"])
def test_what_cannot_be_written(assignment):
    with pytest.raises(RepairFailed, match="cannot hold"):
        repaired(encode({"x": [1]}), [assignment], declared="decimal")
