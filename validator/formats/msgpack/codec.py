"""Decodes MessagePack records, and names the likely cause when a value is something else."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import msgspec

from validator.contract.shape import Shape
from validator.formats.codec import DecodeError, ReadOptions, too_many_bytes
from validator.formats.memory import memory_limit
from validator.formats.msgpack.reader import MAX_MEMORY_PER_BYTE, Reader
from validator.formats.msgpack.writer import encode_msgpack
from validator.records import Headers
from validator.verdict import Code

_QUICK_DEPTH = 8
_LOOKALIKES = {
    (b"{", b"["): "It starts like JSON",
    (b"\x00\x00",): "It starts like Confluent framing, which MessagePack does not use",
    (b"\x1f\x8b",): "It starts like gzip data; let the producer's 'compression.type' do the compressing",
}
_encode = msgspec.msgpack.Encoder().encode


class MessagePackCodec:
    def __init__(self, options: ReadOptions, shape: Shape | None = None) -> None:
        """`shape` says how `from_python` writes times and decimals."""
        self._options = options
        self._shape = shape
        self._parse_quickly = _quick_parser()
        # A record of up to this size is within the limits on size and memory, whatever it holds.
        self._small_bytes = min(options.max_record_bytes, memory_limit(options) // MAX_MEMORY_PER_BYTE)

    def decode(self, value: bytes, headers: Headers | None = None) -> Any:
        if len(value) <= self._small_bytes:
            try:
                event = self._parse_quickly(value)
            except (msgspec.DecodeError, UnicodeDecodeError):
                pass
            else:
                # If the event gives the same bytes again, it repeats no key, and has no 32-bit float to shorten.
                if _encode(event) == value:
                    return event
        elif len(value) > self._options.max_record_bytes:
            raise too_many_bytes(self._options.max_record_bytes, len(value))
        try:
            return Reader(value, self._options).event()
        except DecodeError as error:
            # The error's traceback holds all that was decoded so far, so it is dropped.
            violation = error.violation
        hints = (hint for starts, hint in _LOOKALIKES.items() if value.startswith(starts))
        hint = next(hints, None) if violation.code is Code.MALFORMED else None
        raise DecodeError(violation.code, f"{violation.message}. {hint}" if hint else violation.message)

    def from_python(self, mapping: Mapping[str, object]) -> Any:
        return self.decode(encode_msgpack(mapping, self._shape))


@cache
def _quick_parser() -> Callable[[bytes], Any]:
    """Returns msgspec's parser for the usual record, which is shallow and has only JSON's types and keys."""
    value: Any = bool | int | float | str | None
    scalar = value
    for _ in range(_QUICK_DEPTH):
        value = scalar | dict[str, value] | list[value]
    return msgspec.msgpack.Decoder(value).decode
