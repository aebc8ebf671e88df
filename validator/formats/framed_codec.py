"""Decodes records in Confluent framing, each with the schema that wrote it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from validator.contract.model import Contract, Envelope, Format
from validator.contract.schemas import AvroSchema, ProtobufSchema
from validator.errors import InfrastructureError
from validator.formats import protobuf
from validator.formats.avro import codec as avro
from validator.formats.codec import Codec, DecodeError, ReadOptions, SchemaMismatch, Writer
from validator.formats.envelopes.connect_schemas import of_protobuf
from validator.formats.envelopes.debezium import row_field_of
from validator.formats.framing import UNFRAMED_HINT, Framer, SchemaRef
from validator.formats.json.codec import json_codec_for
from validator.formats.python_values import event_of
from validator.formats.writer_schemas import SchemaId, WriterSchema
from validator.records import Headers
from validator.verdict import Code, Violation

MAX_WRITERS = 256


class FramedCodec:
    def __init__(self, contract: Contract, options: ReadOptions, unframed: Codec | None) -> None:
        """`unframed` is the codec for the contract's own schema. It is None if that is needed and missing."""
        self._framer = Framer(contract.format, options)
        self._writers = Writers(contract, options)
        self._unframed = unframed

    def decode(self, value: bytes, headers: Headers | None) -> Any:
        ref, start = self._framer.split(value, headers)
        try:
            return self._writers.get(ref).decode(value, start)
        except DecodeError as error:
            # The error's traceback holds all that was decoded so far, so it is dropped before the next try.
            violation = error.violation
        raise self._with_hint(violation, value, start)

    def writer_of(self, value: bytes, headers: Headers | None) -> tuple[Writer, int]:
        """Returns the record's writer and the offset of its event. Without a writer, it raises what `decode` does."""
        ref, start = self._framer.split(value, headers)
        try:
            return self._writers.get(ref), start
        except DecodeError as error:
            raise self._with_hint(error.violation, value, start) from None

    def from_python(self, mapping: Mapping[str, object]) -> Any:
        return self._unframed.from_python(mapping) if self._unframed else event_of(mapping)

    def connect_schema(self, value: bytes, headers: Headers | None) -> dict[str, Any] | None:
        """Returns the Kafka Connect schema of a record that could be decoded."""
        return self.writer_of(value, headers)[0].connect_schema

    def _with_hint(self, violation: Violation, value: bytes, start: int) -> DecodeError:
        # Unframed Avro looks like a framing prefix whenever its first field is null or zero.
        if start and self._reads_unframed(value):
            return DecodeError(Code.MALFORMED, f"expected Confluent framing, found an event with none. {UNFRAMED_HINT}")
        return DecodeError(violation.code, violation.message, violation.path)

    def _reads_unframed(self, value: bytes) -> bool:
        if self._unframed is None:
            return False
        try:
            self._unframed.decode(value, None)
        except (DecodeError, SchemaMismatch):
            return False
        return True


class Writers:
    """Finds and caches a decoder for each writer's schema. Threads may share it.

    An unknown id is not cached here, because it may be registered later.
    """

    def __init__(self, contract: Contract, options: ReadOptions) -> None:
        self._contract = contract
        self._options = options
        self._schemas = options.topic_schemas()
        # Returns the `Writer` for a schema reference's bytes. Every record asks, and building one takes milliseconds.
        self.get = lru_cache(MAX_WRITERS)(self._writer)

    def schema(self, ref: SchemaRef) -> AvroSchema | ProtobufSchema | None:
        """Returns the writer's schema. JSON needs none, so for JSON it only checks that the id exists."""
        if self._contract.format is Format.JSON:
            if self._schemas is not None:
                self._find(ref)
            return None
        found = self._find(ref)
        if isinstance(found.source, AvroSchema):
            return found.source
        if not isinstance(found.source, ProtobufSchema):
            raise DecodeError(Code.SCHEMA, f"the writer's schema {ref.schema_id} cannot be used: {found.fault}")
        if (message := protobuf.message_at(found.source, ref.indexes)) is None:
            raise DecodeError(
                Code.MALFORMED, f"expected the indexes of a message in schema {ref.schema_id}, found others"
            )
        return message

    def counterpart(self, ref: SchemaRef, schema_id: SchemaId) -> SchemaRef:
        """Returns the reference to the same kind of event in another schema, where a message may have moved."""
        written, other = self.schema(ref), self.schema(SchemaRef(schema_id, (0,)))
        if not (isinstance(written, ProtobufSchema) and isinstance(other, ProtobufSchema)):
            return SchemaRef(schema_id)
        return SchemaRef(schema_id, protobuf.indexes_in(other, written.message) or ref.indexes)

    def _find(self, ref: SchemaRef) -> WriterSchema:
        if self._schemas is None:
            raise InfrastructureError(f"contract '{self._contract.name}' needs a Schema Registry, and none is set")
        found = self._schemas.get(ref.schema_id)
        if found is None:
            raise DecodeError(Code.UNKNOWN_SCHEMA, f"expected the id of a known schema, found {ref.schema_id}")
        if found.format is not self._contract.format:
            message = f"expected format {self._contract.format}, found schema {ref.schema_id}, which is {found.format}"
            raise DecodeError(Code.MALFORMED, message)
        return found

    def _writer(self, ref: bytes) -> Writer:
        contract, options = self._contract, self._options
        schema = self.schema(SchemaRef.parse(ref))
        row_field = row_field_of(contract, options)
        is_connect = contract.envelope in (Envelope.CONNECT, Envelope.DEBEZIUM)
        if isinstance(schema, AvroSchema):
            logical_types = avro.connect_schema(schema) if is_connect else None
            return replace(avro.framed_writer(schema, options, contract, row_field), connect_schema=logical_types)
        if isinstance(schema, ProtobufSchema):
            logical_types = of_protobuf(protobuf.root_of(schema)) if is_connect else None
            return replace(protobuf.framed_writer(schema, options, contract, row_field), connect_schema=logical_types)
        decode = json_codec_for(contract, options).decode
        logical_types = self._find(SchemaRef.parse(ref)).connect_schema if is_connect and options.schemas else None
        return Writer(lambda value, start: decode(value[start:]), connect_schema=logical_types)
