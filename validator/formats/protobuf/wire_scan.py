"""Scans a message's bytes slowly, to estimate a large record's memory or to say where a bad one breaks."""

from functools import lru_cache

from validator.formats import memory
from validator.formats.avro.wire import Malformed
from validator.formats.codec import DecodeError
from validator.formats.protobuf.nodes import Field, Message
from validator.formats.protobuf.wire import (
    FIXED_SIZES,
    MAX_NESTING,
    WireType,
    is_packable,
    read_field,
    wire_type_of,
)
from validator.verdict import Code

_UNKNOWN = Message("")
_CONTINUATION_BYTES = bytes(range(128, 256))
# The parser's own copy of the record is held while the event is built from it.
_PARSED_MESSAGE_BYTES = 128
_PARSED_VALUE_BYTES = 16
_NUMBER_BYTES = memory.ITEM_BYTES + memory.NUMBER_BYTES + _PARSED_VALUE_BYTES
_STRING_BYTES = memory.ITEM_BYTES + memory.STRING_BYTES + 2 * _PARSED_VALUE_BYTES
# The event names such a field by its number, and the parser lists each occurrence.
_UNKNOWN_FIELD_BYTES = memory.FIELD_BYTES + memory.MAP_KEY_BYTES + _STRING_BYTES


def malformed(found: str) -> DecodeError:
    return DecodeError(Code.MALFORMED, f"expected Protobuf that fits the schema, found {found}")


def too_deep() -> DecodeError:
    return DecodeError(Code.TOO_DEEP, f"expected at most {MAX_NESTING} levels of nested messages, found more")


def safe_size(root: Message, max_memory: int) -> int:
    """Returns the size up to which no record can take too much memory. At worst, every two bytes are a message."""
    per_byte = (_UNKNOWN_FIELD_BYTES + max(map(_memory_of, root.reachable()))) // 2
    return max_memory // (per_byte + memory.BINARY_TEXT_FACTOR + 1) - 2


@lru_cache(maxsize=4096)
def _memory_of(message: Message) -> int:
    """Estimates a message with no field set. The event has an empty list or map for each repeated field."""
    if message.well_known:
        return _PARSED_MESSAGE_BYTES + memory.OBJECT_BYTES
    if message.is_entry:
        return _PARSED_MESSAGE_BYTES + memory.FIELD_BYTES + memory.MAP_KEY_BYTES
    fields = len(message.fields) * (memory.FIELD_BYTES + _PARSED_VALUE_BYTES)
    lists = memory.ARRAY_BYTES * sum(field.is_repeated for field in message.fields)
    return _PARSED_MESSAGE_BYTES + memory.OBJECT_BYTES + fields + lists


@lru_cache(maxsize=4096)
def _field_memory(message: Message, number: int, wire_type: int) -> int:
    """Estimates one written field, without the message or the packed list that it may hold."""
    field = message.by_number.get(number)
    if field is None or field.misread or wire_type != wire_type_of(field):
        return _UNKNOWN_FIELD_BYTES
    if field.message is not None:
        return memory.ITEM_BYTES
    return _scalar_memory(field)


def _scalar_memory(field: Field) -> int:
    """Estimates a scalar. An enum counts as a string, which is the size of the fault for an unknown number."""
    return _STRING_BYTES if field.kind in ("string", "bytes", "enum") else _NUMBER_BYTES


def scan_wire(root: Message, data: bytes, start: int, max_memory: int) -> None:
    """Raises `DecodeError` if the bytes from `start` on are malformed, nested too deep or take too much memory."""
    walk = _Scanner(data, max_memory)
    try:
        walk.message(root, start, len(data), 0)
    except Malformed as error:
        field = ".".join(name for name in walk.names if name)
        raise malformed(f"{error} in field '{field}'" if field else str(error)) from None


class _Scanner:
    def __init__(self, data: bytes, max_memory: int) -> None:
        self._data = data
        self._max_memory = max_memory
        self._memory_left = max_memory - memory.BINARY_TEXT_FACTOR * len(data)
        self.names: list[str] = []

    def message(self, message: Message, at: int, end: int, group: int) -> int:
        """Scans a message and returns where it ends. `group` is the number of the tag that must close it, or 0."""
        if len(self.names) > MAX_NESTING:
            raise too_deep()
        self._charge(_memory_of(message))
        while at < end:
            number, wire_type, start, at = read_field(self._data, at, end)
            self._charge(_field_memory(message, number, wire_type))
            if wire_type == WireType.END_GROUP:
                if number == group:
                    return at
                raise Malformed("the end of a group that did not start")
            if wire_type in (WireType.SIZED, WireType.START_GROUP):
                field = message.by_number.get(number)
                self.names.append(field.name if field else "")
                if wire_type == WireType.START_GROUP:
                    held = field.message if field and field.kind == "group" else None
                    at = self.message(held or _UNKNOWN, at, end, number)
                elif field is not None:
                    self._sized(field, start, at)
                self.names.pop()
        if group:
            raise Malformed("a group with no end")
        return at

    def _sized(self, field: Field, start: int, end: int) -> None:
        if field.kind == "message" and field.message is not None:
            self.message(field.message, start, end, 0)
        elif field.kind == "string":
            try:
                self._data[start:end].decode()
            except UnicodeDecodeError:
                raise Malformed("text that is not UTF-8") from None
        elif field.is_repeated and is_packable(field):
            size = FIXED_SIZES.get(wire_type_of(field))
            packed = self._data[start:end]
            if len(packed) % size if size else packed[-1:] >= b"\x80":
                raise Malformed("a list that ends within a number")
            count = len(packed) // size if size else len(packed.translate(None, _CONTINUATION_BYTES))
            self._charge(count * _scalar_memory(field))

    def _charge(self, size: int) -> None:
        self._memory_left -= size
        if self._memory_left < 0:
            raise memory.too_much_memory(self._max_memory)
