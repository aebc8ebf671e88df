"""Decides what each owner is told and when, and makes sure that only one console tells it."""

import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import msgspec
import structlog

from validator.clock import SystemClock
from validator.console.index import Index, StreamRow
from validator.console.notices.told import Told, ToldCause, key_of, parse, record_of, winners
from validator.console.notices.wording import Item, Link, News, message_of
from validator.contract.model import Contract
from validator.errors import InfrastructureError, UsageError
from validator.kafka.clients import Clients
from validator.notify.channels import Target, scheduled_targets
from validator.notify.message import Unconfigured, Undelivered, deliver
from validator.quarantine import Criteria, open_context, save_state
from validator.records import Outgoing
from validator.settings.notify import NotifySettings

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
# A burst becomes one message: it is sent once no further cause has come for a while, or else after a minute.
QUIET_MS = 10_000
_LONGEST_WAIT_MS = 60_000
RETRY_MS = 5 * 60_000
# A closed cause is forgotten after this time, and is new if it comes again.
_FORGET_MS = 30 * DAY_MS
_CHECK_SECONDS = 2.0
# A gate that has crashed in a transaction can hide the end of its checkpoint topic for almost this long.
_READ_BACK_SECONDS = 60.0


@dataclass
class _Stream:
    """One stream at one check: what its owners know, and what they are about to be told."""

    row: StreamRow
    # The targets that can be reached, for each of the stream's contracts.
    targets: dict[str, list[Target]]
    told: Told | None
    # When the oldest open record of each cause entered the quarantine.
    open_since: dict[str, int]
    news: dict[str, News] = field(default_factory=dict)
    claim: Told | None = None

    def next_revision(self, now_ms: int) -> Told:
        told = self.told or Told(revision=0, writer="", causes={})
        causes = {it: was for it, was in told.causes.items() if it in self.open_since or now_ms - was.at < _FORGET_MS}
        # At a first start this takes in the old causes too, so that only the digest tells of them.
        for cause in self.news if self.told else self.open_since:
            causes[cause] = ToldCause(now_ms, self.news.get(cause) is News.RETURNED)
        digest_at = now_ms if News.STILL_OPEN in self.news.values() else told.digest_at
        return Told(revision=told.revision + 1, writer=secrets.token_hex(8), causes=causes, digest_at=digest_at)


