# Declares the classes of readers.py that the readers of each format build on.

cimport cython

from validator._speedups.checks cimport CompiledCheck, DeclaredField, StreamingValidator


@cython.final
@cython.no_gc
cdef class Cursor:
    cdef const unsigned char* at
    # The end of the innermost Protobuf message, or else of the record.
    cdef const unsigned char* end
    cdef int levels
    cdef long long values
    # These are set only for `passes`, which puts the wanted fields of the outermost object into `event`.
    cdef StreamingValidator validator
    cdef dict[object, object] event

    cdef bint skip(self, long long size) except? -1
    cdef unsigned long long varint(self) except? 0
    cdef long long zigzag(self) except? -1
    cdef long long integer(self, bint zigzag) except? -1
    cdef bint narrow(self) except? -1
    cdef bint add_usage(self, int levels, long long values) except? -1
    cdef CompiledCheck check_of(self, CompiledCheck container, DeclaredField field)
    cdef bint wants(self, object name, DeclaredField field) except? -1
    cdef bint built_field_passes(self, CompiledCheck container, object name, DeclaredField field, object value) except? -1


cdef class Reader:
    cdef object read(self, Cursor cursor)
    cdef bint passes(self, Cursor cursor, CompiledCheck check) except? -1
