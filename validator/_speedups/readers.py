# cython: language_level=3, wraparound=False, auto_pickle=False
# distutils: extra_compile_args = -g0
"""Compiled readers for Avro and Protobuf, one class for each way of encoding a value. Cython compiles this file.

They decode only valid events. On anything else they raise `Fallback`, and the Python decoder reads the record again.
"""

import sys
from collections.abc import Callable
from typing import Any

import cython as c

from validator.contract.timestamps import FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND, Instant
from validator.formats.faults import ABSENT, FREE_VALUES, DecodeState

# This is below both formats' limits on nesting, so only the Python decoders need to count levels exactly.
MAX_LEVELS = 64


class Fallback(Exception):
    """The record is invalid or unusual, so the Python decoder must read it."""


class _FallBackOnFault(DecodeState):
    def fault(self, *_: Any, **__: Any) -> Any:
        raise Fallback


# The state to pass to the conversions that these readers share with the Python decoders.
FALL_BACK_ON_FAULT: DecodeState = _FallBackOnFault(0)

_MAX_LEVELS = c.declare(c.int, MAX_LEVELS)
_MAX_VALUES = c.declare(c.longlong, FREE_VALUES)
_FIRST_SECOND = c.declare(c.longlong, FIRST_SECOND)
_LAST_SECOND = c.declare(c.longlong, LAST_SECOND)
_NANOS_PER_SECOND = c.declare(c.longlong, NANOS_PER_SECOND)


@c.final
@c.no_gc
@c.cclass
class Cursor:
    """The position in a record. A byte is read only after `skip` or `varint` has checked that it lies before `end`."""

    at: c.p_const_uchar
    # The end of the innermost Protobuf message, or else of the record.
    end: c.p_const_uchar
    levels: c.int
    values: c.longlong

    @c.cfunc
    @c.inline
    @c.exceptval(-1)
    def skip(self, size: c.longlong) -> c.bint:
        if size < 0 or size > self.end - self.at:
            raise Fallback
        self.at = self.at + size
        return True

    @c.cfunc
    @c.inline
    @c.exceptval(0, check=True)
    def varint(self) -> c.ulonglong:
        """Reads a varint. Only its shortest form is accepted, so a limit on its value also limits its length."""
        number: c.ulonglong = 0
        shift: c.int = 0
        while self.at < self.end:
            byte: c.ulonglong = self.at[0]
            self.at = self.at + 1
            if (shift and byte == 0) or (shift == 63 and byte > 1):
                break
            number |= (byte & 127) << shift
            if byte < 128:
                return number
            shift += 7
        raise Fallback

    @c.cfunc
    @c.inline
    @c.exceptval(-1, check=True)
    def zigzag(self) -> c.longlong:
        number: c.ulonglong = self.varint()
        half: c.longlong = number >> 1
        return ~half if number & 1 else half

    @c.cfunc
    @c.inline
    @c.exceptval(-1, check=True)
    def signed(self, zigzag: c.bint) -> c.longlong:
        return self.zigzag() if zigzag else c.cast(c.longlong, self.varint())

    @c.cfunc
    @c.exceptval(-1)
    def narrow(self) -> c.bint:
        """Reads a length, and moves `end` to the end of that many bytes."""
        size: c.longlong = self.signed(False)
        self.skip(size)
        self.at, self.end = self.at - size, self.at
        return True

    @c.cfunc
    @c.inline
    @c.exceptval(-1)
    def add_usage(self, levels: c.int, values: c.longlong) -> c.bint:
        """Counts nesting levels and values, and falls back if there are too many of either."""
        self.levels = self.levels + levels
        if self.levels > _MAX_LEVELS or values < 0 or values > _MAX_VALUES - self.values:
            raise Fallback
        self.values = self.values + values
        return True


@c.cclass
class Reader:
    """Reads one value. This base class always falls back, so it stands for a value that only Python can read."""

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        raise Fallback

    def try_decode(self, data: bytes, start: c.Py_ssize_t) -> Any:
        """Returns the event that fills `data` from `start` on, or `ABSENT` if the Python decoder must read it."""
        cursor: Cursor = Cursor.__new__(Cursor)
        cursor.at = data
        cursor.end = cursor.at + len(data)
        try:
            cursor.skip(start)
            event = self.read(cursor)
        except (Fallback, LookupError, UnicodeDecodeError):
            return ABSENT
        return event if cursor.at == cursor.end else ABSENT


@c.cclass
class Constant(Reader):
    value: object

    def __init__(self, value: object) -> None:
        self.value = value

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        return self.value


