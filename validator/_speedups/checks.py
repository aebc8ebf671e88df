# cython: language_level=3, wraparound=False, auto_pickle=False, cdivision=True
# distutils: extra_compile_args = -g0
"""Compiled fast checks, for decoded Python values and for JSON bytes. Cython compiles this file.

A check that returns True is sure that the value is valid. False only means that the full validation must decide.
"""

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
# This is below the codec's limit on nesting, so only the codec needs to count levels exactly.
_MAX_LEVELS = c.declare(c.int, 64)
# A number of this many digits and its power of ten are exact as doubles, so their quotient is correctly rounded.
_EXACT_DIGITS = c.declare(c.int, 15)
_PLAIN_IN_TEXT = c.declare(bytes, bytes([32 <= byte < 127 and byte not in b'"\\' for byte in range(256)]))


@c.final
@c.cclass
class _Matcher:
    """Matches text against a chain of tables from tables.py. Every table must accept it."""

    # This keeps alive the bytes that the two pointers point into.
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
@c.trashcan(True)  # Freeing a long chain would uncompiled overflow the stack.
@c.cclass
class _Field:
    """One declared field of an object, in a linked list in the contract's order."""

    name: object
    # The name as JSON usually writes it, with its quotes.
    json_key: bytes
    check: CompiledCheck
    next: _Field
    position: c.Py_ssize_t
    is_required: c.bint
    # A required field has a bit of its own, with which the scanner notes that it is present.
    bit: c.ulonglong


@c.final
@c.cclass
class CompiledCheck:
    """The fast check for one shape. shapes.py builds it.

    A scalar that it cannot accept by itself goes to `uncompiled`, the uncompiled fast check for the same shape.
    """

    kinds: c.int
    native: object
    uncompiled: Any
    low: c.double
    high: c.double
    lowest_integer: c.longlong
    highest_integer: c.longlong
    min_length: c.Py_ssize_t
    max_length: c.Py_ssize_t
    matcher: _Matcher | None
    min_size: c.Py_ssize_t
    max_size: c.Py_ssize_t
    first: _Field
    by_name: dict[object, _Field]
    required_bits: c.ulonglong
    is_scannable: c.bint
    element: CompiledCheck
    is_closed: c.bint

    def __init__(self, kinds: int, native: object, uncompiled: Callable[[Any], bool]) -> None:
        self.kinds, self.native, self.uncompiled = kinds, native, uncompiled

    def limit_floats(self, low: float, high: float) -> None:
        self.low, self.high = low, high

    def limit_integers(self, lowest: int, highest: int) -> None:
        self.lowest_integer, self.highest_integer = lowest, highest

    def limit_text(self, min_length: int, max_length: int, tables: list[Table]) -> None:
        self.min_length, self.max_length, self.matcher = min_length, max_length, _Matcher(*tables) if tables else None

    def limit_size(self, min_size: int, max_size: int) -> None:
        self.min_size, self.max_size = min_size, max_size

    def set_children(
        self, fields: Mapping[str, Any], required: Collection[str], element: Any, *, is_closed: bool
    ) -> None:
        """Sets the checks for an object's fields, and for the items of an array or the values of a map."""
        self.by_name, self.element, self.is_closed = {}, element, is_closed
        # The scanner has room to track 64 required fields, and 1,024 fields in all.
        self.is_scannable = len(required) <= 64 and len(fields) <= 128 * 8
        for position, name in reversed(list(enumerate(fields))):
            field: _Field = _Field()
            field.name, field.json_key, field.check = sys.intern(name), _json_key(name), fields[name]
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
        return self.scalar_passes(value) or bool(self.uncompiled(value))

    def failing_fields(self, entries: dict[Any, object]) -> list[Any]:
        """Returns the names of the declared fields that fail their check, or are required and missing."""
        names = []
        field: _Field = self.first
        while field is not None:
            value = entries.get(field.name, field)
            if field.is_required if value is field else not field.check.passes(value):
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
        """Checks text that has one byte for each character."""
        fits: c.bint = self.allows(_TEXT) and self.min_length <= size <= self.max_length
        return fits and (self.matcher is None or self.matcher.matches(text, size))

    @c.cfunc
    @c.exceptval(-1)
    def array_passes(self, items: list[object]) -> c.bint:
        if self.element is not None:
            for item in items:
                if not self.element.passes(item):
                    return False
        return self.min_size <= len(items) <= self.max_size

    @c.cfunc
    @c.exceptval(-1)
    def object_passes(self, entries: dict[object, object]) -> c.bint:
        declared: c.Py_ssize_t = 0
        field: _Field = self.first
        while field is not None:
            value = entries.get(field.name, field)
            if field.is_required if value is field else not field.check.passes(value):
                return False
            declared += value is not field
            field = field.next
        if self.element is not None:
            for name, value in entries.items():
                if name not in self.by_name and not self.element.passes(value):
                    return False
        return self.min_size <= len(entries) <= self.max_size and not (self.is_closed and declared < len(entries))


