"""Event types, keys and shadows, from the settings to the route that a record takes."""

import json
import tracemalloc

import pytest

from tests.support.gates import COUNTS, event, histories_of, history_of, message
from validator.errors import InfrastructureError, UsageError
from validator.gate.quarantine_headers import read_evidence
from validator.gate.session import Batch
from validator.records import TopicConstraints
from validator.settings.model import StreamSettings
from validator.streams.assembly import router_for
from validator.streams.validators import validator_for

NAMES = "fields:\n  - {name: name, type: string, required: true}\n"
AVRO = json.dumps({"type": "record", "name": "r", "fields": [{"name": "n", "type": "int"}]})
HISTORIES = histories_of(
    {
        "counts": COUNTS,
        "names": NAMES,
        "key": "fields:\n  - {name: id, type: integer, required: true}\nadditional_fields: reject\n",
        "text-key": "schema: key.json\n",
        "binary": "schema: r.avsc\n",
        "framed": "schema: r.avsc\nframing: confluent\n",
    },
    files={"key.json": '{"type": "string", "pattern": "^order-[0-9]+$"}', "r.avsc": AVRO},
)
TYPES = "counted=counts,names"


def router_with(shadow=None, **settings):
    stream = StreamSettings(source="raw", valid="good", quarantine="bad", **settings)
    return router_for(
        stream, validator_for(stream, HISTORIES, None, shadow and histories_of(shadow)), TopicConstraints()
    )


def route(router, *records):
    return router.route(Batch({0: list(records)}, {0: 100}), {"good": 1, "bad": 1})


def result_of(router, record):
    """The contract that applied, and the code of each violation."""
    routing = route(router, record)
    ((labels, _),) = routing.records.items()
    return labels.contract, [cause.code for cause in routing.violations]


@pytest.mark.parametrize(
    ("value", "kind", "default", "expected"),
    [
        (event(1), b"counted", None, ("counts", [])),
        (event(1), b"names", None, ("names", ["required"])),
        (event(1), b"counts", None, ("unknown", ["unknown_contract"])),
        (event(1), b"\xff", "counts", ("unknown", ["unknown_contract"])),
        (event(1), None, None, ("unknown", ["unknown_contract"])),
        (event(1), None, "counts", ("counts", [])),
        (None, None, None, ("unknown", ["tombstone"])),
    ],
)
def test_a_header_chooses_the_contract(value, kind, default, expected):
    router = router_with(types=TYPES, type_header="type", contract=default)

    assert result_of(router, message(value, headers=kind and [("type", kind)])) == expected


def test_a_field_chooses_the_contract_whatever_came_before():
    router = router_with(types=TYPES, type_field="meta.type")
    cases = [
        (event(1, meta={"type": "counted"}), ("counts", [])),
        (event(-1, meta={"type": "names"}, name="a"), ("names", [])),
        (event(-1, meta={"type": "counted"}), ("counts", ["range"])),
        (event(1, meta={"type": ["counted"]}), ("unknown", ["unknown_contract"])),
        (event(1), ("unknown", ["unknown_contract"])),
        (b"{", ("unknown", ["malformed"])),
    ]

    for before, _ in cases:
        for value, expected in cases:
            route(router, message(before))
            assert result_of(router, message(value)) == expected


@pytest.mark.parametrize(
    ("contract", "key", "value", "codes"),
    [
        ("key", b'{"id": 1}', event(1), []),
        ("key", b'{"id": "1"}', event(-1), ["type", "range"]),
        ("key", None, event(1), ["required"]),
        ("key", b'{"id": 1}', None, []),
        ("key", b"1x", None, ["malformed"]),
        ("text-key", b"order-7", event(1), []),
        ("text-key", b"7", event(1), ["pattern"]),
        ("text-key", b"\xff", event(1), ["malformed"]),
    ],
)
def test_the_key_has_its_own_contract(contract, key, value, codes):
    assert result_of(router_with(contract="counts", key_contract=contract), message(value, key=key)) == (
        "counts",
        codes,
    )


