"""What Confluent's three converters and Connect's own JSON converter write, read and then repaired."""

import json
from base64 import b64encode
from decimal import Decimal

import pytest

from tests.support.contracts import contract_from, faults
from tests.support.framed import (
    as_json,
    connect_decimal,
    from_avro,
    known,
    message_class,
    record,
    struct,
    to_avro,
)
from tests.support.schema_registry import frame
from validator.contract.model import Format
from validator.formats.codec import ReadOptions
from validator.registry.schema_registry.cache import RegisteredSchema, compile_registered
from validator.transform.repairs import Repair
from validator.validation.checker import Checker

DECIMAL = "org.apache.kafka.connect.data.Decimal"
STOCK = "{name: x, type: map, values: {type: integer, constraints: {minimum: 0}}}"


class Topic:
    """Records with one field `x`, as one converter writes them."""

    def __init__(self, field, settings, write, read, schemas=None):
        self.contract = contract_from(f"envelope: connect\n{settings}\nfields: [{field}]")
        self.options, self.write, self.read = ReadOptions(schemas=schemas), write, read

    def check(self, written):
        event, verdict = Checker(self.contract, self.options).decode_and_check(self.write(written))
        return event["x"], faults(verdict)

    def repair(self, written, *sets, drops=()):
        value, _ = Repair(sets, drops, None, None, self.options).apply(self.contract, self.write(written), ())
        return self.read(value)


def wrapped(field, schema):
    def read(value):
        assert json.loads(value)["schema"] == struct(x=schema)
        return json.loads(value)["payload"]["x"]

    return Topic(field, "", lambda x: as_json({"schema": struct(x=schema), "payload": {"x": x}}), read)


def schemaless(field):
    return Topic(
        field, "", lambda x: as_json({"schema": None, "payload": {"x": x}}), lambda it: json.loads(it)["payload"]["x"]
    )


def json_schema(field, schema):
    optional = {"connect.index": 0, "oneOf": [{"type": "null"}, schema]}
    text = json.dumps({"type": "object", "properties": {"x": optional}})
    schemas = {1: compile_registered(RegisteredSchema(Format.JSON, text, {}))}
    return Topic(
        field, "framing: confluent", lambda x: frame(1, as_json({"x": x})), lambda it: json.loads(it[5:])["x"], schemas
    )


def avro(field, schema):
    row = record("Value", x=["null", schema])
    return Topic(
        field,
        "framing: confluent\nformat: avro",
        lambda x: frame(1, to_avro(row, {"x": x})),
        lambda value: from_avro(row, value[5:])["x"],
        known(row),
    )


def protobuf(field, declaration, read):
    imports = 'import "google/type/date.proto"; import "google/type/timeofday.proto";'
    text = f'syntax = "proto3"; {imports} message V {{ {declaration} }}'
    message = message_class(text, "V")
    return Topic(
        field,
        "framing: confluent\nformat: protobuf",
        lambda x: frame(1, message(x=x).SerializeToString(), b"\0"),
        lambda value: read(message.FromString(value[6:]).x),
        known(text),
    )


def as_lists(*pairs):
    return [list(pair) for pair in pairs]


def as_objects(*pairs):
    return [{"key": key, "value": value} for key, value in pairs]


INTEGER = {"type": "integer", "connect.type": "int32"}
ENTRY = {"type": "object", "properties": {"key": INTEGER, "value": INTEGER}}
MAPS = {
    "wrapped": (
        lambda: wrapped(STOCK, {"type": "map", "keys": {"type": "int32"}, "values": {"type": "int32"}}),
        as_lists,
    ),
    "schemaless": (lambda: schemaless(STOCK), as_lists),
    "json schema": (lambda: json_schema(STOCK, {"type": "array", "connect.type": "map", "items": ENTRY}), as_objects),
    "avro": (lambda: avro(STOCK, {"type": "array", "items": record("MapEntry", key="int", value="int")}), as_objects),
    "protobuf": (
        lambda: protobuf(
            STOCK,
            "repeated XEntry x = 1; message XEntry { int32 key = 1; int32 value = 2; }",
            lambda entries: as_objects(*((it.key, it.value) for it in entries)),
        ),
        as_objects,
    ),
}


