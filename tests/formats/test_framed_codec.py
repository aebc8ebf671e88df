import json
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID, uuid4

import pytest

from tests.support.contracts import contract_from, faults
from tests.support.framed import known, message_class, record, to_avro
from tests.support.schema_registry import frame
from validator import ContractError, InfrastructureError, Validator
from validator.contract.model import Format
from validator.formats.codec import ReadOptions
from validator.formats.framed_codec import MAX_WRITERS, Writers
from validator.formats.framing import Framer, SchemaRef
from validator.validation.checker import Checker

OLD = record("Order", qty="int", legacy="string")
NEW = record("Order", qty="long", note=("string", "none"))
FIELDS = "fields:\n- {name: qty, type: integer, required: true, constraints: {minimum: 0}}\n"
PROTO = """syntax = "proto3";
message Order { int32 qty = 1; }
message Refund { message Order { string why = 1; int32 qty = 2; } sint32 qty = 1; }
"""
GUID = UUID("6f9619ff-8b86-d011-b42d-00c04fc964ff")


def checker(body, *writers, files=None, **options):
    return Checker(contract_from(f"framing: confluent\n{body}", files), ReadOptions(schemas=known(*writers), **options))


def avro_checker(more="", *writers, **options):
    return checker(f"schema: a.avsc\n{more}", *(writers or (OLD, NEW)), files={"a.avsc": json.dumps(NEW)}, **options)


@pytest.mark.parametrize(("written", "indexes"), [("00", (0,)), ("0202", (1,)), ("040200", (1, 0))])
@pytest.mark.parametrize("schema_id", [7, GUID])
def test_message_indexes(written, indexes, schema_id):
    prefix = frame(schema_id, indexes=bytes.fromhex(written))
    assert Framer(Format.PROTOBUF, ReadOptions()).split(prefix + b"\x08\x01", None) == (prefix, len(prefix))
    assert SchemaRef.parse(prefix) == SchemaRef(schema_id, indexes)
    assert SchemaRef(schema_id, indexes).encode() == prefix


@pytest.mark.parametrize(
    ("wire_format", "kind", "schema", "indexes", "good", "bad"),
    [
        ("avro", "AVRO", record("Order", qty="int"), b"", b"\x02", b"\x01"),
        ("json", "JSON", {"type": "object"}, b"", b'{"qty":1}', b'{"qty":-1}'),
        ("protobuf", "PROTOBUF", PROTO, b"\x02\x02", b"\x08\x02", b"\x08\x01"),
    ],
)
def test_every_form_of_framing(wire_format, kind, schema, indexes, good, bad, schema_registry, no_schema_waits):
    number = schema_registry.add(schema, kind)
    validate = Validator(
        contract_from(f"format: {wire_format}\nframing: confluent\n{FIELDS}"), schema_registry.url
    ).validate
    for schema_id, unknown in ((number, 99), (schema_registry.guid(number), uuid4())):
        tag, other = frame(schema_id, indexes=indexes), frame(unknown, indexes=indexes)
        assert faults(validate(tag + good)) == []
        assert faults(validate(tag + bad)) == [("range", "/qty")]
        assert faults(validate(other + good)) == [("unknown_schema", "")]
        assert faults(validate(good, headers=[("__value_schema_id", other), ("__value_schema_id", tag)])) == []
        assert faults(validate(tag + good, headers={"__value_schema_id": other})) == [("unknown_schema", "")]
        assert faults(validate(tag + good, headers={"__value_schema_id": None, "__key_schema_id": other})) == []
        assert faults(validate(tag + good, headers={"__value_schema_id": b"7"})) == [("malformed", "")]


def test_a_key_has_its_own_header():
    body = to_avro(NEW, {"qty": 1})
    headers = [("__key_schema_id", frame(2)), ("__value_schema_id", frame(99))]
    assert avro_checker(is_key=True).check(body, headers).valid
    assert faults(avro_checker().check(body, headers)) == [("unknown_schema", "")]


def test_old_bytes_are_resolved_and_checked_as_they_were_written():
    value = frame(1, to_avro(OLD, {"qty": 3, "legacy": "x"}))
    event, verdict = avro_checker().decode_and_check(value)
    assert (event, faults(verdict)) == ({"qty": 3, "legacy": "x", "note": "none"}, [])
    assert faults(avro_checker("fields: [{name: note, required: true}]").check(value)) == [("required", "/note")]
    assert faults(avro_checker("additional_fields: reject").check(value)) == [("unknown_field", "/legacy")]


def test_old_protobuf_is_resolved_by_number():
    old = 'syntax = "proto3"; message Order { int32 count = 1; string legacy = 2; }'
    files = {"a.proto": 'syntax = "proto3"; message Order { int64 qty = 1; string note = 3; }'}
    value = frame(1, message_class(old, "Order")(count=3, legacy="x").SerializeToString(), b"\0")
    assert checker("schema: a.proto", old, files=files).decode_and_check(value)[0] == {
        "qty": 3,
        "note": "",
        "legacy": "x",
    }
    strict = "schema: a.proto\nadditional_fields: reject\nfields: [{name: note, required: true}]"
    assert faults(checker(strict, old, files=files).check(value)) == [
        ("required", "/note"),
        ("unknown_field", "/legacy"),
    ]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("00", []),
        ("040200 1005", []),
        ("0204 0801", [("malformed", "")]),
        ("040202", [("malformed", "")]),
        ("01", [("malformed", "")]),
        ("0201", [("malformed", "")]),
        ("feffffff0f", [("malformed", "")]),
        ("", [("malformed", "")]),
    ],
)
def test_indexes_pick_the_message(rest, expected):
    assert faults(checker(f"format: protobuf\n{FIELDS}", PROTO).check(frame(1, bytes.fromhex(rest)))) == expected


