"""The gate's loop, against a session in memory and a clock that only the test moves."""

import pytest

from tests.support.gates import COUNTS, Notes, event, history_of
from tests.support.memory_session import MemoryBroker, MemorySession
from validator.errors import InfrastructureError
from validator.gate.breaker import Breaker
from validator.gate.loop import Gate
from validator.gate.observer import Outcome, State
from validator.gate.partition_router import RoutePolicy
from validator.gate.quarantine_headers import read_evidence
from validator.gate.router import Router
from validator.gate.session import Aborted, Declined, SessionLost
from validator.gate.stream import GatedStream
from validator.gate.validators import ContractSnapshot
from validator.settings.model import StreamSettings
from validator.streams.validators import validator_for

STREAM = StreamSettings(source="raw", valid="good", quarantine="bad")
ONE, TWO = history_of(), history_of(COUNTS, COUNTS)
STRICT = history_of(COUNTS.replace("minimum: 0", "minimum: 1000"))
NAMES_VERSION_2 = [("contract-version", b"2")]
# A gate that still runs at this time of the broker's clock is stuck.
MAX_SECONDS = 1000


class MemoryGate:
    """Runs a real `Gate` in the test's thread. It is also that gate's stop flag."""

    def __init__(self, broker, history=ONE, *, breaker=None):
        self.broker, self.waits, self.ends = broker, [], {}
        self.reload(history)
        self.gate = Gate(broker.open_session, broker.clock, self)
        self.notes = self.add("raw", "good", breaker=breaker).observer

    def add(self, source, valid, *, breaker=None):
        policy, clock = RoutePolicy(source=source, valid=valid, quarantine="bad"), self.broker.clock
        stream = GatedStream(
            Router(policy, self.snapshot.validator, clock),
            Notes(),
            clock,
            snapshots=lambda: self.snapshot,
            on_end=lambda error: self.ends.update({source: error}),
            breaker=breaker,
        )
        self.gate.add([stream])
        return stream

    def reload(self, history, **failures):
        self.snapshot = ContractSnapshot(validator_for(STREAM, {"counts": history}), **failures)

    def run(self, *, stop_when=lambda: False, exit_at_end=True):
        self._stop_when = stop_when
        self.gate.run(exit_at_end=exit_at_end)
        if error := self.ends["raw"]:
            raise error
        return self

    def is_set(self):
        assert self.broker.clock.now < MAX_SECONDS
        return self._stop_when()

    def wait(self, timeout):
        self.waits.append(timeout)
        self.broker.clock.now += timeout
        return self.is_set()


def broker_with(*numbers, partitions=1, **options):
    """The events go to the partitions in turn. A negative number is invalid."""
    broker = MemoryBroker(partitions, **options)
    for index, number in enumerate(numbers):
        broker.produce(index % partitions, event(number))
    return broker


def events(*numbers):
    return [event(number) for number in numbers]


def raising(error, *, after_commit=False):
    def hook(commit):
        if after_commit:
            commit()
        raise error

    return hook


def slow_down(gate, seconds):
    """Makes each record take this long to validate."""
    validator = gate.snapshot.validator.versions["counts"].newest
    check = validator.decode_and_check

    def slowly(*arguments):
        gate.broker.clock.now += seconds
        return check(*arguments)

    validator.decode_and_check = validator.check_streaming = slowly


def test_valid_records_quarantined_records_and_offsets_are_committed_together():
    broker = broker_with(1, -2, 3, 4, partitions=2)

    gate = MemoryGate(broker).run()

    assert len(broker.transactions) == 1
    assert (broker.values("good"), broker.values("bad")) == (events(1, 3, 4), events(-2))
    assert broker.committed == {0: 2, 1: 2}
    assert gate.notes.outcomes == {Outcome.VALID: 3, Outcome.QUARANTINED: 1}
    assert (gate.notes.state, broker.sessions[0].is_closed) == (State.RUNNING, True)


@pytest.mark.parametrize("error", [Aborted("rebalance"), Declined("conflict")], ids=str)
def test_an_aborted_batch_is_read_again_and_counted_once(error):
    broker = broker_with(1, -2, 3)
    broker.commit_hooks = [raising(error)]

    gate = MemoryGate(broker).run()

    assert (broker.values("good"), broker.values("bad")) == (events(1, 3), events(-2))
    assert (gate.notes.aborts, gate.notes.outcomes.total(), len(broker.sessions)) == (1, 3, 1)
    assert not gate.notes.reasons(State.RECOVERING)


def test_repeated_aborts_back_off_and_are_reported_until_a_commit_succeeds():
    broker = broker_with(1)
    broker.commit_hooks = [raising(Aborted("no quorum"))] * 9

    gate = MemoryGate(broker).run()

    assert gate.waits == [0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5.0, 5.0]
    assert gate.notes.states[-2:] == [(State.RECOVERING, "no quorum"), (State.RUNNING, "")]
    assert broker.values("good") == events(1)


