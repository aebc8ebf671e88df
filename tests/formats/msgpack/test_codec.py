import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from msgspec import Raw
from msgspec.msgpack import Ext, encode

from tests.support.contracts import ORDER, ORDERS, contract_from, faults
from tests.support.odcs import document, loaded
from validator import ContractError, Validator, load_contract
from validator.compatibility.prover import prove
from validator.contract.model import Format
from validator.contract.timestamps import Instant
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.msgpack.codec import MessagePackCodec

decode = MessagePackCodec(ReadOptions()).decode
NAN = float("nan")
THEN = datetime(2025, 3, 1, tzinfo=UTC)


def contract_of(declared):
    return contract_from(f"format: msgpack\nfields: [{{name: x, required: true, type: {declared}}}]")


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("ff", -1),
        ("d30000000000000007", 7),
        ("cfffffffffffffffff", 2**64 - 1),
        ("ca3dcccccd", 0.1),
        ("db00000002c3a9", "é"),
        ("c40200ff", b"\0\xff"),
        ("d5056162", b"ab"),
        ("c70005", b""),
        ("d6ff00000001", Instant(10**9)),
        ("d7ff0000000400000001", Instant(10**9 + 1)),
        ("c70cff00000001ffffffffffffffff", Instant(1 - 10**9)),
        ("dc0002c0c3", [None, True]),
        ("df000000020102ffa161", {"1": 2, "-1": "a"}),
    ],
)
def test_values(written, value):
    decoded = decode(bytes.fromhex(written))
    assert (decoded, type(decoded)) == (value, type(value))


