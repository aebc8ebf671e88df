"""Decodes records that Kafka Connect wrote: its JSON wrapper, and any Debezium change event inside that."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.shape import Shape
from validator.formats.codec import Codec, DecodeError, PartialEvent, ReadOptions, SchemaMismatch, despite_mismatches
from validator.formats.envelopes.debezium import ROW_FIELD, is_partial_update, row_field_of, row_of, unavailable_columns
from validator.formats.envelopes.logical_types import fields_of, infinite_time, member, with_logical_types
from validator.formats.envelopes.mongodb import read_document
from validator.formats.framed_codec import FramedCodec
from validator.formats.json.codec import json_codec_for
from validator.formats.json.values import part_of
from validator.records import Headers
from validator.verdict import Code, Violation, pointer, pointer_steps

_WRAPPER_KEYS = {"schema", "payload"}


class Located(NamedTuple):
    """An event inside an envelope, with the keys that lead to it and its Connect schema, if there is one."""

    event: Any
    path: tuple[str, ...]
    schema: Any
    # Whether the event is MongoDB's document, as text.
    is_text: bool = False


class ConnectEnvelope:
    def __init__(self, contract: Contract, options: ReadOptions) -> None:
        self.holds_changes = row_field_of(contract, options) is not None
        self._shape = contract.shape
        self._json = json_codec_for(contract, options)
        self._may_wrap = contract.format is Format.JSON
        # The converters that use a registry keep the schema there.
        self._must_wrap = self._may_wrap and (contract.envelope, contract.framing) == (Envelope.CONNECT, Framing.NONE)

    def locate(self, outer: Any, schema: Any) -> Located:
        """Finds the event. Raises `PartialEvent` if it is rightly missing, as in a delete, and else `DecodeError`."""
        found = self._unwrapped(outer, schema)
        if not self.holds_changes:
            return found
        if (row := row_of(found.event)) is None:
            raise PartialEvent(None, set())
        return _side(found, ROW_FIELD, row)

    def locate_all(self, outer: Any, schema: Any) -> list[Located]:
        """Finds the event or, in a change, the rows before and after it. Raises `DecodeError`."""
        try:
            found = self._unwrapped(outer, schema)
        except PartialEvent:
            return []
        if not self.holds_changes:
            return [found]
        row_of(found.event)
        if is_partial_update(found.event) or found.event.get("updateDescription"):
            raise DecodeError(Code.MALFORMED, "expected whole documents, found MongoDB's list of the changed fields")
        return [_side(found, side, row) for side in ("before", ROW_FIELD) if (row := found.event.get(side))]

    def _unwrapped(self, outer: Any, schema: Any) -> Located:
        found = Located(outer, (), schema)
        if self._may_wrap and type(outer) is dict and outer.keys() == _WRAPPER_KEYS:
            found = Located(outer["payload"], ("payload",), outer["schema"])
            if found.schema is not None and type(found.schema) is not dict:
                raise DecodeError(Code.MALFORMED, "expected an object as Connect's 'schema', found something else")
            # Some versions of the JSON converter write a tombstone this way.
            if found.event is None and found.schema is None:
                raise PartialEvent(None, set())
        elif self._must_wrap:
            hint = "If the converter has schemas.enable=false, set 'envelope: none' in the contract"
            message = f"expected Connect's wrapper, an object of just 'schema' and 'payload'; found other JSON. {hint}"
            raise DecodeError(Code.MALFORMED, message)
        return found

    def meaning(self, found: Located) -> Any:
        """Returns the event with its logical types decoded. It may change `found.event`."""
        if found.is_text:
            return read_document(found.event, self._json, self._shape)
        return with_logical_types(found.event, found.schema, self._shape)


class ConnectCodec:
    def __init__(self, contract: Contract, options: ReadOptions, inner: Codec) -> None:
        self._envelope = ConnectEnvelope(contract, options)
        self._inner = inner
        self._shape = contract.shape
        self._is_json = contract.format is Format.JSON

    def decode(self, value: bytes, headers: Headers | None) -> Any:
        decoded = despite_mismatches(self._inner.decode, value, headers)
        schema = self._inner.connect_schema(value, headers) if isinstance(self._inner, FramedCodec) else None
        return self.opened(decoded, schema)

    def opened(self, decoded: tuple[Any, Sequence[Violation], int], schema: Any) -> Any:
        """Returns the event in what `despite_mismatches` gave. `schema` is Connect's, if the writer's schema has it."""
        outer, violations, total = decoded
        found = self._envelope.locate(outer, schema)
        # Keep only the event's own violations. Past the cap it is unknown where the others were, so then all count.
        if violations and found.path and total == len(violations):
            violations = _within(pointer(found.path), violations)
            total = len(violations)
        return self._event(found, violations, total)

    def from_python(self, mapping: Mapping[str, object]) -> Any:
        if self._is_json:
            return self._event(self._envelope.locate(self._inner.from_python(mapping), None), (), 0)
        found = self._envelope.locate(mapping, None)
        if found.is_text:
            return self._event(found, (), 0)
        # The contract's schema can serialise only the row.
        event, violations, total = despite_mismatches(self._inner.from_python, found.event)
        return self._event(Located(event, (), None), violations, total)

    def _event(self, found: Located, violations: Sequence[Violation], total: int) -> Any:
        withheld = unavailable_columns(found.event) if self._envelope.holds_changes else None
        if violations:
            kept = [it for it in violations if not self._is_about_infinity(it, found.event)]
            violations, total = kept, total - len(violations) + len(kept)
        event = self._envelope.meaning(found)
        if withheld:
            kept = [it for it in violations if not withheld.intersection(pointer_steps(it.path)[:1])]
            raise PartialEvent(event, withheld, kept, total - len(violations) + len(kept))
        if violations:
            raise SchemaMismatch(event, violations, total)
        return event

    def _is_about_infinity(self, violation: Violation, event: Any) -> bool:
        """Whether Avro's date or timestamp is out of range only because it is PostgreSQL's `infinity`."""
        shape: Shape | None = self._shape
        for step in pointer_steps(violation.path):
            is_item = type(event) is list and step.isdecimal() and int(step) < len(event)
            event, shape = event[int(step)] if is_item else member(event, step), part_of(shape, step)
        return violation.code is Code.FORMAT and infinite_time(event, shape) is not None


def _side(change: Located, name: str, row: Any) -> Located:
    return Located(row, (*change.path, name), fields_of(change.schema).get(name), type(row) is str)


def _within(path: str, violations: Sequence[Violation]) -> list[Violation]:
    return [
        replace(found, path=found.path[len(path) :]) for found in violations if f"{found.path}/".startswith(f"{path}/")
    ]
