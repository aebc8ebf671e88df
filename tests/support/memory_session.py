"""A `Session` without a broker, for tests of the loop. tests/gate/test_session.py compares it with the real one."""

from collections import defaultdict

from tests.support.gates import FakeClock, message
from validator.gate.session import Batch, Declined, Refused, TopicError
from validator.records import TopicConstraints

POLL_SECONDS = 0.2
SOURCE = "raw"


class MemoryBroker:
    """Source topics, one consumer group and the committed outputs. It outlives its sessions."""

    def __init__(self, partitions=1, *, max_value_bytes=None):
        """`max_value_bytes` has the limit of each topic that has one."""
        self.clock = FakeClock()
        self.partitions = partitions
        self.sources = defaultdict(lambda: {partition: [] for partition in range(partitions)})
        self.offsets = defaultdict(lambda: dict.fromkeys(range(partitions), 0))
        self.committed = self.offsets[SOURCE]
        self.max_value_bytes = max_value_bytes or {}
        self.denied_topics = set()
        # The outputs of each committed transaction.
        self.transactions = []
        # Each commit takes the first of these. It is None, or a function that is given the real commit to call or not.
        self.commit_hooks = []
        self.sessions = []

    def produce(self, partition, value, source=SOURCE, **fields):
        records = self.sources[source][partition]
        records.append(message(value, offset=len(records), **fields))

    def values(self, topic):
        return [output[3] for outputs in self.transactions for output in outputs if output[0] == topic]

    def open_session(self, sources=(SOURCE,)):
        self.sessions.append(MemorySession(self, sources))
        return self.sessions[-1]


class MemorySession:
    """The only member of the group, so it owns every partition."""

    joined = True

    def __init__(self, broker, sources):
        self._broker = broker
        self._positions = {}
        self._paused = defaultdict(set)
        self.polls = 0
        self.is_closed = False
        self.add(sources)

    def add(self, sources):
        self.rewind(sources)

    def remove(self, source):
        del self._positions[source]
        self._paused.pop(source, None)

    def take_failures(self):
        return {}

    def waiting_for(self, source):
        return ""

    def constraints(self, source):
        return TopicConstraints()

    def poll(self):
        self.polls += 1
        self._broker.clock.now += POLL_SECONDS
        return {source: batch for source in self._positions if (batch := self._read(source)).records}

    def commit(self, outputs, progress, confirm=None):
        broker = self._broker

        def commit():
            for topic, _, _, value, _, _ in outputs:
                if topic in broker.denied_topics:
                    raise TopicError(f"'{topic}' is denied")
                if len(value or b"") > broker.max_value_bytes.get(topic, float("inf")):
                    raise Refused("it is too large")
            if confirm is not None and not confirm():
                raise Declined("another writer's records conflict with this batch")
            broker.transactions.append(list(outputs))
            for source, made in progress.items():
                broker.offsets[source].update(made.next_offsets)

        if self.has_committed({source: made.next_offsets for source, made in progress.items()}):
            return
        if broker.commit_hooks and (hook := broker.commit_hooks.pop(0)):
            hook(commit)
        else:
            commit()

    def rewind(self, sources):
        self._positions |= {source: dict(self._broker.offsets[source]) for source in sources}

    def pause(self, source, partitions):
        self._paused[source].update(partitions)

    def resume(self, source):
        self._positions[source] |= {at: self._broker.offsets[source][at] for at in self._paused.pop(source, ())}

    def lag(self, source):
        return {at: len(held) - self._broker.offsets[source][at] for at, held in self._broker.sources[source].items()}

    def partition_count(self, topic, *, wanted=1):
        return self._broker.partitions

    def has_committed(self, offsets):
        committed = self._broker.offsets
        return all(committed[source][at] >= end for source, ends in offsets.items() for at, end in ends.items())

    def end_offsets(self):
        sources = self._broker.sources
        return {it: {at: len(held) for at, held in sources[it].items() if held} for it in self._positions}

    def close(self):
        self.is_closed = True

    def _read(self, source):
        positions, held = self._positions[source], self._broker.sources[source]
        unread = {at: records[positions[at] :] for at, records in held.items() if at not in self._paused[source]}
        records = {at: records for at, records in unread.items() if records}
        next_offsets = {at: len(held[at]) for at in records}
        positions |= next_offsets
        return Batch(records, next_offsets)
