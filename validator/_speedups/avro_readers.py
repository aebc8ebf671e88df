# cython: language_level=3, wraparound=False, auto_pickle=False
# distutils: extra_compile_args = -g0
"""The compiled readers for Avro's own types. readers.py says how they work. Cython compiles this file."""

import sys
from typing import Any

import cython as c
from cython.cimports.validator._speedups.checks import CompiledCheck, DeclaredField
from cython.cimports.validator._speedups.readers import Cursor, Reader

from validator._speedups import checks
from validator._speedups.readers import Fallback
from validator.contract.timestamps import Instant

_ARRAY = c.declare(c.int, checks.ARRAY)
_OBJECT = c.declare(c.int, checks.OBJECT)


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
        return self.branch(cursor).read(cursor)

    @c.cfunc
    @c.exceptval(-1)
    def passes(self, cursor: Cursor, check: CompiledCheck) -> c.bint:
        return self.branch(cursor).passes(cursor, check)

    @c.cfunc
    def branch(self, cursor: Cursor) -> Reader:
        index: c.longlong = cursor.zigzag()
        if index < 0 or index >= len(self.branches):
            raise Fallback
        return self.branches[index]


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

    @c.cfunc
    @c.exceptval(-1)
    def passes(self, cursor: Cursor, check: CompiledCheck) -> c.bint:
        cursor.add_usage(1, 0)
        element: CompiledCheck = cursor.check_of(check, None)
        size: c.longlong = 0
        count: c.longlong = cursor.zigzag()
        while count:
            cursor.add_usage(0, count)
            for _ in range(count):
                if not self.item.passes(cursor, element):
                    return False
            size, count = size + count, cursor.zigzag()
        cursor.levels -= 1
        return check.allows_size(_ARRAY, size)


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

    @c.cfunc
    @c.exceptval(-1)
    def passes(self, cursor: Cursor, check: CompiledCheck) -> c.bint:
        cursor.add_usage(1, 1 + len(self.readers))
        seen: c.ulonglong = 0
        field: DeclaredField | None = None
        index: c.Py_ssize_t
        for index in range(len(self.readers)):
            name = self.names[index]
            # The cast saves testing the item's type.
            reader: Reader = c.cast(Reader, self.readers[index])
            field = check.field_named(name, field)
            if field is None and check.is_closed:
                return False
            if cursor.wants(name, field):
                if not cursor.built_field_passes(check, name, field, reader.read(cursor)):
                    return False
            elif not reader.passes(cursor, cursor.check_of(check, field)):
                return False
            seen |= 0 if field is None else field.bit
        cursor.levels -= 1
        return check.allows_size(_OBJECT, len(self.readers)) and check.has_required(seen)