def test_a_refused_record_is_isolated_and_quarantined_and_the_others_keep_their_order():
    broker, large = broker_with(1, 2, 3, max_value_bytes={"good": 20}), event(4, other="x" * 20)
    for value in (large, event(5), event(6)):
        broker.produce(0, value)

    gate = MemoryGate(broker).run()

    assert (broker.values("good"), broker.values("bad")) == (events(1, 2, 3, 5, 6), [large])
    (headers,) = (output[5] for outputs in broker.transactions for output in outputs if output[0] == "bad")
    assert [violation.code for violation in read_evidence(headers)[1].violations] == ["undeliverable"]
    assert gate.notes.outcomes == {Outcome.VALID: 5, Outcome.QUARANTINED: 1}


def test_a_record_that_both_topics_refuse_pauses_its_partition_before_it():
    broker = broker_with(1, max_value_bytes={"good": 20, "bad": 20})
    for value in (event(2, other="x" * 20), event(3)):
        broker.produce(0, value)

    gate = MemoryGate(broker).run(stop_when=lambda: broker.clock.now > 10)

    assert (broker.values("good"), broker.values("bad"), broker.committed) == (events(1), [], {0: 1})
    assert gate.notes.state is State.PAUSED
    assert gate.notes.reasons(State.PAUSED)[0].startswith("raw:0:1 is refused by 'good' and 'bad'")


@pytest.mark.parametrize("was_committed", [False, True])
def test_after_a_lost_session_a_new_one_goes_on_from_the_committed_offsets(was_committed):
    broker = broker_with(1, -2, 3)
    broker.commit_hooks = [raising(SessionLost("timed out"), after_commit=was_committed)]

    gate = MemoryGate(broker).run()

    assert (broker.values("good"), broker.values("bad")) == (events(1, 3), events(-2))
    assert [session.is_closed for session in broker.sessions] == [True, True]
    assert gate.notes.states == [(State.RECOVERING, "timed out"), (State.RUNNING, "")]
    # If a commit succeeds but its response is lost, the metrics miss that batch.
    assert gate.notes.outcomes.total() == (0 if was_committed else 3)


def test_a_gate_that_cannot_rejoin_its_group_no_longer_blames_the_brokers(monkeypatch):
    broker = broker_with(1)
    broker.commit_hooks = [raising(SessionLost("the brokers are out of reach"))]
    monkeypatch.setattr(MemorySession, "joined", property(lambda _: broker.clock.now > 60))

    gate = MemoryGate(broker).run(stop_when=lambda: broker.clock.now > 70)

    first, second = gate.notes.reasons(State.RECOVERING)
    assert (first, gate.notes.state) == ("the brokers are out of reach", State.RUNNING)
    assert "coordinator has not let the gate join" in second


def test_an_error_that_no_retry_can_fix_ends_the_gate_and_closes_the_session():
    broker = broker_with(1)
    broker.commit_hooks = [raising(InfrastructureError("permission denied"))]

    with pytest.raises(InfrastructureError, match="permission denied"):
        MemoryGate(broker).run()

    assert (broker.committed, [session.is_closed for session in broker.sessions]) == ({0: 0}, [True])


def test_a_partition_that_waits_for_a_version_is_paused_alone_until_a_reload_brings_it():
    broker = broker_with(1, 2, partitions=2)
    broker.produce(0, event(3), headers=NAMES_VERSION_2)
    broker.produce(1, event(4))
    gate = MemoryGate(broker)

    def reload_after_a_while():
        if broker.clock.now > 10 and len(gate.snapshot.validator.contracts) == 1:
            assert (broker.values("good"), gate.notes.state) == (events(1, 2, 4), State.PAUSED)
            gate.reload(TWO)

    gate.run(stop_when=reload_after_a_while)

    assert broker.clock.now > 10
    assert (broker.values("good"), broker.values("bad"), gate.notes.state) == (events(1, 2, 4, 3), [], State.RUNNING)


@pytest.mark.parametrize(("failure", "quarantined"), [("failure", []), ("shadow_failure", events(1))])
def test_a_failed_reload_prolongs_the_wait_for_a_version_unless_it_is_the_shadows(failure, quarantined):
    broker = MemoryBroker()
    broker.produce(0, event(1), headers=NAMES_VERSION_2)
    gate = MemoryGate(broker)
    gate.reload(ONE, **{failure: "2.yaml is broken"})

    gate.run(stop_when=lambda: broker.clock.now > 60)

    assert (broker.values("bad"), gate.notes.condition.reload_failure) == (quarantined, "2.yaml is broken")
    assert len(broker.sessions) == 1


