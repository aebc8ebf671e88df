"""Repairs. What is written is read back by other libraries, or compared byte for byte."""

import json
from base64 import b64decode, b64encode
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import fastavro
import pytest

from tests.support.contracts import contract_from, faults
from tests.support.framed import (
    as_json,
    change,
    change_schema,
    connect_decimal,
    from_avro,
    known,
    message_class,
    record,
    struct,
    to_avro,
)
from tests.support.schema_registry import frame
from validator.errors import UsageError
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.edits import DROP, Edit, Unwritable, edits_between
from validator.transform.rewriting import Rewriter
from validator.validation.checker import Checker

FIELDS = "fields: [{name: qty, type: integer, required: true, constraints: {minimum: 1}}]"
AVRO = record("Order", qty="int", note="string")
PROTO = 'syntax = "proto3"; message Other {} message Order { int32 qty = 1; string note = 2; }'
FILES = {"order.avsc": json.dumps(AVRO), "order.proto": PROTO}
GUID = UUID(int=7)
ATTRIBUTES = {"specversion": "1.0", "id": "1", "source": "/shop", "type": "order"}
# For each format: how a contract names it, a writer that shares no code with the rewriter, and its tag's parts.
FORMATS = {
    "json": ("", lambda event: json.dumps(event, separators=(",", ":")).encode(), 3, b""),
    "avro": ("schema: order.avsc", lambda event: to_avro(AVRO, event), 1, b""),
    "protobuf": ("schema: order.proto", lambda it: message_class(PROTO, "Order")(**it).SerializeToString(), 2, b"\2\2"),
}


def tools(body, *writers, schema_id=None):
    contract, schemas = contract_from(body, FILES), known(*(writers or (AVRO, PROTO, None)))
    options = ReadOptions(schemas=schemas | {GUID: schemas[1]})
    return Rewriter(contract, options, schema_id), Checker(contract, options)


def rewritten(body, value, changes, *writers, schema_id=None):
    edits = [Edit(path if isinstance(path, tuple) else (path,), new) for path, new in changes.items()]
    return tools(body, *writers, schema_id=schema_id)[0].rewrite(value, None, edits)[0]


def written(wire_format, framing, envelope, event):
    _, write, schema_id, indexes = FORMATS[wire_format]
    tag = b"" if framing == "none" else frame(schema_id, indexes=indexes)
    prefix, headers = (b"", [("__value_schema_id", tag)]) if framing == "header" else (tag, [])
    if envelope == "binary":
        headers += [(f"ce_{name}", text.encode()) for name, text in ATTRIBUTES.items()]
    if envelope != "structured":
        return prefix + write(event), headers
    if wire_format == "json":
        return prefix + write(ATTRIBUTES | {"data": event}), headers
    return FORMATS["json"][1](ATTRIBUTES | {"data_base64": b64encode(prefix + write(event)).decode()}), headers


@pytest.mark.parametrize("envelope", ["none", "binary", "structured"])
@pytest.mark.parametrize("framing", ["none", "prefix", "header"])
@pytest.mark.parametrize("wire_format", FORMATS)
def test_a_repair_gives_the_record_that_the_producer_should_have_sent(wire_format, framing, envelope):
    body = f"{FORMATS[wire_format][0]}\nframing: {'none' if framing == 'none' else 'confluent'}\n"
    rewriter, checker = tools(f"{body}envelope: {'none' if envelope == 'none' else 'cloudevents'}\n{FIELDS}")
    bad, good = (written(wire_format, framing, envelope, {"qty": qty, "note": "kept"}) for qty in (-3, 3))
    assert faults(checker.check(*bad)) == [("range", "/qty")]
    assert rewriter.raw(*bad) == {"qty": -3, "note": "kept"}
    assert rewriter.rewrite(*bad, [Edit(("qty",), 3)]) == good
    assert rewriter.rewrite(*bad, []) == bad
    assert checker.check(*good).valid


