"""Confluent's framing: the tag that names the writer's schema, before a record's bytes or in a header."""

from typing import NamedTuple
from uuid import UUID

from validator.contract.model import Format
from validator.formats.avro.wire import Malformed, read_int, write_long
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.writer_schemas import SchemaId
from validator.records import Headers
from validator.verdict import Code

# By a tag's first byte, where its id ends: a number follows 0, and a GUID follows 1.
ID_ENDS = {0: 5, 1: 17}
UNFRAMED_HINT = "If the producer uses no Schema Registry, set 'framing: none' in the contract"
_MAX_INDEXES = 100


class SchemaRef(NamedTuple):
    schema_id: SchemaId
    # Protobuf only: the message's position in its file, and in each message around it.
    indexes: tuple[int, ...] = ()

    @classmethod
    def parse(cls, tag: bytes) -> "SchemaRef":
        """Takes what `Framer.split` gave."""
        end = ID_ENDS[tag[0]]
        schema_id = UUID(bytes=tag[1:end]) if tag[0] else int.from_bytes(tag[1:end])
        return cls(schema_id, _read_indexes(tag, end)[0] if len(tag) > end else ())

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

    def split(self, value: bytes, headers: Headers | None) -> tuple[bytes, int]:
        """The tag's bytes, and where the event starts in `value`. As in Confluent's clients, the header wins."""
        tag = last_header(headers, self._header) if headers else None
        if tag is not None:
            if not (end := self._end_of_tag(tag)):
                raise DecodeError(Code.MALFORMED, f"expected a schema id in header '{self._header}', found other bytes")
            return tag[:end], 0
        if end := self._end_of_tag(value):
            return value[:end], end
        if value and value[0] in ID_ENDS:
            found = (
                "message indexes that are cut short or out of range"
                if len(value) >= ID_ENDS[value[0]]
                else "too few bytes"
            )
        else:
            found = f"neither its prefix nor header '{self._header}'" if value else "an empty value"
        raise DecodeError(Code.MALFORMED, f"expected Confluent framing, found {found}. {UNFRAMED_HINT}")

    def join(self, tag: bytes, body: bytes, headers: Headers | None) -> tuple[bytes, Headers | None]:
        """Puts the tag where the record with these headers had its own."""
        if last_header(headers, self._header) is None:
            return tag + body, headers
        return body, [(name, tag if name == self._header else content) for name, content in headers or ()]

    def _end_of_tag(self, data: bytes) -> int:
        """0 if `data` does not start with a whole tag."""
        end = ID_ENDS.get(data[0], 0) if data else 0
        if not 0 < end <= len(data):
            return 0
        try:
            return _read_indexes(data, end)[1] if self._has_indexes else end
        except (Malformed, IndexError):
            return 0


def _read_indexes(data: bytes, at: int) -> tuple[tuple[int, ...], int]:
    """A count and that many indexes, all zigzag varints. A count of 0 is short for the first message."""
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
