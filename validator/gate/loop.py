"""The gate's loop: it polls the batches of its streams, routes them, commits them, and only then counts them."""

import random
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from itertools import chain

from validator.clock import Clock, StopFlag
from validator.gate.observer import State
from validator.gate.partition_router import Routing
from validator.gate.session import (
    Aborted,
    Batch,
    Confirm,
    Declined,
    Offsets,
    Progress,
    Refused,
    Session,
    SessionLost,
    TopicError,
)
from validator.gate.stream import GatedStream

_FIRST_BACKOFF_SECONDS = 0.05
_MAX_BACKOFF_SECONDS = 5.0
# A rebalance aborts a batch now and then. After this many failures in a row, a stream reports that it is recovering.
_RECOVERING_AFTER_FAILURES = 3
# The longest random wait after a conflict with another writer.
_MAX_YIELD_SECONDS = 0.25
_STATUS_EVERY_SECONDS = 0.25
# If a new session has not joined its group after this long, a recovering stream reports that as the reason.
_JOIN_SECONDS = 15.0
# Each status report covers the busy streams, and this many others in turn, so that idle streams cost little.
_IDLE_STREAMS_PER_STATUS = 40
# After routing for this long, the gate commits what it has. Slow records then cannot outlast a transaction.
_ROUTING_SECONDS = 1.0
# After working on one poll for this long, the gate drops the rest of it and polls, so that it stays in the group.
_BATCH_SECONDS = 4.0

# The batches that go into one transaction, by source topic.
Batches = dict[str, Batch]


