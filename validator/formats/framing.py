"""Confluent's framing: a reference to the writer's schema, before the record's bytes or in a header."""

from typing import NamedTuple
from uuid import UUID

from validator.contract.model import Format
from validator.formats.avro.wire import Malformed, read_int, write_long
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.writer_schemas import SchemaId
from validator.records import Headers
from validator.verdict import Code

# Where the schema id ends, for each magic byte. A 4-byte id follows 0, and a GUID follows 1.
ID_ENDS = {0: 5, 1: 17}
UNFRAMED_HINT = "If the producer uses no Schema Registry, set 'framing: none' in the contract"
_MAX_INDEXES = 100


class SchemaRef(NamedTuple):
    schema_id: SchemaId
    # Protobuf's message indexes: the position of the message in its file, and in each message around it.
    indexes: tuple[int, ...] = ()

    @classmethod
    def parse(cls, ref: bytes) -> "SchemaRef":
        """Parses the bytes that `Framer.split` returned."""
        end = ID_ENDS[ref[0]]
        schema_id = UUID(bytes=ref[1:end]) if ref[0] else int.from_bytes(ref[1:end])
        return cls(schema_id, _read_indexes(ref, end)[0] if len(ref) > end else ())

    def encode(self) -> bytes:
        named = b"\1" + self.schema_id.bytes if isinstance(self.schema_id, UUID) else b"\0" + self.schema_id.to_bytes(4)
        numbers = (0,) if self.indexes == (0,) else (len(self.indexes), *self.indexes) if self.indexes else ()
        return named + b"".join(map(write_long, numbers))


def id_header(options: ReadOptions) -> str:
    return "__key_schema_id" if options.is_key else "__value_schema_id"


def last_header(headers: Headers | None, name: str) -> bytes | None:
    found = None
    for other, content in headers or ():
        if other == name:
            found = content
    return found


class Framer:
    def __init__(self, wire_format: Format, options: ReadOptions) -> None:
        self._header = id_header(options)
        self._has_indexes = wire_format is Format.PROTOBUF
        # The last reference that stood before an event. It begins as that of id 0.
        self._last = SchemaRef(0, (0,) if self._has_indexes else ()).encode()

    def split(self, value: bytes, headers: Headers | None) -> tuple[bytes, int]:
        """Returns the schema reference's bytes and the event's offset. As in Confluent's clients, the header wins."""
        # This is `last_header`, without the cost of a call.
        ref = None
        for name, content in headers or ():
            if name == self._header:
                ref = content
        if ref is not None:
            if not (end := self._end_of_ref(ref)):
                raise DecodeError(Code.MALFORMED, f"expected a schema id in header '{self._header}', found other bytes")
            return ref[:end], 0
        # No reference is the start of another, so a value that starts with the last one needs no parsing.
        if value.startswith(ref := self._last):
            return ref, len(ref)
        if end := self._end_of_ref(value):
            ref = self._last = value[:end]
            return ref, end
        if value and value[0] in ID_ENDS:
            found = (
                "message indexes that are cut short or out of range"
                if len(value) >= ID_ENDS[value[0]]
                else "too few bytes"
            )
        else:
            found = f"neither its prefix nor header '{self._header}'" if value else "an empty value"
        raise DecodeError(Code.MALFORMED, f"expected Confluent framing, found {found}. {UNFRAMED_HINT}")

    def join(self, ref: bytes, body: bytes, headers: Headers | None) -> tuple[bytes, Headers | None]:
        """Frames `body`. The reference goes into the header if `headers` has one there, and else before the body."""
        if last_header(headers, self._header) is None:
            return ref + body, headers
        return body, [(name, ref if name == self._header else content) for name, content in headers or ()]

    def _end_of_ref(self, data: bytes) -> int:
        """Returns where the schema reference at the start of `data` ends, or 0 if it is missing or incomplete."""
        end = ID_ENDS.get(data[0], 0) if data else 0
        if not 0 < end <= len(data):
            return 0
        try:
            return _read_indexes(data, end)[1] if self._has_indexes else end
        except (Malformed, IndexError):
            return 0


def _read_indexes(data: bytes, at: int) -> tuple[tuple[int, ...], int]:
    """Reads a count and that many indexes, all zigzag varints. A count of 0 is short for the first message."""
    count, at = read_int(data, at)
    if not 0 <= count <= _MAX_INDEXES:
        raise Malformed
    indexes = []
    for _ in range(count):
        index, at = read_int(data, at)
        if index < 0:
            raise Malformed
        indexes.append(index)
    return tuple(indexes) or (0,), at
