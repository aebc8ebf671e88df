# cython: language_level=3, wraparound=False, auto_pickle=False
# distutils: extra_compile_args = -g0
"""What the compiled readers of Avro and Protobuf share: a cursor, and readers for scalars. Cython compiles this file.

They decode only valid events. On anything else they raise `Fallback`, and the Python decoder reads the record again.
`read` builds a value. `passes` runs a compiled check on it instead, and builds as little of it as it can.
The attributes of `Cursor` are declared in readers.pxd.
"""

import sys
from collections.abc import Callable
from typing import Any

import cython as c
from cython.cimports.validator._speedups.checks import CompiledCheck, DeclaredField, StreamingValidator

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


@c.final
@c.no_gc
@c.cclass
class Cursor:
    """The position in a record. A byte is read only after `skip` or `varint` has checked that it lies before `end`."""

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
    def integer(self, zigzag: c.bint) -> c.longlong:
        return self.zigzag() if zigzag else c.cast(c.longlong, self.varint())

    @c.cfunc
    @c.exceptval(-1)
    def narrow(self) -> c.bint:
        """Reads a length, and moves `end` to the end of that many bytes."""
        size: c.longlong = self.integer(False)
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

    @c.cfunc
    @c.inline
    def check_of(self, container: CompiledCheck, field: DeclaredField | None) -> CompiledCheck:
        """Returns the check of a field's value. With None for `field`, that of an undeclared field or of an item."""
        if field is not None:
            return field.check
        return self.validator.anything if container.element is None else container.element

    @c.cfunc
    @c.inline
    @c.exceptval(-1)
    def wants(self, name: object, field: DeclaredField | None) -> c.bint:
        """Whether a field of the object that is being read belongs in `event`. Only one of the outermost object can."""
        if self.levels > 1:
            return False
        return name in self.validator.wanted_undeclared if field is None else self.validator.wanted_at[field.position]

    @c.cfunc
    @c.inline
    @c.exceptval(-1)
    def built_field_passes(
        self, container: CompiledCheck, name: object, field: DeclaredField | None, value: object
    ) -> c.bint:
        if self.wants(name, field):
            self.event[name] = value
        return self.check_of(container, field).passes(value)


@c.cclass
class Reader:
    """Reads one value. This base class always falls back, so it stands for a value that only Python can read."""

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        raise Fallback

    @c.cfunc
    @c.exceptval(-1)
    def passes(self, cursor: Cursor, check: CompiledCheck) -> c.bint:
        """Skips the value, and returns whether it is sure to pass. After False, the cursor is of no more use."""
        return check.passes(self.read(cursor))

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


@c.final
@c.cclass
class BinaryValidator(StreamingValidator):
    """Validates Avro or Protobuf while reading it."""

    reader: Reader
    max_bytes: c.Py_ssize_t

    def __init__(self, plan: Any, anything: Any, reader: Reader, max_bytes: int) -> None:
        """`reader` must be an `AvroRecord` or a `ProtobufMessage`, since only those keep the wanted fields."""
        super().__init__(plan, anything)
        self.reader, self.max_bytes = reader, min(max_bytes, sys.maxsize)

    @c.cfunc
    @c.exceptval(-1)
    def scan(self, data: bytes, event: dict[object, object]) -> c.bint:
        if len(data) > self.max_bytes:
            return False
        cursor: Cursor = Cursor.__new__(Cursor)
        cursor.validator, cursor.event, cursor.at = self, event, data
        cursor.end = cursor.at + len(data)
        try:
            cursor.skip(self.start)
            return self.reader.passes(cursor, self.root) and cursor.at == cursor.end
        except (Fallback, LookupError, UnicodeDecodeError):
            return False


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
        number: c.longlong = cursor.integer(self.zigzag)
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
        size: c.longlong = cursor.integer(self.zigzag)
        raw: c.p_const_char = c.cast(c.p_const_char, cursor.at)
        cursor.skip(size)
        if self.is_text:
            return raw[:size].decode("utf-8")
        return raw[:size]

    @c.cfunc
    @c.exceptval(-1)
    def passes(self, cursor: Cursor, check: CompiledCheck) -> c.bint:
        start: c.p_const_uchar = cursor.at
        size: c.longlong = cursor.integer(self.zigzag)
        raw: c.p_const_uchar = cursor.at
        cursor.skip(size)
        if self.is_text and _is_ascii(raw, size) and check.text_passes(raw, size):
            return True
        cursor.at = start
        return check.passes(self.read(cursor))


@c.cfunc
@c.inline
@c.exceptval(check=False)
def _is_ascii(text: c.p_const_uchar, size: c.Py_ssize_t) -> c.bint:
    bits: c.uchar = 0
    at: c.Py_ssize_t
    for at in range(size):
        bits |= text[at]
    return bits < 128
