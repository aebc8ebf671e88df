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
# The scanner remembers this many undeclared keys of an object by their hashes, and any further ones in a set.
_HASHED_KEYS = c.declare(c.Py_ssize_t, 32)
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
@c.trashcan(True)  # Freeing a long chain would otherwise overflow the stack.
@c.cclass
class _Field:
    """One declared field of an object, in a linked list in the contract's order."""

    name: object
    # The name as JSON usually writes it, with its quotes.
    json_key: bytes
    check: CompiledCheck
    next: _Field
    # The next field in the same slot of `CompiledCheck.by_hash`.
    next_in_slot: _Field
    position: c.Py_ssize_t
    is_required: c.bint
    # A required field has a bit of its own, with which the scanner notes that it is present.
    bit: c.ulonglong


@c.final
@c.cclass
class CompiledCheck:
    """The fast check for one shape. shapes.py builds it.

    A scalar that it cannot accept by itself goes to `uncompiled`, the slower check of the same shape or subschema.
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
    # A hash table of the fields by `json_key`, with which the scanner finds one without building its name.
    by_hash: list[_Field | None]
    required_bits: c.ulonglong
    is_scannable: c.bint
    element: CompiledCheck
    is_closed: c.bint
    # Whether the scanner leaves every value to `uncompiled`, even an object or an array.
    is_delegated: c.bint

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

    def delegate(self) -> None:
        self.is_delegated = True

    def set_children(
        self, fields: Mapping[str, Any], required: Collection[str], element: Any, *, is_closed: bool
    ) -> None:
        """Sets the checks for an object's fields, and for the items of an array or the values of a map."""
        self.by_name, self.element, self.is_closed = {}, element, is_closed
        self.by_hash = [None] * (2 << len(fields).bit_length())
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
            slot: c.Py_ssize_t = _hash_of(field.json_key, len(field.json_key)) & (len(self.by_hash) - 1)
            field.next_in_slot, self.by_hash[slot] = self.by_hash[slot], field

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
    """Validates a JSON record while scanning it, and builds only the event's top-level fields that are `wanted`."""

    root: CompiledCheck
    anything: CompiledCheck
    # The check of the event, if that lies inside `root`.
    row: CompiledCheck
    # One byte for each of the event's declared fields, which says whether the field is wanted.
    wanted_at: bytes
    wanted_undeclared: frozenset[object]
    start: c.Py_ssize_t
    is_wrapped: c.bint
    parse: Any
    reads_floats: c.bint
    small_bytes: c.Py_ssize_t
    require_within_limits: Any
    needs_more: Any
    check_rules: Any
    fall_back: Any

    def __init__(self, plan: Any, anything: Any) -> None:
        """`plan` is a `ScanPlan` of validation/streaming.py, and `anything` checks undeclared values."""
        self.root, self.row, self.anything = plan.root, plan.row, anything
        declared = (self.root if self.row is None else self.row).by_name
        self.wanted_at = bytes([name in plan.wanted for name in reversed(declared)])
        self.wanted_undeclared = frozenset(plan.wanted).difference(declared)
        self.start, self.is_wrapped = plan.start, plan.is_wrapped
        codec = plan.codec
        self.parse, self.reads_floats = codec.parse, type(codec.parse(b"0.5")) is float
        self.small_bytes, self.require_within_limits = min(codec.small_bytes, sys.maxsize), codec.require_within_limits
        self.needs_more, self.check_rules, self.fall_back = plan.needs_more, plan.check_rules, plan.fall_back

    def validate(self, data: bytes, headers: object) -> Any:
        """Returns the event, which may hold only the wanted fields, and the verdict."""
        event: dict[object, object] = {}
        try:
            passes: c.bint = self.scan(data, event)
        except (DecodeError, msgspec.DecodeError, ValueError):
            passes = False
        if passes and not self.needs_more(event):
            return event, _CLEAN
        if passes and self.check_rules is not None:
            return event, self.check_rules(event)
        # The record is decoded again, and two copies of a large one would exceed the memory limit.
        event.clear()
        return self.fall_back(data, headers)

    @c.cfunc
    @c.exceptval(-1)
    def scan(self, data: bytes, event: dict[object, object]) -> c.bint:
        if not 0 <= self.start < len(data):
            return False
        if len(data) > self.small_bytes:
            # The limits are those of the JSON text, and only the codec knows where that begins.
            if self.start:
                return False
            self.require_within_limits(data)
        scanner: _JsonScanner = _JsonScanner.__new__(_JsonScanner)
        scanner.validator, scanner.event, scanner.at = self, event, data
        scanner.at, scanner.end = scanner.at + self.start, scanner.at + len(data)
        if scanner.peek() != ord("{") or not scanner.object_passes(self.root, self.row is None):
            return False
        return (not self.is_wrapped or scanner.take(ord("}"))) and scanner.peek() == 0 and scanner.at == scanner.end


