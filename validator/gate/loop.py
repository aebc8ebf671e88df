"""The gate: gather, route, commit, and only then count."""

import random
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import closing

from validator.clock import Clock, StopFlag
from validator.gate.breaker import Breaker
from validator.gate.observer import BatchReport, Condition, Observer, State
from validator.gate.partition_router import Routing
from validator.gate.router import Router
from validator.gate.session import Aborted, Batch, Declined, Refused, Session, SessionLost
from validator.gate.validators import ContractSnapshot
from validator.quality.measures import Readings

_FIRST_BACKOFF_SECONDS = 0.05
_MAX_BACKOFF_SECONDS = 5.0
# A rebalance aborts a batch now and then. This many in a row mean that something is wrong.
_WORRYING_SETBACKS = 3
_HOLD_SECONDS = 1.0
_MAX_YIELD_SECONDS = 0.25
_LAG_EVERY_SECONDS = 0.25
# After routing for this long, the gate commits what it has. Slow records then cannot outlast a transaction.
_ROUTING_SECONDS = 1.0
# After working on one batch for this long, the gate drops the rest of it and polls, so that it stays in the group.
_BATCH_SECONDS = 4.0


class Gate:
    """Runs one stream, through as many sessions as it takes."""

    def __init__(
        self,
        open_session: Callable[[], Session],
        router: Router,
        observer: Observer,
        clock: Clock,
        stop: StopFlag,
        *,
        snapshots: Callable[[], ContractSnapshot],
        breaker: Breaker | None = None,
    ) -> None:
        """`snapshots` gives the judges that are to be used now."""
        self._open_session = open_session
        self._router = router
        self._observer = observer
        self._clock = clock
        self._stop = stop
        self._snapshots = snapshots
        self._snapshot: ContractSnapshot | None = None
        self._breaker = breaker
        self._condition: Condition | None = None
        self._state = (State.STARTING, "")
        self._setbacks = 0
        self._last_setback = ""
        self._held: dict[int, str] = {}
        self._resume_at = 0.0
        self._review_at = 0.0
        self._ends: Mapping[int, int] | None = None

    def run(self, *, exit_at_end: bool = False) -> None:
        """Returns when stopped or at the end, and raises what no retry can mend."""
        self._take_edition()
        try:
            while not self._stop.is_set():
                try:
                    with closing(self._open_session()) as session:
                        if exit_at_end:
                            self._note_ends(session.end_offsets())
                        self._serve(session)
                    return
                except SessionLost as loss:
                    self._held.clear()
                    self._take_edition()
                    self._observer.lag_measured({})
                    if not self._stop.is_set():
                        self._enter(State.RECOVERING, str(loss))
                        self._back_off(str(loss))
        finally:
            self._observer.lag_measured({})

    def _note_ends(self, ends: Mapping[int, int]) -> None:
        """The first session fixes where to stop. A later one only lowers that, as it must for a re-created source."""
        first = ends if self._ends is None else self._ends
        self._ends = {partition: min(end, ends[partition]) for partition, end in first.items() if partition in ends}

    def _serve(self, session: Session) -> None:
        while not self._stop.is_set():
            self._observer.heartbeat()
            if self._held and not self._tripped and self._clock.seconds() >= self._resume_at:
                session.resume()
            # Only this queue holds the batch, so each part of it is freed as soon as it is committed.
            pending = deque([session.poll()])
            self._take_edition()
            self._router.set_constraints(session.constraints)
            if pending[0].next_offsets:
                self._deliver(session, pending)
            if session.joined and self._clock.seconds() >= self._review_at:
                self._review(session)
                if self._ends is not None and session.has_committed(self._ends):
                    return

    @property
    def _tripped(self) -> str:
        return "" if self._breaker is None else self._breaker.reason

    def _take_edition(self) -> None:
        before, snapshot = self._snapshot, self._snapshots()
        if snapshot == before:
            return
        self._snapshot = snapshot
        self._router.reload(snapshot)
        if before is None or snapshot.validator is not before.validator:
            shadow = snapshot.validator.shadow
            self._observer.contracts_in_force(snapshot.validator.contracts, shadow.contract if shadow else None)
            self._resume_at = 0.0
            if self._breaker is not None:
                self._breaker.reset()
        self._tell_condition()

    def _deliver(self, session: Session, pending: deque[Batch]) -> None:
        """Commits a batch, usually all at once.

        Slow records are committed a part at a time. If the broker refuses a record, the parts get smaller and smaller
        until that record stands alone.
        """
        deadline = self._clock.seconds() + _BATCH_SECONDS
        while pending:
            piece = pending.popleft()
            try:
                held = self._commit(session, piece, pending)
            except Refused as refusal:
                if not refusal.foreseen:
                    self._observer.aborted()
                    self._router.note_refusal()
                pending.extendleft(reversed(piece.narrowed(str(refusal))))
                continue
            except Aborted as abort:
                self._observer.aborted()
                session.rewind()
                if isinstance(abort, Declined):
                    # The other writer may have given way too. A random wait lets one of the two go first.
                    self._stop.wait(random.uniform(0, _MAX_YIELD_SECONDS))
                self._back_off(str(abort))
                return
            finally:
                self._observer.heartbeat()
            if pending and (held or self._stop.is_set() or self._clock.seconds() > deadline):
                session.rewind()
                return

    def _commit(self, session: Session, batch: Batch, pending: deque[Batch]) -> bool:
        """Puts what there was no time for back into `pending`, and says whether a partition has to wait."""
        if self._tripped:
            return self._hold(session, dict.fromkeys(batch.next_offsets, self._tripped))
        began = self._clock.seconds()
        routing = self._router.route(batch, self._partition_counts(session, batch), _ROUTING_SECONDS)
        routed = self._clock.seconds()
        if self._breaker is not None and self._breaker.trips(routing.records.total(), routing.quarantined, routed):
            return self._hold(session, dict.fromkeys(batch.next_offsets, self._tripped))
        confirm = None if routing.inspection is None else routing.inspection.confirm
        session.commit(routing.outputs, routing.next_offsets, routing.quarantined_from, confirm)
        ended = self._clock.seconds()
        self._setbacks = 0
        self._router.committed(routing)
        if routing.records:
            self._observer.committed(self._report(routing, ended - began, ended - routed))
            if self._breaker is not None:
                self._breaker.committed(routing.records.total(), routing.quarantined, ended)
        for partition in batch.next_offsets:
            self._held.pop(partition, None)
        if routing.unrouted:
            pending.appendleft(batch.rest(routing.unrouted))
        return self._hold(session, routing.held)

    def _hold(self, session: Session, reasons: Mapping[int, str]) -> bool:
        if reasons:
            session.pause(reasons)
            self._held.update(reasons)
            if self._resume_at <= (now := self._clock.seconds()):
                self._resume_at = now + _HOLD_SECONDS
        return bool(reasons)

    def _report(self, routing: Routing, batch_seconds: float, commit_seconds: float) -> BatchReport:
        readings = Readings() if routing.inspection is None else routing.inspection.readings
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

    def _partition_counts(self, session: Session, batch: Batch) -> dict[str, int]:
        policy = self._router.policy
        counts = {} if policy.quarantine is None else {policy.quarantine: session.partition_count(policy.quarantine)}
        if policy.valid is not None:
            wanted = 1 if policy.by_key else max(batch.records, default=0) + 1
            counts[policy.valid] = session.partition_count(policy.valid, wanted=wanted)
        return counts

    def _review(self, session: Session) -> None:
        self._review_at = self._clock.seconds() + _LAG_EVERY_SECONDS
        lag = session.lag()
        self._observer.lag_measured(lag)
        self._held = {partition: reason for partition, reason in self._held.items() if partition in lag}
        self._tell_condition()
        if self._setbacks >= _WORRYING_SETBACKS and any(lag.values()):
            self._enter(State.RECOVERING, self._last_setback)
        elif self._held or self._tripped:
            self._enter(State.PAUSED, self._tripped or self._held[min(self._held)])
        else:
            self._enter(State.RUNNING, "")

    def _tell_condition(self) -> None:
        snapshot, quality = self._snapshot, self._router.quality
        repeats = quality.repeats if quality else None
        condition = Condition(
            reload_failure=(snapshot.failure or snapshot.shadow_failure) if snapshot else "",
            breaker_open=bool(self._tripped),
            not_run=quality.not_run() if quality else {},
            keys=repeats.store.size if repeats else 0,
        )
        if condition != self._condition:
            self._condition = condition
            self._observer.condition_changed(condition)

    def _back_off(self, reason: str) -> None:
        self._stop.wait(min(_FIRST_BACKOFF_SECONDS * 2 ** min(self._setbacks, 10), _MAX_BACKOFF_SECONDS))
        self._observer.heartbeat()
        self._setbacks += 1
        self._last_setback = reason

    def _enter(self, state: State, reason: str) -> None:
        if (state, reason) != self._state:
            self._state = state, reason
            self._observer.state_changed(state, reason)
