"""Covers what the formulas cannot express, so that the absence of a counterexample is not mistaken for a proof."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

from validator.compatibility.prover.examples import Examples
from validator.compatibility.prover.logic.numbers import json_number
from validator.compatibility.prover.logic.vocabulary import NULL
from validator.compatibility.prover.translation.rules import TranslatedRule
from validator.compatibility.prover.translation.shapes import BOUNDS, shape_formula
from validator.compatibility.report import DirectionStatus, Gap
from validator.contract.json_schema import JsonSchema, stated_types
from validator.contract.model import Contract, Envelope, Format
from validator.contract.shape import NUMBERS, TEXTS, TIMES, FieldPath, FieldType, dotted
from validator.formats.json.codec import reads_exact_numbers

_MAY_BE_BEYOND_JSON = (FieldType.BYTES, FieldType.TIMESTAMP, FieldType.ANY)
_UNKNOWN = DirectionStatus.UNKNOWN
# Kafka Connect's logical types decode to the same value for all the types in one group.
_DECODED_ALIKE = (NUMBERS, TEXTS)
# If an exact number passes a keyword of the first set, so does its nearest double. That is not true of the second set.
_SURVIVE_ROUNDING = frozenset({"minimum", "maximum", "multipleOf"})
_BROKEN_BY_ROUNDING = frozenset({"exclusiveMinimum", "exclusiveMaximum", "uniqueItems"})
# Under these, passing a subschema can make an event invalid.
_NEGATING = frozenset({"not", "if", "oneOf", "maxContains"})
_ROUNDING = "one version reads fractions as doubles and the other by their digits, which matters next to a limit"
# This is far less than the relative distance from one double to the next.
_TINY = Fraction(1, 10**20)


def blind_spots(writer: Contract, reader: Contract, examples: Examples) -> Iterator[Gap]:
    """Yields an `unknown` gap for each reason to distrust a proof. `examples` are the writer's."""
    yield from _unsatisfiable_writer(writer, examples)
    if writer.format is Format.JSON:
        yield from _rounded_differently(writer, reader)
    if writer.format is Format.MSGPACK:
        yield from _beyond_json(writer, reader)
    # A schema file by itself does not say how its records are framed or wrapped.
    if (writer.framing, writer.envelope) != (reader.framing, reader.envelope) and not (writer.bare or reader.bare):
        yield Gap("", _UNKNOWN, "the framing or envelope differs, and a proof covers only the event inside it")
    elif writer.envelope in (Envelope.CONNECT, Envelope.DEBEZIUM):
        yield from _decoded_differently(writer, reader)


def _unsatisfiable_writer(writer: Contract, examples: Examples) -> Iterator[Gap]:
    """Reports a writer that seems to accept nothing. It would pass every proof, even if it was only mistranslated."""
    shape = writer.shape if writer.format.needs_schema else writer.declared
    empty = [
        dotted(path)
        for path, field in (shape.walk() if shape else ())
        if field.allowed_values or field.constraints.stated()
        if examples.solver.refutes(shape_formula(field) & ~NULL)
    ]
    for name in empty:
        yield Gap(name, _UNKNOWN, "no valid value was found for it; check whether its constraints conflict")
    if not empty and examples.solver.refutes(examples.valid) and not _rejects_all_it_lists(writer, examples):
        yield Gap("", _UNKNOWN, "no valid event was found; check whether the constraints and rules conflict")


def _rejects_all_it_lists(writer: Contract, examples: Examples) -> bool:
    """Whether a JSON Schema lists every possible event, and the oracle confirms that none of them is valid."""
    schema = writer.schema.linked if isinstance(writer.schema, JsonSchema) else True
    if isinstance(schema, bool):
        return not schema
    listed = [schema["const"]] if "const" in schema else schema.get("enum")
    return listed is not None and all(map(examples.oracle.errors, listed))


