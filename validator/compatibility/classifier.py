"""Turns changes into findings, using the rulebook, the gaps in the proofs and the consumers."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

from validator.compatibility.diff.change import Change, format_list, is_within, overlaps
from validator.compatibility.report import Direction, DirectionStatus, Evidence, Finding, Gap, worst_status
from validator.compatibility.rulebook import RULEBOOK, ChangeId, FindingSeverity, Status, Trait
from validator.contract.model import Consumer, Contract, Format
from validator.contract.shape import AdditionalFields, Shape, dotted

_PRESENCE = (ChangeId.REQUIRED_ADDED, ChangeId.REQUIRED_REMOVED)
# These changes can cause a gap at any field below their own.
_AFFECTING_CHILDREN = {
    *(ChangeId.FIELD_ADDED, ChangeId.FIELD_REMOVED, ChangeId.FIELD_RENAMED, ChangeId.TYPE_CHANGED),
    *(ChangeId.ADDITIONAL_FIELDS_REJECTED, ChangeId.ADDITIONAL_FIELDS_CHANGED),
    *(ChangeId.FORMAT_CHANGED, ChangeId.FRAMING_CHANGED, ChangeId.ENVELOPE_CHANGED),
}


@dataclass(frozen=True)
class DirectedGap:
    """A gap, with the direction whose proof it belongs to."""

    gap: Gap
    backward: bool
    # The compatibility mode requires this direction.
    required: bool

    @property
    def status(self) -> Status:
        if not self.required:
            return Status.COMPATIBLE
        return Status.BREAKING if self.gap.status is DirectionStatus.INCOMPATIBLE else Status.REVIEW

    @property
    def evidence(self) -> Evidence:
        outcome = "fails" if self.gap.status is DirectionStatus.INCOMPATIBLE else "is undecided"
        reason = f"{'Backward' if self.backward else 'Forward'} {outcome}: {self.gap.reason.rstrip('.')}."
        return Evidence(reason, self.gap.counterexample)


class ChangeClassifier:
    """Gives each change of one revision its status, severity and advice."""

    def __init__(self, old: Contract, new: Contract, now: datetime, readers: Sequence[Consumer] | None = None) -> None:
        self._old, self._new, self._today = old, new, now.astimezone(UTC).date()
        self._consumers = (*old.consumers, *new.consumers) if readers is None else readers

    def findings(
        self, changes: Sequence[Change], gaps: Iterable[DirectedGap], stopped: Sequence[bool]
    ) -> Iterator[Finding]:
        """Assigns each gap to the changes that cause it, and classifies those. An unexplained gap gets its own change.

        `stopped` has the required directions whose proof ended early: True for backward.
        """
        caused: dict[Change, list[DirectedGap]] = {change: [] for change in changes}
        unexplained: dict[tuple[ChangeId, str], Change] = {}
        for directed in gaps:
            causes = _causes(directed, changes)
            if not causes:
                change = _unexplained(directed)
                causes = [unexplained.setdefault((change.id, change.field), change)]
            for cause in causes:
                caused.setdefault(cause, []).append(directed)
        for change, its_gaps in caused.items():
            unreached = Gap(change.field, DirectionStatus.UNKNOWN, "the search stopped before this change")
            at_risk = (backward for backward in stopped if _may_break(change, backward))
            yield self.finding(change, [*its_gaps, *(DirectedGap(unreached, it, required=True) for it in at_risk)])

    def finding(self, change: Change, gaps: Sequence[DirectedGap] = ()) -> Finding:
        """Classifies one change, given the gaps that it causes."""
        classification = RULEBOOK[change.id]
        touched = change.columns or (change.field,)
        reaches = touched if Trait.REACHES in classification.traits else ()
        readers = readers_of(reaches, self._consumers)
        gaps = sorted((it for it in gaps if it.required), key=lambda it: it.status is not Status.BREAKING)
        status = worst_status((classification.status, *(directed.status for directed in gaps)))
        summary = change.summary
        if Trait.BREAKS_READERS in classification.traits and not self._has_default(change):
            if readers:
                status = Status.BREAKING
            elif not (self._old.consumers or self._new.consumers or self._is_retired(change.field)):
                status = worst_status((status, Status.REVIEW))
                summary += " The contract declares no consumers, so anyone may rely on it."
        if change.id is ChangeId.FIELD_REMOVED and self._is_retired(change.field):
            status, gaps = Status.COMPATIBLE, ()
            summary += " Its date has passed, and no known consumer reads it."
        keyed = Trait.HARMLESS not in classification.traits and self._touches_the_key(touched)
        return Finding(
            change=change.id,
            field=change.field,
            status=status,
            severity=FindingSeverity.HIGH if keyed else classification.severity,
            summary=summary,
            advice="" if status is Status.COMPATIBLE else self._advice(change, gaps, readers),
            name=change.name,
            # One piece of evidence for each direction is enough to show the break.
            evidence=tuple({it.backward: it.evidence for it in reversed(gaps)}.values())[::-1],
            reaches=reaches,
            readers=readers,
            place=change.place or self._new.place,
        )

    def _is_retired(self, field: str) -> bool:
        """Whether the field's deprecation is complete: its date has passed, and no consumer reads it."""
        due = self._removal_date(field)
        return bool(due and self._today > due) and not readers_of((field,), self._consumers)

    def _removal_date(self, field: str) -> date | None:
        shape = self._old.shape.at(self._old.shape.paths[field]) if field in self._old.shape.paths else None
        return shape.deprecated.remove_after if shape and shape.deprecated else None

    def _has_default(self, change: Change) -> bool:
        """Whether an Avro field became optional by gaining a default, so that its consumers still get a value."""
        if change.id is not ChangeId.REQUIRED_REMOVED or self._new.format is not Format.AVRO or not self._new.schema:
            return False
        before, after = (it.shape.at(self._new.shape.paths.get(change.field, ())) for it in (self._old, self._new))
        return bool(before and after and before.nullable == after.nullable)

    def _touches_the_key(self, fields: Iterable[str]) -> bool:
        keys = (*self._old.primary_key, *self._new.primary_key)
        return any(overlaps(field, key) for field in fields if field for key in keys)

    def _advice(self, change: Change, gaps: Sequence[DirectedGap], readers: Sequence[str]) -> str:
        if change.successor:
            return (
                f"Overlap the names: (1) add '{change.successor}' and send both; (2) mark '{change.field}' deprecated,"
                " with 'replaced_by' and 'remove_after'; (3) move its consumers; (4) remove it after that date."
            )
        if change.id is ChangeId.FIELD_REMOVED and (due := self._removal_date(change.field)):
            waits = [] if self._today > due else [f"{due} has passed"]
            waits += [f"an earlier revision has moved {format_list(readers)} off it"] if readers else []
            return f"Keep it until {' and '.join(waits)}."
        only_forward = gaps and not any(directed.backward for directed in gaps)
        if only_forward and change.id in (ChangeId.FIELD_ADDED, ChangeId.CONSTRAINT_CHANGED, ChangeId.RULE_CHANGED):
            return "The old version rejects what is new here: have its consumers accept it first."
        if change.id in _PRESENCE and self._new.format is Format.AVRO and not only_forward and gaps:
            return "Keep a default for it."
        if change.id is ChangeId.FIELD_ADDED and self._new.format is Format.AVRO:
            return "Give it a default."
        return change.advice or RULEBOOK[change.id].advice


