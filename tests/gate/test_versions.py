import json

import pytest

from tests.support.gates import COUNTS, event, history_of
from validator.contract.history import History
from validator.contract.version import Version
from validator.errors import UsageError
from validator.formats.codec import ReadOptions
from validator.gate.versions import VersionPolicy, VersionSelector, VersionWait
from validator.verdict import CLEAN, Code

MARCH_MS = 1_772_323_200_000
STRICTER = COUNTS.replace("minimum: 0", "minimum: 10")
THREE = history_of(COUNTS, STRICTER, f"effective_from: 2026-03-01T00:00:00Z\nmin_version: 2\n{STRICTER}")
TWO = history_of(COUNTS, STRICTER)


def versions_of(history, *, field=None, pinned=None):
    return VersionSelector(history, VersionPolicy("v", field, pinned and Version(pinned)), ReadOptions())


def avro_history(*field_orders):
    files = {
        f"{number}.avsc": json.dumps(
            {"type": "record", "name": "r", "doc": str(number), "fields": [{"name": n, "type": "int"} for n in names]}
        )
        for number, names in enumerate(field_orders)
    }
    return history_of(*(f"schema: {name}" for name in files), files=files)


@pytest.mark.parametrize(
    ("headers", "pinned", "timestamp", "version"),
    [
        (None, None, MARCH_MS, "3.0.0"),
        (None, None, MARCH_MS - 1, "2.0.0"),
        (None, 2, MARCH_MS, "2.0.0"),
        ([("v", b"2")], None, MARCH_MS, "2.0.0"),
        ([("v", b" 3.0 ")], 2, 1, "3.0.0"),
        ([("v", b"3"), ("v", b"2")], None, MARCH_MS, "2.0.0"),
        ([("v", None)], None, MARCH_MS, "3.0.0"),
        ([("other", b"2")], None, MARCH_MS, "3.0.0"),
        ([("v", b"1")], None, MARCH_MS, "unknown"),
        ([("v", b"2.5")], None, MARCH_MS, "unknown"),
        ([("v", b"4")], None, MARCH_MS, "unknown"),
        ([("v", b"")], None, MARCH_MS, "unknown"),
        ([("v", b"\xff")], None, MARCH_MS, "unknown"),
        ([("v", b"secret" * 1000)], None, MARCH_MS, "unknown"),
    ],
)
def test_the_header_then_the_pin_then_the_time_choose(headers, pinned, timestamp, version):
    validator, verdict, *_ = versions_of(THREE, pinned=pinned).validate(event(10), headers, timestamp)
    assert validator.version == version
    assert [v.code for v in verdict.violations] == ([Code.UNKNOWN_VERSION] if version == "unknown" else [])
    assert "secret" not in repr(verdict)


def test_a_remembered_choice_ends_when_another_version_takes_effect():
    versions = versions_of(THREE)
    times = [MARCH_MS - 1, MARCH_MS, MARCH_MS - 1, MARCH_MS + 1]
    assert [versions.validate(event(10), None, time)[0].version[0] for time in times] == list("2323")


def test_a_record_that_names_a_withdrawn_version_is_validated_as_if_it_named_none():
    versions = versions_of(History(TWO.versions.values(), withdrawn=[Version(2)]))
    validator, verdict, *_ = versions.validate(event(1), [("v", b"2")], 1)
    assert (validator.version, verdict) == ("1.0.0", CLEAN)


def test_a_field_can_name_the_version():
    versions = versions_of(TWO, field="meta.v")
    cases = [
        (event(1, meta={"v": 1}), "1.0.0", []),
        (event(1, meta={"v": "2"}), "2.0.0", [Code.RANGE]),
        (event(1, meta={"v": "1.0"}), "1.0.0", []),
        (event(1), "2.0.0", [Code.RANGE]),
        (event(1, meta={"v": [1]}), "unknown", [Code.UNKNOWN_VERSION]),
        (event(1, meta={"v": True}), "unknown", [Code.UNKNOWN_VERSION]),
        (b"{", "2.0.0", [Code.MALFORMED]),
    ]
    for value, version, codes in cases:
        validator, verdict, *_ = versions.validate(value, [("v", b"1")], 1)
        assert (validator.version, [violation.code for violation in verdict.violations]) == (version, codes)


@pytest.mark.parametrize("pinned", [1, 4])
def test_a_pin_must_be_in_force(pinned):
    with pytest.raises(UsageError, match=r"Use one of: 2, 3\."):
        versions_of(THREE, pinned=pinned)


def test_unframed_avro_is_never_read_with_another_layout():
    history, value = avro_history("ab", "ba"), b"\x02\x04"
    versions = versions_of(history)
    assert versions.needs_header
    assert "Avro layout" in versions.validate(value, None, 1)[1].violations[0].message
    assert versions.validate(value, [("v", b"1")], 1)[1] is CLEAN
    assert versions_of(history, pinned=1).validate(value, None, 1)[1] is CLEAN
    with pytest.raises(UsageError, match="version_field"):
        versions_of(history, field="a")


def test_unframed_avro_of_one_layout_needs_no_header():
    assert versions_of(avro_history("ab", "ab")).validate(b"\x02\x04", None, 1)[1] is CLEAN


def test_a_version_ahead_is_waited_for_once():
    wait = VersionWait(30)
    assert [wait.is_waiting(Version(2), now) for now in (0, 29, 30, 10_000)] == [True, True, False, False]
    assert wait.is_waiting(Version(3), 10_000)


def test_made_up_versions_cannot_stall_a_stream():
    wait = VersionWait(30)
    assert sum(wait.is_waiting(Version(second), second) for second in range(3300)) == 300


@pytest.mark.parametrize(("newest", "waits"), [(1, False), (2, True)])
def test_a_version_that_came_does_not_cost_the_next_its_wait(newest, waits):
    wait = VersionWait(30)
    assert wait.is_waiting(Version(2), 0)

    wait.arrived(Version(newest))

    assert [wait.is_waiting(Version(3), now) for now in (60, 89, 90)] == [waits, waits, False]
