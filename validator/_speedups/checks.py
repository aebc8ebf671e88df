# cython: language_level=3, wraparound=False, auto_pickle=False, cdivision=True
# distutils: extra_compile_args = -g0
"""Passes the values that plainly fit a shape, as Python's objects or straight from JSON. Cython compiles this file."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any

import cython as c
import msgspec
from cython.cimports.cpython.unicode import PyUnicode_1BYTE_DATA, PyUnicode_KIND
from cython.cimports.libc.string import memcmp, memset

from validator._speedups.tables import Table
from validator.formats.codec import DecodeError
from validator.formats.json.codec import JsonCodec
from validator.verdict import CLEAN

NULL_KIND, BOOLEAN, INTEGER, FLOAT, TEXT, ARRAY, OBJECT, OTHER = 1, 2, 4, 8, 16, 32, 64, 128

_NULL = c.declare(c.int, NULL_KIND)
_BOOLEAN = c.declare(c.int, BOOLEAN)
_INTEGER = c.declare(c.int, INTEGER)
_FLOAT = c.declare(c.int, FLOAT)
_TEXT = c.declare(c.int, TEXT)
_ARRAY = c.declare(c.int, ARRAY)
_OBJECT = c.declare(c.int, OBJECT)
_OTHER = c.declare(c.int, OTHER)
_CLEAN = c.declare(object, CLEAN)
# Below the codec's limit, so that only the codec needs to count exactly.
_MAX_LEVELS = c.declare(c.int, 64)
# So many digits and their power of ten are both exact as doubles, and their quotient is then correctly rounded.
_EXACT_DIGITS = c.declare(c.int, 15)
_PLAIN_IN_TEXT = c.declare(bytes, bytes([32 <= byte < 127 and byte not in b'"\\' for byte in range(256)]))


@c.final
@c.cclass
class _Matcher:
    # Owns what the two pointers lead to.
    table: object
    columns: c.p_const_uchar
    cells: c.p_const_ushort
    next: _Matcher | None

    def __init__(self, table: Table, *others: Table) -> None:
        columns: bytes = table.columns
        cells: bytes = table.cells
        self.table, self.columns, self.cells = table, columns, c.cast(c.p_const_ushort, c.cast(c.p_const_uchar, cells))
        self.next = _Matcher(*others) if others else None

    @c.cfunc
    @c.exceptval(check=False)
    def matches(self, text: c.p_const_uchar, size: c.Py_ssize_t) -> c.bint:
        row: c.size_t = self.cells[0]
        at: c.Py_ssize_t
        for at in range(size):
            row = self.cells[row + self.columns[text[at]]]
        return self.cells[row] != 0 and (self.next is None or self.next.matches(text, size))


@c.final
@c.trashcan(True)  # Freeing a long chain would otherwise overflow the stack.
@c.cclass
class _Field:
    name: object
    # As JSON usually writes it, with its quotes.
    spelling: bytes
    sieve: CompiledCheck
    next: _Field
    position: c.Py_ssize_t
    is_required: c.bint
    # Its own among the required fields, of which the skimmer tracks 64.
    bit: c.ulonglong


@c.final
@c.cclass
class CompiledCheck:
    """A scalar that it does not pass by itself is put to `otherwise`, the engine's screen for the same shape."""

    kinds: c.int
    native: object
    otherwise: Any
    low: c.double
    high: c.double
    lowest_integer: c.longlong
    highest_integer: c.longlong
    shortest: c.Py_ssize_t
    longest: c.Py_ssize_t
    matcher: _Matcher | None
    fewest: c.Py_ssize_t
    most: c.Py_ssize_t
    first: _Field
    by_name: dict[object, _Field]
    required_bits: c.ulonglong
    is_skimmable: c.bint
    element: CompiledCheck
    is_closed: c.bint

    def __init__(self, kinds: int, native: object, otherwise: Callable[[Any], bool]) -> None:
        self.kinds, self.native, self.otherwise = kinds, native, otherwise

    def limit_floats(self, low: float, high: float) -> None:
        self.low, self.high = low, high

    def limit_integers(self, lowest: int, highest: int) -> None:
        self.lowest_integer, self.highest_integer = lowest, highest

    def limit_text(self, shortest: int, longest: int, tables: list[Table]) -> None:
        self.shortest, self.longest, self.matcher = shortest, longest, _Matcher(*tables) if tables else None

    def limit_size(self, fewest: int, most: int) -> None:
        self.fewest, self.most = fewest, most

    def hold(self, fields: Mapping[str, Any], required: Collection[str], element: Any, *, is_closed: bool) -> None:
        self.by_name, self.element, self.is_closed = {}, element, is_closed
        # The skimmer has one bit for each required field, and one for each field that it has met.
        self.is_skimmable = len(required) <= 64 and len(fields) <= 128 * 8
        for position, name in reversed(list(enumerate(fields))):
            field: _Field = _Field()
            field.name, field.spelling, field.sieve = sys.intern(name), _spelling(name), fields[name]
            field.next, field.position, field.is_required = self.first, position, name in required
            if field.is_required:
                field.bit = self.required_bits + 1
                self.required_bits |= field.bit
            self.first = self.by_name[name] = field

    @c.ccall
    @c.exceptval(-1)
    def passes(self, value: object) -> c.bint:
        if type(value) is dict:
            return self.allows(_OBJECT) and self.object_passes(c.cast(dict, value))
        if type(value) is list:
            return self.allows(_ARRAY) and self.array_passes(c.cast(list, value))
        return self.scalar_passes(value) or bool(self.otherwise(value))

    def failing_fields(self, entries: dict[Any, object]) -> list[Any]:
        """The names of the fields that keep an object from passing."""
        names = []
        field: _Field = self.first
        while field is not None:
            value = entries.get(field.name, field)
            if field.is_required if value is field else not field.sieve.passes(value):
                names.append(field.name)
            field = field.next
        return names

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def allows(self, kind: c.int) -> c.bint:
        return self.kinds & kind != 0

    @c.cfunc
    @c.exceptval(-1)
    def scalar_passes(self, value: Any) -> c.bint:
        if type(value) is str:
            if PyUnicode_KIND(value) == 1:
                return self.text_passes(PyUnicode_1BYTE_DATA(value), len(c.cast(str, value)))
            return self.matcher is None and self.text_passes(c.NULL, len(value))
        if type(value) is float:
            return self.float_passes(value)
        if type(value) is int:
            try:
                return self.integer_passes(value)
            except OverflowError:
                return False
        if value is None or type(value) is bool:
            return self.allows(_NULL if value is None else _BOOLEAN)
        return type(value) is self.native or self.allows(_OTHER)

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def float_passes(self, number: c.double) -> c.bint:
        return self.allows(_FLOAT) and self.low <= number <= self.high

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def integer_passes(self, number: c.longlong) -> c.bint:
        return self.allows(_INTEGER) and self.lowest_integer <= number <= self.highest_integer

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def text_passes(self, text: c.p_const_uchar, size: c.Py_ssize_t) -> c.bint:
        """Of text with one byte to a character."""
        fits: c.bint = self.allows(_TEXT) and self.shortest <= size <= self.longest
        return fits and (self.matcher is None or self.matcher.matches(text, size))

    @c.cfunc
    @c.exceptval(-1)
    def array_passes(self, items: list[object]) -> c.bint:
        if self.element is not None:
            for item in items:
                if not self.element.passes(item):
                    return False
        return self.fewest <= len(items) <= self.most

    @c.cfunc
    @c.exceptval(-1)
    def object_passes(self, entries: dict[object, object]) -> c.bint:
        declared: c.Py_ssize_t = 0
        field: _Field = self.first
        while field is not None:
            value = entries.get(field.name, field)
            if field.is_required if value is field else not field.sieve.passes(value):
                return False
            declared += value is not field
            field = field.next
        if self.element is not None:
            for name, value in entries.items():
                if name not in self.by_name and not self.element.passes(value):
                    return False
        return self.fewest <= len(entries) <= self.most and not (self.is_closed and declared < len(entries))


