"""The limit on the memory that one decoded record may take.

A record's size does not bound it: the three bytes `{},` become a Python dict. So each format estimates the memory
before it builds the values. The estimate uses fixed sizes, those of 64-bit CPython rounded up, so that a record gets
the same verdict on every machine, with or without the compiled modules.
"""

from validator.formats.codec import MAX_RECORD_BYTES, DecodeError, ReadOptions
from validator.verdict import Code

OBJECT_BYTES = 160
FIELD_BYTES = 32
ARRAY_BYTES = 96
ITEM_BYTES = 8
NUMBER_BYTES = 32
# This leaves out the characters, which are estimated from the record's size.
STRING_BYTES = 64
# This is also an upper bound for a timestamp, a date or a UUID.
DECIMAL_BYTES = 112
# The size of a key that no other object shares, including its room in a large dict that is being resized.
MAP_KEY_BYTES = STRING_BYTES + 32
# The characters of an Avro or Protobuf record's strings take at most this many times the record's size.
BINARY_TEXT_FACTOR = 2

# At the default record size, this keeps the whole gate under 512 MB.
_TIMES_MAX_RECORD_BYTES = 6


def memory_limit(options: ReadOptions) -> int:
    """Returns the limit in bytes. A higher `max_record_bytes` raises it, but a lower one does not reduce it."""
    return _TIMES_MAX_RECORD_BYTES * max(options.max_record_bytes, MAX_RECORD_BYTES)


def too_much_memory(limit: int) -> DecodeError:
    expected = f"expected a record whose values take at most {limit >> 20:,} MiB of memory once decoded"
    return DecodeError(Code.TOO_LARGE, f"{expected}, found more; split it, or raise max_record_bytes")
