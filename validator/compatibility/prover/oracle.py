"""The oracle: it runs the real validator on an event that the solver proposed."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import msgspec

from validator.compatibility.prover.translation.texts import read_bytes
from validator.contract.model import Contract, Envelope, Framing
from validator.contract.schemas import AvroSchema, ProtobufSchema
from validator.contract.shape import EACH, FieldPath, FieldType, Shape
from validator.formats.avro.decoder import AvroDecoder
from validator.formats.avro.editing import edit_avro
from validator.formats.avro.from_python import from_python
from validator.formats.avro.nodes import Node
from validator.formats.avro.parsing import parse_schema
from validator.formats.codec import DecodeError, ReadOptions, SchemaMismatch, despite_mismatches
from validator.formats.edits import Edit, Unwritable
from validator.validation.checker import Checker
from validator.validation.fields.field_types import TypeMismatch
from validator.verdict import Severity, Violation

if TYPE_CHECKING:
    from validator.compatibility.prover.protobuf_wire import ProtobufWire

_ENCODER = msgspec.json.Encoder(decimal_format="number")


def as_json(event: Any) -> bytes:
    return msgspec.json.format(_ENCODER.encode(event), indent=0)


class Oracle:
    """Validates an event, given as a JSON value, against one contract. Framing and envelopes are left out."""

    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        # The solver's events are JSON, and MessagePack holds each of those as it is.
        bare = replace(contract, format=contract.format.schema_format, framing=Framing.NONE, envelope=Envelope.NONE)
        self.checker = Checker(bare)
        self._avro = parse_schema(contract.schema.definition).root if isinstance(contract.schema, AvroSchema) else None

    def violations(self, event: Any) -> tuple[Violation, ...]:
        if not self.contract.format.needs_schema:
            return self.checker.check(_ENCODER.encode(event)).violations
        produced = as_produced(event, self.contract.shape)
        if self._avro is not None:
            # JSON has no decimals, dates or UUIDs, so the schema says which numbers and strings stand for those.
            with suppress(SchemaMismatch, DecodeError):
                return self.checker.check_event(from_python(self._avro, produced, from_json=True)).violations
        return self.checker.check_mapping(produced).violations

    def errors(self, event: Any) -> list[Violation]:
        return [each for each in self.violations(event) if each.severity is Severity.ERROR]


def as_produced(value: Any, shape: Shape | None) -> Any:
    """Converts a JSON value to what a producer would give its serialiser, by decoding the base64 of bytes fields."""
    if shape is None:
        return value
    if isinstance(value, dict):
        return {name: as_produced(held, shape.fields.get(name, shape.element)) for name, held in value.items()}
    if isinstance(value, list):
        return [as_produced(held, shape.element) for held in value]
    if shape.type is FieldType.BYTES and not isinstance(data := read_bytes(value), TypeMismatch):
        return data
    return value


class WireOracle(Oracle):
    """Serialises an event with the writer's schema, and validates the bytes against the reader's contract.

    An event that the writer cannot send has no violations.
    """

    def __init__(self, writer: Oracle, reader: Contract) -> None:
        super().__init__(reader)
        self._writer, self._writer_checker = writer.contract, writer.checker
        self._wire = _wire_between(writer.contract, reader)

    def serialised(self, event: Any) -> bytes | None:
        """Returns the event's bytes, or None if the writer cannot send it."""
        with suppress(SchemaMismatch, DecodeError, Unwritable):
            data = self._wire.encode(as_produced(event, self._writer.shape))
            return data if self._writer_checker.check(data).valid else None
        return None

    def violations(self, event: Any) -> tuple[Violation, ...]:
        if (data := self.serialised(event)) is None:
            return ()
        try:
            read, mismatches, _ = despite_mismatches(self._wire.decoder.decode, data)
        except DecodeError as error:
            return (error.violation,)
        return (*mismatches, *self.checker.check_event(read).violations)

    def misreads(self, event: Any, source: FieldPath, path: FieldPath) -> bool:
        """Whether the value written at `source` is read as another at `path`. Protobuf does that without an error."""
        if (data := self.serialised(event)) is None:
            return False
        try:
            read = _leaves(despite_mismatches(self._wire.decoder.decode, data)[0], path)
        except DecodeError:
            return False
        sent = _leaves(self._writer_checker.decode_and_check(data)[0], source)
        # An enum symbol and its number count as the same value, and so do zero and an unset field.
        is_same_type = len({isinstance(each, str) for each in (*sent, *read)}) == 1
        return is_same_type and any(sent) and sent != read


def _leaves(value: Any, path: FieldPath) -> list[Any]:
    if isinstance(value, list) or (isinstance(value, dict) and path[:1] == (EACH,)):
        rest = path[1:] if path[:1] == (EACH,) else path
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(item, rest)]
    if path:
        return _leaves(value.get(path[0]), path[1:]) if isinstance(value, dict) else []
    return [] if value is None else [value]


class _AvroWire:
    """Encodes events with the writer's Avro schema, and decodes them with the reader's."""

    def __init__(self, writer: AvroSchema, reader: AvroSchema, declared: Shape | None) -> None:
        self._root = parse_schema(writer.definition).root
        self.decoder = AvroDecoder(writer, ReadOptions(), reader, declared)

    def encode(self, event: Any) -> bytes:
        # A null takes no bytes, so replacing it with the event encodes the whole event.
        return edit_avro(b"", Node("null"), self._root, [Edit((), event)])


def _wire_between(writer: Contract, reader: Contract) -> "_AvroWire | ProtobufWire":
    if isinstance(writer.schema, AvroSchema) and isinstance(reader.schema, AvroSchema):
        return _AvroWire(writer.schema, reader.schema, reader.declared)
    # The protobuf library is slow to import, and only Protobuf contracts need it.
    from validator.compatibility.prover.protobuf_wire import ProtobufWire

    assert isinstance(writer.schema, ProtobufSchema)
    assert isinstance(reader.schema, ProtobufSchema)
    # Without a frame that names the writer's schema, a field that the writer lacks cannot be told from a zero.
    declared = reader.declared if reader.framing is Framing.CONFLUENT else None
    return ProtobufWire(writer.schema, reader.schema, declared)
