"""A `Session` without a broker, for tests of the loop. tests/gate/test_session.py compares it with the real one."""

from tests.support.gates import FakeClock, message
from validator.gate.session import Batch, Declined, Refused
from validator.records import TopicConstraints

POLL_SECONDS = 0.2


class MemoryBroker:
    """One source topic, one consumer group and the committed outputs. It outlives its sessions."""

    def __init__(self, partitions=1, *, max_value_bytes=None):
        """`max_value_bytes` has the limit of each topic that has one."""
        self.clock = FakeClock()
        self.source = {partition: [] for partition in range(partitions)}
        self.committed = dict.fromkeys(self.source, 0)
        self.max_value_bytes = max_value_bytes or {}
        # The outputs of each committed transaction.
        self.transactions = []
        # Each commit takes the first of these. It is None, or a function that is given the real commit to call or not.
        self.commit_hooks = []
        self.sessions = []

    def produce(self, partition, value, **fields):
        records = self.source[partition]
        records.append(message(value, offset=len(records), **fields))

    def values(self, topic):
        return [output[3] for outputs in self.transactions for output in outputs if output[0] == topic]

    def open_session(self):
        self.sessions.append(MemorySession(self))
        return self.sessions[-1]


class MemorySession:
    """The only member of the group, so it owns every partition."""

    joined = True
    constraints = TopicConstraints()

    def __init__(self, broker):
        self._broker = broker
        self._positions = dict(broker.committed)
        self._paused = set()
        self.polls = 0
        self.is_closed = False

    def poll(self):
        self.polls += 1
        self._broker.clock.now += POLL_SECONDS
        unread = {number: records[self._positions[number] :] for number, records in self._broker.source.items()}
        records = {number: records for number, records in unread.items() if records and number not in self._paused}
        next_offsets = {number: len(self._broker.source[number]) for number in records}
        self._positions |= next_offsets
        return Batch(records, next_offsets)

    def commit(self, outputs, next_offsets, quarantined, confirm=None):
        broker = self._broker

        def commit():
            for topic, _, _, value, _, _ in outputs:
                if len(value or b"") > broker.max_value_bytes.get(topic, float("inf")):
                    raise Refused("it is too large")
            if confirm is not None and not confirm():
                raise Declined("another writer's records conflict with this batch")
            broker.transactions.append(list(outputs))
            broker.committed |= next_offsets

        if all(offset <= broker.committed[number] for number, offset in next_offsets.items()):
            return
        if broker.commit_hooks and (hook := broker.commit_hooks.pop(0)):
            hook(commit)
        else:
            commit()

    def rewind(self):
        self._positions = dict(self._broker.committed)

    def pause(self, partitions):
        self._paused.update(partitions)

    def resume(self):
        self._positions |= {number: self._broker.committed[number] for number in self._paused}
        self._paused.clear()

    def lag(self):
        return {
            number: len(records) - self._broker.committed[number] for number, records in self._broker.source.items()
        }

    def partition_count(self, topic, *, wanted=1):
        return len(self._broker.source)

    def has_committed(self, offsets):
        return all(self._broker.committed[number] >= offset for number, offset in offsets.items())

    def end_offsets(self):
        return {number: len(records) for number, records in self._broker.source.items() if records}

    def close(self):
        self.is_closed = True