def _may_break(change: Change, backward: bool) -> bool:
    return (Trait.NARROWS if backward else Trait.WIDENS) in RULEBOOK[change.id].traits


def _causes(directed: DirectedGap, changes: Sequence[Change]) -> list[Change]:
    """Returns the changes that explain a gap: those to its rule, else to its field, else to the nearest parent."""
    gap = directed.gap
    candidates = [change for change in changes if _may_break(change, directed.backward)]
    if gap.rule and (own := [change for change in candidates if change.name == gap.rule]):
        return own
    candidates = [change for change in candidates if not change.name]
    # A wire-level rename is a gap at the new name in one direction, and at the old name in the other.
    at_field = [change for change in candidates if gap.field in (change.field, change.successor)]
    if exact := [change for change in at_field if change.field == gap.field] or at_field:
        return exact
    around = [
        change for change in candidates if change.id in _AFFECTING_CHILDREN and is_within(gap.field, change.field)
    ]
    nearest = max((len(change.field) for change in around), default=0)
    return [change for change in around if len(change.field) == nearest]


def _unexplained(directed: DirectedGap) -> Change:
    gap = directed.gap
    subject = f"Field '{gap.field}'" if gap.field else "The event"
    if gap.status is not DirectionStatus.INCOMPATIBLE:
        return Change(ChangeId.SCHEMA_CHANGED, gap.field, f"{subject} changed in a way that cannot be decided.")
    if directed.backward:
        return Change(ChangeId.SCHEMA_NARROWED, gap.field, f"{subject} may no longer be all that it could be.")
    return Change(ChangeId.SCHEMA_WIDENED, gap.field, f"{subject} may now be something that it could not be.")


def readers_of(fields: Sequence[str], consumers: Iterable[Consumer]) -> tuple[str, ...]:
    """Returns the consumers that read one of the fields, or a parent or child of one.

    A consumer that lists no `reads` may read anything.
    """
    names = (
        consumer.name
        for consumer in consumers
        if any(
            overlaps(field, read) for field in fields for read in (("",) if consumer.reads is None else consumer.reads)
        )
    )
    return tuple(dict.fromkeys(names))


def located_gaps(direction: Direction, writer: Shape, reader: Shape) -> list[Gap]:
    """Returns a direction's gaps, each at the field that causes it. A direction that is not proved has at least one."""
    gaps = [located for gap in direction.gaps for located in _at_rejected_fields(gap, writer, reader)]
    if direction.status is DirectionStatus.COMPATIBLE or any(gap.status is direction.status for gap in gaps):
        return gaps
    return [*gaps, Gap("", direction.status, "no one field is the cause", direction.counterexample)]


def _at_rejected_fields(gap: Gap, writer: Shape, reader: Shape) -> Iterator[Gap]:
    """Moves a gap from an object that rejects undeclared fields to the fields that only the writer declares."""
    path = reader.paths.get(gap.field) if gap.field else ()
    written, read = (None, None) if path is None or gap.rule else (writer.at(path), reader.at(path))
    if path is None or not written or not read or read.additional_fields is not AdditionalFields.REJECT:
        yield gap
        return
    rejected = [name for name in written.fields if name not in read.fields]
    example = gap.counterexample or b""
    shown = [name for name in rejected if json.dumps(name, ensure_ascii=False).encode(errors="replace") in example]
    for name in rejected if shown else ():
        yield replace(gap, field=dotted((*path, name)), counterexample=example if name in shown else None)
    if not shown or written.additional_fields is not AdditionalFields.REJECT:
        yield gap
    elif read.opaque:
        yield Gap(gap.field, DirectionStatus.UNKNOWN, "a rejected field may hide another violation in its object")
