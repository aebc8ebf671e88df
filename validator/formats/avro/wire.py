"""The primitives of Avro's binary encoding. Protobuf and Confluent's framing share the varints and floats."""

from struct import Struct

FLOAT = Struct("<f")
DOUBLE = Struct("<d")
# What each byte of a varint adds to its magnitude. Looking that up is twice as quick as masking and shifting.
_WORTH_BY_PLACE = tuple(tuple((byte & 127) << 7 * place >> 1 for byte in range(256)) for place in range(10))
_SMALLEST_NORMAL_FLOAT = 2.0**-126
_ANY_DIGITS = tuple(f"%.{digits}g" for digits in range(1, 10))
# Six digits always survive a normal float, and %g drops the zeros of a shorter number.
_SIX_DIGITS_OR_MORE = _ANY_DIGITS[5:]


class Malformed(Exception):
    """The bytes break the encoding. The message says what was found, and never quotes the payload."""


def read_long(data: bytes, at: int) -> tuple[int, int]:
    """Returns a zigzag varint, and the offset of its end."""
    is_negative, magnitude = data[at] & 1, 0
    for worth in _WORTH_BY_PLACE:
        byte = data[at]
        magnitude += worth[byte]
        at += 1
        if byte < 128:
            if magnitude >= 2**63:
                raise Malformed("a number of more than 64 bits")
            return ~magnitude if is_negative else magnitude, at
    raise Malformed("a number of more than 10 bytes")


def read_int(data: bytes, at: int) -> tuple[int, int]:
    value, end = read_long(data, at)
    if end - at > 5 or not -0x8000_0000 <= value <= 0x7FFF_FFFF:
        raise Malformed("an int of more than 32 bits")
    return value, end


def read_span(data: bytes, at: int) -> tuple[int, int]:
    """Returns where the content of a string or of bytes starts and ends."""
    length, start = read_long(data, at)
    if length < 0:
        raise Malformed("a negative length")
    if start + length > len(data):
        raise Malformed("a length that runs past the end")
    return start, start + length


def read_block(data: bytes, at: int) -> tuple[int, int, int]:
    """Returns the item count of an array's or a map's next block, its start, and its stated end or else 0."""
    count, at = read_long(data, at)
    if count >= 0:
        return count, at, 0
    return -count, *read_span(data, at)


def read_float(raw: bytes) -> float:
    return shortest_float(FLOAT.unpack(raw)[0])


def shortest_float(value: float) -> float:
    """Returns the shortest decimal that gives the same 32 bits: 0.1, and not 0.10000000149011612."""
    bits = FLOAT.pack(value)
    for template in _ANY_DIGITS if -_SMALLEST_NORMAL_FLOAT < value < _SMALLEST_NORMAL_FLOAT else _SIX_DIGITS_OR_MORE:
        candidate = float(template % value)
        if FLOAT.pack(candidate) == bits:
            return candidate
    return value


def to_float32(value: float) -> float:
    """Returns what a reader gets after `value` is written as a 32-bit float."""
    return read_float(FLOAT.pack(float(value)))


def write_long(value: int) -> bytes:
    return write_varint((value << 1) ^ (value >> 63))


def write_varint(value: int) -> bytes:
    rest, encoded = value % 2**64, bytearray()
    while rest > 127:
        encoded.append(rest & 127 | 128)
        rest >>= 7
    return bytes([*encoded, rest])
