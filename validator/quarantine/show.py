"""`validator quarantine show`: single records, masked unless the user gives `--unmask`."""

from base64 import b64encode
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from validator.commands.report import Block, Styled, print_text
from validator.contract.timestamps import time_text
from validator.errors import counted
from validator.gate.quarantine_headers import position_of
from validator.quarantine.context import Job, open_context
from validator.quarantine.reading.events import EventReader
from validator.quarantine.reading.masking import MASK
from validator.quarantine.replay.supersession import Finding
from validator.quarantine.report import (
    json_text,
    labelled,
    readable,
    resolution_data,
    time_in_seconds,
    violation_lines,
)
from validator.quarantine.storage.ledger import Ledger, Resolution
from validator.quarantine.storage.records import QuarantinedRecord, State
from validator.validation.checker import NO_EVENT

EXPORT_FORMAT = 1
_EVENT_LENGTH = 4000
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

    def text(self) -> Iterator[Block]:
        record, evidence, resolution = self.record, self.record.evidence, self.resolution
        title = f"{position_of(evidence.origin)}  {time_text(record.time_ms)}  {self.state}"
        yield Styled(f"{title}  ({evidence.contract} {evidence.version})", "bold")
        if resolution is not None:
            reason = resolution.reason and f": {resolution.reason}"
            yield labelled("closed", f"{time_in_seconds(resolution.at)} by {resolution.by}{reason}")
        yield from violation_lines("broke", evidence.violations)
        if evidence.total > len(evidence.violations):
            yield labelled("", f"and {evidence.total - len(evidence.violations):,} more")
        if self.superseded is not None:
            yield labelled("held", f"{self.superseded.kind.replace('_', ' ')}: {self.superseded.reason}")
        if evidence.omitted:
            yield labelled("lacks", f"its {' and '.join(evidence.omitted)}, which the quarantine could not keep")
        if self.state is not State.DISCARDED:
            is_decoded = self.decoded_key is not NO_EVENT
            key = readable(self.decoded_key, _EVENT_LENGTH) if is_decoded else self._bytes_text(record.key)
            yield labelled("key", key)
            if headers := [f"{name}: {self._bytes_text(content)}" for name, content in record.headers]:
                yield labelled("headers", ", ".join(headers))
            if self.event is NO_EVENT:
                yield labelled("value", self._bytes_text(record.value))
            else:
                yield labelled("event", readable(self.event, _EVENT_LENGTH))
        yield ""

    def data(self) -> dict[str, Any]:
        held, evidence = self.record, self.record.evidence
        origin = evidence.origin
        line: dict[str, Any] = {
            "format": EXPORT_FORMAT,
            "state": self.state,
            "source": {
                "topic": origin.topic,
                "partition": origin.partition,
                "offset": origin.offset,
                "timestamp": origin.timestamp_ms,
            },
            "quarantine": {"partition": held.partition, "offset": held.offset, "timestamp": held.stored_ms},
            "contract": evidence.contract,
            "version": evidence.version,
            "owner": evidence.owner or None,
            "violations": msgspec.to_builtins(list(evidence.violations)),
            "violations_total": evidence.total,
            "omitted": evidence.omitted,
            "closed": self.resolution and resolution_data(self.resolution),
            "masked": not self.unmasked,
        }
        if self.state is not State.DISCARDED:
            line |= _content("key", held.key) | _content("value", held.value)
            line["headers"] = [{"name": name, **_content("value", content)} for name, content in held.headers]
        if self.superseded is not None:
            line["superseded"] = {"kind": self.superseded.kind, "reason": self.superseded.reason}
        if self.decoded_key is not NO_EVENT:
            line["decoded_key"] = self.decoded_key
        if self.event is not NO_EVENT:
            line["event"] = self.event
        return line

    def _bytes_text(self, content: bytes | None) -> str:
        if content is None:
            return "(none)"
        if not self.unmasked:
            return MASK
        try:
            return readable(content.decode(), _EVENT_LENGTH)
        except UnicodeDecodeError:
            return f"hex:{content[:_EVENT_LENGTH].hex()}{'...' if len(content) > _EVENT_LENGTH else ''}"


def show_records(job: Job, *, states: Set[State], limit: int | None, unmask: bool, as_json: bool) -> list[Block]:
    """Prints each matching record as it is read, so that an export needs little memory. Returns the closing lines."""
    with open_context(job) as context:
        store, count, more = context.connect(), 0, ""
        if unmask:
            context.record_unmasking()
        store.read_ledger()
        context.find_superseded(extent := store.extent())
        for record, state in store.records(extent, "Reading the quarantine"):
            if state not in states or not context.matches(record, state):
                continue
            if count == limit:
                more = " There are more: raise --limit, or filter."
                break
            count += 1
            shown = shown_record(record, store.ledger, context.events, unmask=unmask)
            if finding := context.superseded(record, state):
                shown = replace(shown, superseded=finding)
            if as_json:
                print(json_text(shown.data()))
            else:
                print_text(shown.text())
        return [Styled(f"{counted(count, 'record')}.{more}", "dim"), *context.notes().text()]


def shown_record(record: QuarantinedRecord, ledger: Ledger, events: EventReader, *, unmask: bool) -> ShownRecord:
    state, resolution = ledger.state_of(record.evidence.origin), ledger.resolution_of(record.evidence.origin)
    violations = events.violations(record, unmask=unmask and state is not State.DISCARDED)
    if violations != record.evidence.violations:
        record = replace(record, evidence=replace(record.evidence, violations=violations))
    if state is State.DISCARDED:
        return ShownRecord(replace(record, key=None, value=None, headers=()), state, resolution, NO_EVENT, False)
    event = events.raw(record)
    if not unmask:
        event = event if event is NO_EVENT else events.masked(record.evidence.contract, event)
        headers = [(name, _hidden(content)) for name, content in record.headers]
        record = replace(record, key=_hidden(record.key), value=_hidden(record.value), headers=headers)
    return ShownRecord(record, state, resolution, event, unmask, events.key(record) if unmask else NO_EVENT)


def _content(name: str, content: bytes | None) -> dict[str, Any]:
    try:
        return {name: None if content is None else content.decode()}
    except UnicodeDecodeError:
        return {f"{name}_base64": b64encode(content or b"").decode()}


def _hidden(content: bytes | None) -> bytes | None:
    return None if content is None else _MASK