@c.final
@c.cclass
class StreamingValidator:
    """Validates a JSON record while scanning it, and builds only the top-level fields that are `wanted`."""

    root: CompiledCheck
    anything: CompiledCheck
    wanted: frozenset[object]
    # One byte for each of the root's fields, which says whether the field is wanted.
    wanted_at: bytes
    parse: Any
    reads_floats: c.bint
    small_bytes: c.Py_ssize_t
    require_within_limits: Any
    may_break_a_rule: Any
    fall_back: Any

    def __init__(
        self,
        root: Any,
        anything: Any,
        wanted: Collection[str],
        codec: JsonCodec,
        may_break_a_rule: Callable[[Any], object],
        fall_back: Callable[[bytes, Any], Any],
    ) -> None:
        """`root` checks the event, and `anything` checks undeclared values. `codec` parses unusual values.

        `may_break_a_rule` is the fast check of the rules. `fall_back` validates any record that is not clearly valid.
        """
        self.root, self.anything, self.wanted = root, anything, frozenset(map(sys.intern, wanted))
        self.wanted_at = bytes([name in wanted for name in reversed(self.root.by_name)])
        self.parse, self.reads_floats = codec.parse, type(codec.parse(b"0.5")) is float
        self.small_bytes, self.require_within_limits = min(codec.small_bytes, sys.maxsize), codec.require_within_limits
        self.may_break_a_rule, self.fall_back = may_break_a_rule, fall_back

    def validate(self, data: bytes, headers: object) -> Any:
        """Returns the event, which may hold only the wanted fields, and the verdict."""
        scanner: _JsonScanner = _JsonScanner.__new__(_JsonScanner)
        scanner.validator, scanner.at = self, data
        scanner.end = scanner.at + len(data)
        event: dict[object, object] = {}
        try:
            if len(data) > self.small_bytes:
                self.require_within_limits(data)
            passes: c.bint = scanner.peek() == ord("{") and scanner.object_passes(self.root, event)
            passes = passes and scanner.peek() == 0 and scanner.at == scanner.end
        except (DecodeError, msgspec.DecodeError, ValueError):
            passes = False
        if passes and not self.may_break_a_rule(event):
            return event, _CLEAN
        # The record is decoded again, and two copies of a large one would exceed the memory limit.
        event.clear()
        return self.fall_back(data, headers)