@pytest.mark.parametrize("qty", [0, -1, 5])
def test_unframed_avro_is_named_even_if_it_starts_like_a_prefix(qty):
    [violation] = (
        avro_checker().check(to_avro(NEW, {"qty": qty, "note": "long enough to hold a whole GUID"})).violations
    )
    assert violation.code == "malformed"
    assert "'framing: none'" in violation.message


@pytest.mark.parametrize(("wire_format", "value"), [("json", b'{"qty":1}'), ("protobuf", b"\x08\x01"), ("avro", b"")])
def test_unframed_bytes_get_a_hint(wire_format, value):
    [violation] = checker(f"format: {wire_format}\n{FIELDS}").check(value).violations
    assert (violation.code, "'framing: none'" in violation.message) == ("malformed", True)


@pytest.mark.parametrize(
    ("body", "value", "headers"),
    [
        ("schema: a.avsc", frame(2, to_avro(NEW, {"qty": 1})), None),
        ("schema: a.avsc", to_avro(NEW, {"qty": 1}), {"__value_schema_id": frame(GUID)}),
        ("schema: a.proto#Order", frame(1, b"\x08\x01", b"\0"), None),
        (FIELDS, frame(1, b'{"qty":1}'), None),
    ],
)
def test_framed_bytes_get_the_reverse_hint(body, value, headers):
    contract = contract_from(body, {"a.avsc": json.dumps(NEW), "a.proto": PROTO})
    [violation] = Validator(contract).validate(value, headers=headers).violations
    assert (violation.code, "'framing: confluent'" in violation.message) == ("malformed", True)


def test_a_schema_of_another_format_or_one_that_does_not_compile():
    check = avro_checker("", None, record("Order", qty="nonesuch")).check
    assert faults(check(frame(1, b"{}"))) == [("malformed", "")]
    [violation] = check(frame(2, b"\x02")).violations
    assert (violation.code, "unknown type 'nonesuch'" in violation.message) == ("schema", True)


def test_a_schema_of_just_bytes_has_no_length():
    check = checker("schema: a.avsc", {"type": "bytes"}, files={"a.avsc": '"bytes"'})
    assert check.decode_and_check(frame(1, b"abc"))[0] == b"abc"


def test_framed_json_needs_no_registry():
    validate = Validator(contract_from(f"framing: confluent\n{FIELDS}")).validate
    assert validate(frame(12345, b'{"qty":1}')).valid
    assert faults(validate(frame(GUID, b"{}"))) == [("required", "/qty")]


@pytest.mark.parametrize("wire_format", ["avro", "protobuf"])
def test_a_contract_that_needs_a_registry_is_rejected_without_one(wire_format):
    contract = contract_from(f"format: {wire_format}\nframing: confluent\n{FIELDS}")
    with pytest.raises(ContractError, match=r"contract\.yaml.*needs the writers' schemas\. Pass schemas="):
        Validator(contract)
    with pytest.raises(InfrastructureError):
        Checker(contract).check(frame(1, b"\0"))


@pytest.mark.parametrize(
    ("mapping", "expected"),
    [
        ({"at": datetime(2025, 3, 1, tzinfo=UTC), "day": date(2025, 3, 1), "sum": Decimal("1.5"), "id": GUID}, []),
        ({"raw": bytearray(b"\xff"), "other": (1, {2: None})}, []),
        ({"qty": -1}, [("range", "/qty")]),
        ({"at": datetime.fromisoformat("2025-03-01T08:00")}, [("format", "/at")]),
        ({"other": object()}, [("malformed", "")]),
        ({"other": "\ud800"}, [("malformed", "")]),
    ],
)
def test_mappings_under_a_contract_with_only_fields(mapping, expected):
    types = {"at": "timestamp", "day": "date", "sum": "decimal", "id": "uuid", "raw": "bytes"}
    more = "".join(f"- {{name: {name}, type: {kind}}}\n" for name, kind in types.items())
    validate = Validator(contract_from(f"format: avro\nframing: confluent\n{FIELDS}{more}"), schemas={}).validate
    assert faults(validate({"qty": 1, **mapping})) == expected
    cyclic = {}
    cyclic["self"] = cyclic
    assert faults(validate(cyclic)) == [("too_deep", "")]


def test_an_id_that_becomes_known_is_then_read():
    schemas = {}
    check = Checker(contract_from(f"format: avro\nframing: confluent\n{FIELDS}"), ReadOptions(schemas=schemas)).check
    assert faults(check(frame(1, b"\x02\0"))) == [("unknown_schema", "")]
    schemas.update(known(NEW))
    assert check(frame(1, b"\x02\0")).valid


def test_readers_are_bounded():
    writers = Writers(contract_from(f"framing: confluent\n{FIELDS}"), ReadOptions())
    for schema_id in range(2 * MAX_WRITERS):
        writers.get(frame(schema_id))
    assert writers.get.cache_info().currsize == MAX_WRITERS
