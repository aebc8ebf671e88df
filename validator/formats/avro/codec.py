"""Decodes Avro records: unframed ones with the contract's schema, and framed ones with their writer's."""

from collections.abc import Mapping
from typing import Any

from validator.contract.model import Contract
from validator.contract.schemas import AvroSchema
from validator.formats.avro.decoder import AvroDecoder
from validator.formats.avro.from_python import from_python
from validator.formats.avro.nodes import Node
from validator.formats.avro.parsing import parse_schema
from validator.formats.avro.wire import write_long
from validator.formats.codec import DecodeError, ReadOptions, SchemaMismatch, Writer
from validator.formats.envelopes.connect_schemas import map_of_entries
from validator.formats.framing import ID_ENDS, id_header, last_header
from validator.records import Headers
from validator.verdict import Code, Violation

_USE_FRAMING = "If the producer uses a Schema Registry, set 'framing: confluent' in the contract"
_FRAMED = f"expected Avro with no framing, found Confluent framing. {_USE_FRAMING}"
_LOOKALIKES = {
    b"\x00\x00": f"It starts like Confluent framing. {_USE_FRAMING}",
    b"Obj\x01": "It starts like an Avro container file; send each of its events as a record of its own",
    b"\xc3\x01": "It starts like Avro's single-object framing, which 'framing: none' does not expect",
    b'{"': "It starts like JSON",
}


class AvroCodec:
    def __init__(self, schema: AvroSchema, options: ReadOptions) -> None:
        self._root = parse_schema(schema.definition).root
        self._decoder = AvroDecoder(schema, options)
        self._id_header = id_header(options)
        self.compiled = self._decoder.compiled

    def decode(self, value: bytes, headers: Headers | None) -> Any:
        # A record with a schema id header was written with its own schema, which may have another layout.
        if headers and last_header(headers, self._id_header) is not None:
            raise DecodeError(Code.MALFORMED, _FRAMED)
        try:
            return self._decoder.decode(value)
        except DecodeError as error:
            # The error's traceback holds all that was decoded so far, so it is dropped before the next try.
            violation = error.violation
        raise self._with_hint(violation, value)

    def from_python(self, mapping: Mapping[str, object]) -> Any:
        return from_python(self._root, mapping)

    def _with_hint(self, violation: Violation, value: bytes) -> DecodeError:
        if not value:
            return DecodeError(Code.MALFORMED, "expected Avro, found an empty value")
        if value[0] in ID_ENDS and self._reads_from(value, ID_ENDS[value[0]]):
            return DecodeError(Code.MALFORMED, _FRAMED)
        for start, hint in _LOOKALIKES.items():
            if value.startswith(start) and violation.code is Code.MALFORMED:
                return DecodeError(Code.MALFORMED, f"{violation.message}. {hint}")
        return DecodeError(violation.code, violation.message, violation.path)

    def _reads_from(self, value: bytes, start: int) -> bool:
        try:
            self._decoder.decode(value, start)
        except (DecodeError, SchemaMismatch) as error:
            return isinstance(error, SchemaMismatch)
        return True


def framed_writer(writer: AvroSchema, options: ReadOptions, contract: Contract, row_field: str | None) -> Writer:
    """Builds what reads the records that `writer` wrote."""
    reader = contract.schema if isinstance(contract.schema, AvroSchema) else None
    decoder = AvroDecoder(writer, options, reader, contract.declared, row_field)
    if parse_schema(writer.definition).root.kind == "bytes":
        # For a schema that is nothing but `bytes`, Confluent's serialisers write no length.
        return Writer(lambda value, start: decoder.decode(write_long(len(value) - start) + value[start:]))
    return Writer(decoder.decode, decoder.compiled)


def connect_schema(writer: AvroSchema) -> dict[str, Any]:
    """Returns the logical types that Connect's converter recorded, in the form of its JSON wrapper's schema."""
    return _connect_schema(parse_schema(writer.definition).root, {})


def _connect_schema(node: Node, seen: dict[Node, dict[str, Any]]) -> dict[str, Any]:
    branches = [branch for branch in node.branches if branch.kind != "null"]
    if len(branches) != 1:
        return {}
    [node] = branches
    if node not in seen:
        # The decoder itself reads Avro's own logical types.
        schema: dict[str, Any] = {"name": None if node.logical else node.connect_name}
        schema["parameters"] = node.connect_parameters
        seen[node] = schema
        schema["fields"] = [{**_connect_schema(field.type, seen), "field": field.name} for field in node.fields]
        if node.members:
            schema["items" if node.kind == "array" else "values"] = _connect_schema(node.members[0], seen)
        if node.kind == "array" and [field.name for field in node.members[0].fields] == ["key", "value"]:
            key, value = (field.type for field in node.members[0].fields)
            has_text_keys = any(branch.kind == "string" for branch in key.branches)
            schema |= map_of_entries(_connect_schema(key, seen), _connect_schema(value, seen), has_text_keys)
    return seen[node]
