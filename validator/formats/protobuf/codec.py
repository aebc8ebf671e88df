"""Protobuf with no framing: each value is one message of the contract's type."""

from collections.abc import Mapping
from typing import Any

from validator.contract.schemas import ProtobufSchema
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.protobuf.decoder import ProtobufDecoder
from validator.formats.protobuf.from_python import from_python
from validator.records import Headers
from validator.verdict import Code

_FRAMED = (
    "It starts like Confluent framing. If the producer uses a Schema Registry, set 'framing: confluent' in the contract"
)
# No message starts with 0 or 1, the bytes that announce a schema's id or GUID.
_LOOKALIKES = {b"\x00": _FRAMED, b"\x01": _FRAMED, b'{"': "It starts like JSON"}


class ProtobufCodec:
    def __init__(self, schema: ProtobufSchema, options: ReadOptions) -> None:
        decoder = ProtobufDecoder(schema, options)
        self._root = decoder.root
        self._decode = decoder.decode

    def decode(self, value: bytes, headers: Headers | None) -> Any:
        try:
            return self._decode(value)
        except DecodeError as error:
            for start, hint in _LOOKALIKES.items():
                if value.startswith(start) and error.violation.code is Code.MALFORMED:
                    raise DecodeError(Code.MALFORMED, f"{error}. {hint}") from None
            raise

    def from_python(self, mapping: Mapping[str, object]) -> Any:
        return from_python(self._root, mapping)