@c.final
@c.cclass
class StreamingValidator:
    """Checks a record while reading it, and builds only the top-level fields that are `wanted`."""

    root: CompiledCheck
    anything: CompiledCheck
    wanted: frozenset[object]
    # For each of the root's fields, whether it is among those.
    wanted_at: bytes
    parse: Any
    reads_floats: c.bint
    small_bytes: c.Py_ssize_t
    require_within_limits: Any
    undecided: Any
    inspect: Any

    def __init__(
        self,
        root: Any,
        anything: Any,
        wanted: Collection[str],
        codec: JsonCodec,
        undecided: Callable[[Any], object],
        inspect: Callable[[bytes, Any], Any],
    ) -> None:
        """`anything` is for undeclared values. The codec reads whatever is out of the ordinary.

        `undecided` is true of an event that may break a rule. `inspect` judges any record that is not plainly clean.
        """
        self.root, self.anything, self.wanted = root, anything, frozenset(map(sys.intern, wanted))
        self.wanted_at = bytes([name in wanted for name in reversed(self.root.by_name)])
        self.parse, self.reads_floats = codec.parse, type(codec.parse(b"0.5")) is float
        self.small_bytes, self.require_within_limits = min(codec.small_bytes, sys.maxsize), codec.require_within_limits
        self.undecided, self.inspect = undecided, inspect

    def validate(self, data: bytes, headers: object) -> Any:
        text: _JsonText = _JsonText.__new__(_JsonText)
        text.streaming_validator, text.at = self, data
        text.end = text.at + len(data)
        event: dict[object, object] = {}
        try:
            if len(data) > self.small_bytes:
                self.require_within_limits(data)
            passes: c.bint = text.peek() == ord("{")
            passes = passes and text.object_passes(self.root, event) and text.peek() == 0 and text.at == text.end
        except (DecodeError, msgspec.DecodeError, ValueError):
            passes = False
        if passes and not self.undecided(event):
            return event, _CLEAN
        # The record is decoded again, and two copies of a large one would pass the memory limit.
        event.clear()
        return self.inspect(data, headers)


