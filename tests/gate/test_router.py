from collections import Counter
from itertools import product

import pytest

from tests.support.gates import COUNTS, FakeClock, event, history_of, message
from validator.formats.codec import ReadOptions
from validator.gate.observer import Cause, Outcome, RecordLabels
from validator.gate.partition_router import MAX_HEADERS, RoutePolicy, Undeliverable
from validator.gate.quarantine_headers import Origin, Part, read_evidence
from validator.gate.router import Router
from validator.gate.session import Batch
from validator.gate.validators import StreamValidator
from validator.gate.versions import VersionPolicy, VersionSelector
from validator.records import BY_KEY, TopicConstraints
from validator.verdict import Code, Severity

NOW_MS = FakeClock().epoch_ms()
ONE, TWO = history_of(), history_of(COUNTS, COUNTS)
STAMP = [("validator.contract", b"counts"), ("validator.version", b"1.0.0")]


def validator_of(history):
    return StreamValidator(VersionSelector(history, VersionPolicy("v", None, None), ReadOptions()))


def router_for(clock=None, **policy):
    policy = RoutePolicy(**{"source": "raw", "valid": "good", "quarantine": "bad", **policy})
    return Router(policy, validator_of(ONE), clock or FakeClock())


def route(router, *records, refusals=()):
    return router.route(Batch({3: list(records)}, {3: 100}, refusals), {"good": 4, "bad": 2})


def outcomes(routing):
    return {labels.outcome: count for labels, count in routing.records.items()}


def test_records_go_where_their_verdicts_say():
    headers = [("h", None)]
    routing = route(
        router_for(),
        message(event(1), key=b"k", headers=headers),
        message(event(2, note="long")),
        message(event(-1), offset=7, key=b"k", headers=headers, timestamp=55),
    )

    assert routing.outputs[:2] == [
        ("good", 3, b"k", event(1), 1000, headers),
        ("good", 3, None, event(2, note="long"), 1000, None),
    ]
    assert routing.outputs[2][:5] == ("bad", 1, b"k", event(-1), NOW_MS)
    original, evidence = read_evidence(routing.outputs[2][5])
    assert (original, evidence.origin) == (headers, Origin("raw", 3, 7, 55))
    assert (evidence.contract, evidence.version, evidence.owner) == ("counts", "1.0.0", "metrics-team")
    assert routing.records == {
        RecordLabels("counts", "1.0.0", Outcome.VALID): 2,
        RecordLabels("counts", "1.0.0", Outcome.QUARANTINED): 1,
    }
    assert routing.violations == {
        Cause("counts", "1.0.0", Code.LENGTH, "note", "", Severity.WARNING): 1,
        Cause("counts", "1.0.0", Code.RANGE, "n", "", Severity.ERROR): 1,
    }
    assert (routing.next_offsets, routing.last_record_ms) == ({3: 100}, 55)


@pytest.mark.parametrize("enforce", [True, False])
def test_records_with_the_same_verdict_are_routed_as_each_would_alone(enforce):
    cases = product(
        (event(-1), event(-2, note="long"), event(1, note="long"), b"{", None),
        (None, b"k"),
        (None, [("h", b"1"), ("h", None)], [("v", b"0")]),
    )
    records = [
        message(value, key=key, headers=headers, offset=number, timestamp=number + 1)
        for number, (value, key, headers) in enumerate(cases)
    ]
    router = router_for(enforce=enforce, pass_tombstones=False, constraints=TopicConstraints(needs_key=True))
    together, alone = route(router, *records), [route(router, record) for record in records]

    assert together.outputs == [routing.outputs[0] for routing in alone]
    assert together.records == sum((routing.records for routing in alone), Counter())
    assert together.violations == sum((routing.violations for routing in alone), Counter())
    assert together.value_bytes == sum(routing.value_bytes for routing in alone)


@pytest.mark.parametrize(
    "policy",
    [{}, {"stamp": True}, {"enforce": False}, {"by_key": True}, {"constraints": TopicConstraints(needs_key=True)}],
    ids=str,
)
def test_the_hot_path_agrees_with_the_general_one(policy):
    records = [
        message(value, key=key, headers=headers, timestamp=timestamp)
        for value in (event(1), event(-1), event(1, note="long"), b"", None)
        for key in (None, b"")
        for headers in (None, [("v", b"1")], [("v", b"1"), ("v", None)], [("v", b"1"), ("v", b"0")])
        for timestamp in (1, 0, -1)
    ]
    hot, general = router_for(**policy), router_for(**policy)
    general.note_refusal()
    assert route(hot, *records, *records) == route(general, *records, *records)


@pytest.mark.parametrize("timestamp", [0, -1])
def test_a_timestamp_of_zero_or_below_becomes_now(timestamp):
    routing = route(router_for(), message(event(1)), message(event(1), timestamp=timestamp))
    assert [output[4] for output in routing.outputs] == [1000, NOW_MS]


def test_only_a_record_that_passed_is_stamped():
    routing = route(router_for(stamp=True, enforce=False), message(event(1), headers=[("h", b"")]), message(event(-1)))
    assert [output[5] for output in routing.outputs] == [[("h", b""), *STAMP], None]


def test_partitioning_by_key_needs_no_matching_partition():
    routing = router_for(by_key=True).route(Batch({9: [message(event(1))]}, {9: 1}), {"good": 1, "bad": 1})
    assert (routing.outputs[0][1], routing.held) == (BY_KEY, {})


