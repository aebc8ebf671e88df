# cython: language_level=3, wraparound=False, auto_pickle=False
# distutils: extra_compile_args = -g0
"""The steps of a reader: one class for each way of writing a value. Cython compiles this file."""

import sys
from collections.abc import Callable
from typing import Any

import cython as c

from validator.contract.timestamps import FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND, Instant
from validator.formats.faults import ABSENT, FREE_VALUES, DecodeState

# Below the limit of either format, so that only the decoders in Python need to count exactly.
MAX_LEVELS = 64


class Fallback(Exception):
    pass


class _Faultless(DecodeState):
    def fault(self, *_: Any, **__: Any) -> Any:
        raise Fallback


# For the conversions that these steps share with the decoders in Python.
FAULTLESS: DecodeState = _Faultless(0)

_MAX_LEVELS = c.declare(c.int, MAX_LEVELS)
_MAX_VALUES = c.declare(c.longlong, FREE_VALUES)
_FIRST_SECOND = c.declare(c.longlong, FIRST_SECOND)
_LAST_SECOND = c.declare(c.longlong, LAST_SECOND)
_NANOS_PER_SECOND = c.declare(c.longlong, NANOS_PER_SECOND)


@c.final
@c.no_gc
@c.cclass
class Cursor:
    """A byte is read only once `skip` or `varint` has found it to lie before `end`."""

    at: c.p_const_uchar
    # Of the innermost Protobuf message, or else of the record.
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
        """Only in its shortest form, which makes a limit on its value a limit on its length."""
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
        """To the part whose length comes next."""
        size: c.longlong = self.signed(False)
        self.skip(size)
        self.at, self.end = self.at - size, self.at
        return True

    @c.cfunc
    @c.inline
    @c.exceptval(-1)
    def spend(self, levels: c.int, values: c.longlong) -> c.bint:
        self.levels = self.levels + levels
        if self.levels > _MAX_LEVELS or values < 0 or values > _MAX_VALUES - self.values:
            raise Fallback
        self.values = self.values + values
        return True


@c.cclass
class Step:
    """By itself, a value that is left to the decoder in Python."""

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        raise Fallback

    def try_decode(self, data: bytes, start: c.Py_ssize_t) -> Any:
        """The event that fills `data` from `start` on, or `ABSENT`."""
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
class Constant(Step):
    value: object

    def __init__(self, value: object) -> None:
        self.value = value

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        return self.value


@c.cclass
class Converted(Step):
    """`convert` may raise `Fallback` or a `LookupError`."""

    step: Step
    convert: Any

    def __init__(self, step: Step, convert: Callable[[Any], object]) -> None:
        self.step, self.convert = step, convert

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        convert = self.convert
        return convert(self.step.read(cursor))


@c.cclass
class Boolean(Step):
    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        byte: c.ulonglong = cursor.varint()
        if byte > 1:
            raise Fallback
        return byte == 1


@c.cclass
class Signed(Step):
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
class Unsigned(Step):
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
class Double(Step):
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
class Fixed(Step):
    size: c.Py_ssize_t

    def __init__(self, size: int) -> None:
        self.size = min(size, sys.maxsize)

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        raw: c.p_const_uchar = cursor.at
        cursor.skip(self.size)
        return raw[: self.size]


@c.cclass
class Span(Step):
    """Bytes or text after their length."""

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
class AvroUuid(Step):
    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        if cursor.zigzag() != 36:
            raise Fallback
        raw: c.p_const_uchar = cursor.at
        cursor.skip(36)
        # Without a branch, which random digits would make the processor mispredict.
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
class AvroTimestamp(Step):
    count: Step
    nanos: object

    def __init__(self, count: Step, nanos: int) -> None:
        self.count, self.nanos = count, nanos

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        count: Any = self.count.read(cursor)
        return Instant(count * self.nanos)


@c.cclass
class AvroUnion(Step):
    branches: list[Step]

    def __init__(self, branches: list[Step]) -> None:
        self.branches = branches

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        index: c.longlong = cursor.zigzag()
        if index < 0 or index >= len(self.branches):
            raise Fallback
        return self.branches[index].read(cursor)