def test_json_values_keep_their_exact_text():
    others = b'"big":18446744073709551617,"price":1.10,"e":1E2,"text":"\\u00e9","deep":{"a": [0.1000000000000000001]}'
    value = b'{"qty":"3",' + others + b',"debug":1}'
    assert tools(FIELDS)[0].raw(value, None)["price"].as_tuple() == Decimal("1.10").as_tuple()
    assert rewritten(FIELDS, value, {"qty": 3, "debug": DROP, "absent": DROP}) == b'{"qty":3,' + others + b"}"


@pytest.mark.parametrize(
    ("declared", "new", "text"),
    [
        ("timestamp", datetime(2025, 3, 1, 8, tzinfo=UTC), '"2025-03-01T08:00:00Z"'),
        ("timestamp, encoding: epoch_millis", datetime(2025, 3, 1, 8, tzinfo=UTC), "1740816000000"),
        ("date", date(2025, 3, 1), '"2025-03-01"'),
        ("decimal", Decimal("19.90"), "19.90"),
        ("decimal, encoding: string", 19.99, '"19.99"'),
        ("bytes", b"\xff", '"/w=="'),
    ],
)
def test_a_new_json_value_is_written_as_its_field_declares(declared, new, text):
    assert rewritten(f"fields: [{{name: x, type: {declared}}}]", b"{}", {"x": new}) == b'{"x":%s}' % text.encode()


def test_avro_keeps_union_branches_and_values_that_the_contract_refuses():
    paid, refunded = record("Paid", cents="int"), record("Refunded", cents="int")
    schema = record("Order", qty="int", kind=[paid, refunded], n=["int", "long"], weight="float", at="long")
    event = {"kind": ("Refunded", {"cents": 1}), "n": ("long", 1), "weight": 0.1, "at": 2**62}
    writer = record("Order", **{it["name"]: it["type"] for it in schema["fields"]})
    writer["fields"][-1]["type"] = {"type": "long", "logicalType": "timestamp-millis"}
    value = frame(1, to_avro(schema, event | {"qty": 0}))
    repaired = rewritten(f"format: avro\nframing: confluent\n{FIELDS}", value, {"qty": 1, ("kind", "cents"): 2}, writer)
    assert repaired == frame(1, to_avro(schema, event | {"qty": 1, "kind": ("Refunded", {"cents": 2})}))


@pytest.mark.parametrize(
    ("kind", "new", "read_back"),
    [
        ("int", 3, 3),
        ("double", 3, 3.0),
        (["null", "string"], None, None),
        (["null", "string"], DROP, None),
        (["float", "double"], 0.1, 0.1),
        ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, "B", "B"),
        ({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}, 19.99, Decimal("19.99")),
        ({"type": "int", "logicalType": "date"}, "2025-03-01", date(2025, 3, 1)),
        (
            {"type": "long", "logicalType": "timestamp-micros"},
            "2025-03-01T08:00:00Z",
            datetime(2025, 3, 1, 8, tzinfo=UTC),
        ),
        ({"type": "map", "values": {"type": "array", "items": "int"}}, {"a": [1], "b": []}, {"a": [1], "b": []}),
    ],
)
def test_a_new_avro_value_takes_its_fields_type(kind, new, read_back):
    old, target = record("Order", x="string"), record("Order", x=kind)
    value = frame(1, to_avro(old, {"x": "old"}))
    repaired = rewritten(f"format: avro\nframing: confluent\n{FIELDS}", value, {"x": new}, old, target, schema_id=2)
    assert (repaired[:5], from_avro(target, repaired[5:])) == (frame(2), {"x": read_back})


@pytest.mark.parametrize(
    ("wire_format", "changes", "said"),
    [
        ("avro", {"qty": "SECRET"}, "field 'qty': expected int"),
        ("avro", {"qty": 2**31}, "within 32 bits"),
        ("avro", {"note": DROP}, "no default and cannot be null"),
        ("avro", {"tip": "SECRET"}, "use a schema that has it"),
        ("protobuf", {"qty": "SECRET"}, "expected int32"),
        ("protobuf", {"tip": "SECRET"}, "no such field"),
        ("json", {"qty": float("nan")}, "NaN"),
        *((name, {("qty", "part"): 1}, "no parts") for name in FORMATS),
        *((name, {(): DROP}, "whole event") for name in FORMATS),
    ],
)
def test_what_the_record_cannot_hold_is_refused_without_the_value(wire_format, changes, said):
    body, write, *_ = FORMATS[wire_format]
    with pytest.raises(Unwritable, match=said) as refusal:
        rewritten(f"{body}\n{FIELDS}", write({"qty": 0, "note": "SECRET"}), changes)
    assert "SECRET" not in str(refusal.value)