def test_a_keys_violation_says_so_and_quotes_nothing():
    routing = route(router_with(contract="counts", key_contract="key"), message(event(1), key=b'{"secret": 1}'))

    violations = read_evidence(routing.outputs[0][5])[1].violations
    assert {(it.path, it.message.partition(":")[0]) for it in violations} == {
        ("", "in the key"),
        ("", "in the key's field 'id'"),
    }
    assert "secret" not in repr(violations)


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"types": "a=count", "type_header": "t"}, "Did you mean 'counts'?"),
        ({"types": "binary", "type_field": "t"}, "Use type_header"),
        ({"contract": "framed"}, "--schema-registry"),
        ({"contract": "counts", "key_contract": "keys"}, "Did you mean 'key'?"),
        ({"types": TYPES, "type_header": "t", "shadow": {"other": NAMES}}, "counts or names"),
    ],
)
def test_what_could_not_work_is_refused(settings, told):
    with pytest.raises(UsageError) as refusal:
        router_with(**settings)

    assert told in str(refusal.value)


def test_a_later_version_waits_for_as_long_as_the_reload_has_failed():
    router = router_with(contract="counts", version_wait="0s")
    records = message(event(1)), message(event(2), offset=1, headers=[("contract-version", b"2")])

    router.reload(router.validator, failed=True)
    held = route(router, *records)
    router.reload(router.validator)

    assert (held.next_offsets, [output[0] for output in held.outputs]) == ({0: 1}, ["good"])
    assert "could not be reloaded" in held.held[0]
    assert [output[0] for output in route(router, *records).outputs] == ["good", "bad"]


def test_a_shadow_changes_nothing_but_its_own_counts():
    shadow = {"counts": COUNTS.replace("minimum: 0", "minimum: -1, maximum: 5")}
    records = [*(message(event(n)) for n in (1, 2, 6, -1, -2)), message(None)]

    plain, shadowed = (route(router_with(it, contract="counts"), *records) for it in (None, shadow))

    assert [output[:4] for output in shadowed.outputs] == [output[:4] for output in plain.outputs]
    assert (shadowed.records, shadowed.violations) == (plain.records, plain.violations)
    counts = {labels.outcome: count for labels, count in shadowed.shadow_records.items()}
    assert counts == {"valid": 2, "newly_quarantined": 1, "newly_accepted": 1, "quarantined": 1}
    assert {(cause.code, cause.field): n for cause, n in shadowed.shadow_violations.items()} == {("range", "n"): 2}


def test_among_types_a_shadow_applies_only_to_the_contract_of_its_name():
    router = router_with({"names": NAMES}, types=TYPES, type_header="t")

    routing = route(router, *(message(event(1), headers=[("t", kind)]) for kind in (b"counted", b"names")))

    assert routing.shadow_records == {("names", "1.0.0", "quarantined"): 1}


def test_a_shadows_registry_outage_holds_nothing_up():
    router, calls = router_with({"counts": COUNTS}, contract="counts"), []

    def unreachable(*_):
        calls.append(1)
        raise InfrastructureError("down")

    router.validator.shadow.check = unreachable
    routing = route(router, message(event(1)), message(event(2)))

    assert (routing.held, len(routing.outputs), len(calls)) == ({}, 2, 1)
    assert routing.shadow_records == {("counts", "1.0.0", "unjudged"): 2}


def test_a_key_or_a_value_that_repeats_a_json_key_is_quarantined_by_default():
    router = router_with(contract="counts", key_contract="key")

    assert result_of(router, message(event(1), key=b'{"id":1,"id":2}')) == ("counts", ["malformed"])
    assert result_of(router, message(b'{"n":-1,"n":1}', key=b'{"id":1}')) == ("counts", ["malformed"])


@pytest.mark.parametrize(
    ("settings", "fields"),
    [
        ({"types": TYPES, "type_field": "type"}, {"type": "names"}),
        ({"types": TYPES, "type_field": "type"}, {}),
        ({"contract": "counts", "key_contract": "key"}, {}),
        ({"contract": "counts", "version_field": "v"}, {"v": 1}),
    ],
    ids=["another type", "no type", "a key", "an older version"],
)
def test_only_one_decoded_event_is_held_at_a_time(settings, fields):
    value = event(1, items=[{"a": []}] * 5000, **fields)
    stream = StreamSettings(source="raw", valid="good", quarantine="bad", **settings)
    validator = validator_for(stream, {**HISTORIES, "counts": history_of(COUNTS, COUNTS)}, None, None)
    tracemalloc.start()
    try:
        json.loads(value)
        size = tracemalloc.get_traced_memory()[1]
        validator.validate(value, value, None, 1000)
        assert tracemalloc.get_traced_memory()[1] < 1.6 * size
    finally:
        tracemalloc.stop()