@pytest.mark.parametrize(("make", "pairs"), MAPS.values(), ids=MAPS)
def test_a_map_of_pairs_is_checked_and_repaired_by_key(make, pairs):
    topic, written = make(), pairs((10, 3), (11, -1), (12, 0))
    assert topic.check(written) == ({"10": 3, "11": -1, "12": 0}, [("range", "/x/11")])
    assert topic.check([]) == ({}, [])
    assert topic.check(pairs((10, -1), (10, 1)))[1] == [("type", "/x")]
    assert topic.repair(written, "x.11=1") == pairs((10, 3), (11, 1), (12, 0))
    assert topic.repair(written, "x[]=value + 1") == pairs((10, 4), (11, 0), (12, 1))
    assert topic.repair(written, "x.7=1", "x.8=2", drops=["x.10", "x.12", "x.9"]) == pairs((11, -1), (7, 1), (8, 2))
    assert topic.repair(written, "x={'5': 1}") == pairs((5, 1))


def test_pairs_stay_an_array_where_the_contract_or_the_schema_says_so():
    as_map = {"type": "map", "keys": {"type": "int32"}, "values": {"type": "int32"}}
    assert wrapped("{name: x, type: array}", as_map).check([[1, 2]]) == ([[1, 2]], [])
    assert wrapped(STOCK, {"type": "array", "items": {"type": "array"}}).check([[1, 2]])[1] == [("type", "/x")]


def test_the_keys_and_values_of_pairs_keep_their_logical_types():
    day = {"type": "int32", "name": "io.debezium.time.Date"}
    topic = wrapped(
        "{name: x, type: map, values: {type: decimal}}", {"type": "map", "keys": day, "values": connect_decimal(2)}
    )
    assert topic.check([[1, "B88="]]) == ({"1970-01-02": Decimal("19.99")}, [])
    assert topic.repair([[1, "B88="]], "x.1970-01-02=0.01", "x.1970-01-03=0.02") == [[1, "AQ=="], [2, "Ag=="]]


def test_json_schema_converter_names_logical_types_in_titles():
    price = {"type": "number", "title": DECIMAL, "connect.type": "bytes", "connect.parameters": {"scale": "2"}}
    topic = json_schema("{name: x, type: decimal, constraints: {maximum: 19}}", price)
    assert topic.check("B88=") == (Decimal("19.99"), [("range", "/x")])
    assert topic.repair("B88=", "x=0.01") == "AQ=="
    topic = json_schema("{name: x, type: timestamp}", {"type": "integer", "title": "io.debezium.time.MicroTimestamp"})
    assert topic.check(1_000_000) == ("1970-01-01T00:00:01Z", [])
    assert topic.repair(1, "x=timestamp('1970-01-01T00:00:02Z')") == 2_000_000


@pytest.mark.parametrize("text", ['{"$ref": "#"}', "[", '{"title": "order", "properties": {"x": {"type": "integer"}}}'])
def test_a_json_schema_from_elsewhere_names_no_logical_types(text):
    assert compile_registered(RegisteredSchema(Format.JSON, text, {})).connect_schema is None


def test_protobuf_converter_writes_dates_and_times_as_messages():
    topic = protobuf("{name: x, type: date}", "google.type.Date x = 1;", lambda it: (it.year, it.month, it.day))
    assert topic.check({"year": 2001, "month": 5, "day": 17}) == ("2001-05-17", [])
    assert topic.check({"year": 2001, "month": 2, "day": 30})[1] == [("type", "/x")]
    assert topic.repair({"year": 2001}, "x='2002-03-04'") == (2002, 3, 4)
    topic = protobuf("{name: x, type: integer}", "google.type.TimeOfDay x = 1;", lambda it: (it.hours, it.nanos))
    assert topic.check({"hours": 1, "nanos": 5_000_000}) == (3_600_005, [])
    assert topic.repair({"hours": 1}, "x=7200001") == (2, 1_000_000)
    topic = protobuf("{name: x, type: date}", "int32 x = 1;", int)
    assert (topic.check(1), topic.repair(1, "x='1970-01-03'")) == (("1970-01-02", []), 2)


