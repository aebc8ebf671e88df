# cython: language_level=3, wraparound=False, auto_pickle=False, cdivision=True
# distutils: extra_compile_args = -g0
"""Runs the compiled checks on JSON while it scans the bytes. Cython compiles this file."""

from __future__ import annotations

import sys
from typing import Any

import cython as c
import msgspec
from cython.cimports.libc.string import memcmp, memset
from cython.cimports.validator._speedups.checks import CompiledCheck, DeclaredField, StreamingValidator, hash_of

from validator._speedups import checks
from validator.formats.codec import DecodeError

_NULL = c.declare(c.int, checks.NULL_KIND)
_BOOLEAN = c.declare(c.int, checks.BOOLEAN)
_INTEGER = c.declare(c.int, checks.INTEGER)
_FLOAT = c.declare(c.int, checks.FLOAT)
_TEXT = c.declare(c.int, checks.TEXT)
_ARRAY = c.declare(c.int, checks.ARRAY)
_OBJECT = c.declare(c.int, checks.OBJECT)
_OTHER = c.declare(c.int, checks.OTHER)
# This is below the codec's limit on nesting, so only the codec needs to count levels exactly.
_MAX_LEVELS = c.declare(c.int, 64)
# A number of this many digits and its power of ten are exact as doubles, so their quotient is correctly rounded.
_EXACT_DIGITS = c.declare(c.int, 15)
# The scanner remembers this many undeclared keys of an object by their hashes, and any further ones in a set.
_HASHED_KEYS = c.declare(c.Py_ssize_t, 32)
_PLAIN_IN_TEXT = c.declare(bytes, bytes([32 <= byte < 127 and byte not in b'"\\' for byte in range(256)]))


@c.final
@c.cclass
class JsonValidator(StreamingValidator):
    is_wrapped: c.bint
    parse: Any
    reads_floats: c.bint
    small_bytes: c.Py_ssize_t
    require_within_limits: Any

    def __init__(self, plan: Any, anything: Any) -> None:
        super().__init__(plan, anything)
        codec = plan.codec
        self.is_wrapped, self.parse, self.reads_floats = (
            plan.is_wrapped,
            codec.parse,
            type(codec.parse(b"0.5")) is float,
        )
        self.small_bytes, self.require_within_limits = min(codec.small_bytes, sys.maxsize), codec.require_within_limits

    @c.cfunc
    @c.exceptval(-1)
    def scan(self, data: bytes, event: dict[object, object]) -> c.bint:
        # The limits on a large record are those of the JSON text, and only the codec knows where that begins.
        if not 0 <= self.start < len(data) or (self.start and len(data) > self.small_bytes):
            return False
        scanner: _JsonScanner = _JsonScanner.__new__(_JsonScanner)
        scanner.validator, scanner.event, scanner.at = self, event, data
        scanner.at, scanner.end = scanner.at + self.start, scanner.at + len(data)
        try:
            if len(data) > self.small_bytes:
                self.require_within_limits(data)
            if scanner.peek() != ord("{") or not scanner.object_passes(self.root, self.row is None):
                return False
        except (DecodeError, msgspec.DecodeError, ValueError):
            return False
        return (not self.is_wrapped or scanner.take(ord("}"))) and scanner.peek() == 0 and scanner.at == scanner.end


@c.final
@c.no_gc
@c.cclass
class _JsonScanner:
    """The position in one JSON record. `at` never passes `end`, and a byte is read only if it lies before `end`."""

    validator: JsonValidator
    event: dict[object, object]
    at: c.p_const_uchar
    end: c.p_const_uchar
    levels: c.int
    # The type of the value that was just skipped. It is `_OTHER` if the scanner only knows where the value ends.
    kind: c.int
    integer: c.longlong
    fraction: c.double
    # The key that was just read, as `json_key` writes it. It lies in the record, or else in `rewritten_key`.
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
        field: DeclaredField = check.first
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
                found: DeclaredField = self.declared_field(check)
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
            self.rewritten_key = checks.json_key(self.value_from(start))
            self.key, self.key_size = self.rewritten_key, len(self.rewritten_key)
        self.key_hash = hash_of(self.key, self.key_size)
        return True

    @c.cfunc
    def declared_field(self, check: CompiledCheck) -> DeclaredField:
        """Returns the field with the key that was just read, or None."""
        field: DeclaredField = check.by_hash[self.key_hash & (len(check.by_hash) - 1)]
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