class Notifier:
    def __init__(
        self, index: Index, settings: NotifySettings, link: Link, stop: threading.Event, *, is_local: bool = False
    ) -> None:
        """A console that `is_local` has links that owners cannot open, so it lets any other console send first."""
        self._delay_ms = QUIET_MS if is_local else 0
        self._index, self._settings, self._link, self._stop = index, settings, link, stop
        self._log = structlog.get_logger()
        # The streams and causes that wait for a burst to end, and when the first and the last of them came.
        self._waiting: set[tuple[str, str]] = set()
        self._first_ms = self._last_ms = 0
        self._retry_at: dict[str, int] = {}
        self._reported: set[tuple[str, str]] = set()

    def check(self, now_ms: int) -> None:
        """Sends what is due.

        1. Compare each stream's open causes with what its owners have been told.
        2. Wait until the burst has ended.
        3. Claim the first stream alone, so that two replicas do not each win a part of the burst. Then claim the rest.
        4. Send one message to each target, and give back the claim of a stream whose news reached nobody.
        """
        if self._index.status().kafka_error:
            return
        streams = list(self._streams(now_ms))
        _add_digests(streams, now_ms)
        due = [it for it in streams if it.news or it.told is None]
        if not self._burst_has_ended(due, now_ms):
            return
        self._waiting = set()
        if won := self._claim(due[:1], now_ms):
            self._send([*won, *self._claim(due[1:], now_ms)], now_ms)

    def _streams(self, now_ms: int) -> Iterator[_Stream]:
        for row in sorted(self._index.streams(), key=lambda it: it.name):
            targets = {contract.name: self._targets(contract) for contract in row.newest}
            is_ready = not row.indexing and not row.problem and self._retry_at.get(row.name, 0) <= now_ms
            if is_ready and row.settings.quarantine and any(targets.values()):
                try:
                    if (stream := self._stream(row, targets)) is not None:
                        stream.news = dict(self._news(stream, now_ms))
                        yield stream
                except (UsageError, InfrastructureError) as error:
                    self._postpone(row.name, now_ms, error)

    def _stream(self, row: StreamRow, targets: dict[str, list[Target]]) -> _Stream | None:
        checkpoints = self._index.checkpoints(row.name)
        if not checkpoints.is_read:
            return None
        if not checkpoints.exists and self._index.check_cluster:
            # Only a gate of the first release leaves open records without having created the topic.
            if row.open:
                with open_context(self._index.job(row.name, Criteria(), "")) as context:
                    context.store.admin.checkpoints()
            return None
        records = self._records(row)
        told = max(winners(records), key=lambda it: it.revision, default=None)
        if told is not None and records[-1] != told:
            # Compaction keeps the last record of a key, and that must not be one that has lost.
            self._write([record_of(row.settings, told)], row)
            self._index.refresh()
        return _Stream(row, targets, told, self._index.open_since(row.name) if row.open else {})

    def _news(self, stream: _Stream, now_ms: int) -> Iterator[tuple[str, News]]:
        for cause, since_ms in stream.open_since.items():
            if stream.told is None:
                if now_ms - since_ms < HOUR_MS:
                    yield cause, News.NEW
            elif (was := stream.told.causes.get(cause)) is None:
                yield cause, News.NEW
            # A cause that a scheduled replay closes again and again is told of once an hour.
            elif since_ms > was.at and not (was.returned and now_ms - was.at < HOUR_MS):
                # The ledger shows a return even if no console was running while the cause was closed.
                runs = (it.at for it in self._index.history(stream.row.name) if it.action != "unmasked")
                if any(was.at < run_ms <= since_ms for run_ms in runs):
                    yield cause, News.RETURNED

    def _targets(self, contract: Contract) -> list[Target]:
        """Returns the owner's addresses and the schedule's targets, without those that the settings cannot reach."""
        owner = contract.owner
        own = [Target(*it) for it in (("slack", owner.slack or ""), ("email", owner.email or ""))] if owner else []
        reachable = []
        for target in dict.fromkeys(it for it in (*own, *scheduled_targets(contract.schedule)) if it.name):
            try:
                target.sender(self._settings)
                reachable.append(target)
            except Unconfigured as failure:
                if self._settings.values and (target.channel, str(failure)) not in self._reported:
                    self._reported.add((target.channel, str(failure)))
                    self._log.warning("notices cannot be sent", channel=target.channel, reason=str(failure))
        return reachable

    def _burst_has_ended(self, due: Sequence[_Stream], now_ms: int) -> bool:
        waiting = {(stream.row.name, cause) for stream in due for cause in ("", *stream.news)}
        # If something no longer waits, another replica may be in the middle of its claims, and is left to finish.
        if not self._waiting or self._waiting - waiting:
            self._first_ms = now_ms
        if waiting != self._waiting:
            self._last_ms = now_ms
        self._waiting = waiting
        ends_ms = min(self._last_ms + QUIET_MS, self._first_ms + _LONGEST_WAIT_MS)
        return bool(due) and now_ms >= ends_ms + self._delay_ms

    def _claim(self, streams: Sequence[_Stream], now_ms: int) -> list[_Stream]:
        """Writes each stream's next revision, and returns the streams for which this console was the first to."""
        if not streams:
            return []
        for stream in streams:
            stream.claim = stream.next_revision(now_ms)
        deadline, failure = time.monotonic() + _READ_BACK_SECONDS, "what was written cannot be read back"
        try:
            self._write([record_of(it.row.settings, it.claim) for it in streams if it.claim], streams[0].row)
        except InfrastructureError as error:
            # Some of the records may have been written all the same.
            deadline, failure = 0, str(error)
        while True:
            self._index.refresh(_CHECK_SECONDS)
            unseen = [it for it in streams if it.claim not in self._records(it.row)]
            if not unseen or time.monotonic() > deadline or self._stop.wait(0.1):
                break
        for stream in unseen:
            self._postpone(stream.row.name, now_ms, failure)
        return [it for it in streams if it.claim and it.claim in winners(self._records(it.row))]

    def _send(self, streams: Sequence[_Stream], now_ms: int) -> None:
        by_target: defaultdict[Target, list[Item]] = defaultdict(list)
        for stream in (it for it in streams if it.news):
            # A record of a type that has no contract is the concern of all the stream's owners.
            everyone = list(dict.fromkeys(target for targets in stream.targets.values() for target in targets))
            for row in self._index.causes(stream.row.name):
                for target in stream.targets.get(row.cause.contract, everyone) if row.id in stream.news else ():
                    by_target[target].append(Item(stream.row.name, row, stream.news[row.id]))
        reached, missed = set[tuple[str, str]](), set[tuple[str, str]]()
        for target, items in by_target.items():
            causes = {(item.stream, item.row.id) for item in items}
            try:
                deliver(target.sender(self._settings), message_of(items, self._link))
                reached |= causes
                self._log.info("notice sent", channel=target.channel, causes=len(items))
            except Undelivered as failure:
                missed |= causes
                self._log.warning("notice not sent", channel=target.channel, reason=str(failure))
        for stream in streams:
            if untold := {cause for name, cause in missed - reached if name == stream.row.name}:
                self._give_back(stream, untold, now_ms)

    def _give_back(self, stream: _Stream, untold: set[str], now_ms: int) -> None:
        assert stream.claim is not None
        before = stream.told.causes if stream.told else {}
        causes = {it: was for it, was in stream.claim.causes.items() if it not in untold}
        restored = msgspec.structs.replace(
            stream.claim,
            revision=stream.claim.revision + 1,
            causes=causes | {it: before[it] for it in untold if it in before},
            digest_at=stream.told.digest_at if stream.told else 0,
        )
        self._retry_at[stream.row.name] = now_ms + RETRY_MS
        with suppress(InfrastructureError):
            self._write([record_of(stream.row.settings, restored)], stream.row)

    def _records(self, row: StreamRow) -> list[Told]:
        return parse(self._index.checkpoints(row.name).notices.get(key_of(row.settings), ()))

    def _write(self, records: Sequence[Outgoing], row: StreamRow) -> None:
        save_state(Clients(self._index.settings, row.settings), records, self._stop)

    def _postpone(self, name: str, now_ms: int, reason: object) -> None:
        self._retry_at[name] = now_ms + RETRY_MS
        self._log.warning("notices postponed", stream=name, reason=str(reason))


