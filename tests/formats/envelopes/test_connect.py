import json
from base64 import b64encode
from decimal import Decimal

import fastavro.utils
import pytest

from tests.support.contracts import contract_from, faults
from tests.support.framed import (
    as_json,
    change,
    change_schema,
    connect_decimal,
    known,
    message_class,
    record,
    struct,
    to_avro,
)
from tests.support.schema_registry import frame
from validator import ContractError, Validator
from validator.formats.codec import ReadOptions
from validator.validation.checker import NO_EVENT, Checker

UNAVAILABLE = "__debezium_unavailable_value"
DAY = {"type": "int32", "name": "org.apache.kafka.connect.data.Date"}
VARIABLE = {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal"}
ROW = """
fields:
  - {name: id, type: integer, required: true, constraints: {minimum: 1}}
  - {name: bio, type: string, required: true, constraints: {max_length: 5}}
rules:
  - {name: short, check: 'size(event.bio) < 4'}
  - {name: small, check: 'event.id < 100'}
"""


def counted(name):
    return {"type": "int64", "name": name}


def checker(body, *writers, files=None, **options):
    return Checker(contract_from(body, files), ReadOptions(schemas=known(*writers), **options))


@pytest.mark.parametrize(
    ("schema", "written", "declared", "meaning"),
    [
        (connect_decimal(2), "B88=", "decimal", Decimal("19.99")),
        (connect_decimal(2), "+DE=", "number", Decimal("-19.99")),
        (connect_decimal(2), 19.99, "decimal", Decimal("19.99")),
        (connect_decimal(0), "B88=", "integer", 1999),
        (connect_decimal(2), "B88=", "decimal, encoding: string", "19.99"),
        (connect_decimal(2), "B88=", "bytes", "B88="),
        (VARIABLE, {"scale": 3, "value": "B88="}, "decimal", Decimal("1.999")),
        (DAY, 20000, "date", "2024-10-04"),
        (DAY, 20000, "integer", 20000),
        (counted("io.debezium.time.Date"), -1, "date", "1969-12-31"),
        ({"type": "string", "name": "io.debezium.time.IsoDate"}, "2024-10-04Z", "date", "2024-10-04"),
        (counted("org.apache.kafka.connect.data.Timestamp"), 1500, "timestamp", "1970-01-01T00:00:01.5Z"),
        (counted("io.debezium.time.Timestamp"), 1500, "timestamp, encoding: epoch_millis", 1500),
        (counted("io.debezium.time.MicroTimestamp"), 2_000_000, "timestamp, encoding: epoch_millis", 2000),
        (counted("io.debezium.time.NanoTimestamp"), 1, "timestamp", "1970-01-01T00:00:00.000000001Z"),
        (counted("io.debezium.time.MicroTime"), 5, "integer", 5),
        ({"type": "array", "items": DAY}, [0, None], "array", ["1970-01-01", None]),
        ({"type": "map", "values": DAY}, {"a": 0}, "map, values: {type: date}", {"a": "1970-01-01"}),
    ],
)
def test_logical_types(schema, written, declared, meaning):
    check = checker(f"envelope: connect\nfields: [{{name: x, type: {declared}}}]")
    event, verdict = check.decode_and_check(as_json({"schema": struct(x=schema), "payload": {"x": written}}))
    assert (event, faults(verdict)) == ({"x": meaning}, [])


@pytest.mark.parametrize(
    ("schema", "written", "declared"),
    [
        (connect_decimal(2), "not base64", "decimal"),
        (connect_decimal("two"), "B88=", "decimal"),
        (connect_decimal(-999), "B88=", "decimal"),
        (connect_decimal(2), "", "decimal"),
        (DAY, 2**31 - 1, "date"),
        (DAY, True, "date"),
        ("int32", 20000, "date"),
        (counted("io.debezium.time.MicroTimestamp"), 9223372036825200001, "timestamp"),
    ],
)
def test_a_value_that_does_not_fit_its_logical_type(schema, written, declared):
    check = checker(f"envelope: connect\nfields: [{{name: x, type: {declared}}}]").check
    assert faults(check(as_json({"schema": struct(x=schema), "payload": {"x": written}}))) == [("type", "/x")]


@pytest.mark.parametrize(
    "body",
    [
        "fields: [{name: price, type: decimal, constraints: {maximum: 19.99}}, {name: day, type: date}]",
        "schema: row.json",
    ],
)
def test_constraints_and_rules_check_the_meaning(body):
    schema = {
        "properties": {"price": {"type": "number", "maximum": 19.99}, "day": {"type": "string", "format": "date"}}
    }
    rules = "rules: [{name: r, check: 'event.price > 19.0'}]"
    check = checker(f"envelope: connect\n{body}\n{rules}", files={"row.json": json.dumps(schema)}).check
    for price, expected in (("B88=", []), ("B9A=", [("range", "/price")]), ("AQ==", [("rule", "")])):
        payload = {"price": price, "day": 20000}
        assert (
            faults(check(as_json({"schema": struct(price=connect_decimal(2), day=DAY), "payload": payload})))
            == expected
        )


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"id": 1, "bio": "a"}, [("malformed", "")]),
        ({"schema": "x", "payload": {}}, [("malformed", "")]),
        ({"schema": None, "payload": {"id": 1, "bio": "a"}}, []),
        ({"schema": None, "payload": None}, []),
        ({"schema": struct(), "payload": None}, [("type", "")]),
    ],
)
def test_the_wrapper(value, expected):
    assert faults(checker(f"envelope: connect\n{ROW}").check(as_json(value))) == expected