class Gate:
    """Runs the streams of one consumer group, through as many sessions as it takes.

    That is one stream for an entry of the settings with a source, and one for each topic of a pattern.
    """

    def __init__(self, open_session: Callable[[Collection[str]], Session], clock: Clock, stop: StopFlag) -> None:
        """`open_session` gets the streams' source topics, and is called again whenever a session is lost."""
        self._open_session = open_session
        self._clock = clock
        self._stop = stop
        self._streams: dict[str, GatedStream] = {}
        # Other threads leave their changes here.
        self._to_add: deque[Sequence[GatedStream]] = deque()
        self._to_remove: deque[GatedStream] = deque()
        # The streams that have had records since the last status report, or have a paused partition.
        self._busy: set[str] = set()
        self._idle_turns: list[str] = []
        self._failures = 0
        self._last_failure = ""
        self._report_at = self._joins_by = 0.0
        # With `exit_at_end`, the offsets at which to stop.
        self._ends: Offsets | None = None

    def add(self, streams: Sequence[GatedStream]) -> None:
        """Starts streams, of sources that the gate does not have. Any thread may call this."""
        self._to_add.append(streams)

    def remove(self, stream: GatedStream) -> None:
        """Ends a stream after the batch in hand. Any thread may call this."""
        self._to_remove.append(stream)

    def run(self, *, exit_at_end: bool = False) -> None:
        """Runs until it is stopped or has no stream left, or with `exit_at_end` until it has caught up.

        Every stream has ended by then. A failure is not raised, but passed to the streams that it stops.
        """
        error = None
        try:
            while self._take_changes(None) and not self._stop.is_set() and not self._run_session(exit_at_end):
                continue
        except Exception as failure:
            error = failure
        for source in list(self._streams):
            self._end(None, source, error)

    def _run_session(self, exit_at_end: bool) -> bool:
        """Returns True once the gate is done, and False if it needs a new session."""
        try:
            with closing(self._open_session(list(self._streams))) as session:
                if exit_at_end:
                    self._note_ends(session.end_offsets())
                self._serve(session)
        except SessionLost as loss:
            for stream in self._streams.values():
                stream.session_ended()
                stream.reload()
                if not self._stop.is_set():
                    stream.enter(State.RECOVERING, str(loss))
            self._back_off(str(loss), self._streams)
            return False
        return True

    def _note_ends(self, ends: Offsets) -> None:
        """Sets where to stop. A later session can only lower that, as it must for a re-created source."""
        first = ends if self._ends is None else self._ends
        self._ends = {
            source: {at: min(end, first[source][at]) for at, end in of_source.items() if at in first.get(source, ())}
            for source, of_source in ends.items()
        }

    def _serve(self, session: Session) -> None:
        """Polls and delivers batches for as long as the session lasts."""
        self._joins_by = self._clock.seconds() + _JOIN_SECONDS
        while not self._stop.is_set() and self._take_changes(session):
            for source in self._busy:
                self._streams[source].resume_if_due(session)
            # Only this queue holds the batches, so each part of them is freed as soon as it is committed.
            self._deliver(session, self._transactions_for(session.poll()))
            if self._clock.seconds() >= self._report_at:
                self._report_status(session)
                if self._ends is not None and session.joined and session.has_committed(self._ends):
                    return

    def _take_changes(self, session: Session | None) -> bool:
        """Adds and removes the streams that other threads have asked for, and returns whether there are any."""
        # A stream that is to be removed was added before that, so it is found once the additions are taken.
        removed = [self._to_remove.popleft() for _ in range(len(self._to_remove))]
        while self._to_add:
            added = {stream.source: stream for stream in self._to_add.popleft()}
            self._streams |= added
            for stream in added.values():
                stream.reload()
            if session is not None:
                session.add(added)
        for stream in removed:
            if self._streams.get(stream.source) is stream:
                self._end(session, stream.source, None)
        return bool(self._streams)

    def _transactions_for(self, batches: Batches) -> deque[Batches]:
        """Puts a poll's batches in one transaction. A paused stream is likely to fail again, so it gets its own."""
        self._busy.update(batches)
        retried = [{source: batches.pop(source)} for source in list(batches) if self._streams[source].held]
        return deque(filter(None, (batches, *retried)))

    def _deliver(self, session: Session, pending: deque[Batches]) -> None:
        """Commits what was polled, usually all at once.

        Slow records are committed a part at a time. If the broker refuses a record or a topic, the parts get smaller
        and smaller until it stands alone.
        """
        deadline = self._clock.seconds() + _BATCH_SECONDS
        self._end_failed_streams(session)
        while pending:
            batches = {source: batch for source, batch in pending.popleft().items() if source in self._streams}
            try:
                self._commit(session, batches, pending)
            except (Aborted, Refused, TopicError) as failure:
                self._end_failed_streams(session)
                batches = {source: batch for source, batch in batches.items() if source in self._streams}
                if batches and not self._retry_in_parts(session, batches, failure, pending):
                    session.rewind({*batches, *chain.from_iterable(pending)})
                    if isinstance(failure, Declined):
                        # The other writer may have given way too. A random wait lets one of the two go first.
                        self._stop.wait(random.uniform(0, _MAX_YIELD_SECONDS))
                    self._back_off(str(failure), batches)
                    return
                continue
            if pending and (self._stop.is_set() or self._clock.seconds() > deadline):
                session.rewind(set(chain.from_iterable(pending)))
                return

    def _retry_in_parts(self, session: Session, batches: Batches, failure: Exception, pending: deque[Batches]) -> bool:
        """Narrows a failure down to the stream and the record that cause it. Returns False if none is to blame."""
        was_sent = not (isinstance(failure, Refused) and failure.predicted)
        for source in batches if was_sent else ():
            self._streams[source].observer.aborted()
        if isinstance(failure, Aborted) and not (isinstance(failure, Declined) and len(batches) > 1):
            return False
        if len(batches) > 1:
            items, half = list(batches.items()), len(batches) // 2
            pending.extendleft((dict(items[half:]), dict(items[:half])))
            return True
        ((source, batch),) = batches.items()
        if isinstance(failure, TopicError):
            self._end(session, source, failure)
            return True
        if was_sent:
            self._streams[source].router.note_refusal()
        pending.extendleft({source: part} for part in reversed(batch.split(str(failure))))
        return True

    def _commit(self, session: Session, batches: Batches, pending: deque[Batches]) -> None:
        """Routes the batches and commits them in one transaction.

        The records that there was no time to route go back into `pending`. A batch that the transaction has no part of
        is taken out of `batches`.
        """
        began = self._clock.seconds()
        if not (routings := self._route(session, batches, pending, began + _ROUTING_SECONDS)):
            return
        routed = self._clock.seconds()
        # The busiest stream comes first, so that the session can favour it.
        first, *others = (routing.outputs for routing in reversed(routings.values()))
        progress = {source: Progress(it.next_offsets, it.quarantined_from) for source, it in reversed(routings.items())}
        session.commit(list(chain(first, *others)) if others else first, progress, _confirmation(routings.values()))
        # State and metrics change only from here on, so a batch that is aborted leaves no trace in them.
        ended = self._clock.seconds()
        self._failures = 0
        unrouted = {source: batches[source].rest(it.unrouted) for source, it in routings.items() if it.unrouted}
        if unrouted:
            pending.appendleft(unrouted)
        for source, routing in routings.items():
            self._streams[source].committed(session, routing, ended - began, ended - routed)
            self._streams[source].observer.heartbeat()
            if routing.held:
                _drop_pending(session, source, pending)

    def _route(self, session: Session, batches: Batches, pending: deque[Batches], until: float) -> dict[str, Routing]:
        """Routes the smallest batch first, so that a quiet stream does not wait for a busy one."""
        routings: dict[str, Routing] = {}
        postponed: Batches = {}
        for source in sorted(batches, key=lambda source: batches[source].size):
            seconds = until - self._clock.seconds()
            if seconds <= 0 and routings:
                postponed[source] = batches.pop(source)
                continue
            try:
                routing = self._streams[source].route(session, batches[source], max(seconds, _ROUTING_SECONDS / 10))
            except SessionLost:
                raise
            except Exception as error:
                self._end(session, source, error)
                continue
            if routing is None:
                del batches[source]
                _drop_pending(session, source, pending)
            else:
                routings[source] = routing
        if postponed:
            pending.appendleft(postponed)
        return routings

    def _report_status(self, session: Session) -> None:
        self._report_at = self._clock.seconds() + _STATUS_EVERY_SECONDS
        turns = self._idle_turns or list(self._streams)
        due, self._idle_turns = turns[:_IDLE_STREAMS_PER_STATUS], turns[_IDLE_STREAMS_PER_STATUS:]
        failing = self._last_failure if self._failures >= _RECOVERING_AFTER_FAILURES else ""
        for source in self._busy.union(due).intersection(self._streams):
            stream = self._streams[source]
            stream.observer.heartbeat()
            stream.reload()
            if session.joined or session.waiting_for(source):
                stream.report_status(session, failing)
            elif self._clock.seconds() > self._joins_by:
                stream.report_not_joined()
        self._busy = {source for source in self._busy if self._streams[source].held}

    def _end_failed_streams(self, session: Session) -> None:
        for source, error in session.take_failures().items():
            self._end(session, source, error)

    def _end(self, session: Session | None, source: str, error: Exception | None) -> None:
        self._busy.discard(source)
        self._streams.pop(source).end(error)
        if self._ends is not None:
            self._ends = {other: ends for other, ends in self._ends.items() if other != source}
        if session is not None:
            session.remove(source)

    def _back_off(self, reason: str, sources: Iterable[str]) -> None:
        if self._stop.is_set():
            return
        self._stop.wait(min(_FIRST_BACKOFF_SECONDS * 2 ** min(self._failures, 10), _MAX_BACKOFF_SECONDS))
        for source in sources:
            self._streams[source].observer.heartbeat()
        self._failures += 1
        self._last_failure = reason


def _confirmation(routings: Iterable[Routing]) -> Confirm:
    checks = [it.quality for it in routings if it.quality is not None and it.quality.needs_confirmation]
    return (lambda: all(check.confirm() for check in checks)) if checks else None


def _drop_pending(session: Session, source: str, pending: deque[Batches]) -> None:
    """Drops the rest of a stream's poll, since it may lie behind a record at which a partition is now paused."""
    if [batches.pop(source) for batches in pending if source in batches]:
        session.rewind([source])