@c.cclass
class Converted(Reader):
    """Applies a Python function to what another reader read. The function may raise `Fallback` or `LookupError`."""

    reader: Reader
    convert: Any

    def __init__(self, reader: Reader, convert: Callable[[Any], object]) -> None:
        self.reader, self.convert = reader, convert

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        convert = self.convert
        return convert(self.reader.read(cursor))


@c.cclass
class Boolean(Reader):
    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        byte: c.ulonglong = cursor.varint()
        if byte > 1:
            raise Fallback
        return byte == 1


@c.cclass
class Signed(Reader):
    zigzag: c.bint
    lowest: c.longlong
    highest: c.longlong

    def __init__(self, within: range, *, zigzag: bool) -> None:
        self.zigzag, self.lowest, self.highest = zigzag, within[0], within.stop - 1

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        number: c.longlong = cursor.signed(self.zigzag)
        if number < self.lowest or number > self.highest:
            raise Fallback
        return number


@c.cclass
class Unsigned(Reader):
    highest: c.ulonglong

    def __init__(self, within: range) -> None:
        self.highest = within.stop - 1

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        number: c.ulonglong = cursor.varint()
        if number > self.highest:
            raise Fallback
        return number


_Bits = c.union(integer=c.ulonglong, double=c.double)


@c.cclass
class Double(Reader):
    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        raw: c.p_const_uchar = cursor.at
        cursor.skip(8)
        bits: c.ulonglong = 0
        place: c.int
        for place in range(8):
            bits |= c.cast(c.ulonglong, raw[place]) << 8 * place
        return _Bits(integer=bits).double


@c.cclass
class Fixed(Reader):
    size: c.Py_ssize_t

    def __init__(self, size: int) -> None:
        self.size = min(size, sys.maxsize)

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        raw: c.p_const_uchar = cursor.at
        cursor.skip(self.size)
        return raw[: self.size]


@c.cclass
class Span(Reader):
    """Reads bytes or text with a length prefix."""

    zigzag: c.bint
    is_text: c.bint

    def __init__(self, *, zigzag: bool, is_text: bool) -> None:
        self.zigzag, self.is_text = zigzag, is_text

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        size: c.longlong = cursor.signed(self.zigzag)
        raw: c.p_const_char = c.cast(c.p_const_char, cursor.at)
        cursor.skip(size)
        if self.is_text:
            return raw[:size].decode("utf-8")
        return raw[:size]


@c.cclass
class AvroUuid(Reader):
    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        if cursor.zigzag() != 36:
            raise Fallback
        raw: c.p_const_uchar = cursor.at
        cursor.skip(36)
        # The loop has no branch, because random digits would make the processor mispredict it.
        fits: c.bint = True
        place: c.int
        for place in range(36):
            is_digit: c.bint = c.cast(c.uchar, raw[place] - ord("0")) < 10
            is_letter: c.bint = c.cast(c.uchar, (raw[place] | 32) - ord("a")) < 6
            fits &= raw[place] == ord("-") if place in (8, 13, 18, 23) else is_digit | is_letter
        if not fits:
            raise Fallback
        return c.cast(c.p_const_char, raw)[:36].decode("ascii")


@c.cclass
class AvroTimestamp(Reader):
    count: Reader
    nanos: object

    def __init__(self, count: Reader, nanos: int) -> None:
        self.count, self.nanos = count, nanos

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        count: Any = self.count.read(cursor)
        return Instant(count * self.nanos)


@c.cclass
class AvroUnion(Reader):
    branches: list[Reader]

    def __init__(self, branches: list[Reader]) -> None:
        self.branches = branches

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        index: c.longlong = cursor.zigzag()
        if index < 0 or index >= len(self.branches):
            raise Fallback
        return self.branches[index].read(cursor)


@c.cclass
class AvroArray(Reader):
    """Reads an array. It falls back on a block that states its size in bytes, which has a negative count."""

    item: Reader

    def __init__(self, item: Reader) -> None:
        self.item = item

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        cursor.add_usage(1, 0)
        items = []
        count: c.longlong = cursor.zigzag()
        while count:
            cursor.add_usage(0, count)
            for _ in range(count):
                items.append(self.item.read(cursor))  # noqa: PERF401  A generator would not compile to a C loop.
            count = cursor.zigzag()
        cursor.levels -= 1
        return items


@c.cclass
class AvroEntry(Reader):
    """Reads one key and its value. A map is read as an array of these."""

    key: Reader
    value: Reader

    def __init__(self, key: Reader, value: Reader) -> None:
        self.key, self.value = key, value

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        key = self.key.read(cursor)
        return key, self.value.read(cursor)


