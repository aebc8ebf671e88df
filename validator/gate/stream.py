"""One stream inside a gate: its router, its breaker, its paused partitions and what it reports."""

from collections.abc import Callable, Mapping

from validator.clock import Clock
from validator.gate.breaker import Breaker
from validator.gate.key_order import HeldRecords, StreamOrder
from validator.gate.observer import BatchReport, Condition, Observer, State
from validator.gate.partition_router import Routing
from validator.gate.router import Router
from validator.gate.session import Batch, Session
from validator.gate.validators import ContractSnapshot
from validator.quality.measures import Readings

# A paused partition is tried again after this long.
_HOLD_SECONDS = 1.0


class GatedStream:
    """Holds what the gate keeps for one source topic. Only the gate's thread calls it."""

    def __init__(
        self,
        router: Router,
        observer: Observer,
        clock: Clock,
        *,
        snapshots: Callable[[], ContractSnapshot],
        on_end: Callable[[Exception | None], None],
        breaker: Breaker | None = None,
        order: StreamOrder | None = None,
    ) -> None:
        """`snapshots` is called before each batch, and `on_end` once, when the gate has let go of the stream."""
        self.source = router.policy.source
        self.router = router
        self.observer = observer
        self._clock = clock
        self._snapshots = snapshots
        self._on_end = on_end
        self._snapshot: ContractSnapshot | None = None
        self._breaker = breaker
        self._order = order
        if order is not None:
            router.keep_order(order)
        self._condition: Condition | None = None
        self._state = (State.STARTING, "")
        # The paused partitions, each with its reason.
        self.held: dict[int, str] = {}
        self._resume_at = 0.0

    def route(self, session: Session, batch: Batch, seconds: float) -> Routing | None:
        """Routes a batch for at most that long. Returns None if the breaker holds all of it back."""
        self.reload()
        if not self._breaker_reason:
            self._note_assignment(session)
            self.router.set_constraints(session.constraints(self.source))
            routing = self.router.route(batch, self._partition_counts(session, batch), seconds)
            counts = routing.records.total(), routing.quarantined
            if self._breaker is None or not self._breaker.trips(*counts, self._clock.seconds()):
                return routing
        self._hold(session, dict.fromkeys(batch.next_offsets, self._breaker_reason))
        return None

    def committed(self, session: Session, routing: Routing, batch_seconds: float, commit_seconds: float) -> None:
        """Counts a batch that is committed, and pauses the partitions that have to wait."""
        if routing.quality is not None:
            routing.quality.committed()
        for order in routing.orders:
            order.committed()
        if routing.records:
            self.observer.committed(self._batch_report(routing, batch_seconds, commit_seconds))
            if self._breaker is not None:
                self._breaker.committed(routing.records.total(), routing.quarantined, self._clock.seconds())
        for partition in routing.next_offsets:
            self.held.pop(partition, None)
        self._hold(session, routing.held)

    def resume_if_due(self, session: Session) -> None:
        self.reload()
        if self.held and not self._breaker_reason and self._clock.seconds() >= self._resume_at:
            session.resume(self.source)

    def reload(self) -> None:
        """Takes up the latest contracts. New ones close the breaker, and paused partitions are retried at once."""
        before, snapshot = self._snapshot, self._snapshots()
        if snapshot is before or snapshot == before:
            return
        self._snapshot = snapshot
        self.router.reload(snapshot.validator, failed=bool(snapshot.failure))
        if before is None or snapshot.validator is not before.validator:
            shadow = snapshot.validator.shadow
            self.observer.contracts_in_force(snapshot.validator.contracts, shadow.contract if shadow else None)
            self._resume_at = 0.0
            if self._order is not None:
                self._order.reload(snapshot.validator)
            if self._breaker is not None:
                self._breaker.reset()
        self._report_condition()

    def report_status(self, session: Session, failing: str) -> None:
        """Reports the lag and the state. `failing` says why commits keep failing, or is empty."""
        lag = session.lag(self.source)
        self.observer.lag_measured(lag)
        self._note_assignment(session)
        self.held = {partition: reason for partition, reason in self.held.items() if partition in lag}
        self._report_condition()
        if failing and any(lag.values()):
            self.enter(State.RECOVERING, failing)
        elif reason := session.waiting_for(self.source) or self._breaker_reason:
            self.enter(State.PAUSED, reason)
        elif self.held:
            self.enter(State.PAUSED, self.held[min(self.held)])
        else:
            self.enter(State.RUNNING, "")

    def report_not_joined(self) -> None:
        """Replaces the reason for which the last session was lost, since that has passed."""
        if self._state[0] is State.RECOVERING:
            self.enter(State.RECOVERING, "the brokers answer, but the group's coordinator has not let the gate join")

    def session_ended(self) -> None:
        self.held.clear()
        self.observer.lag_measured({})
        if self._order is not None:
            self._order.assigned({})
            self._report_condition()

    def end(self, error: Exception | None) -> None:
        self.session_ended()
        self._on_end(error)

    def enter(self, state: State, reason: str) -> None:
        if (state, reason) != self._state:
            self._state = state, reason
            self.observer.state_changed(state, reason)

    @property
    def _breaker_reason(self) -> str:
        """Why the breaker is open, or empty."""
        return "" if self._breaker is None else self._breaker.reason

    def _note_assignment(self, session: Session) -> None:
        if self._order is not None:
            self._order.assigned(session.assigned_at(self.source))

    def _hold(self, session: Session, reasons: Mapping[int, str]) -> None:
        if reasons:
            session.pause(self.source, reasons)
            self.held.update(reasons)
            if self._resume_at <= (now := self._clock.seconds()):
                self._resume_at = now + _HOLD_SECONDS

    def _partition_counts(self, session: Session, batch: Batch) -> dict[str, int]:
        policy = self.router.policy
        counts = {} if policy.quarantine is None else {policy.quarantine: session.partition_count(policy.quarantine)}
        if policy.valid is not None:
            wanted = 1 if policy.by_key else max(batch.records, default=0) + 1
            counts[policy.valid] = session.partition_count(policy.valid, wanted=wanted)
        return counts

    def _batch_report(self, routing: Routing, batch_seconds: float, commit_seconds: float) -> BatchReport:
        readings = Readings() if routing.quality is None else routing.quality.readings
        # One event from the future would otherwise keep a stream fresh until then.
        now = self._clock.epoch_ms() / 1000
        readings.newest = {check: min(seconds, now) for check, seconds in readings.newest.items()}
        return BatchReport(
            records=routing.records,
            violations=routing.violations,
            value_bytes=routing.value_bytes,
            omitted=routing.omitted,
            batch_seconds=batch_seconds,
            commit_seconds=commit_seconds,
            last_record_ms=routing.last_record_ms or None,
            readings=readings,
            shadow_records=routing.shadow_records,
            shadow_violations=routing.shadow_violations,
        )

    def _report_condition(self) -> None:
        snapshot, quality = self._snapshot, self.router.quality
        dedup = quality.dedup if quality else None
        held = self._order.held() if self._order else HeldRecords()
        condition = Condition(
            reload_failure=(snapshot.failure or snapshot.shadow_failure) if snapshot else "",
            breaker_open=bool(self._breaker_reason),
            not_run=quality.not_run() if quality else {},
            keys=dedup.store.size if dedup else 0,
            held=held.records,
            oldest_held_ms=held.oldest_ms,
        )
        if condition != self._condition:
            self._condition = condition
            self.observer.condition_changed(condition)