@pytest.mark.parametrize(
    ("value", "code", "words"),
    [
        (b"", "malformed", "an empty value"),
        (b"\x81\xa1a", "malformed", "end too soon"),
        (b"\xcd\x01", "malformed", "end too soon"),
        (b"\xdd\xff\xff\xff\xff", "malformed", "end too soon"),
        (b"\x80\x80", "malformed", "more bytes after its end at byte 1"),
        (b"\x91\xc1", "malformed", "starts no value at byte 1"),
        (b"\xa1\xff", "malformed", "not UTF-8"),
        (b"\x82\xa1a\x01\xa1a\x02", "malformed", "repeated key at byte 4"),
        (b"\x82\xa11\x01\x01\x02", "malformed", "repeated key"),
        (b"\x81\xc3\x01", "malformed", "neither a string nor an integer"),
        (b"\x81\x90\x01", "malformed", "neither a string nor an integer"),
        (b"\xd4\xffa", "malformed", "timestamp"),
        (b"\xd7\xff" + b"\xff" * 8, "malformed", "timestamp"),
        (b"\xc7\x0c\xff\0\0\0\0\x7f" + b"\xff" * 7, "malformed", "timestamp"),
        (b'{"a": 1}', "malformed", "like JSON"),
        (b"\0\0\0\0\1\x80", "malformed", "like Confluent framing"),
        (b"\x91" * 200 + b"\x90", "too_deep", "200 levels"),
        (b"\x81\xa1a" * 100_000, "too_deep", "200 levels"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_rejected(value, code, words):
    with pytest.raises(DecodeError, match=words) as raised:
        decode(value)
    assert raised.value.violation.code == code


def test_the_limits_and_settings_of_a_stream_apply():
    assert decode(b"\x91" * 199 + b"\x90")
    codec = MessagePackCodec(ReadOptions(max_record_bytes=7, reject_repeated_keys=False))
    assert codec.decode(b"\x82\xa1a\x01\xa1a\x02") == {"a": 2}
    with pytest.raises(DecodeError, match="at most 7 bytes"):
        codec.decode(encode("1234567"))


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [
        ("string", ["a"], [(b"a", "type"), (THEN, "type")]),
        ("bytes, constraints: {max_length: 1}", [b"a", "YQ==", Ext(5, b"a")], [(b"ab", "length")]),
        ("integer", [1, 1.0], [(1.5, "type"), (NAN, "type"), (True, "type")]),
        ("number", [NAN, float("inf")], [("1", "type")]),
        ("number, constraints: {maximum: 0.1}", [Raw(b"\xca\x3d\xcc\xcc\xcd")], [(NAN, "range"), (0.11, "range")]),
        ("decimal, constraints: {scale: 2}", [19.99], [(19.999, "multiple_of")]),
        ("timestamp", [THEN, "2025-03-01T00:00:00Z"], [(1, "type")]),
        ("timestamp, encoding: epoch_millis", [THEN, 1], [("1", "type")]),
        ("map, values: {type: integer}", [{7: 1}], [([], "type")]),
    ],
)
def test_fields(declared, good, bad):
    validate = Validator(contract_of(declared)).validate
    assert [faults(validate(encode({"x": it}))) for it in good] == [[]] * len(good)
    assert [faults(validate(encode({"x": it}))) for it, _ in bad] == [[(code, "/x")] for _, code in bad]


def test_an_order_gets_the_verdict_that_it_gets_in_json(tmp_path):
    (tmp_path / "orders.yaml").write_text(f"{ORDERS.read_text()}\nformat: msgpack\n")
    as_json, as_msgpack = Validator(load_contract(ORDERS)), Validator(load_contract(tmp_path / "orders.yaml"))
    order = json.loads(ORDER)
    assert as_msgpack.validate(encode(order)).valid
    for event in (order | {name: value} for name in order for value in (None, -1, 0.5, "x", [], {})):
        assert as_msgpack.validate(encode(event)) == as_json.validate(json.dumps(event))


def test_a_json_schema_sees_bin_and_timestamps_as_strings():
    properties = {"at": {"type": "string", "format": "date-time"}, "b": {"maxLength": 4}, "n": {"type": "number"}}
    files = {"s.json": json.dumps({"properties": properties})}
    validate = Validator(contract_from("format: msgpack\nschema: s.json", files)).validate
    assert validate(encode({"at": THEN, "b": b"abc", "n": 1.5})).valid
    verdict = validate(encode({"b": b"abcd", "n": NAN}))
    assert faults(verdict) == [("length", "/b"), ("type", "/n")]
    assert "NaN" in verdict.violations[1].message


def test_a_mapping_is_checked_as_it_would_be_written():
    assert Validator(contract_of("timestamp, encoding: epoch_millis")).validate({"x": THEN}).valid
    validate = Validator(contract_of("decimal")).validate
    assert validate({"x": Decimal("19.99")}).valid
    for value in (Decimal("1.00000000000000000001"), 2**64, object()):
        assert faults(validate({"x": value})) == [("malformed", "")]


@pytest.mark.parametrize("setting", ["framing: confluent", "envelope: debezium", "schema: s.avsc"])
def test_what_does_not_go_with_it(setting):
    with pytest.raises(ContractError, match=r"MessagePack|msgpack"):
        contract_from(f"format: msgpack\n{setting}", {"s.avsc": '"int"'})


def test_a_json_contract_names_it_and_an_odcs_server_can_state_it():
    verdict = Validator(load_contract(ORDERS)).validate(encode({"a": 1}))
    assert "format: msgpack" in verdict.violations[0].message
    contract = loaded(document("{name: a}", rest="servers: [{server: s, type: kafka, format: MessagePack}]"))
    assert (contract.format, contract.topic_problem) == (Format.MSGPACK, None)


@pytest.mark.parametrize(
    ("writer", "reader", "result"),
    [
        ("integer", "number", "compatible"),
        ("number", "integer", "incompatible"),
        ("bytes", "any", "compatible"),
        # Both are strings in JSON, but a `string` field refuses bin and timestamps.
        ("bytes", "string", "unknown"),
        ("timestamp", "string", "unknown"),
        ("timestamp, encoding: epoch_millis", "number", "unknown"),
    ],
)
def test_proofs(writer, reader, result):
    assert prove(contract_of(writer), contract_of(reader), strict=False).status == result
