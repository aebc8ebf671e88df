"""`upgrade_to`: which records are upgraded, what the valid topic gets, and what the quarantine says of the rest."""

import json
from decimal import Decimal

import pytest

from tests.support.gates import FakeClock, history_of, message
from validator.contract.history import History
from validator.contract.version import Version
from validator.errors import UsageError
from validator.gate.partition_router import RoutePolicy
from validator.gate.quarantine_headers import read_evidence
from validator.gate.router import Router
from validator.gate.session import Batch
from validator.run.log import startup_warnings
from validator.settings.model import StreamSettings
from validator.streams.validators import validator_for

ONE = "fields: [{name: cust, type: string, required: true}, {name: cents, type: integer, required: true}]\n"
EUROS = """
fields:
  - {name: customer_id, type: string, required: true, constraints: {max_length: 8}}
  - {name: total, type: decimal, required: true, constraints: {minimum: 0}}
"""
TWO = EUROS + "upgrade: {set: {customer_id: event.cust, total: decimal(event.cents) / 100}, drop: [cust, cents]}\n"
THREE = EUROS.replace("customer_id", "buyer") + "upgrade: {set: {buyer: event.customer_id}, drop: [customer_id]}\n"
OLD, NEW = b'{"cust": "ann", "x": [1.50, "\\u00e9"], "cents": 1250}', b'{"customer_id": "bo",  "total": 1.50}'
UPGRADED = b'{"x":[1.50, "\\u00e9"],"customer_id":"ann","total":12.5}'
DATED = "effective_from: 1970-01-01T00:00:02Z\n"


def named(version):
    return [("contract-version", str(version).encode())]


def stream_of(history, **settings):
    stream = StreamSettings(**{"source": "raw", "contract": "counts", "upgrade_to": "newest", **settings})
    return stream, validator_for(stream, {"counts": history})


def outputs(history, *records, policy=None, **settings):
    """Each record is routed twice, since only a version that is cached takes the hot path."""
    policy = RoutePolicy(source="raw", valid="good", quarantine="bad", **(policy or {}))
    router = Router(policy, stream_of(history, **settings)[1], FakeClock())
    first, second = (router.route(Batch({0: list(records)}), {"good": 1, "bad": 1}) for _ in range(2))
    assert (first.outputs, first.records) == (second.outputs, second.records)
    return [(topic, value, headers) for topic, _, _, value, _, headers in first.outputs]


def reasons(output):
    topic, _, headers = output
    assert topic == "bad"
    return [f"{it.code}: {it.message}" for it in read_evidence(headers)[1].violations]


def test_old_records_are_upgraded_and_the_others_stay_byte_for_byte():
    records = (
        message(OLD, headers=[*named(1), ("h", None)]),
        message(NEW, headers=named("2.0")),
        message(None, key=b"k"),
    )
    assert outputs(history_of(ONE, TWO), *records) == [
        ("good", UPGRADED, [("h", None), *named(2)]),
        ("good", NEW, named("2.0")),
        ("good", None, None),
    ]


def test_without_the_setting_nothing_changes():
    assert outputs(history_of(ONE, TWO), message(OLD, headers=named(1)), upgrade_to=None) == [("good", OLD, named(1))]


def test_steps_are_chained_and_the_stamp_names_the_last():
    history = history_of(ONE, TWO, EUROS, THREE)
    ((_, value, headers),) = outputs(history, message(OLD, headers=named(1)), policy={"stamp": True})
    assert json.loads(value, parse_float=Decimal) == {"x": [Decimal("1.5"), "é"], "total": 12.5, "buyer": "ann"}
    assert headers == [*named(4), ("validator.contract", b"counts"), ("validator.version", b"4.0.0")]


def test_a_record_that_the_target_rejects_is_quarantined_as_it_came_and_its_values_stay_out_of_the_reason():
    value = b'{"cust": "ann@example.com", "cents": -5}'
    (output,) = outputs(history_of(ONE, TWO), message(value, headers=named(1)))
    original, evidence = read_evidence(output[2])
    assert (output[1], original, evidence.version) == (value, named(1), "1.0.0")
    assert [it.partition(": expected")[0] for it in reasons(output)] == [
        "upgrade_failed: version 2 rejects the upgraded event: length customer_id",
        "upgrade_failed: version 2 rejects the upgraded event: range total",
    ]
    assert "example" not in repr(output[2])


def test_a_step_that_fails_names_its_field():
    history = history_of(ONE, TWO.replace("decimal(event.cents) / 100", "decimal(event.cust)"))
    (reason,) = reasons(outputs(history, message(OLD, headers=named(1)))[0])
    assert reason.startswith("upgrade_failed: the upgrade to version 2 failed: 'total': ")
    assert "ann" not in reason.replace("cannot", "")