def test_avro_moves_to_another_schema_by_the_rules_of_resolution():
    old = record("Order", count="int", weight="float", legacy="string")
    new = record("Order", currency="string", qty="long", weight="double", note=("string", "none"))
    new["fields"][1]["aliases"] = ["count"]
    body, value = (
        f"format: avro\nframing: confluent\n{FIELDS}",
        frame(1, to_avro(old, {"count": 3, "weight": 0.5, "legacy": "x"})),
    )
    repaired = rewritten(body, value, {"currency": "EUR", "legacy": DROP}, old, new, schema_id=2)
    assert repaired == frame(2, to_avro(new, {"currency": "EUR", "qty": 3, "weight": 0.5}))
    for changes, said in (({"currency": "EUR"}, "lacks a field that has a value"), ({"legacy": DROP}, "needs a value")):
        with pytest.raises(Unwritable, match=said):
            rewritten(body, value, changes, old, new, schema_id=2)


def test_protobuf_moves_to_the_message_of_the_same_name_in_another_schema():
    body, value = f"format: protobuf\nframing: confluent\n{FIELDS}", frame(1, b"\x08\x03\x98\x06\x01", b"\2\2")
    new = 'syntax = "proto3"; package v2; message Order { int64 qty = 1; string currency = 3; }'
    repaired = rewritten(body, value, {"currency": "EUR"}, PROTO, new, schema_id=2)
    assert repaired == frame(2, b"\x08\x03\x98\x06\x01\x1a\x03EUR", b"\0")
    zigzag = new.replace("int64", "sint64")
    with pytest.raises(Unwritable, match="would misread"):
        rewritten(body, value, {}, PROTO, zigzag, schema_id=2)
    assert rewritten(body, value, {"qty": 3}, PROTO, zigzag, schema_id=2) == frame(2, b"\x08\x06\x98\x06\x01", b"\0")


def test_a_new_id_goes_where_the_old_one_was():
    rewriter, _ = tools(f"schema: order.avsc\nframing: confluent\n{FIELDS}", schema_id=GUID)
    body = to_avro(AVRO, {"qty": 1, "note": ""})
    assert rewriter.rewrite(frame(1, body), [("a", b"b")], []) == (frame(GUID, body), [("a", b"b")])
    assert rewriter.rewrite(body, [("__value_schema_id", frame(1))], []) == (body, [("__value_schema_id", frame(GUID))])


@pytest.mark.parametrize(
    ("framing", "schema_id", "said"),
    [("none", 1, "has no framing"), ("confluent", 99, "known schema"), ("confluent", 2, "which is protobuf")],
)
def test_a_schema_id_that_is_unusable_is_rejected_at_once(framing, schema_id, said):
    with pytest.raises(UsageError, match=said):
        tools(f"schema: order.avsc\nframing: {framing}", schema_id=schema_id)


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("", b"{"),
        ("schema: order.avsc", b"\x02"),
        ("schema: order.proto", b"\x08"),
        ("schema: order.avsc\nframing: confluent", frame(99, b"\x02\0")),
        ("envelope: debezium", as_json(change("d", before={"qty": 0}))),
        ("envelope: cloudevents", b"[]"),
        ("envelope: cloudevents\nframing: confluent", frame(3, b"[]")),
    ],
)
def test_a_record_with_no_event_cannot_be_repaired(body, value):
    with pytest.raises(DecodeError):
        rewritten(f"{body}\n{FIELDS}", value, {"qty": 1})