def _rounded_differently(writer: Contract, reader: Contract) -> Iterator[Gap]:
    """Reports limits on numbers that one version reads as doubles and the other exactly.

    The solver uses exact numbers, but 1.00000000000000001 meets `maximum: 1` only if it is read as a double.
    """
    for path, read in reader.declared.walk() if reader.declared else ():
        written = writer.shape.at(path)
        if written is None or written.type is FieldType.INTEGER or read.type not in NUMBERS:
            continue
        was_exact, limits = _is_exact(writer, path), read.constraints.stated().keys()
        if read.type is FieldType.DECIMAL:
            matters = not was_exact and (bool(limits) or read.allowed_values is not None)
        else:
            matters = was_exact and read.type is FieldType.NUMBER and any("exclusive" in name for name in limits)
        if matters:
            yield Gap(dotted(path), _UNKNOWN, _ROUNDING)
    if not isinstance(reader.schema, JsonSchema):
        return
    is_exact = reads_exact_numbers(reader)
    if writer.schema is None:
        numbers = (path for path, shape in writer.shape.walk() if shape.type in (FieldType.NUMBER, FieldType.DECIMAL))
        differs = any(_is_exact(writer, path) != is_exact for path in numbers)
    else:
        differs = reads_exact_numbers(writer) != is_exact
    if differs:
        parts = list(reader.schema.walk())
        keywords = {keyword for part in parts for keyword in part}
        is_sensitive = any(map(_compares_numbers, parts))
        if keywords & _BROKEN_BY_ROUNDING or (is_sensitive and (is_exact or keywords & _NEGATING)):
            yield Gap("", _UNKNOWN, _ROUNDING)


def _is_exact(contract: Contract, path: FieldPath) -> bool:
    if declared := contract.declared and contract.declared.at(path):
        return declared.type is FieldType.DECIMAL
    return reads_exact_numbers(contract)


def _compares_numbers(schema: dict[str, Any]) -> bool:
    listed = [schema.get("const"), *schema.get("enum", ())]
    lists_numbers = any(value is not None and not isinstance(value, str | bool) for value in listed)
    return lists_numbers or "integer" in (stated_types(schema) or ()) or not _SURVIVE_ROUNDING.isdisjoint(schema)


def _beyond_json(writer: Contract, reader: Contract) -> Iterator[Gap]:
    """Reports where MessagePack's bin, timestamps or NaN may be refused. A proof covers only the values of JSON."""
    if reader.schema is not None and writer.schema is None:
        yield Gap("", _UNKNOWN, "a JSON Schema does not take NaN or an infinity for a number, and a field does")
    for path, read in reader.declared.walk() if reader.declared else ():
        written = writer.declared.at(path) if writer.declared else None
        # A JSON Schema sees bin and timestamps as strings, so only the writer's own fields can keep them out.
        may_be_other = written.type in _MAY_BE_BEYOND_JSON if written else writer.schema is not None
        is_other_type = read.type is not FieldType.ANY and (written is None or written.type is not read.type)
        is_for_strings = read.type in (*TEXTS, *TIMES, FieldType.BYTES) or (
            written and written.type is FieldType.TIMESTAMP
        )
        if may_be_other and is_other_type and is_for_strings:
            yield Gap(dotted(path), _UNKNOWN, f"MessagePack's bin or timestamp is not read as type {read.type}")


def _decoded_differently(writer: Contract, reader: Contract) -> Iterator[Gap]:
    """Reports type changes under Connect's envelope, which decodes a logical type according to the declared type."""
    for path, written in writer.shape.walk():
        read = reader.shape.at(path)
        if read is None or read.type is written.type or any({read.type, written.type} <= it for it in _DECODED_ALIKE):
            continue
        yield Gap(dotted(path), _UNKNOWN, f"its type decides how 'envelope: {writer.envelope}' decodes it")


def near_bounds(
    writer: Contract, reader: Contract, writer_rules: Sequence[TranslatedRule], reader_rules: Sequence[TranslatedRule]
) -> Iterator[tuple[FieldPath, int | Decimal]]:
    """Yields numbers so close to a bound that a constraint and a rule may disagree, for the oracle to try.

    The solver uses exact numbers, but a rule rounds a `number` field to a double. So 10000000000000001 can meet
    `event.x <= 1e16` and still break `maximum: 1e16`.
    """
    newly_read = {
        path for rule in reader_rules if not any(own.implies(rule) for own in writer_rules) for path in rule.reads
    }
    for path in sorted(newly_read.union(*(rule.reads for rule in writer_rules))):
        shapes = [shape for side in (writer, reader) if (shape := side.shape.at(path)) and shape.type in NUMBERS]
        is_changed = path in newly_read or len({(shape.type, shape.constraints) for shape in shapes}) > 1
        if not is_changed or all(shape.type is not FieldType.NUMBER for shape in shapes):
            continue
        bounds = (getattr(shape.constraints, name) for shape in shapes for name in BOUNDS)
        for bound in dict.fromkeys(Fraction(each) for each in bounds if isinstance(each, Decimal)):
            # A whole number keeps all its digits even where a fraction is read as a double.
            for step in (abs(bound) * _TINY, 1) if abs(bound) >= 2**53 else (abs(bound) * _TINY,):
                yield from ((path, json_number(bound + sign * step)) for sign in (-1, 1))
