"""Avro and Protobuf that are validated while they are read get the verdict that plain Python gives."""

import json
from datetime import date
from decimal import Decimal
from random import Random

import pytest

from tests.support.avro import array, avro_contract, decoder, encode, record
from tests.support.avro_generator import Generator
from tests.support.contracts import contract_from
from tests.support.framed import known
from tests.support.mutations import mutated
from tests.support.protobuf import EVERYTHING, FULL_ORDER, proto3, proto_contract, serialised
from tests.support.twins import StreamingTwins
from validator.contract.timestamps import Instant
from validator.formats.codec import ReadOptions
from validator.validation.checker import Checker
from validator.verdict import Code

FIRST, SECOND = b"\0\0\0\0\1", b"\0\0\0\0\2"
ITEM = record("Item", n="int")
TEXTS = {"type": "map", "values": "string"}
SHORT_LIST = "type: array, constraints: {min_items: 1, max_items: 2}, items: {type: integer, constraints: {maximum: 5}}"
CLOSED = "type: object, additional_fields: reject, fields: [{name: %s, type: integer}]"
NEEDS = "type: object, fields: [{name: %s, type: integer, required: true}]"

# The contract of the field `it`, its type in Avro and in Protobuf, its value, and whether the scan accepts it.
CASES = [
    *(
        ("type: string, constraints: {max_length: 2}", "string", "string", text, len(text) <= 2)
        for text in ("", "ab", "abc", "éé", "ééé", "😀😀")
    ),
    *(("type: string, constraints: {pattern: '^a+$'}", "string", "string", it, it == "aa") for it in ("aa", "a\n", "")),
    ("type: integer", "string", "string", "1", False),
    *(("type: integer, constraints: {minimum: 1}", "long", "int64", number, number > 0) for number in (-1, 0, 1)),
    *(("type: number", "double", "double", number, number == 0.5) for number in (0.5, float("inf"))),
    *(
        (SHORT_LIST, array("int"), "repeated int32", items, is_accepted)
        for items, is_accepted in (([], False), ([1], True), ([1, 5], True), ([1, 6], False), ([1, 2, 3], False))
    ),
    ("type: integer", array("int"), "repeated int32", [1], False),
    ("type: array", "int", "int32", 1, False),
    ("type: string", ITEM, "Item", {"n": 1}, False),
    *((CLOSED % name, ITEM, "Item", {"n": 1}, name == "n") for name in ("n", "other")),
    *((NEEDS % name, ITEM, "Item", {"n": 1}, name == "n") for name in ("n", "other")),
    *(
        (f"type: map, values: {{type: {kind}}}", ITEM, "Item", {"n": 1}, kind == "integer")
        for kind in ("integer", "date")
    ),
    *(
        ("type: map, values: {type: string, allowed_values: [a]}", TEXTS, "map<string, string>", {"k": it}, it == "a")
        for it in ("a", "b")
    ),
    *(("type: string", ["null", "string"], "optional string", it, it is not None) for it in ("a", None)),
]


def framed_twins(wire_format, body, writers, wanted=()):
    return StreamingTwins(contract_from(f"format: {wire_format}\nframing: confluent\n{body}"), wanted, known(*writers))


@pytest.mark.parametrize("wanted", [[], ["it"]])
@pytest.mark.parametrize(("field", "avro", "protobuf", "value", "is_accepted"), CASES)
def test_each_check_in_both_formats(field, avro, protobuf, value, is_accepted, wanted):
    body = f"fields: [{{name: it, required: true, {field}}}]"
    schema = record(it=avro)
    assert framed_twins("avro", body, [schema], wanted).agree_on(FIRST + encode(schema, {"it": value})) is is_accepted
    text = proto3(f"{protobuf} it = 1; message Item {{ int32 n = 1; }}")
    data = serialised(proto_contract(text), {"it": "Infinity" if value == float("inf") else value})
    assert framed_twins("protobuf", body, [text], wanted).agree_on(FIRST + b"\0" + data) is is_accepted