AVRO_ROW = record("Value", id="long", bio=["null", "string"])
PROTO = """syntax = "proto3";
message Envelope {
  message Value { int64 id = 1; optional string bio = 2; }
  Value before = 1; Value after = 2; string op = 3;
}
"""
FILES = {"row.avsc": json.dumps({**AVRO_ROW, "name": "Customer"}), "row.proto": PROTO}


def as_avro(event):
    return frame(1, to_avro(change_schema(AVRO_ROW), event))


def as_protobuf(event):
    return frame(2, message_class(PROTO, "Envelope")(**event).SerializeToString(), b"\0")


WAYS = {
    "json": ("", as_json),
    "wrapped": ("", lambda event: as_json({"schema": struct(after=struct(id="int64")), "payload": event})),
    "framed json": ("framing: confluent", lambda event: frame(3, as_json(event))),
    "avro fields": ("framing: confluent\nformat: avro", as_avro),
    "avro schema": ("framing: confluent\nschema: row.avsc", as_avro),
    "protobuf fields": ("framing: confluent\nformat: protobuf", as_protobuf),
    "protobuf schema": ("framing: confluent\nschema: row.proto#Envelope.Value", as_protobuf),
}


@pytest.mark.parametrize("way", WAYS)
def test_debezium_in_every_format(way):
    body, write = WAYS[way]
    check = checker(f"envelope: debezium\n{body}{ROW}", change_schema(AVRO_ROW), PROTO, None, files=FILES)
    good, bad = {"id": 1, "bio": "a"}, {"id": 0, "bio": "a"}
    cases = [
        *((change(op, good, bad), []) for op in "cur"),
        *((change(op, bad, good), [("range", "/id")]) for op in "cur"),
        (change("d", before={"id": 1}), []),
        (change("t"), []),
        (change("m"), []),
        (change("u", {"id": 1, "bio": UNAVAILABLE}), []),
        (change("u", {"id": 100, "bio": UNAVAILABLE}), [("rule", "")]),
        (change("u", {"id": 1, "bio": "long"}), [("rule", "")]),
        (change("c", {"id": 1}), [("required", "/bio")]),
        (change("c"), [("malformed", "")]),
        (change("x", good), [("malformed", "")]),
    ]
    for event, expected in cases:
        assert faults(check.check(write(event))) == expected, event
        assert faults(check.check_mapping(event)) == expected, event
    assert check.decode_and_check(write(change("d")))[0] is NO_EVENT
    assert check.decode_and_check(write(change("c", good)))[0] == good


@pytest.mark.parametrize(
    ("declared", "placeholder"),
    [
        ("uuid", UNAVAILABLE),
        ("bytes, constraints: {max_length: 2}", b64encode(UNAVAILABLE.encode()).decode()),
        ("array, items: {type: date}", [UNAVAILABLE]),
        ("array, constraints: {max_items: 2}", list(UNAVAILABLE.encode())),
        ("map, values: {type: integer}", {UNAVAILABLE: UNAVAILABLE}),
    ],
)
def test_each_type_of_unavailable_value(declared, placeholder):
    fields = f"fields: [{{name: x, type: {declared}}}]"
    assert checker(f"envelope: debezium\n{fields}").check(as_json(change("u", {"x": placeholder}))).valid
    assert not checker(fields).check(as_json({"x": placeholder})).valid


