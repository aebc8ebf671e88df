"""Reads and edits a record's content without its framing. It uses the writer's schema, not the contract's."""

from collections.abc import Sequence
from typing import Any, Protocol

from validator.contract.schemas import AvroSchema, ProtobufSchema
from validator.formats import protobuf
from validator.formats.avro.codec import connect_schema
from validator.formats.avro.decoder import AvroDecoder
from validator.formats.avro.editing import edit_avro
from validator.formats.avro.parsing import parse_schema
from validator.formats.codec import ReadOptions, despite_mismatches
from validator.formats.edits import Edit
from validator.formats.json.codec import JsonCodec
from validator.formats.json.editing import edit_json


class Body(Protocol):
    connect_schema: dict[str, Any] | None

    def read(self, content: bytes) -> Any:
        """Decodes the content. Raises `DecodeError`."""

    def edit(self, content: bytes, edits: Sequence[Edit]) -> bytes:
        """Applies the edits to content that `read` accepts. Raises `Unwritable`."""


def body_for(writer: object, target: object, options: ReadOptions) -> Body:
    """Returns a body that reads with `writer` and writes with `target`. Other than Avro or Protobuf, it is JSON."""
    if isinstance(writer, AvroSchema) and isinstance(target, AvroSchema):
        return _AvroBody(writer, target, options)
    if isinstance(writer, ProtobufSchema) and isinstance(target, ProtobufSchema):
        return protobuf.ProtobufBody(writer, target, options)
    return JsonBody(options)


class JsonBody:
    connect_schema: dict[str, Any] | None = None

    def __init__(self, options: ReadOptions) -> None:
        self.codec = JsonCodec(options, exact_numbers=True)

    def read(self, content: bytes) -> Any:
        return self.codec.decode(content)

    def edit(self, content: bytes, edits: Sequence[Edit]) -> bytes:
        return edit_json(content, *edits) if edits else content


class _AvroBody:
    def __init__(self, writer: AvroSchema, target: AvroSchema, options: ReadOptions) -> None:
        self.connect_schema: dict[str, Any] | None = connect_schema(writer)
        self._decoder = AvroDecoder(writer, options)
        self._writer = parse_schema(writer.definition).root
        self._target = parse_schema(target.definition).root

    def read(self, content: bytes) -> Any:
        return despite_mismatches(self._decoder.decode, content)[0]

    def edit(self, content: bytes, edits: Sequence[Edit]) -> bytes:
        return edit_avro(content, self._writer, self._target, edits)