@pytest.mark.parametrize(
    ("fields", "data", "is_accepted"),
    [
        ("repeated int32 it = 1;", b"\x08\x01\x0a\x01\x02", True),
        ("repeated int32 it = 1;", b"\x08\x01\x0a\x02\x02\x03", False),
        ("repeated int32 it = 1;", b"\x08\x01\x0a\x00", False),
        ("repeated int32 it = 1; int32 n = 2;", b"\x08\x01\x10\x01\x08\x01", True),
        ("repeated int32 it = 1; int32 n = 2;", b"\x08\x01\x10\x01\x10\x01", False),
        ("repeated int32 it = 1; oneof n { int32 a = 2; int32 b = 3; }", b"\x08\x01\x18\x01", True),
        ("repeated int32 it = 1; oneof n { int32 a = 2; int32 b = 3; }", b"\x08\x01\x10\x01\x18\x01", False),
        ("repeated int32 it = 1;", b"\x08\x01" + b"\xff" * 9 + b"\x01\x01", False),
        *(
            (
                "repeated int32 it = 1;" + "".join(f"int32 f{n} = {n};" for n in range(2, size + 1)),
                b"\x08\x01",
                size < 257,
            )
            for size in (256, 257)
        ),
    ],
)
def test_protobuf_fields_that_are_written_more_than_once(fields, data, is_accepted):
    twins = framed_twins("protobuf", f"fields: [{{name: it, {SHORT_LIST}}}]", [proto3(fields)])
    assert twins.agree_on(FIRST + b"\0" + data) is is_accepted


@pytest.mark.parametrize(("count", "is_accepted"), [(64, True), (65, False)])
def test_a_required_field_is_missed_among_many(count, is_accepted):
    names = [f"f{number}" for number in range(count)]
    body = "fields: " + json.dumps([{"name": name, "type": "integer", "required": True} for name in names])
    writers = [record(**dict.fromkeys(written, "int")) for written in (names, names[1:])]
    twins = framed_twins("avro", body, writers)
    assert twins.agree_on(FIRST + b"\0" * count) is is_accepted
    assert not twins.agree_on(SECOND + b"\0" * (count - 1))


def test_each_record_is_read_with_its_own_schema():
    body = "fields: [{name: a, type: integer, constraints: {maximum: 1}}]"
    twins = framed_twins("avro", body, [record(a="int", b="int"), record(b="int", a="int")], ["a", "b"])
    in_header = [("other", None), ("__value_schema_id", SECOND)]
    assert [twins.agree_on(prefix + b"\2\4") for prefix in (FIRST, FIRST, SECOND, FIRST)] == [True, True, False, True]
    assert not twins.agree_on(FIRST + b"\2\4", in_header)
    assert twins.agree_on(b"\4\2", in_header)
    assert not twins.agree_on(b"\4\2")


def test_unframed_avro_that_starts_like_a_schema_id_gets_the_hint():
    contract = avro_contract(record(n="int", age="int", name="string"), "framing: confluent")
    validate = Checker(contract, ReadOptions(schemas=known())).streaming_validator([])
    (violation,) = validate(b"\0\x0e\x0eAnnabel", None)[1].violations
    assert violation.code is Code.MALFORMED
    assert "set 'framing: none'" in violation.message


@pytest.mark.parametrize(("written", "is_accepted"), [(1, True), (3, False), (-1, False)])
def test_rules_see_the_event_as_the_readers_schema_has_it(written, is_accepted):
    reader = record(low=("double", {"aliases": ["old"]}), high=("double", {"default": 2.0}))
    body = "framing: confluent\nfields: [{name: low, constraints: {minimum: 0}}]\n"
    contract = avro_contract(reader, body + "rules: [{name: in_order, check: event.low <= event.high}]")
    writer = record(spare="string", old="int")
    twins = StreamingTwins(contract, ["spare", "high"], known(writer))
    assert twins.agree_on(FIRST + encode(writer, {"spare": "a", "old": written})) is is_accepted


