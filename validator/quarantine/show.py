"""`validator quarantine show`: single records, masked unless the user gives `--unmask`."""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from typing import Any

from validator.quarantine.context import Job, Notes, open_context
from validator.quarantine.reading.events import EventReader
from validator.quarantine.reading.masking import MASK
from validator.quarantine.replay.supersession import Finding
from validator.quarantine.storage.ledger import Resolution
from validator.quarantine.storage.records import QuarantinedRecord, State
from validator.validation.checker import NO_EVENT

_MASK = MASK.encode()


@dataclass(frozen=True)
class ShownRecord:
    # Unless `unmasked` is set, its key, value and header values are masked. A discarded record has none at all.
    record: QuarantinedRecord
    state: State
    resolution: Resolution | None
    # The decoded value. It is `NO_EVENT` if the value cannot be decoded or the record is discarded.
    event: Any
    unmasked: bool
    # The key as its contract decodes it. It is `NO_EVENT` if the key is masked or was not decoded.
    decoded_key: Any = NO_EVENT
    superseded: Finding | None = None


@dataclass(frozen=True)
class ShowReport:
    shown: int
    # Whether the limit left any out.
    more: bool
    notes: Notes


def show_records(
    job: Job, emit: Callable[[ShownRecord], None], *, states: Set[State], limit: int | None, unmask: bool
) -> ShowReport:
    """Passes each matching record to `emit` as it is read, so that an export needs little memory."""
    with open_context(job) as context:
        store, count = context.connect(), 0
        store.read_ledger()
        context.find_superseded(extent := store.extent())
        for record, state in store.records(extent, "Reading the quarantine"):
            if state in states and context.matches(record, state):
                if count == limit:
                    return ShowReport(count, True, context.notes())
                count += 1
                shown = _shown(
                    record, state, store.ledger.resolution_of(record.evidence.origin), context.events, unmask
                )
                emit(replace(shown, superseded=context.superseded(record, state)))
        return ShowReport(count, False, context.notes())


def _shown(
    record: QuarantinedRecord, state: State, resolution: Resolution | None, events: EventReader, unmask: bool
) -> ShownRecord:
    violations = events.violations(record, unmask=unmask and state is not State.DISCARDED)
    record = replace(record, evidence=replace(record.evidence, violations=violations))
    if state is State.DISCARDED:
        return ShownRecord(replace(record, key=None, value=None, headers=()), state, resolution, NO_EVENT, False)
    event = events.raw(record)
    if not unmask:
        event = event if event is NO_EVENT else events.masked(record.evidence.contract, event)
        headers = [(name, _hidden(content)) for name, content in record.headers]
        record = replace(record, key=_hidden(record.key), value=_hidden(record.value), headers=headers)
    return ShownRecord(record, state, resolution, event, unmask, events.key(record) if unmask else NO_EVENT)


def _hidden(content: bytes | None) -> bytes | None:
    return None if content is None else _MASK
