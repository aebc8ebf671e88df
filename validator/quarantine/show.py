"""`validator quarantine show`: single records, with no more of their payload than may be seen."""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from typing import Any

from validator.quarantine.context import Job, Notes, open_context
from validator.quarantine.reading.events import Events
from validator.quarantine.reading.masking import MASK
from validator.quarantine.replay.supersession import Finding
from validator.quarantine.storage.ledger import Resolution
from validator.quarantine.storage.records import Quarantined, State
from validator.validation.checker import NO_EVENT

_MASK = MASK.encode()


@dataclass(frozen=True)
class Shown:
    # Unless `unmasked`, its key, value and headers' values are masks. A discarded record has none at all.
    record: Quarantined
    state: State
    closure: Resolution | None
    # `NO_EVENT` if it holds none, or is discarded.
    event: Any
    unmasked: bool
    # As the key contract decodes it. `NO_EVENT` if it is masked, or was not decoded.
    decoded_key: Any = NO_EVENT
    superseded: Finding | None = None


@dataclass(frozen=True)
class Showing:
    shown: int
    # Whether the limit left any out.
    more: bool
    notes: Notes


def show(job: Job, emit: Callable[[Shown], None], *, states: Set[State], limit: int | None, unmask: bool) -> Showing:
    with open_context(job) as desk:
        store, count = desk.connect(), 0
        store.read_ledger()
        desk.find_superseded(extent := store.extent())
        for record, state in store.records(extent, "Reading the quarantine"):
            if state in states and desk.takes(record, state):
                if count == limit:
                    return Showing(count, True, desk.notes())
                count += 1
                shown = _shown(record, state, store.ledger.closure_of(record.evidence.origin), desk.events, unmask)
                emit(replace(shown, superseded=desk.superseded(record, state)))
        return Showing(count, False, desk.notes())


def _shown(record: Quarantined, state: State, closure: Resolution | None, events: Events, unmask: bool) -> Shown:
    violations = events.violations(record, unmask=unmask and state is not State.DISCARDED)
    record = replace(record, evidence=replace(record.evidence, violations=violations))
    if state is State.DISCARDED:
        return Shown(replace(record, key=None, value=None, headers=()), state, closure, NO_EVENT, False)
    event = events.raw(record)
    if not unmask:
        event = event if event is NO_EVENT else events.masked(record.evidence.contract, event)
        headers = [(name, _hidden(content)) for name, content in record.headers]
        record = replace(record, key=_hidden(record.key), value=_hidden(record.value), headers=headers)
    return Shown(record, state, closure, event, unmask, events.key(record) if unmask else NO_EVENT)


def _hidden(content: bytes | None) -> bytes | None:
    return None if content is None else _MASK