@c.cclass
class AvroRecord(Reader):
    """Reads a record. `define` sets its fields later, because a record may contain itself."""

    names: list[object]
    readers: list[Reader]
    # A copy of this has room for every field, whereas a new dict would be resized as it fills.
    template: dict[object, object]

    def define(self, fields: dict[str, Reader]) -> None:
        self.names, self.readers = list(map(sys.intern, fields)), list(fields.values())
        self.template = dict.fromkeys(self.names)

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        cursor.add_usage(1, 1 + len(self.readers))
        event = self.template.copy()
        index: c.Py_ssize_t
        for index in range(len(self.readers)):
            event[self.names[index]] = self.readers[index].read(cursor)
        cursor.levels -= 1
        return event


@c.cclass
class ProtobufTimestamp(Reader):
    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        outer_end: c.p_const_uchar = cursor.end
        cursor.narrow()
        seconds: c.longlong = 0
        nanos: c.longlong = 0
        while cursor.at < cursor.end:
            tag: c.ulonglong = cursor.varint()
            if tag == 1 << 3:
                seconds = cursor.signed(False)
            elif tag == 2 << 3:
                nanos = cursor.signed(False)
            else:
                raise Fallback
        cursor.end = outer_end
        if not (_FIRST_SECOND <= seconds <= _LAST_SECOND and 0 <= nanos < _NANOS_PER_SECOND):
            raise Fallback
        # This must be a Python integer, because nanoseconds overflow 64 bits in the year 2262.
        unbounded: Any = seconds
        return Instant(unbounded * NANOS_PER_SECOND + nanos)


@c.final
@c.cclass
class ProtobufField:
    """Says how to read one tag of a message. The value goes into the event under `name`."""

    name: object
    reader: Reader
    is_repeated: c.bint
    is_packed: c.bint
    # The members of a oneof share a slot, and so do the packed and unpacked tags of a repeated field.
    slot: c.Py_ssize_t

    def __init__(self, name: str, reader: Reader, slot: int, *, is_repeated: bool, is_packed: bool) -> None:
        self.name, self.reader, self.slot, self.is_repeated, self.is_packed = name, reader, slot, is_repeated, is_packed


@c.cclass
class ProtobufMessage(Reader):
    """Reads a message.

    It falls back on an unknown tag, and on a second value for one field or oneof, which Protobuf would merge.
    """

    is_nested: c.bint
    by_tag: dict[object, ProtobufField]
    template: dict[object, object]
    slots: c.Py_ssize_t
    final_steps: list[Any]

    def __init__(self, *, is_nested: bool) -> None:
        self.is_nested = is_nested

    def define(
        self,
        by_tag: dict[Any, ProtobufField],
        slots: int,
        template: dict[Any, object],
        final_steps: list[tuple[str, Callable[[Any], object] | None]],
    ) -> None:
        """Sets the message's fields. An event starts as a copy of `template`.

        After reading, each field in `final_steps` is converted. If it has no function, it is dropped when `ABSENT`.
        """
        self.by_tag, self.slots, self.template, self.final_steps = by_tag, slots, template, final_steps

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        outer_end: c.p_const_uchar = cursor.end
        if self.is_nested:
            cursor.narrow()
        cursor.add_usage(1, 0)
        event = self.template.copy()
        held: list[Any] = [None] * self.slots
        while cursor.at < cursor.end:
            field: ProtobufField = self.by_tag[cursor.varint()]
            if field.is_repeated:
                if held[field.slot] is None:
                    held[field.slot] = event[field.name] = []
                self.extend(held[field.slot], field, cursor)
            elif held[field.slot] is None:
                held[field.slot], event[field.name] = True, field.reader.read(cursor)
            else:
                raise Fallback
        for name, convert in self.final_steps:
            if convert is not None:
                event[name] = convert(event[name])
            elif event[name] is ABSENT:
                del event[name]
        cursor.levels -= 1
        cursor.end = outer_end
        return event

    @c.cfunc
    def extend(self, items: list[object], field: ProtobufField, cursor: Cursor) -> c.void:
        if not field.is_packed:
            items.append(field.reader.read(cursor))
            return
        outer_end: c.p_const_uchar = cursor.end
        cursor.narrow()
        if cursor.at == cursor.end:
            # An empty packed list would put [] where the event may have to lack the field.
            raise Fallback
        while cursor.at < cursor.end:
            items.append(field.reader.read(cursor))
        cursor.end = outer_end