@c.final
@c.no_gc
@c.cclass
class _JsonScanner:
    """The position in one JSON record. `at` never passes `end`, and a byte is read only if it lies before `end`."""

    validator: StreamingValidator
    at: c.p_const_uchar
    end: c.p_const_uchar
    levels: c.int
    # The type of the value that was just skipped. It is `_OTHER` if the scanner only knows where the value ends.
    kind: c.int
    integer: c.longlong
    fraction: c.double

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def peek(self) -> c.uchar:
        """Skips white space and returns the next byte, or 0 at the end of the record."""
        while self.at < self.end:
            if self.at[0] > ord(" ") or self.at[0] not in b" \t\n\r":
                return self.at[0]
            self.at = self.at + 1
        return 0

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def take(self, byte: c.uchar) -> c.bint:
        """Skips white space, and then `byte` if that comes next. `byte` is never 0, which stands for the end."""
        found: c.bint = self.peek() == byte
        self.at = self.at + found
        return found

    @c.cfunc
    @c.exceptval(-1)
    def value_passes(self, check: CompiledCheck) -> c.bint:
        first: c.uchar = self.peek()
        start: c.p_const_uchar = self.at
        if first == ord("{"):
            return self.object_passes(check, None)
        if first == ord("["):
            return self.array_passes(check)
        if first == ord('"'):
            if not self.skip_string():
                return False
            if self.kind == _TEXT and check.text_passes(start + 1, self.at - start - 2):
                return True
        else:
            self.skip_literal()
            if self.kind == _INTEGER and check.integer_passes(self.integer):
                return True
            if self.kind == _FLOAT and check.float_passes(self.fraction):
                return True
        return check.passes(self.value_from(start))

    @c.cfunc
    def value_from(self, start: c.p_const_uchar) -> object:
        """Builds the value that was just skipped, which began at `start`."""
        if self.kind == _TEXT:
            return c.cast(c.p_const_char, start)[1 : self.at - start - 1].decode("ascii")
        if self.kind == _INTEGER:
            return self.integer
        if self.kind == _FLOAT:
            return self.fraction
        if self.kind == _BOOLEAN or self.kind == _NULL:
            return None if self.kind == _NULL else bool(self.integer)
        return self.validator.parse(start[: self.at - start])

    @c.cfunc
    @c.exceptval(-1)
    def array_passes(self, check: CompiledCheck) -> c.bint:
        """Checks the array whose opening bracket `peek` has just found."""
        self.at, self.levels = self.at + 1, self.levels + 1
        if self.levels > _MAX_LEVELS or not check.allows(_ARRAY):
            return False
        element: CompiledCheck = self.element_of(check)
        count: c.Py_ssize_t = 0
        while not self.take(ord("]")):
            if (count and not self.take(ord(","))) or not self.value_passes(element):
                return False
            count += 1
        self.kind, self.levels = _OTHER, self.levels - 1
        return check.min_size <= count <= check.max_size

    @c.cfunc
    @c.exceptval(-1)
    def object_passes(self, check: CompiledCheck, event: dict[object, object] | None) -> c.bint:
        """Checks the object whose opening brace `peek` has just found, and puts its wanted fields into `event`.

        An object that repeats a key does not pass, because the codec decides whether that is allowed.
        """
        self.at, self.levels = self.at + 1, self.levels + 1
        if self.levels > _MAX_LEVELS or not (check.allows(_OBJECT) and check.is_scannable):
            return False
        count: c.Py_ssize_t = 0
        seen: c.ulonglong = 0
        start: c.p_const_uchar
        field: _Field = check.first
        # These note the keys seen so far: one bit for each declared field, and the names of the others.
        marks = c.declare(c.uchar[128])
        memset(marks, 0, 128)
        names: set[object] | None = None
        while not self.take(ord("}")):
            if (count and not self.take(ord(","))) or self.peek() != ord('"'):
                return False
            count += 1
            # Fields mostly come in the contract's order, and then no name needs to be built.
            if field is None or not self.take_bytes(field.json_key, len(field.json_key)):
                start = self.at
                if not self.skip_string():
                    return False
                name = self.value_from(start)
                if name not in check.by_name:
                    names = _with_new_name(names, name)
                    if names is None or check.is_closed or not self.undeclared_passes(check, name, event):
                        return False
                    continue
                field = check.by_name[name]
            start = self.skip_colon()
            if start is c.NULL or not _mark_new(marks, field.position) or not self.value_passes(field.check):
                return False
            if event is not None and self.validator.wanted_at[field.position]:
                event[field.name] = self.value_from(start)
            seen |= field.bit
            field = field.next
        self.kind, self.levels = _OTHER, self.levels - 1
        return seen == check.required_bits and check.min_size <= count <= check.max_size

    @c.cfunc
    @c.exceptval(-1)
    def undeclared_passes(self, container: CompiledCheck, name: object, event: dict[object, object] | None) -> c.bint:
        start: c.p_const_uchar = self.skip_colon()
        if start is c.NULL or not self.value_passes(self.element_of(container)):
            return False
        if event is not None and name in self.validator.wanted:
            event[name] = self.value_from(start)
        return True

    @c.cfunc
    def element_of(self, container: CompiledCheck) -> CompiledCheck:
        return self.validator.anything if container.element is None else container.element

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def skip_colon(self) -> c.p_const_uchar:
        """Skips the colon after a key. Returns where the value starts, or NULL if there is no colon."""
        if not self.take(ord(":")):
            return c.NULL
        self.peek()
        return self.at

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def take_bytes(self, expected: c.p_const_char, size: c.Py_ssize_t) -> c.bint:
        found: c.bint = size <= self.end - self.at and memcmp(self.at, expected, size) == 0
        self.at = self.at + (size if found else 0)
        return found

    @c.cfunc
    @c.exceptval(check=False)
    def skip_string(self) -> c.bint:
        """Skips the string whose opening quote `peek` has just found. Returns whether it has a closing quote."""
        at: c.p_const_uchar = self.at + 1
        end: c.p_const_uchar = self.end
        is_plain: c.p_const_uchar = _PLAIN_IN_TEXT
        self.kind = _TEXT
        while True:
            # Taking four bytes at a time makes up for the cost of checking for the end.
            while end - at >= 4 and is_plain[at[0]] and is_plain[at[1]] and is_plain[at[2]] and is_plain[at[3]]:
                at += 4
            while at < end and is_plain[at[0]]:
                at += 1
            if at == end:
                return False
            if at[0] == ord('"'):
                break
            self.kind = _OTHER
            at += at[0] == ord("\\")
            if at == end or at[0] < ord(" "):
                return False
            at += 1
        self.at = at + 1
        return True

    @c.cfunc
    @c.exceptval(check=False)
    def skip_literal(self) -> c.void:
        """Skips a number, true, false or null, or any other bytes up to the next delimiter."""
        if self.at < self.end and ord("-") <= self.at[0] <= ord("9"):
            self.skip_number()
        elif self.take_bytes(b"null", 4):
            self.kind = _NULL
        else:
            self.integer = self.take_bytes(b"true", 4)
            self.kind = _BOOLEAN if self.integer or self.take_bytes(b"false", 5) else _OTHER
        while self.at < self.end and self.at[0] > ord(" ") and self.at[0] not in b",]}":
            self.at, self.kind = self.at + 1, _OTHER

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def skip_number(self) -> c.void:
        """Reads as much as makes a short number with no exponent. The caller has checked that a byte is left."""
        is_negative: c.bint = self.at[0] == ord("-")
        first: c.p_const_uchar = self.at + is_negative
        at: c.p_const_uchar = first
        digits: c.int = 0
        whole_digits: c.int = 0
        number: c.longlong = 0
        divisor: c.double = 1
        while at < self.end and digits < _EXACT_DIGITS:
            if ord("0") <= at[0] <= ord("9"):
                number, digits = number * 10 + at[0] - ord("0"), digits + 1
                divisor *= 10 if whole_digits else 1
            elif at[0] == ord(".") and digits and not whole_digits:
                whole_digits = digits
            else:
                break
            at += 1
        self.at, self.integer = at, -number if is_negative else number
        has_leading_zero: c.bint = (whole_digits or digits) > 1 and first[0] == ord("0")
        # The codec decides whether a negative zero keeps its sign.
        if digits == whole_digits or has_leading_zero or (is_negative and number == 0):
            self.kind = _OTHER
        elif whole_digits:
            self.kind = _FLOAT if self.validator.reads_floats else _OTHER
            self.fraction = self.integer / divisor
        else:
            self.kind = _INTEGER


@c.cfunc
@c.inline
@c.exceptval(check=False)
def _mark_new(marks: c.p_uchar, position: c.Py_ssize_t) -> c.bint:
    """Sets a bit. Returns False if it was already set."""
    before: c.uchar = marks[position >> 3]
    marks[position >> 3] = before | (1 << (position & 7))
    return marks[position >> 3] != before


@c.cfunc
def _with_new_name(names: set[object] | None, name: object) -> set[object] | None:
    """Adds the name to the set, which is created on first use. Returns None if the name was already in it."""
    if names is None:
        return {name}
    if name in names:
        return None
    names.add(name)
    return names


def _json_key(name: str) -> bytes:
    # JSON cannot write half a surrogate pair. No valid JSON holds the byte 0xFF, so such a name matches nothing.
    try:
        return msgspec.json.encode(name)
    except UnicodeEncodeError:
        return b"\xff"
