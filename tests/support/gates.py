"""Gates for tests: a small contract, an observer that takes notes, and the real gate in a thread."""

import json
import tempfile
import threading
from collections import Counter
from pathlib import Path

from confluent_kafka import Message

from tests.support.topics import Record
from tests.support.waiting import wait_until
from validator.gate.observer import Condition, State
from validator.gate.quarantine_headers import read_evidence
from validator.gate.validators import ContractSnapshot
from validator.kafka.clients import Clients
from validator.kafka.starting import prepare
from validator.loaders.folder import load_histories
from validator.settings.model import Settings, StreamSettings
from validator.streams.assembly import build_gate, build_stream
from validator.streams.quality import open_quality
from validator.streams.validators import validator_for

COUNTS = """
owner: metrics-team
fields:
  - {name: n, type: integer, required: true, constraints: {minimum: 0}}
  - {name: note, type: string, severity: warning, constraints: {max_length: 3}}
"""


def write_contracts(folder, *versions, files=None):
    """`versions` are the bodies of versions 1, 2, ... of the contract `counts`."""
    folder.mkdir(exist_ok=True)
    for number, body in enumerate(versions or [COUNTS], 1):
        (folder / f"{number}.yaml").write_text(f"name: counts\nversion: {number}\n{body}")
    for name, text in (files or {}).items():
        (folder / name).write_text(text)
    return folder


def history_of(*versions, files=None):
    with tempfile.TemporaryDirectory() as folder:
        return load_histories(write_contracts(Path(folder), *versions, files=files))["counts"]


def histories_of(bodies, files=None):
    """Version 1 of each contract, by name."""
    with tempfile.TemporaryDirectory() as folder:
        texts = {f"{name}.yaml": f"name: {name}\nversion: 1\n{body}" for name, body in bodies.items()}
        for name, text in (texts | (files or {})).items():
            Path(folder, name).write_text(text)
        return load_histories(folder)


def event(n, **more):
    """Valid unless `n` is negative."""
    return json.dumps({"n": n, **more}).encode()


def message(value, *, offset=0, key=None, headers=None, timestamp=1000):
    return Message(offset=offset, key=key, value=value, headers=headers, timestamp=(1, timestamp))


class FakeClock:
    now = 0.0

    def seconds(self):
        return self.now

    def epoch_ms(self):
        return 1_800_000_000_000


class Notes:
    """An observer."""

    def __init__(self):
        self.states, self.reports, self.aborts, self.lag = [], [], 0, {}
        self.condition = Condition()

    def contracts_in_force(self, contracts, shadow=None):
        self.contracts = contracts

    def condition_changed(self, condition):
        self.condition = condition

    def state_changed(self, state, reason):
        self.states.append((state, reason))

    def heartbeat(self):
        pass

    def committed(self, report):
        self.reports.append(report)

    def aborted(self):
        self.aborts += 1

    def lag_measured(self, lag):
        self.lag = lag

    @property
    def state(self):
        return self.states[-1][0] if self.states else State.STARTING

    @property
    def outcomes(self):
        counts = Counter()
        for report in list(self.reports):
            for labels, count in report.records.items():
                counts[labels.outcome] += count
        return counts

    def reasons(self, state):
        return [reason for entered, reason in self.states if entered is state]


class _Intercepted:
    """A real client. A hook takes the real method and its arguments, and is dropped once it has returned or raised."""

    def __init__(self, client, hooks):
        self._client, self._hooks = client, hooks

    def __len__(self):
        return len(self._client)

    def __getattr__(self, name):
        method = getattr(self._client, name)

        def call(*arguments, **options):
            if hooks := self._hooks.get(name):
                return hooks.pop(0)(method, *arguments, **options)
            return method(*arguments, **options)

        return call


class HookedClients(Clients):
    def __init__(self, settings, stream, hooks):
        super().__init__(settings, stream)
        self._hooks = hooks
        self.producers_made = 0

    def consumer(self):
        return _Intercepted(super().consumer(), self._hooks)

    def producer(self, *callbacks):
        self.producers_made += 1
        return _Intercepted(super().producer(*callbacks), self._hooks)


