"""Drafts a contract from JSON records, of a file or of a topic."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.shape import FieldType, Shape
from validator.contract.version import Version
from validator.errors import Place, Problem, UsageError, counted
from validator.formats.codec import Codec, DecodeError, PartialEvent, ReadOptions, SchemaMismatch
from validator.formats.codecs import codec_for
from validator.init.draft import Draft
from validator.init.inference import Inference, Observations
from validator.init.personal import with_pii_hints
from validator.records import Headers
from validator.validation.fields.field_types import kind_of
from validator.verdict import Violation

_FEW_EVENTS = 100
_BLANK = Contract(
    name="draft", version="1", number=Version(1), shape=Shape(FieldType.OBJECT), declared=None, place=Place("draft")
)


class Sampled(NamedTuple):
    # The record's position in words, such as "line 3".
    where: str
    value: bytes
    headers: Headers | None
    # Set if the reader already found that the record holds no event.
    damage: Violation | None = None


def draft_from_events(
    records: Iterable[Sampled], source: str, framing: Framing = Framing.NONE, wire_format: Format = Format.JSON
) -> Draft:
    sample = _Sample(framing, wire_format)
    for record in records:
        sample.add(record)
    count = sample.events.kinds[dict]
    inference = Inference(sample.events)
    if not inference.shape.fields:
        cause = sample.first_fault or ("no event has a field to declare" if count else "there are no events")
        raise UsageError(
            Problem(Place(source), f"nothing to draft from: {cause}", "Give JSON objects, or their schema.")
        )
    draft = Draft(
        f"{counted(count, 'event')} in {source}", with_pii_hints(inference.shape), seen_values=inference.seen_values
    )
    if wire_format is not Format.JSON:
        draft.settings["format"] = wire_format
    if framing is not Framing.NONE:
        draft.settings["framing"] = framing
    if sample.envelope:
        draft.settings["envelope"] = sample.envelope
    few = " The sample is small, so check them." if count < _FEW_EVENTS else ""
    draft.notes.append(f"Fields that every event had are required.{few} Each 'pii' is a guess.")
    if sample.faults:
        draft.notes.append(
            f"Left out {counted(sample.faults, 'record')} with no event. The first: {sample.first_fault}."
        )
    if inference.leaves_out_keys:
        draft.notes.append("Some keys are not listed: they look like data, or cannot be declared.")
    return draft


class _Sample:
    def __init__(self, framing: Framing, wire_format: Format) -> None:
        self._contract = replace(_BLANK, format=wire_format, framing=framing)
        self._codec: Codec = codec_for(self._contract, ReadOptions())
        # Only JSON can be in an envelope that its first event shows.
        self._has_read = wire_format is not Format.JSON
        self.envelope: Envelope | None = None
        self.events = Observations()
        self.faults = 0
        self.first_fault: str | None = None

    def add(self, record: Sampled) -> None:
        if fault := record.damage.message if record.damage else self._observe(record):
            self.faults += 1
            self.first_fault = self.first_fault or f"{record.where}, {fault}"

    def _observe(self, record: Sampled) -> str | None:
        """Adds the record's event to the observations, or returns why it has none."""
        try:
            if not self._has_read:
                self.envelope = _envelope_of(self._codec.decode(record.value, record.headers))
                self._codec = codec_for(replace(self._contract, envelope=self.envelope or Envelope.NONE), ReadOptions())
                self._has_read = True
            event = self._codec.decode(record.value, record.headers)
        except PartialEvent as partial:
            # A Debezium delete is valid whatever the fields are, and an update may withhold some values.
            if type(partial.event) is dict:
                self.events.add({name: held for name, held in partial.event.items() if name not in partial.withheld})
            return None
        except (DecodeError, SchemaMismatch) as fault:
            return (fault.violation if isinstance(fault, DecodeError) else fault.violations[0]).message
        if type(event) is not dict:
            return f"expected an object, found {kind_of(event)}"
        self.events.add(event)
        return None


def _envelope_of(event: Any) -> Envelope | None:
    if type(event) is not dict:
        return None
    is_wrapped = event.keys() == {"schema", "payload"} and type(event["schema"]) is dict and "fields" in event["schema"]
    inner = event["payload"] if is_wrapped else event
    if type(inner) is dict and inner.keys() >= {"op", "source", "after"}:
        return Envelope.DEBEZIUM
    if event.keys() >= {"specversion", "id", "source", "type", "data"} and type(event["data"]) is dict:
        return Envelope.CLOUDEVENTS
    return Envelope.CONNECT if is_wrapped else None