@c.final
@c.no_gc
@c.cclass
class _JsonScanner:
    """The position in one JSON record. `at` never passes `end`, and a byte is read only if it lies before `end`."""

    validator: StreamingValidator
    event: dict[object, object]
    at: c.p_const_uchar
    end: c.p_const_uchar
    levels: c.int
    # The type of the value that was just skipped. It is `_OTHER` if the scanner only knows where the value ends.
    kind: c.int
    integer: c.longlong
    fraction: c.double
    # The key that was just read, as `_json_key` writes it. It lies in the record, or else in `rewritten_key`.
    key: c.p_const_uchar
    key_size: c.Py_ssize_t
    key_hash: c.size_t
    rewritten_key: bytes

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
        if check.is_delegated:
            return self.value_passes(self.validator.anything) and bool(check.uncompiled(self.value_from(start)))
        if first == ord("{"):
            return self.object_passes(check, check is self.validator.row)
        if first == ord("["):
            return self.array_passes(check)
        if first == ord('"'):
            if not self.skip_string():
                return False
            if self.kind == _TEXT and check.text_passes(start + 1, self.at - start - 2):
                return True
        else:
            self.skip_literal()
            if self.literal_passes(check):
                return True
        return check.passes(self.value_from(start))

    @c.cfunc
    @c.inline
    @c.exceptval(check=False)
    def literal_passes(self, check: CompiledCheck) -> c.bint:
        if self.kind == _INTEGER:
            return check.integer_passes(self.integer)
        if self.kind == _FLOAT:
            return check.float_passes(self.fraction)
        return self.kind != _OTHER and check.allows(self.kind)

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
    def object_passes(self, check: CompiledCheck, is_event: c.bint) -> c.bint:
        """Checks the object whose opening brace `peek` has just found. If it is the event, its wanted fields are kept.

        An object that repeats a key does not pass, because the codec decides whether that is allowed.
        """
        self.at, self.levels = self.at + 1, self.levels + 1
        if self.levels > _MAX_LEVELS or not (check.allows(_OBJECT) and check.is_scannable):
            return False
        count: c.Py_ssize_t = 0
        seen: c.ulonglong = 0
        start: c.p_const_uchar
        field: _Field = check.first
        # These note the keys seen so far: one bit for each declared field, and the others as `is_new_key` says.
        marks = c.declare(c.uchar[128])
        memset(marks, 0, 128)
        hashes = c.declare(c.size_t[32])
        others: c.Py_ssize_t = 0
        further: set[object] | None = None
        while not self.take(ord("}")):
            if (count and not self.take(ord(","))) or self.peek() != ord('"'):
                return False
            count += 1
            # Fields mostly come in the contract's order, and then none needs to be looked up.
            if field is None or not self.take_bytes(field.json_key, len(field.json_key)):
                if not self.read_key():
                    return False
                found: _Field = self.declared_field(check)
                if found is None:
                    further = set() if others == _HASHED_KEYS else further
                    if not (self.is_new_key(hashes, others, further) and self.undeclared_passes(check, is_event)):
                        return False
                    others += 1
                    continue
                field = found
            start = self.skip_colon()
            if start is c.NULL or not _mark_new(marks, field.position) or not self.value_passes(field.check):
                return False
            if is_event and self.validator.wanted_at[field.position]:
                self.event[field.name] = self.value_from(start)
            seen |= field.bit
            field = field.next
        self.kind, self.levels = _OTHER, self.levels - 1
        return seen == check.required_bits and check.min_size <= count <= check.max_size

    @c.cfunc
    @c.exceptval(-1)
    def read_key(self) -> c.bint:
        """Reads the key whose opening quote `peek` has just found. Returns whether it has a closing quote."""
        start: c.p_const_uchar = self.at
        if not self.skip_string():
            return False
        self.key, self.key_size = start, self.at - start
        if self.kind != _TEXT:
            # Escapes can write one name in many ways.
            self.rewritten_key = _json_key(self.value_from(start))
            self.key, self.key_size = self.rewritten_key, len(self.rewritten_key)
        self.key_hash = _hash_of(self.key, self.key_size)
        return True

    @c.cfunc
    def declared_field(self, check: CompiledCheck) -> _Field:
        """Returns the field with the key that was just read, or None."""
        field: _Field = check.by_hash[self.key_hash & (len(check.by_hash) - 1)]
        while field is not None:
            key: c.p_const_char = field.json_key
            if len(field.json_key) == self.key_size and memcmp(key, self.key, self.key_size) == 0:
                break
            field = field.next_in_slot
        return field

    @c.cfunc
    @c.exceptval(-1)
    def is_new_key(self, hashes: c.p_size_t, count: c.Py_ssize_t, further: set[object] | None) -> c.bint:
        """Notes the key that was just read, after `count` others. Returns False if it may be one of those."""
        index: c.Py_ssize_t
        for index in range(min(count, _HASHED_KEYS)):
            if hashes[index] == self.key_hash:
                return False
        if count < _HASHED_KEYS:
            hashes[count] = self.key_hash
            return True
        assert further is not None
        further.add(self.key[: self.key_size])
        return len(further) > count - _HASHED_KEYS

    @c.cfunc
    @c.exceptval(-1)
    def undeclared_passes(self, container: CompiledCheck, is_event: c.bint) -> c.bint:
        """Checks the value of the key that was just read."""
        name = None
        if is_event and self.validator.wanted_undeclared:
            name = self.validator.parse(self.key[: self.key_size])
        start: c.p_const_uchar = self.skip_colon()
        if container.is_closed or start is c.NULL or not self.value_passes(self.element_of(container)):
            return False
        if name is not None and name in self.validator.wanted_undeclared:
            self.event[name] = self.value_from(start)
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
@c.inline
@c.exceptval(check=False)
def _hash_of(text: c.p_const_uchar, size: c.Py_ssize_t) -> c.size_t:
    """Returns a quick hash. Keys that share one only make the record fall back, so it need not resist an attack."""
    digest: c.size_t = 0
    at: c.Py_ssize_t
    for at in range(size):
        digest = digest * 129 + text[at]
    return digest


def _json_key(name: str) -> bytes:
    # JSON cannot write half a surrogate pair. No valid JSON holds the byte 0xFF, so such a name matches nothing.
    try:
        return msgspec.json.encode(name)
    except UnicodeEncodeError:
        return b"\xff"