def test_tombstones_pass_unless_refused():
    assert outcomes(route(router_for(), message(None, key=b"k"))) == {Outcome.TOMBSTONE: 1}
    (output,) = route(router_for(pass_tombstones=False), message(None, key=b"k")).outputs
    assert (output[0], output[3], read_evidence(output[5])[1].violations[0].code) == ("bad", None, Code.TOMBSTONE)


@pytest.mark.parametrize(("valid", "written"), [("good", ["good", "good"]), (None, [])])
def test_observing_forwards_everything_or_nothing(valid, written):
    routing = route(router_for(enforce=False, valid=valid, quarantine=None), message(event(1)), message(b"{"))
    assert [output[0] for output in routing.outputs] == written
    assert outcomes(routing) == {Outcome.VALID: 1, Outcome.OBSERVED: 1}


def test_no_label_comes_from_the_payload():
    router = router_for()
    router.reload(validator_of(history_of(f"additional_fields: reject\n{COUNTS}")))
    routing = route(router, *(message(event(1, **{f"made_up_{n}": 1})) for n in range(50)))
    assert [(cause.field, count) for cause, count in routing.violations.items()] == [("", 50)]


def test_a_version_ahead_holds_only_its_partition_and_only_for_a_while():
    clock = FakeClock()
    router, counts = router_for(clock), {"good": 2, "bad": 2}
    ahead = [message(event(0)), message(event(1), offset=1, headers=[("v", b"2")]), message(event(2), offset=2)]
    batch = Batch({0: ahead, 1: [message(event(3))]}, {0: 3, 1: 1})

    waiting = router.route(batch, counts)
    clock.now = 30
    given_up = router.route(batch, counts)
    router.reload(validator_of(TWO))
    arrived = router.route(batch, counts)

    assert (list(waiting.held), waiting.next_offsets, outcomes(waiting)) == ([0], {0: 1, 1: 1}, {Outcome.VALID: 2})
    assert given_up.records[RecordLabels("counts", "unknown", Outcome.QUARANTINED)] == 1
    assert (given_up.held, given_up.next_offsets) == ({}, {0: 3, 1: 1})
    assert outcomes(arrived) == {Outcome.VALID: 4}


def test_a_second_rollout_soon_after_the_first_is_waited_for_too():
    clock = FakeClock()
    router = router_for(clock)
    assert route(router, message(event(1), headers=[("v", b"2")])).held

    router.reload(validator_of(TWO))
    clock.now = 60

    assert route(router, message(event(1), headers=[("v", b"3")])).held


@pytest.mark.parametrize(
    ("value", "refusals", "omitted"),
    [
        (event(1), 1, ()),
        (event(1), 2, (Part.HEADERS,)),
        (event(-1), 1, (Part.HEADERS,)),
        (event(-1), 3, (Part.HEADERS, Part.VALUE, Part.KEY)),
    ],
)
def test_each_refusal_gives_up_as_little_as_it_can(value, refusals, omitted):
    record = message(value, key=b"k", headers=[("h", b"x" * 100)])
    (output,) = route(router_for(omit_oversized=True), record, refusals=("too large",) * refusals).outputs
    original, evidence = read_evidence(output[5])
    assert (output[0], evidence.omitted) == ("bad", omitted)
    kept = {Part.KEY: output[2], Part.VALUE: output[3], Part.HEADERS: original}
    assert {part for part, content in kept.items() if not content} == set(omitted)


@pytest.mark.parametrize(("value", "refusals", "topics"), [(event(1), 2, "'good' and 'bad'"), (event(-1), 1, "'bad'")])
def test_by_default_a_record_that_no_topic_takes_whole_waits(value, refusals, topics):
    routing = route(router_for(), message(value, offset=7), refusals=("too large",) * refusals)
    assert (routing.outputs, routing.next_offsets) == ([], {3: 7})
    assert routing.held[3].startswith(f"raw:3:7 is refused by {topics}: too large.")


@pytest.mark.parametrize("value", [event(1), event(-1), b""])
def test_routing_stops_at_its_deadline_and_the_interrupted_partition_goes_last(value):
    class SlowClock(FakeClock):
        def seconds(self):
            self.now += 1
            return self.now

    batch = Batch({at: [message(value, offset=n) for n in range(100)] for at in (0, 1)}, {0: 100, 1: 100})

    routing = router_for(SlowClock()).route(batch, {"good": 4, "bad": 2}, 10)

    routed = len(routing.outputs)
    assert 0 < routed <= 12
    assert routing.next_offsets == routing.unrouted == {0: routed, 1: 0}
    assert [(at, len(records)) for at, records in batch.rest(routing.unrouted).records.items()] == [
        (1, 100),
        (0, 100 - routed),
    ]


def test_routing_stops_when_a_batch_has_too_many_headers():
    records = [message(event(1), offset=n, headers=[("h", b"")] * (MAX_HEADERS // 10)) for n in range(30)]
    routing = router_for().route(Batch({3: records}, {3: 30}), {"good": 4, "bad": 2}, 10)
    assert routing.unrouted == {3: 11}


def test_an_observer_without_a_quarantine_stops_at_a_refused_record():
    with pytest.raises(Undeliverable, match=r"raw:3:0.*Give the stream a quarantine topic"):
        route(router_for(enforce=False, quarantine=None), message(event(1)), refusals=("too large",))


def test_timestamps_are_checked_only_after_the_broker_has_refused_one():
    router = router_for(constraints=TopicConstraints(max_future_ms=1000))
    record = message(event(1), timestamp=NOW_MS + 2000)
    assert outcomes(route(router, record)) == {Outcome.VALID: 1}
    router.note_refusal()
    assert outcomes(route(router, record)) == {Outcome.QUARANTINED: 1}
