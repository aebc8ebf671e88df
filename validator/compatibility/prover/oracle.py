"""The real validator's word on an event that is held as a JSON value."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from validator.compatibility.prover.translation.texts import read_bytes
from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.schemas import AvroSchema
from validator.contract.shape import FieldType, Shape
from validator.formats.avro.from_python import from_python
from validator.formats.avro.parsing import parse_schema
from validator.formats.codec import DecodeError, SchemaMismatch
from validator.validation.checker import Checker
from validator.validation.fields.field_types import TypeMismatch
from validator.verdict import Severity, Violation

_ENCODER = msgspec.json.Encoder(decimal_format="number")


def as_json(event: Any) -> bytes:
    return msgspec.json.format(_ENCODER.encode(event), indent=0)


class Oracle:
    """Judges the event itself, as it is once out of its frame and envelope."""

    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        self.checker = Checker(replace(contract, framing=Framing.NONE, envelope=Envelope.NONE))
        self._avro = parse_schema(contract.schema.definition).root if isinstance(contract.schema, AvroSchema) else None

    def violations(self, event: Any) -> tuple[Violation, ...]:
        if self.contract.format is Format.JSON:
            return self.checker.check(_ENCODER.encode(event)).violations
        produced = as_produced(event, self.contract.shape)
        if self._avro is not None:
            # JSON has no decimals, dates or UUIDs, so the schema says which numbers and texts stand for those.
            with suppress(SchemaMismatch, DecodeError):
                return self.checker.check_event(from_python(self._avro, produced, from_json=True)).violations
        return self.checker.check_mapping(produced).violations

    def errors(self, event: Any) -> list[Violation]:
        return [each for each in self.violations(event) if each.severity is Severity.ERROR]


def as_produced(value: Any, shape: Shape | None) -> Any:
    """What a producer would hand to its serialiser, which has types for what JSON spells as text."""
    if shape is None:
        return value
    if isinstance(value, dict):
        return {name: as_produced(held, shape.fields.get(name, shape.element)) for name, held in value.items()}
    if isinstance(value, list):
        return [as_produced(held, shape.element) for held in value]
    if shape.type is FieldType.BYTES and not isinstance(data := read_bytes(value), TypeMismatch):
        return data
    return value
