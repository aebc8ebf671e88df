"""Any value and schema-id header get a verdict under Confluent framing, and the id survives being written again."""

from tests.fuzz.target import Target
from tests.support.avro import avro_contract, encode, record
from tests.support.contracts import contract_from
from tests.support.framed import known
from tests.support.protobuf import proto3, proto_contract
from validator.contract.model import Format
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.framing import Framer, SchemaRef
from validator.validation.checker import Checker

_AVRO = record(n="long")
_PROTO = proto3("int32 n = 1; message Line { message Part { string sku = 1; } map<string, int32> sizes = 1; }")
_FRAMED = "framing: confluent\n"
_OPTIONS = ReadOptions(schemas=known(_AVRO, _PROTO, None, record(n="string", more="int")))
_checkers = [
    Checker(avro_contract(_AVRO, _FRAMED), _OPTIONS),
    Checker(proto_contract(_PROTO, _FRAMED, "shop.Order"), _OPTIONS),
    Checker(contract_from(_FRAMED + "fields: [{name: n, type: integer}]"), _OPTIONS),
]
_framers = [Framer(wire_format, _OPTIONS) for wire_format in (Format.AVRO, Format.PROTOBUF)]


def run(data: bytes) -> bool:
    """What follows a bar is the header."""
    value, bar, header = data.partition(b"|")
    headers = [("__value_schema_id", header)] if bar else None
    for framer in _framers:
        try:
            tag, start = framer.split(value, headers)
        except DecodeError:
            continue
        assert SchemaRef.parse(SchemaRef.parse(tag).encode()) == SchemaRef.parse(tag)
        assert framer.join(tag, value[start:], headers)[0] == value
    verdicts = [checker.check(value, headers) for checker in _checkers]
    return any(verdict.valid for verdict in verdicts)


TARGET = Target(
    run,
    [b"\0\0\0\0\1" + encode(_AVRO, {"n": 7}), b"\0\0\0\0\2\0\x08\x01", b'\0\0\0\0\3{"n": 1}', b"\x02|\0\0\0\0\1"],
    [b"\0\0\0\0\4", b"\1" + b"g" * 16, b"\x06\0\0\0", b"\x04\0\x02"],
)
