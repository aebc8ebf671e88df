# Declares the classes of checks.py, so that the scanners can use them without a call through Python.

cimport cython


@cython.final
cdef class Matcher:
    # This keeps alive the bytes that the two pointers point into.
    cdef object table
    cdef const unsigned char* columns
    cdef const unsigned short* cells
    cdef Matcher next

    cdef bint matches(self, const unsigned char* text, Py_ssize_t size) noexcept


@cython.final
cdef class DeclaredField:
    cdef object name
    # The name as JSON usually writes it, with its quotes.
    cdef bytes json_key
    cdef CompiledCheck check
    cdef DeclaredField next
    # The next field in the same slot of `CompiledCheck.by_hash`.
    cdef DeclaredField next_in_slot
    cdef Py_ssize_t position
    cdef bint is_required
    # A required field has a bit of its own, with which a scanner notes that it is present.
    cdef unsigned long long bit


@cython.final
cdef class CompiledCheck:
    cdef int kinds
    cdef object native, uncompiled
    cdef double low, high
    cdef long long lowest_integer, highest_integer
    cdef Py_ssize_t min_length, max_length, min_size, max_size
    cdef Matcher matcher
    cdef DeclaredField first
    cdef dict[object, DeclaredField] by_name
    # A hash table of the fields by `json_key`, with which the JSON scanner finds one without building its name.
    cdef list[DeclaredField] by_hash
    cdef unsigned long long required_bits
    cdef CompiledCheck element
    cdef bint is_scannable, is_closed
    # Whether the JSON scanner leaves every value to `uncompiled`, even an object or an array.
    cdef bint is_delegated

    cpdef bint passes(self, object value) except? -1
    cdef bint allows(self, int kind) noexcept
    cdef bint allows_size(self, int kind, Py_ssize_t size) noexcept
    cdef bint has_required(self, unsigned long long bits) noexcept
    cdef DeclaredField field_named(self, object name, DeclaredField previous)
    cdef bint scalar_passes(self, object value) except? -1
    cdef bint float_passes(self, double number) noexcept
    cdef bint integer_passes(self, long long number) noexcept
    cdef bint text_passes(self, const unsigned char* text, Py_ssize_t size) noexcept
    cdef bint array_passes(self, list[object] items) except? -1
    cdef bint object_passes(self, dict[object, object] entries) except? -1


cdef class StreamingValidator:
    cdef CompiledCheck root, anything
    # The check of the event, if that lies inside `root`.
    cdef CompiledCheck row
    # One byte for each of the event's declared fields, which says whether the field is wanted.
    cdef bytes wanted_at
    cdef frozenset wanted_undeclared
    cdef Py_ssize_t start
    cdef object needs_more, check_rules, fall_back

    cdef bint scan(self, bytes data, dict[object, object] event) except? -1


cdef size_t hash_of(const unsigned char* text, Py_ssize_t size) noexcept