@c.cclass
class AvroArray(Step):
    """Gives up on a block that states its size, whose count is negative."""

    item: Step

    def __init__(self, item: Step) -> None:
        self.item = item

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        cursor.spend(1, 0)
        items = []
        count: c.longlong = cursor.zigzag()
        while count:
            cursor.spend(0, count)
            for _ in range(count):
                items.append(self.item.read(cursor))  # noqa: PERF401  A generator would not be C.
            count = cursor.zigzag()
        cursor.levels -= 1
        return items


@c.cclass
class AvroEntry(Step):
    """A map is an array of these."""

    key: Step
    value: Step

    def __init__(self, key: Step, value: Step) -> None:
        self.key, self.value = key, value

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        key = self.key.read(cursor)
        return key, self.value.read(cursor)


@c.cclass
class AvroRecord(Step):
    """It is given its fields later, since they may hold it."""

    names: list[object]
    steps: list[Step]
    # A copy has room for every field, where a new dict would be resized on the way.
    blank: dict[object, object]

    def define(self, fields: dict[str, Step]) -> None:
        self.names, self.steps = list(map(sys.intern, fields)), list(fields.values())
        self.blank = dict.fromkeys(self.names)

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        cursor.spend(1, 1 + len(self.steps))
        event = self.blank.copy()
        index: c.Py_ssize_t
        for index in range(len(self.steps)):
            event[self.names[index]] = self.steps[index].read(cursor)
        cursor.levels -= 1
        return event


@c.cclass
class ProtobufTimestamp(Step):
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
        # As Python's integer, since nanoseconds overflow 64 bits in 2262.
        unbounded: Any = seconds
        return Instant(unbounded * NANOS_PER_SECOND + nanos)


@c.final
@c.cclass
class ProtobufField:
    """One tag of a message, whose value goes into the event under `name`."""

    name: object
    step: Step
    is_repeated: c.bint
    is_packed: c.bint
    # Shared by the members of a oneof, and by the two tags of a list that may be packed.
    slot: c.Py_ssize_t

    def __init__(self, name: str, step: Step, slot: int, *, is_repeated: bool, is_packed: bool) -> None:
        self.name, self.step, self.slot, self.is_repeated, self.is_packed = name, step, slot, is_repeated, is_packed


@c.cclass
class ProtobufMessage(Step):
    """Gives up on an unknown tag, and on a second value for one field or oneof, which Protobuf would merge."""

    is_nested: c.bint
    by_tag: dict[object, ProtobufField]
    blank: dict[object, object]
    slots: c.Py_ssize_t
    finishing: list[Any]

    def __init__(self, *, is_nested: bool) -> None:
        self.is_nested = is_nested

    def define(
        self,
        by_tag: dict[Any, ProtobufField],
        slots: int,
        blank: dict[Any, object],
        finishing: list[tuple[str, Callable[[Any], object] | None]],
    ) -> None:
        """An event starts as `blank`. Then each field in `finishing` is converted, or else dropped if `ABSENT`."""
        self.by_tag, self.slots, self.blank, self.finishing = by_tag, slots, blank, finishing

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        outer_end: c.p_const_uchar = cursor.end
        if self.is_nested:
            cursor.narrow()
        cursor.spend(1, 0)
        event = self.blank.copy()
        held: list[Any] = [None] * self.slots
        while cursor.at < cursor.end:
            field: ProtobufField = self.by_tag[cursor.varint()]
            if field.is_repeated:
                if held[field.slot] is None:
                    held[field.slot] = event[field.name] = []
                self.extend(held[field.slot], field, cursor)
            elif held[field.slot] is None:
                held[field.slot], event[field.name] = True, field.step.read(cursor)
            else:
                raise Fallback
        for name, convert in self.finishing:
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
            items.append(field.step.read(cursor))
            return
        outer_end: c.p_const_uchar = cursor.end
        cursor.narrow()
        if cursor.at == cursor.end:
            # It would put an empty list where the event may have to lack the field.
            raise Fallback
        while cursor.at < cursor.end:
            items.append(field.step.read(cursor))
        cursor.end = outer_end
