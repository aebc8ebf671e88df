"""Protobuf's encoding of a message: a run of records, each a field number, a wire type and a payload."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from validator.formats.avro.wire import Malformed, write_varint
from validator.formats.protobuf.nodes import Field

# Protobuf's own parsers stop at this depth, so no consumer could read more.
MAX_NESTING = 100


class WireType(IntEnum):
    VARINT = 0
    FIXED64 = 1
    SIZED = 2
    START_GROUP = 3
    END_GROUP = 4
    FIXED32 = 5


FIXED_SIZES = {WireType.FIXED32: 4, WireType.FIXED64: 8}
_WIRE_TYPES = {
    **dict.fromkeys(("fixed64", "sfixed64", "double"), WireType.FIXED64),
    **dict.fromkeys(("fixed32", "sfixed32", "float"), WireType.FIXED32),
    **dict.fromkeys(("string", "bytes", "message"), WireType.SIZED),
    "group": WireType.START_GROUP,
}


class Record(NamedTuple):
    number: int
    wire_type: int
    # `whole` starts at the tag, and `payload` after the tag and any length.
    whole: slice
    payload: slice


def wire_type_of(field: Field) -> WireType:
    return _WIRE_TYPES.get(field.kind, WireType.VARINT)


def is_packable(field: Field) -> bool:
    return wire_type_of(field) not in (WireType.SIZED, WireType.START_GROUP)


def read_varint(data: bytes, at: int, end: int) -> tuple[int, int]:
    value = shift = 0
    while at < end:
        byte = data[at]
        at += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, at
        shift += 7
        if shift == 70:
            raise Malformed("a number of more than 10 bytes")
    raise Malformed("the end of the bytes within a field")


def read_field(data: bytes, at: int, end: int) -> tuple[int, int, int, int]:
    """Returns the field number, the wire type, and the payload's start and end. A group's two tags have no payload."""
    tag, at = read_varint(data, at, end)
    number, wire_type = tag >> 3, tag & 7
    if not 0 < number < 2**29 or wire_type > WireType.FIXED32:
        raise Malformed("bytes that start no field")
    if wire_type == WireType.VARINT:
        return number, wire_type, at, read_varint(data, at, end)[1]
    size = FIXED_SIZES.get(WireType(wire_type), 0)
    if wire_type == WireType.SIZED:
        size, at = read_varint(data, at, end)
    if at + size > end:
        raise Malformed("a field that runs past the end")
    return number, wire_type, at, at + size


def records(data: bytes) -> Iterator[Record]:
    """Yields the records of a well-formed message. A whole group counts as one."""
    at = 0
    while at < len(data):
        number, wire_type, start, stop = read_field(data, at, len(data))
        after, open_groups = stop, int(wire_type == WireType.START_GROUP)
        while open_groups:
            stop = after
            _, inner, _, after = read_field(data, after, len(data))
            open_groups += (inner == WireType.START_GROUP) - (inner == WireType.END_GROUP)
        yield Record(number, wire_type, slice(at, after), slice(start, stop))
        at = after


def write_record(number: int, wire_type: WireType, payload: bytes) -> bytes:
    size = write_varint(len(payload)) if wire_type is WireType.SIZED else b""
    closing = write_varint(number << 3 | WireType.END_GROUP) if wire_type is WireType.START_GROUP else b""
    return write_varint(number << 3 | wire_type) + size + payload + closing