@c.final
@c.no_gc
@c.cclass
class _JsonText:
    """One record. Python ends all bytes with a NUL, and `at` never steps over one, which keeps it within them."""

    streaming_validator: StreamingValidator
    at: c.p_const_uchar
    end: c.p_const_uchar
    levels: c.int
    # Of the value that was just passed over. `_OTHER` if it is only known where it ends.
    kind: c.int
    integer: c.longlong
    fraction: c.double

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def peek(self) -> c.uchar:
        """Passes over white space, and tells what follows."""
        while self.at[0] <= ord(" ") and self.at[0] in b" \t\n\r":
            self.at = self.at + 1
        return self.at[0]

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def take(self, sign: c.uchar) -> c.bint:
        found: c.bint = self.peek() == sign
        self.at = self.at + found
        return found

    @c.cfunc
    @c.exceptval(-1)
    def value_passes(self, sieve: CompiledCheck) -> c.bint:
        first: c.uchar = self.peek()
        start: c.p_const_uchar = self.at
        if first == ord("{"):
            return self.object_passes(sieve, None)
        if first == ord("["):
            return self.array_passes(sieve)
        if first == ord('"'):
            if not self.pass_over_text():
                return False
            if self.kind == _TEXT and sieve.text_passes(start + 1, self.at - start - 2):
                return True
        else:
            self.pass_over_word()
            if self.kind == _INTEGER and sieve.integer_passes(self.integer):
                return True
            if self.kind == _FLOAT and sieve.float_passes(self.fraction):
                return True
        return sieve.passes(self.value_from(start))

    @c.cfunc
    def value_from(self, start: c.p_const_uchar) -> object:
        """The value that was just passed over."""
        if self.kind == _TEXT:
            return c.cast(c.p_const_char, start)[1 : self.at - start - 1].decode("ascii")
        if self.kind == _INTEGER:
            return self.integer
        if self.kind == _FLOAT:
            return self.fraction
        if self.kind == _BOOLEAN or self.kind == _NULL:
            return None if self.kind == _NULL else bool(self.integer)
        return self.streaming_validator.parse(start[: self.at - start])

    @c.cfunc
    @c.exceptval(-1)
    def array_passes(self, sieve: CompiledCheck) -> c.bint:
        self.at, self.levels = self.at + 1, self.levels + 1
        if self.levels > _MAX_LEVELS or not sieve.allows(_ARRAY):
            return False
        element: CompiledCheck = self.element_of(sieve)
        count: c.Py_ssize_t = 0
        while not self.take(ord("]")):
            if (count and not self.take(ord(","))) or not self.value_passes(element):
                return False
            count += 1
        self.kind, self.levels = _OTHER, self.levels - 1
        return sieve.fewest <= count <= sieve.most

    @c.cfunc
    @c.exceptval(-1)
    def object_passes(self, sieve: CompiledCheck, event: dict[object, object] | None) -> c.bint:
        """An object that repeats a key does not pass, since the codec decides whether that is allowed."""
        self.at, self.levels = self.at + 1, self.levels + 1
        if self.levels > _MAX_LEVELS or not (sieve.allows(_OBJECT) and sieve.is_skimmable):
            return False
        count: c.Py_ssize_t = 0
        seen: c.ulonglong = 0
        start: c.p_const_uchar
        field: _Field = sieve.first
        # The keys so far: one bit for each declared field, and the names of the others.
        marks = c.declare(c.uchar[128])
        memset(marks, 0, 128)
        names: set[object] | None = None
        while not self.take(ord("}")):
            if (count and not self.take(ord(","))) or self.peek() != ord('"'):
                return False
            count += 1
            # Fields mostly come in the contract's order, and then no name needs to be built.
            if field is None or not self.take_bytes(field.spelling, len(field.spelling)):
                start = self.at
                if not self.pass_over_text():
                    return False
                name = self.value_from(start)
                if name not in sieve.by_name:
                    names = _with_new_name(names, name)
                    if names is None or sieve.is_closed or not self.undeclared_passes(sieve, name, event):
                        return False
                    continue
                field = sieve.by_name[name]
            start = self.pass_over_colon()
            if start is c.NULL or not _mark_new(marks, field.position) or not self.value_passes(field.sieve):
                return False
            if event is not None and self.streaming_validator.wanted_at[field.position]:
                event[field.name] = self.value_from(start)
            seen |= field.bit
            field = field.next
        self.kind, self.levels = _OTHER, self.levels - 1
        return seen == sieve.required_bits and sieve.fewest <= count <= sieve.most

    @c.cfunc
    @c.exceptval(-1)
    def undeclared_passes(self, holder: CompiledCheck, name: object, event: dict[object, object] | None) -> c.bint:
        start: c.p_const_uchar = self.pass_over_colon()
        if start is c.NULL or not self.value_passes(self.element_of(holder)):
            return False
        if event is not None and name in self.streaming_validator.wanted:
            event[name] = self.value_from(start)
        return True

    @c.cfunc
    def element_of(self, holder: CompiledCheck) -> CompiledCheck:
        return self.streaming_validator.anything if holder.element is None else holder.element

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def pass_over_colon(self) -> c.p_const_uchar:
        """Where the value starts, or NULL."""
        if not self.take(ord(":")):
            return c.NULL
        self.peek()
        return self.at

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def take_bytes(self, spelling: c.p_const_char, size: c.Py_ssize_t) -> c.bint:
        found: c.bint = size <= self.end - self.at and memcmp(self.at, spelling, size) == 0
        self.at = self.at + (size if found else 0)
        return found

    @c.cfunc
    @c.exceptval(check=False)
    def pass_over_text(self) -> c.bint:
        """Whether it has an end."""
        at: c.p_const_uchar = self.at + 1
        is_plain: c.p_const_uchar = _PLAIN_IN_TEXT
        self.kind = _TEXT
        while True:
            while is_plain[at[0]]:
                at += 1
            if at[0] == ord('"'):
                break
            self.kind = _OTHER
            at += at[0] == ord("\\")
            if at[0] < ord(" "):
                return False
            at += 1
        self.at = at + 1
        return True

    @c.cfunc
    @c.exceptval(check=False)
    def pass_over_word(self) -> c.void:
        if ord("-") <= self.at[0] <= ord("9"):
            self.pass_over_number()
        elif self.take_bytes(b"null", 4):
            self.kind = _NULL
        else:
            self.integer = self.take_bytes(b"true", 4)
            self.kind = _BOOLEAN if self.integer or self.take_bytes(b"false", 5) else _OTHER
        while self.at[0] > ord(" ") and self.at[0] not in b",]}":
            self.at, self.kind = self.at + 1, _OTHER

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def pass_over_number(self) -> c.void:
        """As much as is a short number with no exponent."""
        is_negative: c.bint = self.at[0] == ord("-")
        first: c.p_const_uchar = self.at + is_negative
        at: c.p_const_uchar = first
        digits: c.int = 0
        whole_digits: c.int = 0
        number: c.longlong = 0
        divisor: c.double = 1
        while digits < _EXACT_DIGITS:
            if ord("0") <= at[0] <= ord("9"):
                number, digits = number * 10 + at[0] - ord("0"), digits + 1
                divisor *= 10 if whole_digits else 1
            elif at[0] == ord(".") and digits and not whole_digits:
                whole_digits = digits
            else:
                break
            at += 1
        self.at, self.integer = at, -number if is_negative else number
        has_leading_zero: c.bint = first[0] == ord("0") and (whole_digits or digits) > 1
        # The sign of a negative zero is for the codec to keep or drop.
        if digits == whole_digits or has_leading_zero or (is_negative and number == 0):
            self.kind = _OTHER
        elif whole_digits:
            self.kind, self.fraction = (
                _FLOAT if self.streaming_validator.reads_floats else _OTHER,
                self.integer / divisor,
            )
        else:
            self.kind = _INTEGER


@c.cfunc
@c.inline
@c.exceptval(check=False)
def _mark_new(marks: c.p_uchar, position: c.Py_ssize_t) -> c.bint:
    """Sets a bit. False if it was set already."""
    before: c.uchar = marks[position >> 3]
    marks[position >> 3] = before | (1 << (position & 7))
    return marks[position >> 3] != before


@c.cfunc
def _with_new_name(names: set[object] | None, name: object) -> set[object] | None:
    """Adds the name to the set, which is only made when it is first needed. None if the name was in it already."""
    if names is None:
        return {name}
    if name in names:
        return None
    names.add(name)
    return names


def _spelling(name: str) -> bytes:
    # Half a surrogate pair has none, and no JSON holds the byte that takes its place.
    try:
        return msgspec.json.encode(name)
    except UnicodeEncodeError:
        return b"\xff"
