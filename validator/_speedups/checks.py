# cython: language_level=3, wraparound=False, auto_pickle=False, cdivision=True
# distutils: extra_compile_args = -g0
"""Compiled fast checks, for decoded values and for the scanners of every format. Cython compiles this file.

A check that returns True is sure that the value is valid. False only means that the full validation must decide.
The attributes of these classes are declared in checks.pxd, through which the other compiled modules use them.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any

import cython as c
import msgspec
from cython.cimports.cpython.unicode import PyUnicode_1BYTE_DATA, PyUnicode_KIND

from validator._speedups.tables import Table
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


@c.final
@c.cclass
class Matcher:
    """Matches text against a chain of tables from tables.py. Every table must accept it."""

    def __init__(self, table: Table, *others: Table) -> None:
        columns: bytes = table.columns
        cells: bytes = table.cells
        self.table, self.columns, self.cells = table, columns, c.cast(c.p_const_ushort, c.cast(c.p_const_uchar, cells))
        self.next = Matcher(*others) if others else None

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
class DeclaredField:
    """One declared field of an object, in a linked list in the contract's order."""

    def __init__(self, name: str, check: CompiledCheck, position: int) -> None:
        self.name, self.json_key, self.check, self.position = sys.intern(name), json_key(name), check, position


@c.final
@c.cclass
class CompiledCheck:
    """The fast check for one shape. shapes.py builds it.

    A scalar that it cannot accept by itself goes to `uncompiled`, the slower check of the same shape or subschema.
    """

    def __init__(self, kinds: int, native: object, uncompiled: Callable[[Any], bool]) -> None:
        self.kinds, self.native, self.uncompiled = kinds, native, uncompiled

    def limit_floats(self, low: float, high: float) -> None:
        self.low, self.high = low, high

    def limit_integers(self, lowest: int, highest: int) -> None:
        self.lowest_integer, self.highest_integer = lowest, highest

    def limit_text(self, min_length: int, max_length: int, tables: list[Table]) -> None:
        self.min_length, self.max_length, self.matcher = min_length, max_length, Matcher(*tables) if tables else None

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
            field: DeclaredField = DeclaredField(name, fields[name], position)
            field.next, field.is_required = self.first, name in required
            if field.is_required:
                # The bits so far are all ones, so this is the next free bit.
                field.bit = self.required_bits + 1
                self.required_bits |= field.bit
            self.first = self.by_name[name] = field
            slot: c.Py_ssize_t = hash_of(field.json_key, len(field.json_key)) & (len(self.by_hash) - 1)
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
        field: DeclaredField = self.first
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
    @c.exceptval(check=False)
    def allows_size(self, kind: c.int, size: c.Py_ssize_t) -> c.bint:
        """Whether the value may be an array, or an object, of this size."""
        return self.allows(kind) and self.min_size <= size <= self.max_size

    @c.cfunc
    @c.exceptval(check=False)
    def has_required(self, bits: c.ulonglong) -> c.bint:
        """Whether an object is sure to have its required fields, given the bits of the fields that it has."""
        return self.is_scannable and bits == self.required_bits

    @c.cfunc
    def field_named(self, name: object, previous: DeclaredField | None) -> DeclaredField | None:
        """Returns a declared field, or None. It is found soonest if it follows `previous` in the contract."""
        expected: DeclaredField = self.first if previous is None else previous.next
        return expected if expected is not None and expected.name is name else self.by_name.get(name)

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
        field: DeclaredField = self.first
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


@c.cclass
class StreamingValidator:
    """Validates a record while scanning it, and builds only the event's top-level fields that are wanted.

    A subclass for each family of formats supplies `scan`.
    """

    def __init__(self, plan: Any, anything: Any) -> None:
        """`plan` is a `ScanPlan` of validation/streaming.py, and `anything` checks undeclared values."""
        self.root, self.row, self.anything, self.start = plan.root, plan.row, anything, plan.start
        declared = (self.root if self.row is None else self.row).by_name
        self.wanted_at = bytes([name in plan.wanted for name in reversed(declared)])
        self.wanted_undeclared = frozenset(plan.wanted).difference(declared)
        self.needs_more, self.check_rules, self.fall_back = plan.needs_more, plan.check_rules, plan.fall_back

    def validate(self, data: bytes, headers: object) -> Any:
        """Returns the event, which may hold only the wanted fields, and the verdict."""
        event: dict[object, object] = {}
        passes: c.bint = self.scan(data, event)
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
        """Returns whether the record is sure to pass the checks. If so, its wanted fields are in `event`."""
        raise NotImplementedError


@c.final
@c.cclass
class ByPrefix:
    """Gives a record to the validator of the last prefix, such as a schema id, if the record starts with that too.

    Any other record goes to `otherwise`, and so does one that has a header of the name `header`.
    """

    header: str | None
    otherwise: Any
    prefix: bytes | None
    remembered: Any

    def __init__(self, otherwise: Any, header: str | None = None) -> None:
        self.otherwise, self.header = otherwise, header

    def remember(self, prefix: bytes, validate: Any) -> None:
        self.prefix, self.remembered = prefix, validate

    def validate(self, data: bytes, headers: Any) -> Any:
        has_prefix: c.bint = self.prefix is not None and data.startswith(self.prefix)
        if has_prefix and self.header is not None:
            for name, _ in headers or ():
                has_prefix &= name != self.header
        return (self.remembered if has_prefix else self.otherwise)(data, headers)


@c.cfunc
@c.exceptval(check=False)
def hash_of(text: c.p_const_uchar, size: c.Py_ssize_t) -> c.size_t:
    """Returns a quick hash. Keys that share one only make the record fall back, so it need not resist an attack."""
    digest: c.size_t = 0
    at: c.Py_ssize_t
    for at in range(size):
        digest = digest * 129 + text[at]
    return digest


def json_key(name: str) -> bytes:
    # JSON cannot write half a surrogate pair. No valid JSON holds the byte 0xFF, so such a name matches nothing.
    try:
        return msgspec.json.encode(name)
    except UnicodeEncodeError:
        return b"\xff"