def test_an_open_breaker_commits_nothing_until_the_contract_changes():
    broker = broker_with(1, 2, 3, 4, partitions=2)
    gate = MemoryGate(broker, STRICT, breaker=Breaker(0.5, 1))

    def change_the_contract_after_a_while():
        if broker.clock.now > 100 and gate.notes.condition.breaker_open:
            assert (broker.transactions, gate.notes.lag, gate.notes.state) == ([], {0: 2, 1: 2}, State.PAUSED)
            gate.reload(ONE)

    gate.run(stop_when=change_the_contract_after_a_while)

    assert (broker.values("good"), broker.values("bad")) == (events(1, 3, 2, 4), [])
    assert (gate.notes.condition.breaker_open, len(broker.sessions)) == (False, 1)


def test_slow_records_are_committed_each_second_and_the_gate_polls_every_few_seconds():
    broker = broker_with(*range(40))
    gate = MemoryGate(broker)
    slow_down(gate, 0.25)

    gate.run()

    assert broker.values("good") == events(*range(40))
    assert [len(outputs) for outputs in broker.transactions] == [5] * 8
    assert broker.sessions[0].polls == 2


def test_a_stop_lets_the_open_transaction_commit_and_leaves_the_rest_to_the_next_gate():
    broker = broker_with(*range(20))
    gate = MemoryGate(broker)
    slow_down(gate, 0.25)

    gate.run(stop_when=lambda: broker.clock.now > 0.5, exit_at_end=False)

    assert (broker.values("good"), broker.committed) == (events(*range(5)), {0: 5})
    assert (broker.sessions[0].is_closed, gate.notes.lag) == (True, {})
    MemoryGate(broker).run()
    assert broker.values("good") == events(*range(20))


def test_exit_at_end_stops_at_the_offsets_that_the_first_session_saw():
    broker = broker_with(1)

    def produce_more_and_lose_the_session(commit):
        commit()
        broker.produce(0, event(2), headers=NAMES_VERSION_2)
        raise SessionLost("timed out")

    broker.commit_hooks = [produce_more_and_lose_the_session]

    MemoryGate(broker).run()

    assert (broker.values("good"), broker.values("bad"), broker.committed) == (events(1), [], {0: 1})


def with_second_stream(broker, *values, **options):
    """The gate also delivers these values from the source `other` to the topic `theirs`."""
    for value in values:
        broker.produce(0, value, "other")
    gate = MemoryGate(broker)
    return gate, gate.add("other", "theirs", **options)


def test_streams_share_a_transaction_and_are_counted_apart():
    broker = broker_with(1, -2)
    gate, other = with_second_stream(broker, *events(3, 4, 5))

    gate.run()

    assert len(broker.transactions) == 1
    assert (broker.values("good"), broker.values("theirs")) == (events(1), events(3, 4, 5))
    assert gate.notes.outcomes == {Outcome.VALID: 1, Outcome.QUARANTINED: 1}
    assert other.observer.outcomes == {Outcome.VALID: 3}


def test_a_denied_topic_ends_only_the_stream_that_writes_to_it():
    broker = broker_with(1, 2)
    broker.denied_topics.add("theirs")
    gate, _ = with_second_stream(broker, *events(3))

    gate.run()

    assert (broker.values("good"), broker.offsets["other"]) == (events(1, 2), {0: 0})
    assert "'theirs' is denied" in str(gate.ends["other"])
    assert len(broker.sessions) == 1


@pytest.mark.parametrize("cause", ["a refused record", "the breaker"])
def test_a_paused_stream_holds_up_no_other(cause):
    broker = broker_with(1, max_value_bytes={"bad": 100} if cause == "a refused record" else {})
    breaker = Breaker(0.1, 1) if cause == "the breaker" else None
    gate, other = with_second_stream(broker, event(-1, pad="x" * 100), event(2), breaker=breaker)

    def keep_sending():
        if len(broker.values("good")) == broker.committed[0] == len(broker.sources["raw"][0]) < 20:
            broker.produce(0, event(7))
        return broker.clock.now > 20

    gate.run(stop_when=keep_sending, exit_at_end=False)

    assert (len(broker.values("good")), gate.notes.state) == (20, State.RUNNING)
    assert (broker.offsets["other"], other.observer.state) == ({0: 0}, State.PAUSED)


def test_a_stream_that_is_removed_and_added_again_goes_on_where_it_was():
    broker = broker_with(1)
    gate, other = with_second_stream(broker, *events(2))
    steps = [lambda: gate.gate.remove(other), lambda: broker.produce(0, event(3), "other")]
    steps.append(lambda: gate.add("other", "theirs"))

    def step():
        if steps and broker.clock.now > 4 - len(steps):
            steps.pop(0)()
        return broker.clock.now > 5

    gate.run(stop_when=step, exit_at_end=False)

    assert (broker.values("theirs"), len(broker.sessions)) == (events(2, 3), 1)
