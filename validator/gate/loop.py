"""The gate's loop: it polls a batch, routes it, commits it, and only then counts it."""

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
# A rebalance aborts a batch now and then. After this many failures in a row, the stream reports that it is recovering.
_RECOVERING_AFTER_FAILURES = 3
# A paused partition is tried again after this long.
_HOLD_SECONDS = 1.0
# The longest random wait after a conflict with another writer.
_MAX_YIELD_SECONDS = 0.25
_STATUS_EVERY_SECONDS = 0.25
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
        """`open_session` is called again whenever a session is lost, and `snapshots` after every poll."""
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
        self._failures = 0
        self._last_failure = ""
        # The paused partitions, each with its reason.
        self._held: dict[int, str] = {}
        self._resume_at = 0.0
        self._report_at = 0.0
        # With `exit_at_end`, the offsets at which to stop.
        self._ends: Mapping[int, int] | None = None

    def run(self, *, exit_at_end: bool = False) -> None:
        """Runs until it is stopped, or with `exit_at_end` until it has caught up. Raises what no retry can fix."""
        self._reload()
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
                    self._reload()
                    self._observer.lag_measured({})
                    if not self._stop.is_set():
                        self._enter(State.RECOVERING, str(loss))
                        self._back_off(str(loss))
        finally:
            self._observer.lag_measured({})

    def _note_ends(self, ends: Mapping[int, int]) -> None:
        """Sets where to stop. A later session can only lower that, as it must for a re-created source."""
        first = ends if self._ends is None else self._ends
        self._ends = {partition: min(end, ends[partition]) for partition, end in first.items() if partition in ends}

    def _serve(self, session: Session) -> None:
        """Polls and delivers batches for as long as the session lasts."""
        while not self._stop.is_set():
            self._observer.heartbeat()
            if self._held and not self._breaker_reason and self._clock.seconds() >= self._resume_at:
                session.resume()
            # Only this queue holds the batch, so each part of it is freed as soon as it is committed.
            pending = deque([session.poll()])
            self._reload()
            self._router.set_constraints(session.constraints)
            if pending[0].next_offsets:
                self._deliver(session, pending)
            if session.joined and self._clock.seconds() >= self._report_at:
                self._report_status(session)
                if self._ends is not None and session.has_committed(self._ends):
                    return

    def _deliver(self, session: Session, pending: deque[Batch]) -> None:
        """Commits a batch, usually all at once.

        Slow records are committed a part at a time. If the broker refuses a record, the parts get smaller and smaller
        until that record stands alone.
        """
        deadline = self._clock.seconds() + _BATCH_SECONDS
        while pending:
            batch = pending.popleft()
            try:
                held = self._commit(session, batch, pending)
            except Refused as refusal:
                if not refusal.predicted:
                    self._observer.aborted()
                    self._router.note_refusal()
                pending.extendleft(reversed(batch.split(str(refusal))))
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
        """Routes a batch and commits it in one transaction. Returns whether a partition has to wait.

        The records that there was no time to route go back into `pending`.
        """
        if self._breaker_reason:
            return self._hold(session, dict.fromkeys(batch.next_offsets, self._breaker_reason))
        began = self._clock.seconds()
        routing = self._router.route(batch, self._partition_counts(session, batch), _ROUTING_SECONDS)
        routed = self._clock.seconds()
        if self._breaker is not None and self._breaker.trips(routing.records.total(), routing.quarantined, routed):
            return self._hold(session, dict.fromkeys(batch.next_offsets, self._breaker_reason))
        quality = routing.quality
        confirm = quality.confirm if quality is not None and quality.needs_confirmation else None
        session.commit(routing.outputs, routing.next_offsets, routing.quarantined_from, confirm)
        # State and metrics change only from here on, so a batch that is aborted leaves no trace in them.
        ended = self._clock.seconds()
        self._failures = 0
        if quality is not None:
            quality.committed()
        if routing.records:
            self._observer.committed(self._batch_report(routing, ended - began, ended - routed))
            if self._breaker is not None:
                self._breaker.committed(routing.records.total(), routing.quarantined, ended)
        for partition in batch.next_offsets:
            self._held.pop(partition, None)
        if routing.unrouted:
            pending.appendleft(batch.rest(routing.unrouted))
        return self._hold(session, routing.held)

    def _hold(self, session: Session, reasons: Mapping[int, str]) -> bool:
        """Pauses the given partitions, and returns whether there are any."""
        if reasons:
            session.pause(reasons)
            self._held.update(reasons)
            if self._resume_at <= (now := self._clock.seconds()):
                self._resume_at = now + _HOLD_SECONDS
        return bool(reasons)

    @property
    def _breaker_reason(self) -> str:
        """Why the breaker is open, or empty."""
        return "" if self._breaker is None else self._breaker.reason

    def _reload(self) -> None:
        """Takes up the latest contracts. New ones close the breaker, and paused partitions are retried at once."""
        before, snapshot = self._snapshot, self._snapshots()
        if snapshot == before:
            return
        self._snapshot = snapshot
        self._router.reload(snapshot.validator, failed=bool(snapshot.failure))
        if before is None or snapshot.validator is not before.validator:
            shadow = snapshot.validator.shadow
            self._observer.contracts_in_force(snapshot.validator.contracts, shadow.contract if shadow else None)
            self._resume_at = 0.0
            if self._breaker is not None:
                self._breaker.reset()
        self._report_condition()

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

    def _partition_counts(self, session: Session, batch: Batch) -> dict[str, int]:
        policy = self._router.policy
        counts = {} if policy.quarantine is None else {policy.quarantine: session.partition_count(policy.quarantine)}
        if policy.valid is not None:
            wanted = 1 if policy.by_key else max(batch.records, default=0) + 1
            counts[policy.valid] = session.partition_count(policy.valid, wanted=wanted)
        return counts

    def _report_status(self, session: Session) -> None:
        self._report_at = self._clock.seconds() + _STATUS_EVERY_SECONDS
        lag = session.lag()
        self._observer.lag_measured(lag)
        self._held = {partition: reason for partition, reason in self._held.items() if partition in lag}
        self._report_condition()
        if self._failures >= _RECOVERING_AFTER_FAILURES and any(lag.values()):
            self._enter(State.RECOVERING, self._last_failure)
        elif self._held or self._breaker_reason:
            self._enter(State.PAUSED, self._breaker_reason or self._held[min(self._held)])
        else:
            self._enter(State.RUNNING, "")

    def _report_condition(self) -> None:
        snapshot, quality = self._snapshot, self._router.quality
        dedup = quality.dedup if quality else None
        condition = Condition(
            reload_failure=(snapshot.failure or snapshot.shadow_failure) if snapshot else "",
            breaker_open=bool(self._breaker_reason),
            not_run=quality.not_run() if quality else {},
            keys=dedup.store.size if dedup else 0,
        )
        if condition != self._condition:
            self._condition = condition
            self._observer.condition_changed(condition)

    def _back_off(self, reason: str) -> None:
        self._stop.wait(min(_FIRST_BACKOFF_SECONDS * 2 ** min(self._failures, 10), _MAX_BACKOFF_SECONDS))
        self._observer.heartbeat()
        self._failures += 1
        self._last_failure = reason

    def _enter(self, state: State, reason: str) -> None:
        if (state, reason) != self._state:
            self._state = state, reason
            self._observer.state_changed(state, reason)