@pytest.mark.parametrize("framing", ["none", "confluent"])
def test_json_in_base64_stays_there(framing):
    prefix = frame(3) if framing == "confluent" else b""
    value = prefix + as_json(ATTRIBUTES | {"data_base64": b64encode(b'{"qty":0}').decode()})
    repaired = rewritten(f"framing: {framing}\nenvelope: cloudevents\n{FIELDS}", value, {"qty": 1})
    assert b64decode(json.loads(repaired.removeprefix(prefix))["data_base64"]) == b'{"qty":1}'


def test_connect_gets_its_carrying_forms_and_a_schema_that_fits():
    day = {"type": "int32", "name": "org.apache.kafka.connect.data.Date"}
    schema = struct(qty="string", price=connect_decimal(2), day=day, debug="string")
    value = as_json({"schema": schema, "payload": {"qty": "3", "price": "AQ==", "day": 0, "debug": "x"}})
    rewriter, checker = tools(f"envelope: connect\n{FIELDS}")
    raw = rewriter.raw(value, None)
    assert raw == {"qty": "3", "price": Decimal("0.01"), "day": "1970-01-01", "debug": "x"}
    edits = edits_between(raw, {"qty": 3, "price": 19.99, "day": date(2024, 10, 4), "gift": True})
    repaired, _ = rewriter.rewrite(value, None, edits)
    optional = {name: {"type": name, "optional": True} for name in ("int64", "boolean")}
    assert json.loads(repaired) == {
        "schema": struct(qty=optional["int64"], price=connect_decimal(2), day=day, gift=optional["boolean"]),
        "payload": {"qty": 3, "price": "B88=", "day": 20000, "gift": True},
    }
    assert checker.check(repaired).valid
    with pytest.raises(Unwritable, match="fits the scale"):
        rewriter.rewrite(value, None, [Edit(("price",), 19.999)])


CHANGES = 'syntax = "proto3"; message Envelope { Order before = 1; Order after = 2; string op = 3; }' + PROTO[18:]


@pytest.mark.parametrize(
    ("body", "write"),
    [
        ("", FORMATS["json"][1]),
        ("", lambda event: FORMATS["json"][1]({"schema": struct(after=struct(qty="int32")), "payload": event})),
        ("framing: confluent\nschema: order.avsc", lambda event: frame(1, to_avro(change_schema(AVRO), event))),
        (
            "framing: confluent\nformat: protobuf",
            lambda event: frame(2, message_class(CHANGES, "Envelope")(**event).SerializeToString(), b"\0"),
        ),
    ],
)
def test_of_a_debezium_change_only_the_row_after_it_is_edited(body, write):
    bad, good = {"qty": -3, "note": "kept"}, {"qty": 3, "note": "kept"}
    value = write(change("u", bad, bad))
    repaired = rewritten(f"envelope: debezium\n{body}\n{FIELDS}", value, {"qty": 3}, change_schema(AVRO), CHANGES)
    assert repaired == write(change("u", good, bad))


def test_the_edits_between_two_events_touch_only_what_differs():
    nan = float("nan")
    old = {"same": nan, "gone": 1, "list": [1, 2], "longer": [], "type": 1}
    new = {"same": nan, "list": [1, 3], "longer": [1], "type": True, "new": {}}
    assert {edit.path: edit.value for edit in edits_between(old, new)} == {
        ("gone",): DROP,
        ("list", 1): 3,
        ("longer",): [1],
        ("type",): True,
        ("new",): {},
    }


def test_real_alerts_validate_when_framed_and_a_repair_changes_only_its_field(corpora):
    alerts = 0
    for file in sorted((corpora / "fink-ztf-avro/alerts").iterdir()):
        with file.open("rb") as stream:
            reader = fastavro.reader(stream)
            schema, events = json.loads(reader.metadata["avro.schema"]), list(reader)
        rewriter, checker = tools("format: avro\nframing: confluent\nfields: [{name: objectId, type: string}]", schema)
        for event in events:
            value, expected = (frame(1, to_avro(schema, it)) for it in (event, event | {"objectId": "ZTF"}))
            assert checker.check(value).valid
            assert rewriter.rewrite(value, None, [Edit(("objectId",), "ZTF")])[0] == expected
            alerts += 1
    assert alerts == 18
