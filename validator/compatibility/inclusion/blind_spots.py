"""Cases in which the solver finds no counterexample, and yet that is no proof. Each makes the direction `unknown`."""

from collections.abc import Iterator

from validator.compatibility.direction import DirectionStatus, Gap
from validator.compatibility.inclusion.examples import Examples
from validator.compatibility.inclusion.logic.answers import Empty
from validator.compatibility.inclusion.logic.vocabulary import NULL
from validator.compatibility.inclusion.translation.shapes import NUMBERS, shape_formula
from validator.contract.json_schema import JsonSchema
from validator.contract.model import Contract, Envelope, Format
from validator.contract.shape import FieldType, dotted

_UNKNOWN = DirectionStatus.UNKNOWN
# Types in one group make Kafka Connect's logical types decode to the same value.
_DECODED_ALIKE = (NUMBERS, {FieldType.STRING, FieldType.UUID})


def blind_spots(writer: Contract, reader: Contract, events: Examples) -> Iterator[Gap]:
    """`events` are the writer's."""
    yield from _without_values(writer, events)
    # A schema file by itself does not say how its records are framed or wrapped.
    if (writer.framing, writer.envelope) != (reader.framing, reader.envelope) and not (writer.bare or reader.bare):
        yield Gap("", _UNKNOWN, "the framing or envelope differs, and a proof covers only the event inside it")
    elif writer.envelope in (Envelope.CONNECT, Envelope.DEBEZIUM):
        yield from _decoded_differently(writer, reader)


def _without_values(writer: Contract, events: Examples) -> Iterator[Gap]:
    """A contract that seems to accept nothing would pass every proof, even if the solver had only misread it."""
    shape = writer.declared if writer.format is Format.JSON else writer.shape
    empty = [
        dotted(path)
        for path, field in (shape.walk() if shape else ())
        if field.allowed_values or field.constraints.stated()
        if isinstance(events.solver.ask(shape_formula(field) & ~NULL), Empty)
    ]
    for name in empty:
        yield Gap(name, _UNKNOWN, "no valid value was found for it; check whether its constraints conflict")
    if not empty and isinstance(events.solver.ask(events.valid), Empty) and not _rejects_all_it_lists(writer, events):
        yield Gap("", _UNKNOWN, "no valid event was found; check whether the constraints and rules conflict")


def _rejects_all_it_lists(writer: Contract, events: Examples) -> bool:
    """If a JSON Schema lists every possible event, the validator itself can confirm that it accepts none."""
    schema = writer.schema.linked if isinstance(writer.schema, JsonSchema) else True
    if isinstance(schema, bool):
        return not schema
    listed = [schema["const"]] if "const" in schema else schema.get("enum")
    return listed is not None and all(map(events.judge.errors, listed))


def _decoded_differently(writer: Contract, reader: Contract) -> Iterator[Gap]:
    """Connect's envelope decodes a logical type by the declared type, so each version may see another value."""
    for path, written in writer.shape.walk():
        read = reader.shape.at(path)
        if read is None or read.type is written.type or any({read.type, written.type} <= it for it in _DECODED_ALIKE):
            continue
        yield Gap(dotted(path), _UNKNOWN, f"its type decides how 'envelope: {writer.envelope}' decodes it")
