"""The replay loop: sends each quarantined record that now passes exactly once, and counts why the others stay open."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from validator.clock import StopFlag, SystemClock
from validator.gate.quarantine_headers import Origin, position_of
from validator.gate.session import Aborted, Refused
from validator.quarantine.replay.attempt import Hold, ReplayAttempt, ReplayGuard
from validator.quarantine.replay.key_order import KeyOrder
from validator.quarantine.replay.revalidation import Revalidator
from validator.quarantine.storage.ledger_topic import LedgerWriter
from validator.quarantine.storage.records import QuarantinedRecord

_PREVIEWS = 3
_MAX_REASONS = 200
_BATCHES_PER_SECOND = 4
# How often a run looks for records that the gate has held meanwhile. The gate releases those that come later.
_FURTHER_LOOKS = 3


@dataclass
class Outcomes:
    """What has happened so far to the selected records."""

    chosen: int = 0
    held: Counter[Hold] = field(default_factory=Counter)
    # A record can have several reasons. None of them contains a payload value.
    reasons: Counter[tuple[Hold, str]] = field(default_factory=Counter)
    # A dry run shows these: the first few records that pass, and the first for each kind of `Hold`.
    previews: list[tuple[ReplayAttempt, Hold | None]] = field(default_factory=list)
    # The held records that could not be released, each with the reason. They were not selected, so are not counted.
    not_released: dict[Origin, str] = field(default_factory=dict)

    def count(self, hold: Hold, reasons: Iterable[str]) -> None:
        self.held[hold] += 1
        for reason in dict.fromkeys(reasons):
            has_room = (hold, reason) in self.reasons or len(self.reasons) < _MAX_REASONS
            self.reasons[hold, reason if has_room else "other reasons"] += 1

    def add(self, attempt: ReplayAttempt, hold: Hold | None, reasons: Iterable[str] = ()) -> None:
        if attempt.is_release:
            if hold is not None:
                self.not_released[_origin(attempt)] = next(iter(reasons), hold)
            return
        if hold is not None:
            self.count(hold, reasons)
        is_first = self.held[hold] <= 1 if hold else sum(kind is None for _, kind in self.previews) < _PREVIEWS
        if is_first:
            self.previews.append((attempt, hold))


@dataclass(frozen=True)
class RateLimit:
    """The limits on the size of a batch and on the speed of a replay."""

    batch_records: int
    batch_bytes: int
    # The most records per second, or None for no limit.
    rate: float | None = None


class Replay:
    """The loop of one replay. `run` validates each batch, and `_send` commits it."""

    def __init__(
        self,
        revalidator: Revalidator,
        writer: LedgerWriter,
        guards: Sequence[ReplayGuard],
        limit: RateLimit,
        stop: StopFlag,
    ) -> None:
        self._revalidator = revalidator
        self._writer = writer
        self._guards = guards
        self._limit = limit
        self._clock = SystemClock()
        self._stop = stop
        self._due: float | None = None
        self._order: KeyOrder | None = None
        self.outcomes = Outcomes()

    def run(self, records: Iterable[QuarantinedRecord]) -> None:
        """Replays the records in batches, until they end or the process is asked to stop."""
        for batch in batches(records, self._limit):
            passed = list(self._validate(batch))
            if self._stop.wait(self._delay(len(passed))):
                return
            self._send(passed)
            self.outcomes.chosen += len(passed)

    def run_in_order(self, order: KeyOrder, on_backlog_sent: Callable[[], None] = lambda: None) -> None:
        """Replays the records that `order` chose and releases the held ones, each after its key's earlier records."""
        self._order, chosen = order, self.outcomes.chosen + len(order.chosen)
        try:
            for _ in range(1 + _FURTHER_LOOKS):
                if self._stop.is_set() or not order.has_due_records():
                    break
                while order.has_due_records() and not self._stop.is_set():
                    self.run(order.due_records())
                on_backlog_sent()
                order.read_more()
        finally:
            self.outcomes.chosen = chosen
        for first in order.waiting():
            self.outcomes.count(Hold.WAITING, [f"it waits for {position_of(first)}"])

    def _leave_open(self, attempt: ReplayAttempt, hold: Hold, reasons: Iterable[str]) -> None:
        self.outcomes.add(attempt, hold, reasons)
        if self._order is not None:
            self._order.left_open.add(_origin(attempt))

    def _is_release(self, record: QuarantinedRecord) -> bool:
        return self._order is not None and self._order.is_release(record)

    def _in_turn(self, attempts: list[ReplayAttempt]) -> list[ReplayAttempt]:
        return attempts if self._order is None else self._order.in_turn(attempts)

    def _validate(self, batch: list[QuarantinedRecord]) -> Iterator[ReplayAttempt]:
        """Yields the records that pass, and counts the others."""
        outcomes = self.outcomes
        for record in batch:
            if omitted := record.evidence.omitted:
                outcomes.chosen += 1
                reason = f"the quarantine lacks its {' and '.join(omitted)}; its source position finds the original"
                self._leave_open(ReplayAttempt(record, record.value, record.headers), Hold.INCOMPLETE, [reason])
        complete = [record for record in batch if not record.evidence.omitted]
        for attempt in self._revalidator.validate(complete, self._is_release):
            if attempt.target is not None:
                yield attempt
                continue
            outcomes.chosen += 1
            if attempt.unrepaired is not None:
                self._leave_open(attempt, Hold.UNREPAIRED, [attempt.unrepaired])
            else:
                self._leave_open(attempt, Hold.FAILING, self._revalidator.describe_errors(attempt))

    def _send(self, attempts: list[ReplayAttempt]) -> None:
        """Commits the records with their ledger entries.

        1. Take the transactional id and read the ledger, unless this process already holds the id.
        2. Drop the records that are already closed, and those that a guard holds back. Under `ordering: key`, drop
           those that are behind an open record too.
        3. Write the rest in one transaction, and ask the guards again just before the commit.
        4. If the transaction aborts, start again. If the broker rejects a record, bisect the batch to find it.
        """
        while attempts:
            self._writer.acquire()
            # The quarantine can hold a record twice, and only one copy is sent.
            unsent = {
                _origin(attempt): attempt
                for attempt in attempts
                if not self._writer.ledger.resolution_of(_origin(attempt))
            }
            attempts = self._allowed(self._in_turn(list(unsent.values())))
            if not attempts:
                return
            now_ms = self._clock.epoch_ms()
            outputs = [self._revalidator.output(attempt, now_ms) for attempt in attempts]
            confirm = partial(self._still_allowed, attempts) if self._guards else None
            chosen = [attempt for attempt in attempts if not attempt.is_release]
            released = [_origin(attempt) for attempt in attempts if attempt.is_release]
            try:
                self._writer.commit(list(map(_origin, chosen)), outputs, confirm, released)
            except Aborted:
                continue
            except Refused as refusal:
                if len(attempts) == 1:
                    self._leave_open(attempts[0], Hold.REFUSED, [f"the valid topic refuses it: {refusal}"])
                else:
                    self._send(attempts[: len(attempts) // 2])
                    self._send(attempts[len(attempts) // 2 :])
                return
            for attempt in chosen[:_PREVIEWS]:
                self.outcomes.add(attempt, None)
            return

    def _allowed(self, attempts: list[ReplayAttempt]) -> list[ReplayAttempt]:
        for guard in self._guards:
            guard.refresh(writing=False)
            # A guard may have found out that another run has closed some of them.
            attempts = [attempt for attempt in attempts if not self._writer.ledger.resolution_of(_origin(attempt))]
            allowed = []
            for attempt, reason in zip(attempts, guard.hold_reasons(attempts), strict=True):
                if reason is None:
                    allowed.append(attempt)
                else:
                    self._leave_open(attempt, guard.hold, [reason])
            attempts = self._in_turn(allowed)
        return attempts

    def _still_allowed(self, attempts: list[ReplayAttempt]) -> bool:
        """Asks the guards again inside the transaction, because the gate has kept running.

        Whatever the gate delivers after this check gets a later offset than these records, so they cannot overwrite it.
        """
        for guard in self._guards:
            guard.refresh(writing=True)
        return not any(reason for guard in self._guards for reason in guard.hold_reasons(attempts))

    def _delay(self, count: int) -> float:
        """Returns how long to wait before sending this many records. Lost time is not made up for with a burst."""
        if self._limit.rate is None or not count:
            return 0
        now = self._clock.seconds()
        self._due = max(now, (now if self._due is None else self._due) + count / self._limit.rate)
        return self._due - now


def batches(records: Iterable[QuarantinedRecord], limit: RateLimit) -> Iterator[list[QuarantinedRecord]]:
    max_records = (
        limit.batch_records if limit.rate is None else min(limit.batch_records, limit.rate / _BATCHES_PER_SECOND)
    )
    batch: list[QuarantinedRecord] = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record.value or b"")
        if len(batch) >= max_records or size >= limit.batch_bytes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _origin(attempt: ReplayAttempt) -> Origin:
    return attempt.record.evidence.origin
