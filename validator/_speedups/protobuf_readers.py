# cython: language_level=3, wraparound=False, auto_pickle=False
# distutils: extra_compile_args = -g0
"""The compiled readers for Protobuf's own types. readers.py says how they work. Cython compiles this file."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import cython as c
from cython.cimports.libc.string import memset
from cython.cimports.validator._speedups.checks import CompiledCheck, DeclaredField
from cython.cimports.validator._speedups.readers import Cursor, Reader

from validator._speedups import checks
from validator._speedups.readers import Fallback
from validator.contract.timestamps import FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND, Instant
from validator.formats.faults import ABSENT
from validator.formats.protobuf.nodes import Field, Label

_FIRST_SECOND = c.declare(c.longlong, FIRST_SECOND)
_LAST_SECOND = c.declare(c.longlong, LAST_SECOND)
_NANOS_PER_SECOND = c.declare(c.longlong, NANOS_PER_SECOND)
_ARRAY = c.declare(c.int, checks.ARRAY)
_OBJECT = c.declare(c.int, checks.OBJECT)
_ABSENT = c.declare(object, ABSENT)
# `passes` counts the values of each field on the stack, so it leaves a message with more fields to `read`.
_MAX_FIELDS = c.declare(c.Py_ssize_t, 256)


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
                seconds = cursor.integer(False)
            elif tag == 2 << 3:
                nanos = cursor.integer(False)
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
    """Says how to read one field of a message. The value goes into the event under `name`."""

    name: object
    reader: Reader
    is_repeated: c.bint
    is_map: c.bint
    # The field's place in its message, and that of the first member of its oneof. Without a oneof they are the same.
    position: c.Py_ssize_t
    slot: c.Py_ssize_t
    # The tags under which the compiled reader accepts one value, and a packed list. They are -1 if it does not.
    tag: c.longlong
    packed_tag: c.longlong
    # The value before any is read, and the function, if any, to apply to it once the message is read.
    initial: object
    finish: Any

    def __init__(self, field: Field, reader: Reader, initial: object, finish: Callable[[Any], object] | None) -> None:
        # An interned name lets later look-ups compare addresses instead of text.
        self.name, self.reader, self.initial, self.finish = sys.intern(field.name), reader, initial, finish
        self.is_repeated, self.is_map = field.is_repeated, field.label is Label.MAP

    def place(self, position: int, slot: int, tag: int = -1, packed_tag: int = -1) -> None:
        self.position, self.slot, self.tag, self.packed_tag = position, slot, tag, packed_tag

    @c.cfunc
    def finished(self, value: object) -> object:
        """Returns what the event holds, given what was read or else `initial`. It is `ABSENT` if that is nothing."""
        return value if self.finish is None else self.finish(value)

    @c.cfunc
    def read_items(self, cursor: Cursor, is_packed: c.bint, items: list[object]) -> c.void:
        """Appends the value, or the packed values, that follow one tag of a repeated field."""
        outer_end: c.p_const_uchar = cursor.end
        if is_packed:
            cursor.narrow()
        # An empty packed list falls back here. It would put [] where the event may have to lack the field.
        items.append(self.reader.read(cursor))
        while is_packed and cursor.at < cursor.end:
            items.append(self.reader.read(cursor))
        cursor.end = outer_end

    @c.cfunc
    @c.exceptval(-1)
    def count_passing(self, cursor: Cursor, is_packed: c.bint, check: CompiledCheck) -> c.Py_ssize_t:
        """Checks the value, or the packed values, that follow one tag, and counts them. One that fails falls back."""
        outer_end: c.p_const_uchar = cursor.end
        if is_packed:
            cursor.narrow()
        count: c.Py_ssize_t = 0
        while count == 0 or (is_packed and cursor.at < cursor.end):
            if not self.reader.passes(cursor, check):
                raise Fallback
            count += 1
        cursor.end = outer_end
        return count


@c.final
@c.cclass
class ProtobufMessage(Reader):
    """Reads a message. `define` sets its fields later, because a message may contain itself.

    It falls back on an unknown tag, and on a second value for one field or oneof, which Protobuf would merge.
    """

    is_nested: c.bint
    fields: list[ProtobufField]
    by_tag: dict[object, ProtobufField]
    # An event starts as a copy of this. Only the fields in `unfinished` may need another step after reading.
    template: dict[object, object]
    unfinished: list[ProtobufField]

    def __init__(self, *, is_nested: bool) -> None:
        self.is_nested = is_nested

    def define(self, fields: list[ProtobufField]) -> None:
        self.fields, self.by_tag, self.template, self.unfinished = fields, {}, {}, []
        field: ProtobufField
        for field in fields:
            self.by_tag[field.tag] = self.by_tag[field.packed_tag] = field
            self.template[field.name] = field.initial
            if field.finish is not None or field.initial is ABSENT:
                self.unfinished.append(field)

    @c.cfunc
    @c.inline
    def field_of(self, tag: c.longlong, previous: ProtobufField | None) -> ProtobufField:
        """Returns the field with a tag. Writers mostly keep the schema's order, and then none needs to be looked up."""
        if tag < 0:
            raise Fallback
        position: c.Py_ssize_t = 0 if previous is None else previous.position + 1
        if position < len(self.fields) and self.fields[position].tag == tag:
            return self.fields[position]
        return self.by_tag[tag]

    @c.cfunc
    def read(self, cursor: Cursor) -> object:
        outer_end: c.p_const_uchar = cursor.end
        if self.is_nested:
            cursor.narrow()
        cursor.add_usage(1, 0)
        event = self.template.copy()
        held: list[Any] = [None] * len(self.fields)
        field: ProtobufField | None = None
        while cursor.at < cursor.end:
            tag: c.longlong = cursor.integer(False)
            field = self.field_of(tag, field)
            if field.is_repeated:
                if held[field.slot] is None:
                    held[field.slot] = event[field.name] = []
                field.read_items(cursor, tag == field.packed_tag, held[field.slot])
            elif held[field.slot] is None:
                held[field.slot], event[field.name] = True, field.reader.read(cursor)
            else:
                raise Fallback
        for field in self.unfinished:
            value = event[field.name] = field.finished(event[field.name])
            if value is _ABSENT:
                del event[field.name]
        cursor.levels, cursor.end = cursor.levels - 1, outer_end
        return event

    @c.cfunc
    @c.exceptval(-1)
    def passes(self, cursor: Cursor, check: CompiledCheck) -> c.bint:
        if len(self.fields) > _MAX_FIELDS:
            return False
        outer_end: c.p_const_uchar = cursor.end
        if self.is_nested:
            cursor.narrow()
        cursor.add_usage(1, 0)
        # Both arrays must have `_MAX_FIELDS` places, which Cython wants written out.
        # They hold the number of each field's values that have passed, and whether each slot is taken.
        counts = c.declare(c.Py_ssize_t[256])
        memset(counts, 0, len(self.fields) * c.sizeof(c.Py_ssize_t))
        taken = c.declare(c.uchar[256])
        memset(taken, 0, len(self.fields))
        # Maps and wanted fields are built here, and checked at the end of the message.
        built: dict[object, Any] | None = None
        field: ProtobufField | None = None
        declared: DeclaredField | None = None
        while cursor.at < cursor.end:
            tag: c.longlong = cursor.integer(False)
            field = self.field_of(tag, field)
            if taken[field.slot] and not field.is_repeated:
                return False
            taken[field.slot], declared = True, check.field_named(field.name, declared)
            if field.is_map or cursor.wants(field.name, declared):
                built = {} if built is None else built
                if field.is_repeated:
                    field.read_items(cursor, tag == field.packed_tag, built.setdefault(field.name, []))
                else:
                    built[field.name] = field.reader.read(cursor)
            else:
                own: CompiledCheck = cursor.check_of(check, declared)
                each: CompiledCheck = cursor.check_of(own, None) if field.is_repeated else own
                counts[field.position] += field.count_passing(cursor, tag == field.packed_tag, each)
        passes: c.bint = self.whole_passes(cursor, check, counts, built)
        cursor.levels, cursor.end = cursor.levels - 1, outer_end
        return passes

    @c.cfunc
    @c.exceptval(-1)
    def whole_passes(
        self, cursor: Cursor, check: CompiledCheck, counts: c.p_Py_ssize_t, built: dict[object, Any] | None
    ) -> c.bint:
        """Checks what is known only at the end of a message: the fields that were built or not written, and sizes."""
        seen: c.ulonglong = 0
        size: c.Py_ssize_t = 0
        field: ProtobufField
        declared: DeclaredField | None = None
        for field in self.fields:
            declared = check.field_named(field.name, declared)
            if counts[field.position] == 0:
                value = field.finished(field.initial if built is None else built.get(field.name, field.initial))
                if value is _ABSENT:
                    continue
                if not cursor.built_field_passes(check, field.name, declared, value):
                    return False
            elif field.is_repeated and not cursor.check_of(check, declared).allows_size(_ARRAY, counts[field.position]):
                return False
            if declared is None and check.is_closed:
                return False
            seen, size = seen | (0 if declared is None else declared.bit), size + 1
        return check.allows_size(_OBJECT, size) and check.has_required(seen)