def test_unframed_avro_with_a_schema_id_header_is_left_to_the_codec():
    twins = StreamingTwins(avro_contract(record(a="int")), ["a"])
    assert twins.agree_on(b"\2", [("other", b"")])
    assert not twins.agree_on(b"\2", [("__value_schema_id", FIRST)])


@pytest.mark.parametrize("contract", [avro_contract(record(a="string")), proto_contract(proto3("string a = 1;"))])
def test_the_limit_on_a_records_size_holds(contract):
    data = b"\x08text" if contract.format == "avro" else b"\x0a\x03abc"
    verdicts = [
        Checker(contract, ReadOptions(max_record_bytes=limit)).streaming_validator([])(data, None)[1]
        for limit in (5, 4)
    ]
    assert [[it.code for it in verdict.violations] for verdict in verdicts] == [[], [Code.TOO_LARGE]]


TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", bytes: "bytes", Decimal: "decimal"}
TYPES |= {date: "date", Instant: "timestamp", list: "array", dict: "object", type(None): "any"}
BOUNDS = {str: ("min_length", "max_length"), list: ("min_items", "max_items"), int: ("minimum", "maximum")}


def field_for(value, random):
    """Returns the contract of a field that the value mostly fits, often only just."""
    if random.random() < 0.02:
        return {"type": random.choice(["string", "integer", "array", "any"])}
    field = {"type": TYPES[type(value)], "nullable": random.random() < 0.9}
    if type(value) in BOUNDS and random.random() < 0.3:
        size = value if type(value) is int else len(value)
        field["constraints"] = {random.choice(BOUNDS[type(value)]): size + (random.random() < 0.2)}
    if type(value) is list and value and random.random() < 0.7:
        field["items"] = field_for(random.choice(value), random)
    return field | fields_for(value, random) if type(value) is dict else field


def fields_for(event, random):
    names = [name for name in event if name.isidentifier() and name.isascii() and random.random() < 0.9]
    fields = [{"name": name, "required": random.random() < 0.5} | field_for(event[name], random) for name in names]
    fields.append({"name": "absent", "type": "string", "required": random.random() < 0.05})
    fields = random.sample(fields, len(fields)) if random.random() < 0.3 else fields
    return {"fields": fields, "additional_fields": random.choice(["allow", "allow", "allow", "reject", "warn"])}


def accepted_among(wire_format, writer, event, records, random):
    """Counts the records, and the damaged copies of them, that the scan accepts under a contract made for `event`."""
    body = "\n".join(f"{key}: {json.dumps(value)}" for key, value in fields_for(event, random).items())
    twins = framed_twins(wire_format, body, [writer], random.sample(list(event), random.randint(0, 1)))
    prefix = FIRST + b"\0" * (wire_format == "protobuf")
    damaged = [mutated(records[0], random) for _ in range(20)]
    return sum(twins.agree_on(prefix + data) for data in [*records, *damaged])


def test_any_avro_schema_under_any_contract():
    accepted = []
    for seed in range(150):
        generator = Generator(Random(seed))
        schema = generator.record()
        records = [encode(schema, generator.value(schema)) for _ in range(5)]
        accepted.append(accepted_among("avro", schema, decoder(schema).decode(records[0]), records, generator.random))
    assert 30 < sum(map(bool, accepted)) < 140


def test_any_protobuf_message_under_any_contract():
    random, accepted, decode = Random(1), [], Checker(proto_contract()).decode_and_check
    for _ in range(40):
        chosen = [dict(random.sample(list(FULL_ORDER.items()), random.choice([1, 5, 20]))) for _ in range(5)]
        records = [serialised(proto_contract(), fields) for fields in chosen]
        accepted.append(accepted_among("protobuf", EVERYTHING, decode(records[0])[0], records, random))
    assert 4 < sum(map(bool, accepted)) < 38
