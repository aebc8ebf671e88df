from tests.support.gates import COUNTS, event, history_of
from validator.gate.observer import State

STRICT = history_of(COUNTS.replace("minimum: 0", "minimum: 1000"))


def tripped(stream):
    stream.send(210)
    gate = stream.gate(history=STRICT, breaker_rate="0.5", breaker_min_records=1).start()
    return gate.until(lambda: gate.notes.condition.breaker_open, "the breaker to open")


def test_it_holds_the_records_in_the_group_until_the_contract_changes(make_stream, kafka):
    stream = make_stream(2)
    gate = tripped(stream)
    gate.until(lambda: sum(gate.notes.lag.values()) == 210 and gate.notes.state is State.PAUSED, "the lag to show")

    assert len(kafka.admin.describe_consumer_groups([stream.group])[stream.group].result().members) == 1
    assert kafka.read(stream.quarantine, "read_uncommitted") == []
    gate.reload(history_of())
    gate.until(stream.caught_up, "the backlog to pass")
    assert not gate.notes.condition.breaker_open
    stream.assert_exactly_once()


def test_a_restart_without_it_drains_the_backlog(make_stream):
    stream = make_stream()
    tripped(stream).stop()

    stream.run(history=STRICT)

    assert stream.values(stream.quarantine) == [event(n if n % 7 else -n) for n in range(1, 211)]
