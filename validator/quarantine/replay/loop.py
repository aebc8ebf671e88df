"""Sends the quarantined records that now pass, each once, and says why the others stay."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from validator.clock import Clock, StopFlag
from validator.gate.quarantine_headers import Origin
from validator.gate.session import Aborted, Clock, Confirm, Refused, StopFlag
from validator.quarantine.replay.attempt import Hold, ReplayAttempt, ReplayGuard
from validator.quarantine.replay.revalidation import Revalidator
from validator.quarantine.storage.ledger import Ledger
from validator.quarantine.storage.records import Quarantined
from validator.records import Outgoing

_PREVIEWS = 3
_MAX_REASONS = 200
_BATCHES_A_SECOND = 4


class LedgerWriter(Protocol):
    """The one writer that a ledger has at a time."""

    ledger: Ledger

    def take_turn(self) -> None:
        """Becomes that writer if it is not, and brings `ledger` up to date."""

    def close(self, origins: Sequence[Origin], outputs: Sequence[Outgoing], confirm: Confirm = None) -> None:
        """Writes the outputs and the ledger's entries together.

        Raises `Refused`, or `Aborted` if only the ledger can tell after the next `take_turn` what happened.
        """


@dataclass
class Outcomes:
    chosen: int = 0
    held: Counter[Hold] = field(default_factory=Counter)
    # No reason holds a payload value. A record can have several.
    reasons: Counter[tuple[Hold, str]] = field(default_factory=Counter)
    # The first few that pass, and of each kind that does not.
    previews: list[tuple[ReplayAttempt, Hold | None]] = field(default_factory=list)

    def note(self, trial: ReplayAttempt, hold: Hold | None, reasons: Iterable[str] = ()) -> None:
        if hold is not None:
            self.held[hold] += 1
            for reason in dict.fromkeys(reasons):
                is_room = (hold, reason) in self.reasons or len(self.reasons) < _MAX_REASONS
                self.reasons[hold, reason if is_room else "other reasons"] += 1
        if self.held[hold] <= 1 if hold else sum(kind is None for _, kind in self.previews) < _PREVIEWS:
            self.previews.append((trial, hold))


@dataclass(frozen=True)
class RateLimit:
    batch_records: int
    batch_bytes: int
    # Records a second, if there is a limit.
    rate: float | None = None


class Replay:
    def __init__(
        self,
        court: Revalidator,
        clerk: LedgerWriter,
        vetoes: Sequence[ReplayGuard],
        pace: RateLimit,
        clock: Clock,
        stop: StopFlag,
    ) -> None:
        self._court = court
        self._clerk = clerk
        self._vetoes = vetoes
        self._pace = pace
        self._clock = clock
        self._stop = stop
        self._due: float | None = None
        self.outcomes = Outcomes()

    def run(self, records: Iterable[Quarantined], describe: Callable[[ReplayAttempt], Iterable[str]]) -> None:
        """`describe` puts a failing record's errors into words."""
        for batch in batches(records, self._pace):
            passed = list(self._passing(batch, describe))
            if self._stop.wait(self._delay(len(passed))):
                return
            self._send(passed)
            self.outcomes.chosen += len(passed)

    def _passing(
        self, batch: list[Quarantined], describe: Callable[[ReplayAttempt], Iterable[str]]
    ) -> Iterator[ReplayAttempt]:
        outcomes = self.outcomes
        for record in batch:
            if omitted := record.evidence.omitted:
                outcomes.chosen += 1
                reason = f"the quarantine lacks its {' and '.join(omitted)}; its source position finds the original"
                outcomes.note(ReplayAttempt(record, record.value, record.headers), Hold.INCOMPLETE, [reason])
        for trial in self._court.judge([record for record in batch if not record.evidence.omitted]):
            if trial.target is not None:
                yield trial
                continue
            outcomes.chosen += 1
            if trial.unrepaired is not None:
                outcomes.note(trial, Hold.UNREPAIRED, [trial.unrepaired])
            else:
                outcomes.note(trial, Hold.FAILING, describe(trial))

    def _send(self, trials: list[ReplayAttempt]) -> None:
        """Usually one commit. If the broker refuses a record, smaller and smaller ones until it is found."""
        while trials:
            self._clerk.take_turn()
            # Of two copies of a record, one is sent.
            unsent = {_origin(trial): trial for trial in trials if not self._clerk.ledger.closure_of(_origin(trial))}
            trials = self._allowed(list(unsent.values()))
            if not trials:
                return
            now_ms = self._clock.epoch_ms()
            outputs = [self._court.output(trial, now_ms) for trial in trials]
            confirm = partial(self._unopposed, trials) if self._vetoes else None
            try:
                self._clerk.close(list(map(_origin, trials)), outputs, confirm)
            except Aborted:
                continue
            except Refused as refusal:
                if len(trials) == 1:
                    self.outcomes.note(trials[0], Hold.REFUSED, [f"the valid topic refuses it: {refusal}"])
                else:
                    self._send(trials[: len(trials) // 2])
                    self._send(trials[len(trials) // 2 :])
                return
            for trial in trials[:_PREVIEWS]:
                self.outcomes.note(trial, None)
            return

    def _allowed(self, trials: list[ReplayAttempt]) -> list[ReplayAttempt]:
        for veto in self._vetoes:
            veto.refresh(writing=False)
            allowed = []
            for trial, objection in zip(trials, veto.objections(trials), strict=True):
                if objection is None:
                    allowed.append(trial)
                else:
                    self.outcomes.note(trial, veto.hold, [objection])
            trials = allowed
        return trials

    def _unopposed(self, trials: list[ReplayAttempt]) -> bool:
        """The gate runs meanwhile. What it delivers from now on lands after these records, and so cannot be undone."""
        for veto in self._vetoes:
            veto.refresh(writing=True)
        return not any(objection for veto in self._vetoes for objection in veto.objections(trials))

    def _delay(self, count: int) -> float:
        """Time that was lost is not made up for with a burst."""
        if self._pace.rate is None or not count:
            return 0
        now = self._clock.seconds()
        self._due = max(now, (now if self._due is None else self._due) + count / self._pace.rate)
        return self._due - now


def batches(records: Iterable[Quarantined], pace: RateLimit) -> Iterator[list[Quarantined]]:
    most = pace.batch_records if pace.rate is None else min(pace.batch_records, pace.rate / _BATCHES_A_SECOND)
    batch: list[Quarantined] = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record.value or b"")
        if len(batch) >= most or size >= pace.batch_bytes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _origin(trial: ReplayAttempt) -> Origin:
    return trial.record.evidence.origin