def _add_digests(streams: Sequence[_Stream], now_ms: int) -> None:
    """Adds the causes that have been open for a day. A target gets one digest a day, however many streams it has."""
    last_ms: defaultdict[Target, int] = defaultdict(int)
    targets_of = [{target for targets in stream.targets.values() for target in targets} for stream in streams]
    for stream, targets in zip(streams, targets_of, strict=True):
        for target in targets:
            last_ms[target] = max(last_ms[target], stream.told.digest_at if stream.told else 0)
    for stream, targets in zip(streams, targets_of, strict=True):
        if stream.told and all(now_ms - last_ms[target] >= DAY_MS for target in targets):
            for cause in stream.open_since.keys() - stream.news.keys():
                if now_ms - stream.told.causes[cause].at >= DAY_MS:
                    stream.news[cause] = News.STILL_OPEN


@contextmanager
def sending_notices(index: Index, settings: NotifySettings, link: Link, *, is_local: bool) -> Iterator[None]:
    """Sends notices from a thread of its own, to the targets that the contracts name and the settings can reach."""
    stop = threading.Event()
    notifier = Notifier(index, settings, link, stop, is_local=is_local)

    def keep_checking() -> None:
        while not stop.wait(_CHECK_SECONDS):
            try:
                notifier.check(SystemClock().epoch_ms())
            except Exception as error:
                # One failure, as when a stream goes away in the middle of a check, must not end all notices.
                structlog.get_logger().warning("notices not checked", exc_info=error)

    thread = threading.Thread(target=keep_checking, name="notices", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
