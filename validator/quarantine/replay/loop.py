"""Sends the quarantined records that now pass, each once, and says why the others stay."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from validator.clock import Clock, StopFlag
from validator.gate.quarantine_headers import Origin
from validator.gate.session import Aborted, Confirm, Refused
from validator.quarantine.replay.attempt import Hold, ReplayAttempt, ReplayGuard
from validator.quarantine.replay.revalidation import Revalidator
from validator.quarantine.storage.ledger import Ledger
from validator.quarantine.storage.records import QuarantinedRecord
from validator.records import Outgoing

_PREVIEWS = 3
_MAX_REASONS = 200
_BATCHES_PER_SECOND = 4


class LedgerWriter(Protocol):
    """The one writer that a ledger has at a time."""

    ledger: Ledger

    def acquire(self) -> None:
        """Becomes that writer if it is not, and brings `ledger` up to date."""

    def commit(self, origins: Sequence[Origin], outputs: Sequence[Outgoing], confirm: Confirm = None) -> None:
        """Writes the outputs and the ledger's entries together.

        Raises `Refused`, or `Aborted` if only the ledger can tell after the next `acquire` what happened.
        """


@dataclass
class Outcomes:
    chosen: int = 0
    held: Counter[Hold] = field(default_factory=Counter)
    # No reason holds a payload value. A record can have several.
    reasons: Counter[tuple[Hold, str]] = field(default_factory=Counter)
    # The first few that pass, and of each kind that does not.
    previews: list[tuple[ReplayAttempt, Hold | None]] = field(default_factory=list)

    def note(self, attempt: ReplayAttempt, hold: Hold | None, reasons: Iterable[str] = ()) -> None:
        if hold is not None:
            self.held[hold] += 1
            for reason in dict.fromkeys(reasons):
                is_room = (hold, reason) in self.reasons or len(self.reasons) < _MAX_REASONS
                self.reasons[hold, reason if is_room else "other reasons"] += 1
        if self.held[hold] <= 1 if hold else sum(kind is None for _, kind in self.previews) < _PREVIEWS:
            self.previews.append((attempt, hold))


@dataclass(frozen=True)
class RateLimit:
    batch_records: int
    batch_bytes: int
    # Records a second, if there is a limit.
    rate: float | None = None


class Replay:
    def __init__(
        self,
        revalidator: Revalidator,
        writer: LedgerWriter,
        guards: Sequence[ReplayGuard],
        limit: RateLimit,
        clock: Clock,
        stop: StopFlag,
    ) -> None:
        self._revalidator = revalidator
        self._writer = writer
        self._guards = guards
        self._limit = limit
        self._clock = clock
        self._stop = stop
        self._due: float | None = None
        self.outcomes = Outcomes()

    def run(self, records: Iterable[QuarantinedRecord], describe: Callable[[ReplayAttempt], Iterable[str]]) -> None:
        """`describe` puts a failing record's errors into words."""
        for batch in batches(records, self._limit):
            passed = list(self._passing(batch, describe))
            if self._stop.wait(self._delay(len(passed))):
                return
            self._send(passed)
            self.outcomes.chosen += len(passed)

    def _passing(
        self, batch: list[QuarantinedRecord], describe: Callable[[ReplayAttempt], Iterable[str]]
    ) -> Iterator[ReplayAttempt]:
        outcomes = self.outcomes
        for record in batch:
            if omitted := record.evidence.omitted:
                outcomes.chosen += 1
                reason = f"the quarantine lacks its {' and '.join(omitted)}; its source position finds the original"
                outcomes.note(ReplayAttempt(record, record.value, record.headers), Hold.INCOMPLETE, [reason])
        for attempt in self._revalidator.validate([record for record in batch if not record.evidence.omitted]):
            if attempt.target is not None:
                yield attempt
                continue
            outcomes.chosen += 1
            if attempt.unrepaired is not None:
                outcomes.note(attempt, Hold.UNREPAIRED, [attempt.unrepaired])
            else:
                outcomes.note(attempt, Hold.FAILING, describe(attempt))

    def _send(self, attempts: list[ReplayAttempt]) -> None:
        """Usually one commit. If the broker refuses a record, smaller and smaller ones until it is found."""
        while attempts:
            self._writer.acquire()
            # Of two copies of a record, one is sent.
            unsent = {
                _origin(attempt): attempt
                for attempt in attempts
                if not self._writer.ledger.resolution_of(_origin(attempt))
            }
            attempts = self._allowed(list(unsent.values()))
            if not attempts:
                return
            now_ms = self._clock.epoch_ms()
            outputs = [self._revalidator.output(attempt, now_ms) for attempt in attempts]
            confirm = partial(self._still_allowed, attempts) if self._guards else None
            try:
                self._writer.commit(list(map(_origin, attempts)), outputs, confirm)
            except Aborted:
                continue
            except Refused as refusal:
                if len(attempts) == 1:
                    self.outcomes.note(attempts[0], Hold.REFUSED, [f"the valid topic refuses it: {refusal}"])
                else:
                    self._send(attempts[: len(attempts) // 2])
                    self._send(attempts[len(attempts) // 2 :])
                return
            for attempt in attempts[:_PREVIEWS]:
                self.outcomes.note(attempt, None)
            return

    def _allowed(self, attempts: list[ReplayAttempt]) -> list[ReplayAttempt]:
        for guard in self._guards:
            guard.refresh(writing=False)
            allowed = []
            for attempt, reason in zip(attempts, guard.hold_reasons(attempts), strict=True):
                if reason is None:
                    allowed.append(attempt)
                else:
                    self.outcomes.note(attempt, guard.hold, [reason])
            attempts = allowed
        return attempts

    def _still_allowed(self, attempts: list[ReplayAttempt]) -> bool:
        """The gate runs meanwhile. What it delivers from now on lands after these records, and so cannot be undone."""
        for guard in self._guards:
            guard.refresh(writing=True)
        return not any(reason for guard in self._guards for reason in guard.hold_reasons(attempts))

    def _delay(self, count: int) -> float:
        """Time that was lost is not made up for with a burst."""
        if self._limit.rate is None or not count:
            return 0
        now = self._clock.seconds()
        self._due = max(now, (now if self._due is None else self._due) + count / self._limit.rate)
        return self._due - now


def batches(records: Iterable[QuarantinedRecord], limit: RateLimit) -> Iterator[list[QuarantinedRecord]]:
    most = limit.batch_records if limit.rate is None else min(limit.batch_records, limit.rate / _BATCHES_PER_SECOND)
    batch: list[QuarantinedRecord] = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record.value or b"")
        if len(batch) >= most or size >= limit.batch_bytes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _origin(attempt: ReplayAttempt) -> Origin:
    return attempt.record.evidence.origin