def test_avro_faults_count_only_in_the_row_that_is_left():
    row = record("Value", id={"type": "string", "logicalType": "uuid"})
    plain = change_schema(record("Value", id="string"))
    check = checker(
        "envelope: debezium\nframing: confluent\nformat: avro\nfields: [{name: id, type: any}]", change_schema(row)
    )
    good, bad = {"id": "6f9619ff-8b86-d011-b42d-00c04fc964ff"}, {"id": "x"}
    assert check.check(frame(1, to_avro(plain, change("u", good, bad)))).valid
    assert check.check(frame(1, to_avro(plain, change("u", {"id": UNAVAILABLE})))).valid
    assert faults(check.check(frame(1, to_avro(plain, change("u", bad, good))))) == [("format", "/id")]


def test_without_a_schema_dates_and_variable_decimals_are_still_read():
    check = checker("envelope: debezium\nfields: [{name: day, type: date}, {name: sum, type: decimal}]")
    event = check.decode_and_check(as_json(change("c", {"day": 20000, "sum": {"scale": 2, "value": "B88="}})))[0]
    assert event == {"day": "2024-10-04", "sum": Decimal("19.99")}


def test_a_change_s_key_is_just_the_key():
    check = checker("envelope: debezium\nfields: [{name: id, type: integer, required: true}]", is_key=True).check
    assert check(b'{"id":1}').valid
    assert check(as_json({"schema": struct(id="int32"), "payload": {"id": 1}})).valid


@pytest.mark.parametrize(
    ("body", "hint"),
    [
        ("schema: row.avsc", "Set 'framing: confluent'"),
        ("fields: [{name: before, type: any}, {name: after, type: any}, {name: op, type: string}]", "Describe only"),
    ],
)
def test_contracts_that_could_pass_no_change_are_rejected(body, hint):
    with pytest.raises(ContractError, match=hint):
        Validator(contract_from(f"envelope: debezium\n{body}", FILES))


@pytest.mark.parametrize(
    ("name", "envelope", "field", "declared", "expected"),
    [
        ("serde-unnested-delete-key-withschema", "connect", "id", "integer", 1004),
        ("serde-unnested-delete-val-withschema", "debezium", "absent", "integer", NO_EVENT),
        ("serde-unnested-order-key-withschema", "connect", "order_number", "integer", 10004),
        ("serde-unnested-order-val-withschema", "debezium", "order_date", "date", "2016-02-21"),
        ("serde-update", "debezium", "first_name", "string", "Anne"),
        ("serde-with-array", "connect", "pay_by_quarter", "array", [10000, 10001, 10002, 10003]),
        ("serde-with-array2", "connect", "tableChanges", "array", []),
        ("serde-with-schema", "debezium", "id", "integer", 1004),
        ("serde-with-schema_geom", "connect", "g", "object", {"wkb": "AQEAAAAAAAAAAADwPwAAAAAAAPA/", "srid": 123}),
        ("unwrap-with-schema", "connect", "order_date", "date", "2016-02-19"),
    ],
)
def test_the_corpus(corpora, name, envelope, field, declared, expected):
    check = checker(f"envelope: {envelope}\nfields: [{{name: {field}, type: {declared}, required: true}}]")
    event, verdict = check.decode_and_check((corpora / f"debezium-envelopes/json/{name}.json").read_bytes())
    assert (event if event is NO_EVENT else event[field], faults(verdict)) == (expected, [])


@pytest.mark.parametrize("name", ["serde-with-schema2", "serde-with-array2", "unwrap-with-schema"])
def test_the_corpus_files_that_are_no_changes(corpora, name):
    value = (corpora / f"debezium-envelopes/json/{name}.json").read_bytes()
    assert faults(checker(f"envelope: debezium{ROW}").check(value)) == [("malformed", "")]


def test_the_corpus_in_avro(corpora):
    path = corpora / "debezium-envelopes/avro/debezium_decimal_bytes_envelope.avsc"
    schema = json.loads(path.read_text())
    contract = contract_from(
        "envelope: debezium\nformat: avro\nframing: confluent\nfields:\n"
        "- {name: probability, type: decimal, constraints: {minimum: 0.75, maximum: 0.75}}\n"
        "- {name: created_at, type: timestamp}\n"
        "rules: [{name: r, check: 'event.created_at == timestamp(\"2024-10-04T00:00:00Z\")'}]"
    )
    row = fastavro.utils.generate_one(schema["fields"][0]["type"][1]) | {"created_at": 20000 * 86_400 * 10**6}
    source = fastavro.utils.generate_one(schema["fields"][2]["type"])
    for unscaled, expected in ((75, []), (76, [("range", "/probability")])):
        row["probability"] = {"scale": 2, "value": bytes([unscaled])}
        value = frame(7, to_avro(schema, {**change("c", row), "source": source}))
        assert faults(Validator(contract, schemas={7: path}).validate(value)) == expected