def test_a_record_that_breaks_its_own_version_is_not_upgraded():
    assert reasons(outputs(history_of(ONE, TWO), message(NEW, headers=named(1)))[0])[0].startswith("required")


def test_observe_mode_upgrades_what_it_can_and_forwards_the_rest_as_it_came():
    bad = b'{"cust": "a", "cents": -1}'
    records = (message(value, headers=named(1)) for value in (OLD, bad))
    assert outputs(history_of(ONE, TWO), *records, policy={"enforce": False}) == [
        ("good", UPGRADED, named(2)),
        ("good", bad, named(1)),
    ]


@pytest.mark.parametrize(
    ("versions", "settings", "timestamp", "expected"),
    [
        ((ONE, TWO), {"version": 1}, 1000, UPGRADED),
        ((ONE, TWO + DATED), {}, 1000, UPGRADED),
        ((ONE, ONE + DATED, TWO + DATED.replace("02Z", "04Z")), {}, 3000, UPGRADED),
        ((ONE, ONE + DATED), {}, 3000, OLD),
        ((ONE, TWO), {}, 1000, None),
        ((ONE,), {}, 1000, None),
        ((ONE, TWO + DATED, EUROS), {}, 1000, None),
        ((ONE, TWO, EUROS + DATED), {}, 1000, None),
        ((ONE, TWO + DATED + "min_version: 2"), {}, 1000, None),
    ],
)
def test_a_version_is_never_guessed(versions, settings, timestamp, expected):
    history = history_of(*versions)
    (output,) = outputs(history, message(OLD, timestamp=timestamp), **settings)
    if expected:
        assert output[:2] == ("good", expected)
    else:
        assert reasons(output)[0].startswith("unknown_version: the stream upgrades records")
    warnings = dict(startup_warnings(*stream_of(history, **settings)))
    assert ("version needed to upgrade" in warnings) == (expected is None and len(history.active) == len(versions))


def test_a_withdrawn_version_is_neither_guessed_at_nor_skipped():
    def without_two(third):
        return History(history_of(ONE, TWO, third).versions.values(), [Version(2)])

    records = message(OLD, headers=named(1)), message(OLD, headers=named(2))
    first, second = outputs(without_two(EUROS), *records, version=1)
    assert "version 2.0.0 is withdrawn" in reasons(first)[0]
    assert reasons(second)[0].startswith("unknown_version")
    assert "no upgrade" in dict(startup_warnings(*stream_of(without_two(EUROS))))
    corrected = without_two(TWO.replace("upgrade: {", "upgrade: {from: 1, "))
    assert outputs(corrected, records[0]) == [("good", UPGRADED, named(3))]


@pytest.mark.parametrize(
    ("versions", "to", "version", "value", "reason"),
    [
        ((ONE, TWO), 1, 2, NEW, "version 2 is above the stream's upgrade_to"),
        ((ONE, TWO + "format: msgpack"), 2, 1, OLD, "another format"),
        ((ONE, ONE, TWO.replace("upgrade: {", "upgrade: {from: 1, ")), 3, 2, OLD, "leaves that version out"),
        ([it + "framing: confluent" for it in (ONE, TWO)], 2, 1, b"\0\0\0\0\1" + OLD, "which schema id"),
    ],
)
def test_a_version_with_no_way_to_the_target_is_quarantined_and_named_at_the_start(
    versions, to, version, value, reason
):
    history = history_of(*versions)
    assert reason in reasons(outputs(history, message(value, headers=named(version)), upgrade_to=to)[0])[0]
    assert reason in dict(startup_warnings(*stream_of(history, upgrade_to=to)))["no upgrade"]


@pytest.mark.parametrize(("old", "new"), [(1, 2), ("1", "2"), ("/shop/pay/v1.json", "/shop/pay/v2.json")])
def test_a_version_field_is_rewritten_in_its_own_form(old, new):
    value = json.dumps({"meta": {"v": old}, "cust": "a", "cents": 100}).encode()
    history = history_of(ONE, TWO)
    ((_, upgraded, _),) = outputs(history, message(value), version_field="meta.v")
    assert json.loads(upgraded) == {"meta": {"v": new}, "customer_id": "a", "total": 1}
    assert outputs(history, message(upgraded), version_field="meta.v") == [("good", upgraded, None)]


def test_each_event_type_is_upgraded():
    record = message(OLD, headers=[("type", b"paid"), *named(1)])
    assert outputs(history_of(ONE, TWO), record, types="paid=counts", type_header="type")[0][1] == UPGRADED


def test_a_target_that_does_not_exist_stops_the_start():
    with pytest.raises(UsageError, match=r"no version 3.0.0 in force(.|\n)*1, 2, newest"):
        stream_of(history_of(ONE, TWO), upgrade_to=3)