@pytest.mark.parametrize(
    ("scale", "unscaled", "number"), [(127, 5 * 10**126, "0.5"), (-2, 12, "1200")], ids=["127", "-2"]
)
def test_an_avro_decimal_whose_scale_avro_does_not_allow(scale, unscaled, number):
    schema = {"type": "bytes", "connect.name": DECIMAL, "connect.parameters": {"scale": str(scale)}}
    topic = avro("{name: x, type: decimal, constraints: {precision: 6, scale: 1}}", schema)
    assert topic.check(unscaled.to_bytes(60, signed=True)) == (Decimal(number), [])
    assert int.from_bytes(topic.repair(unscaled.to_bytes(60), "x=value * 2"), signed=True) == 2 * unscaled


MICROS = {"type": "int64", "name": "io.debezium.time.MicroTimestamp"}
DAYS = {"type": "int32", "name": "io.debezium.time.Date"}
ZONED = {"type": "string", "name": "io.debezium.time.ZonedTimestamp"}


@pytest.mark.parametrize(
    ("declared", "schema", "last", "first"),
    [
        ("timestamp", MICROS, 9223372036825200000, -9223372036832400000),
        ("timestamp", MICROS, 2**63 - 1, -(2**63)),
        ("timestamp, encoding: epoch_millis", {"type": "int64"}, 9223372036825200, -9223372036832400),
        ("timestamp", ZONED, "infinity", "-infinity"),
        ("date", DAYS, -2147472692, -2147472691),
        ("date", DAYS, 2146033979, -625821272),
    ],
)
def test_postgresql_infinity_is_later_or_earlier_than_any_bound(declared, schema, last, first):
    bound = "2020-01-01" if declared == "date" else "2020-01-01T00:00:00Z"
    topic = wrapped(f"{{name: x, type: {declared}, constraints: {{minimum: '{bound}'}}}}", schema)
    assert (topic.check(last)[1], topic.check(first)[1]) == ([], [("range", "/x")])


def test_infinity_in_avro_and_in_a_double():
    topic = avro("{name: x, type: timestamp}", {"type": "long", "logicalType": "timestamp-millis"})
    assert topic.check(9223372036825200000) == ("9999-12-31T23:59:59Z", [])
    assert ("format", "/x") in topic.check(9223372036825200001)[1]
    topic = wrapped("{name: x, type: number, constraints: {minimum: 0}}", "double")
    assert (topic.check("Infinity")[1], topic.check("-Infinity")[1]) == ([], [("range", "/x")])


def test_a_repair_that_turns_text_into_a_decimal_declares_a_decimal():
    topic = wrapped("{name: x, type: decimal, constraints: {scale: 2}}", "string")
    repair = Repair(["x=decimal(value)"], [], None, None, topic.options)
    value, _ = repair.apply(topic.contract, topic.write("90071992547409.93"), ())
    assert json.loads(value)["schema"]["fields"][0]["name"] == "org.apache.kafka.connect.data.Decimal"
    assert json.loads(value)["payload"]["x"] == b64encode((2**53 + 1).to_bytes(7)).decode()


@pytest.mark.parametrize(("place", "declared"), [("x[]", "bytes"), ("x[0]", "string")])
def test_the_items_of_an_array_become_decimals_only_if_no_text_is_left(place, declared):
    field = "{name: x, type: array, items: {type: decimal}}"
    topic = wrapped(field, {"type": "array", "items": {"type": "string"}})
    repair = Repair([f"{place}=decimal(value)"], [], None, None, topic.options)
    # The second item is also valid base64.
    value, _ = repair.apply(topic.contract, topic.write(["1.5", "1250"]), ())
    assert json.loads(value)["schema"]["fields"][0]["items"]["type"] == declared
