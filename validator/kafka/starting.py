"""Prepares streams to run: it checks their topics, and finds or sets their positions.

The streams of one group are prepared together, so that hundreds of them share a few clients and requests.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import msgspec

from validator.clock import StopFlag
from validator.errors import Problem, UsageError
from validator.kafka.admin import EARLIEST, LATEST, Admin
from validator.kafka.checkpoint_log import CheckpointReader
from validator.kafka.checkpoints import Checkpoint, parse_checkpoint
from validator.kafka.clients import Clients, PermissionDenied
from validator.kafka.handover import parse_moved, release, require_let_go
from validator.kafka.positions import RESET, GroupOffsets, Positions
from validator.kafka.stream_topics import StreamTopics
from validator.settings.model import StreamSettings

# Creating a topic is mostly waiting, so this many streams are worked on side by side.
_SIDE_BY_SIDE = 24


def prepare(
    clients: Clients,
    streams: Collection[StreamSettings],
    stop: StopFlag,
    *,
    is_first: bool = True,
    have_run: Collection[str] = (),
) -> dict[str, Positions | Exception]:
    """Returns, by source topic, each stream's positions or why it cannot run. It raises what keeps all from running.

    `is_first` says that these are the streams that the process began with. The outputs of sources that `have_run` in
    it are not created again, since somebody has deleted them.
    """
    with ThreadPoolExecutor(_SIDE_BY_SIDE, f"{clients.stream.name} start") as pool:
        return _Preparation(clients, stop, pool).run(streams, is_first=is_first, have_run=have_run)


def held_offsets(admin: Admin, partitions: Mapping[str, Collection[int]]) -> dict[str, dict[int, range]]:
    """Returns the offsets that each of these partitions holds."""
    starts, ends = admin.offsets_in(partitions, EARLIEST), admin.offsets_in(partitions, LATEST)
    return {name: {at: range(starts[name][at], ends[name][at]) for at in partitions[name]} for name in partitions}


class _Preparation:
    def __init__(self, clients: Clients, stop: StopFlag, pool: ThreadPoolExecutor) -> None:
        self._clients, self._stop, self._pool = clients, stop, pool
        self._admin = Admin(clients, stop)
        self._describe_group = cache(self._admin.group)
        # Each step moves the streams that fail it from the first of these to the second.
        self._ready: dict[str, Positions] = {}
        self._failures: dict[str, Exception] = {}
        self._offsets: dict[str, GroupOffsets] = {}
        self._first_offsets: dict[str, list[Checkpoint]] = {}

    def run(
        self, streams: Collection[StreamSettings], *, is_first: bool, have_run: Collection[str]
    ) -> dict[str, Positions | Exception]:
        self._admin.connect()
        by_source = {stream.source: stream for stream in streams}

        def open_topics(source: str) -> None:
            clients = self._clients.for_stream(by_source[source])
            topics = StreamTopics(clients, self._stop, self._admin, may_create=source not in have_run)
            self._ready[source] = Positions(clients, topics)

        self._for_each(by_source, open_topics)
        self._read_offsets(self._ready)
        # An open transaction, such as that of this process's crashed predecessor, matters only if offsets are missing.
        self._read_checkpoints([source for source in self._ready if self._offsets[source]], settled=False)
        self._read_checkpoints([source for source in self._ready if not self._offsets[source]], settled=True)
        self._adopt_streams_without_checkpoints()
        is_first_run = not self._clients.stream.pattern or (is_first and not any(self._offsets.values()))
        self._check_starts(is_first_run=is_first_run)
        self._take_over()
        if is_first_run:
            self._place_new_streams()
        self._check_offsets_exist()
        return {**self._ready, **self._failures}

    def _for_each(self, sources: Iterable[str], step: Callable[[str], object]) -> None:
        for source, outcome in [(source, self._pool.submit(step, source)) for source in list(sources)]:
            if isinstance(failure := outcome.exception(), Exception):
                self._fail(source, failure)

    def _fail(self, source: str, failure: Exception) -> None:
        self._ready.pop(source, None)
        self._failures[source] = failure

    def _read_offsets(self, sources: Collection[str]) -> None:
        def read(*names: str) -> None:
            self._offsets |= self._admin.group_offsets_in([self._ready[name].topics.source for name in names])

        try:
            read(*sources)
        except PermissionDenied:
            # The permission may be missing for only one of the topics.
            self._for_each(sources, read)

    def _read_checkpoints(self, sources: Collection[str], *, settled: bool) -> None:
        logs = {source: log for source in sources if (log := self._ready[source].log)}
        failures = CheckpointReader(self._clients, self._admin, self._stop).catch_up(logs.values(), settled=settled)
        for source, log in logs.items():
            if log.topic.name in failures:
                self._fail(source, failures[log.topic.name])

    def _check_starts(self, *, is_first_run: bool) -> None:
        def check(source: str) -> None:
            positions = self._ready[source]
            try:
                first = positions.check_start(self._offsets[source], is_first_run=is_first_run)
            except UsageError:
                # Another process of this group may have started, and written to the valid topic, in the meantime.
                before = self._offsets[source]
                self._offsets[source] = self._admin.group_offsets(positions.topics.source)
                if before or not self._offsets[source]:
                    raise
                first = positions.check_start(self._offsets[source], is_first_run=is_first_run)
            self._first_offsets[source] = first

        self._for_each(self._ready, check)

    def _take_over(self) -> None:
        """Has the streams that other groups have been delivering released by those groups."""

        def take(source: str) -> None:
            positions = self._ready[source]
            others = positions.of_other_groups
            for group, last in {checkpoint.group: checkpoint for checkpoint in others}.items():
                require_let_go(self._describe_group(group), last)
                saved = [it for it in others if it.group == group and it not in positions.adopted.values()]
                overriding = release(self._admin, positions.topics.source, group, saved, self._clients.group)
                positions.released |= {
                    it: overriding.get(it.partition, it.offset) for it in others if it.group == group
                }
                # The group may have an offset in a partition for which it has saved no checkpoint.
                for at in overriding.keys() - positions.saved.keys():
                    positions.adopted[at] = adopted = msgspec.structs.replace(
                        positions.topics.identity, group=group, by_pattern=last.by_pattern
                    ).checkpoint_at(at, overriding[at])
                    positions.released[adopted] = adopted.offset

        moving = [source for source, positions in self._ready.items() if positions.of_other_groups]
        self._for_each(moving, take)
        # If a checkpoint has changed by now, it is not among the released ones, and the stream starts over.
        self._read_checkpoints([source for source in moving if source in self._ready], settled=True)

    def _adopt_streams_without_checkpoints(self) -> None:
        """Finds the groups of a pattern's topics that were last run by a release that saved no checkpoints."""
        unknown = {
            source: positions
            for source, positions in self._ready.items()
            if positions.clients.stream.pattern
            and positions.topics.valid is not None
            and positions.topics.valid.name not in positions.topics.created
            and (not self._offsets[source] or len(positions.saved) < positions.topics.source.partitions)
        }
        if not unknown:
            return
        topics = [positions.topics.source for positions in unknown.values()]
        groups = [
            group
            for group in self._admin.group_names()
            if group.startswith("validator.") and not group.endswith(".observe") and group != self._clients.group
        ]
        offsets = dict(
            zip(groups, self._pool.map(lambda it: self._admin.group_offsets_in(topics, group=it), groups), strict=True)
        )
        self._for_each(unknown, lambda it: self._adopt(unknown[it], {name: offsets[name][it] for name in groups}))

    def _adopt(self, positions: Positions, offsets_by_group: Mapping[str, GroupOffsets]) -> None:
        has_run = bool(positions.saved or self._offsets[positions.source])
        candidates = {
            group: offsets
            for group, committed in offsets_by_group.items()
            if (offsets := self._offsets_without_checkpoints(committed, only_moved=has_run))
        }
        if not candidates:
            return
        # Such a group does not say which valid topic it has served. If this one is empty, it may have been another.
        is_certain = has_run or any(positions.offsets_in_valid().values())
        (group, offsets), *others = candidates.items()
        if others or not (
            is_certain or offsets.items() <= self._admin.offsets(positions.topics.source, EARLIEST).items()
        ):
            message = f"group '{group}' has read '{positions.source}', but it is not known to which valid topic"
            hint = f"If to this one, run the stream once as an entry with that `group`. Otherwise {RESET}."
            raise UsageError(Problem(None, message, hint))
        earlier = msgspec.structs.replace(positions.topics.identity, group=group, by_pattern=msgspec.UNSET)
        positions.adopted = {at: earlier.checkpoint_at(at, offset) for at, offset in offsets.items()}

    def _offsets_without_checkpoints(self, committed: GroupOffsets, *, only_moved: bool) -> dict[int, int]:
        """Returns a group's offsets unless they have checkpoints. Another replica may already have marked them."""
        offsets = {}
        for at, tp in committed.items():
            if moved := parse_moved(tp.metadata):
                if moved.to == self._clients.group and moved.offset is not None and moved.overrides is not None:
                    offsets[at] = moved.offset
            elif parse_checkpoint(tp.metadata) is None and not only_moved:
                offsets[at] = tp.offset
        return offsets

    def _place_new_streams(self) -> None:
        """Commits the first offsets at once, so that `latest` means the same to every member and after a crash."""
        clients = self._clients
        new = [source for source in self._ready if self._first_offsets[source]]
        # Another process of this group may have placed them in the meantime.
        self._read_offsets(new)
        if not (new := [source for source in new if source in self._ready and not self._offsets[source]]):
            return
        if self._admin.set_group_offsets([it.as_offset() for source in new for it in self._first_offsets[source]]):
            clients.log.info("new group placed", group=clients.group, start=str(clients.stream.start or "earliest"))
        elif not clients.stream.pattern and not self._admin.group_offsets(self._ready[new[0]].topics.source):
            message = f"group '{clients.group}' has members, but no offsets in '{new[0]}', so it is another's"
            raise UsageError(Problem(None, message, "Give the stream a --group of its own."))

    def _check_offsets_exist(self) -> None:
        """Finds a retention gap now, so that a stream which has one does not make the group rebalance for nothing."""
        partitions = {source: range(it.topics.source.partitions) for source, it in self._ready.items()}
        held = held_offsets(self._admin, partitions)

        def check(source: str) -> None:
            committed = {at: self._offsets[source].get(at) for at in partitions[source]}
            self._ready[source].resume_at(committed, held[source], quietly=True)

        self._for_each(partitions, check)