class LiveGate:
    def __init__(self, settings, hooks, history):
        (stream,) = settings.streams
        self.notes, self.failure = Notes(), None
        self.clients = HookedClients(settings, stream, hooks)
        self.reload(history)
        self.stop_flag = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def reload(self, history):
        self.histories = {history.name: history}
        self.snapshot = ContractSnapshot(validator_for(self.clients.stream, self.histories))

    def start(self):
        self._thread.start()
        return self

    def until(self, condition, what):
        wait_until(lambda: condition() or not self._thread.is_alive(), what, interval=0.02)
        if self.failure is not None:
            raise self.failure
        return self

    def join(self):
        """Raises what the gate raised."""
        self._thread.join(90)
        assert not self._thread.is_alive()
        if self.failure is not None:
            raise self.failure
        return self

    def stop(self):
        self.stop_flag.set()
        if self._thread.is_alive():
            self._thread.join(60)
        assert not self._thread.is_alive()

    def prepare(self):
        (outcome,) = prepare(self.clients, [self.clients.stream], self.stop_flag).values()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def run_unprepared(self):
        """As if the topics' settings could not be read."""
        self._serve(None, exit_at_end=True)

    def _serve(self, positions, *, exit_at_end):
        settings, stream, validator, ends = self.clients.settings, self.clients.stream, self.snapshot.validator, []
        with open_quality(settings, stream, validator, lambda: self.histories, None) as quality:
            gate = build_gate(self.clients, {stream.source: positions} if positions else {}, self.stop_flag)
            gate.add([build_stream(stream, positions, quality, lambda: self.snapshot, self.notes, ends.append)])
            gate.run(exit_at_end=exit_at_end)
        if ends != [None]:
            raise ends[0]

    def _run(self):
        try:
            self._serve(self.prepare(), exit_at_end=self.clients.settings.exit_at_end)
        except Exception as failure:
            self.failure = failure


class Stream:
    """Three topics and a group on real Kafka. A topic whose settings are False is not made."""

    def __init__(self, kafka, partitions=1, *, source=None, valid=None, quarantine=None, valid_partitions=None):
        self.kafka, self.partitions, self.group = kafka, partitions, kafka.name("group")
        self.source = self._topic("source", partitions, source)
        self.valid = self._topic("valid", valid_partitions or partitions, valid)
        self.quarantine = self._topic("quarantine", partitions, quarantine)
        self.sent, self.gates = [], []

    def _topic(self, stem, partitions, config):
        return self.kafka.name(stem) if config is False else self.kafka.topic(stem, partitions, config)

    def gate(self, *, hooks=None, history=None, process=None, **stream):
        topics = {"source": self.source, "valid": self.valid, "quarantine": self.quarantine, "group": self.group}
        process = {
            "bootstrap_servers": self.kafka.bootstrap_servers,
            "instance": "one",
            "consumer": {"fetch.wait.max.ms": "20", "heartbeat.interval.ms": "100"},
            **(process or {}),
        }
        process = {name: value for name, value in process.items() if value is not None}
        settings = Settings(contracts="-", streams=(StreamSettings(**{**topics, **stream}),), **process)
        self.gates.append(LiveGate(settings, hooks or {}, history or history_of()))
        return self.gates[-1]

    def run(self, *, process=None, **options):
        """Runs a gate to the end of the source."""
        return self.gate(process={"exit_at_end": True, **(process or {})}, **options).start().join()

    def send(self, count):
        """Numbered events, of which every seventh is invalid."""
        numbers = range(len(self.sent) + 1, len(self.sent) + 1 + count)
        records = [Record(event(n if n % 7 else -n), b"%d" % n, partition=n % self.partitions) for n in numbers]
        self.sent += records
        self.kafka.produce(self.source, records)

    def values(self, topic):
        return [record.value for record in self.kafka.read(topic)]

    def evidence(self):
        return [read_evidence(record.headers)[1] for record in self.kafka.read(self.quarantine)]

    def caught_up(self):
        return self.kafka.committed(self.group, self.source) == self.kafka.end_offsets(self.source)

    def assert_exactly_once(self):
        """Each record of `send` is in the right topic and partition, once and in order."""
        in_order = sorted(self.sent, key=lambda record: record.partition)
        for topic, invalid in ((self.valid, False), (self.quarantine, True)):
            expected = [(r.partition, r.key, r.value) for r in in_order if (b"-" in r.value) == invalid]
            assert [(r.partition, r.key, r.value) for r in self.kafka.read(topic)] == expected
