"""The report of a replay, and the previews of a dry run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from validator.commands.report import Block, Styled
from validator.contract.timestamps import time_text
from validator.errors import counted
from validator.formats.edits import edits_between
from validator.gate.quarantine_headers import Origin, position_of
from validator.quarantine.reading.events import EventReader
from validator.quarantine.reading.masking import MASK
from validator.quarantine.replay.attempt import Hold, ReplayAttempt
from validator.quarantine.report import STOPPED, Notes, labelled, readable, time_range, violation_lines
from validator.quarantine.storage.ledger import ClosedRecords, Ledger, Resolution, release_by
from validator.quarantine.storage.records import State
from validator.transform.paths import ABSENT, value_at
from validator.validation.checker import NO_EVENT
from validator.verdict import Severity, Violation, pointer

_CHANGE_LENGTH = 100
_MAX_CHANGES = 10
_MAX_REASONS = 5
_IF_EVENTS = "If each record is an event of its own, give --semantics events, or put that in the stream's settings."
_IF_UPDATES = "If a later record replaces an earlier one, run discard --superseded. --allow-stale sends them anyway."
_HOLDS = {
    Hold.FAILING: "still invalid",
    Hold.UNREPAIRED: "not repaired",
    Hold.SUPERSEDED: "held back so that old state does not follow new",
    Hold.DUPLICATE: "held back as a repeat",
    Hold.INCOMPLETE: "incomplete",
    Hold.REFUSED: "refused by the broker",
    Hold.WAITING: "behind an open record of the same key",
}


@dataclass(frozen=True)
class Release:
    """What became of the held records that no longer had to wait."""

    records: int = 0
    # Those that could not be sent, each with the reason. The later records of their keys go on waiting.
    left_open: Mapping[Origin, str] = field(default_factory=dict)
    # Why the release ended early, or empty.
    failure: str = ""

    @classmethod
    def of(
        cls, ledger: Ledger, resolution: Resolution, left_open: Mapping[Origin, str] | None = None, failure: str = ""
    ) -> "Release":
        return cls(ledger.runs.get(release_by(resolution), ClosedRecords()).records, left_open or {}, failure)

    def text(self, *, dry_run: bool) -> Iterator[Block]:
        if self.records:
            yield f"{'Would release' if dry_run else 'Released'} {counted(self.records, 'held record')}, in order."
        if self.left_open:
            stuck = counted(len(self.left_open), "held record")
            yield Styled(f"{stuck} cannot be released. Choose one with --position to repair or discard it:", "yellow")
        for origin, reason in list(self.left_open.items())[:_MAX_REASONS]:
            yield f"  {position_of(origin)}  {reason}"
        if self.failure:
            yield Styled(f"Held records were not released: {self.failure}. A running gate releases them.", "yellow")

    def data(self) -> dict[str, Any]:
        stuck = [{"position": position_of(origin), "reason": reason} for origin, reason in self.left_open.items()]
        return {"released": self.records, "not_released": stuck, "release_failure": self.failure or None}


@dataclass(frozen=True)
class Preview:
    """One record before and after its repair, for a dry run."""

    position: str
    before: Sequence[Violation]
    # Each change is a JSON Pointer with its old and new value, either of which may be `ABSENT`.
    changes: list[tuple[str, Any, Any]]
    after: Sequence[Violation]
    version: str
    hold: Hold | None

    def text(self) -> Iterator[Block]:
        yield Styled(self.position, "bold")
        yield from violation_lines("before", self.before)
        for number, (path, old, new) in enumerate(self.changes[:_MAX_CHANGES]):
            change = f"{path or '(whole event)'}: {readable(old, _CHANGE_LENGTH)} -> {readable(new, _CHANGE_LENGTH)}"
            yield labelled("" if number else "repair", change)
        if self.hold is Hold.FAILING:
            yield from violation_lines("after", self.after)
        else:
            yield labelled("after", f"passes version {self.version}" if self.hold is None else self.hold)
        yield ""

    def data(self) -> dict[str, Any]:
        changes = [
            {"path": path, **{side: held for side, held in (("before", old), ("after", new)) if held is not ABSENT}}
            for path, old, new in self.changes
        ]
        return {
            "position": self.position,
            "outcome": self.hold or State.REPLAYED,
            "before": list(map(asdict, self.before)),
            "changes": changes,
            "after": list(map(asdict, self.after)),
        }


@dataclass(frozen=True)
class ReplayReport:
    valid: str
    chosen: int
    replayed: ClosedRecords
    held: Counter[Hold]
    reasons: Counter[tuple[Hold, str]]
    previews: list[Preview]
    # Whether the settings say what a later record with the same key means.
    has_semantics: bool
    dry_run: bool
    # Whether a signal stopped the command before the end.
    stopped: bool
    notes: Notes
    release: Release = field(default_factory=Release)

    @property
    def closed_otherwise(self) -> int:
        """The number of second copies of a record, plus the records that another command closed meanwhile."""
        return max(0, self.chosen - self.replayed.records - self.held.total())

    def text(self) -> Iterator[Block]:
        for preview in self.previews:
            yield from preview.text()
        closed, verb = self.replayed, "Would replay" if self.dry_run else "Replayed"
        headline = f"{verb} {closed.records:,} of {counted(self.chosen, 'chosen record')} to {self.valid}."
        yield Styled(headline if self.chosen else "No open record was chosen.", "bold")
        if self.closed_otherwise:
            yield f"  {self.closed_otherwise:,} closed already, as a second copy or by another command"
        for hold, words in _HOLDS.items():
            if self.held[hold]:
                yield Styled(f"  {self.held[hold]:,} left open, {words}", "yellow")
                reasons = [(text, count) for (kind, text), count in self.reasons.most_common() if kind is hold]
                for text, count in reasons[:_MAX_REASONS]:
                    yield f"    {count:>{len(f'{reasons[0][1]:,}')},}  {text}"
                if rarer := len(reasons[_MAX_REASONS:]):
                    yield Styled(f"    And {counted(rarer, 'more reason')}: filter, or use --format json.", "dim")
        if self.held[Hold.SUPERSEDED]:
            yield from (_IF_UPDATES,) if self.has_semantics else (_IF_EVENTS, _IF_UPDATES)
        yield from self.release.text(dry_run=self.dry_run)
        yield from self.notes.text()
        if self.stopped:
            yield Styled(STOPPED, "yellow")
        if self.dry_run:
            yield Styled("This was a dry run: nothing was written.", "dim")
        if closed.first_ms and closed.last_ms:
            need = "would then need" if self.dry_run else "may need"
            yield f"Consumers {need} to backfill {time_text(closed.first_ms)} to {time_text(closed.last_ms)}."

    def data(self) -> dict[str, Any]:
        reasons = self.reasons.most_common()
        return {
            "dry_run": self.dry_run,
            "stopped": self.stopped,
            "chosen": self.chosen,
            "replayed": self.replayed.records,
            **{hold: self.held[hold] for hold in Hold},
            **self.release.data(),
            "closed_otherwise": self.closed_otherwise,
            "backfill": time_range(self.replayed),
            "reasons": [{"outcome": hold, "reason": text, "count": count} for (hold, text), count in reasons],
            "previews": [preview.data() for preview in self.previews],
            **self.notes.data(),
        }


def preview_of(attempt: ReplayAttempt, hold: Hold | None, events: EventReader, *, unmask: bool) -> Preview:
    record = attempt.record
    old, new = events.raw(record), events.decode(attempt.contract, attempt.version, attempt.value, attempt.headers)
    changes: list[tuple[str, Any, Any]] = []
    if attempt.value != record.value and new is not NO_EVENT:
        shown_at = _unmasked_at if unmask else partial(events.masked_at, attempt.contract)
        for edit in edits_between(old, new):
            path, after = shown_at(new, edit.path)
            changes.append((path, MASK if old is NO_EVENT else shown_at(old, edit.path)[1], after))
        # An upgrade or a repair can move a personal value to a new field that the contract does not mark.
        if any(after is ABSENT and _holds_personal(was) for _, was, after in changes):
            changes = [(path, was, MASK if was is ABSENT else after) for path, was, after in changes]
    before = [it for it in events.violations(record, unmask=unmask) if it.severity is Severity.ERROR]
    errors = attempt.errors
    if unmask:
        errors = events.with_full_paths(
            attempt.contract, attempt.version, errors, attempt.value, attempt.headers, attempt.record.time_ms
        )
    return Preview(position_of(record.evidence.origin), before, changes, errors, attempt.version, hold)


def _holds_personal(shown: Any) -> bool:
    parts = shown.values() if isinstance(shown, dict) else shown if isinstance(shown, list) else ()
    return shown is MASK or any(map(_holds_personal, parts))


def _unmasked_at(event: Any, steps: Sequence[str | int]) -> tuple[str, Any]:
    return pointer(steps), value_at(event, steps)
