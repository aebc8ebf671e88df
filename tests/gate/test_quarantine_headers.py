import json
from dataclasses import replace

import pytest

from validator.gate.key_order import held_verdict
from validator.gate.quarantine_headers import (
    HEADROOM_BYTES,
    MAX_REASONS_BYTES,
    Evidence,
    ForeignRecord,
    Origin,
    Part,
    read_evidence,
    write_evidence,
)
from validator.gate.violation_paths import CutViolation
from validator.verdict import Code, Severity, Violation

# Format 1 as it lies in users' topics. It may never change.
FROZEN = [
    ("trace", b"abc"),
    ("trace", None),
    ("validator.format", b"1"),
    ("validator.source.topic", b"orders.raw"),
    ("validator.source.partition", b"3"),
    ("validator.source.offset", b"1042"),
    ("validator.source.timestamp", b"1772355600000"),
    ("validator.contract", b"orders"),
    ("validator.version", b"1.2.0"),
    ("validator.owner", "caf\u00e9".encode()),
    (
        "validator.violations",
        b'[{"code":"range","path":"/items/0/qty","severity":"error","message":"expected at least 1","rule":null},'
        b'{"code":"rule","path":"","severity":"warning","message":"too generous","rule":"discount"}]',
    ),
    ("validator.violations.total", b"7"),
    ("validator.omitted", b'["value"]'),
]
EVIDENCE = Evidence(
    Origin("orders.raw", 3, 1042, 1772355600000),
    "orders",
    "1.2.0",
    "caf\u00e9",
    (
        Violation(Code.RANGE, "/items/0/qty", "expected at least 1"),
        Violation(Code.RULE, "", "too generous", Severity.WARNING, "discount"),
    ),
    7,
    (Part.VALUE,),
)


def test_the_frozen_sample_is_written_and_read():
    assert write_evidence(FROZEN[:2], EVIDENCE) == FROZEN
    assert read_evidence(FROZEN) == (FROZEN[:2], EVIDENCE)


def test_the_frozen_sample_of_a_cut_path_is_written_and_read():
    stored = b'[{"code":"type","path":"/banks","severity":"error","message":"m","rule":null,"field":"banks[].iban"}]'
    headers = [(name, stored if name == "validator.violations" else value) for name, value in FROZEN]
    evidence = replace(EVIDENCE, violations=(CutViolation(Code.TYPE, "/banks", "m", field="banks[].iban"),))
    assert write_evidence(FROZEN[:2], evidence) == headers
    assert read_evidence(headers)[1] == evidence


def test_the_frozen_sample_of_a_held_record_is_written_and_read():
    stored = (
        b'[{"code":"held","path":"","severity":"error",'
        b'"message":"waits for orders.raw:2:1500, an earlier record of its key","rule":null}]'
    )
    headers = [(name, stored if name == "validator.violations" else value) for name, value in FROZEN]
    evidence = replace(EVIDENCE, violations=held_verdict(Origin("orders.raw", 2, 1500, 0)).violations)
    assert write_evidence(FROZEN[:2], evidence) == headers
    assert read_evidence(headers) == (FROZEN[:2], evidence)


def test_a_block_that_the_producer_sent_survives_and_is_not_trusted():
    real = replace(EVIDENCE, contract="payments", owner="", omitted=())
    assert read_evidence(write_evidence(FROZEN, real)) == (FROZEN, real)


def test_the_cap_keeps_errors_and_the_total():
    warnings = [Violation(Code.LENGTH, f"/{n}", "x" * 300, Severity.WARNING) for n in range(99)]
    headers = write_evidence(None, replace(EVIDENCE, violations=(*warnings, EVIDENCE.violations[0]), total=5000))
    _, read = read_evidence(headers)
    assert len(dict(headers)["validator.violations"]) <= MAX_REASONS_BYTES
    assert (read.violations[0], read.total) == (EVIDENCE.violations[0], 5000)
    assert 10 < len(read.violations) < 100


@pytest.mark.parametrize("character", ["\x01", "\U0001f600", "\ud800", '"'])
def test_the_longest_block_fits_the_headroom_and_keeps_a_reason(character):
    text = character * 100_000
    origin = Origin("t" * 249, 2**31, 2**63, -(2**63))
    violations = (CutViolation(Code.UNKNOWN_FIELD, text, text, rule=text, field=text),) * 100
    headers = write_evidence(None, Evidence(origin, text, "9" * 56, text, violations, 2**63, tuple(Part)))
    assert sum(len(name) + len(value) + 10 for name, value in headers) < HEADROOM_BYTES
    assert json.loads(dict(headers)["validator.violations"])[0]["code"] == "unknown_field"


@pytest.mark.parametrize(
    "damage",
    [
        {"validator.format": b"2"},
        {"validator.format": None},
        {"validator.source.offset": b"ten"},
        {"validator.source.topic": b"\xff"},
        {"validator.contract": None},
        {"validator.violations": b"[" * 100_000},
        {"validator.violations": b'[{"code":"range"}]'},
        {"validator.omitted": b'["everything"]'},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_block_is_named(damage):
    with pytest.raises(ForeignRecord, match=next(iter(damage))):
        read_evidence([(name, damage.get(name, value)) for name, value in FROZEN])


@pytest.mark.parametrize("headers", [None, [], FROZEN[:2]])
def test_a_record_without_a_block_is_foreign(headers):
    with pytest.raises(ForeignRecord):
        read_evidence(headers)


def test_a_block_that_was_read_before_gives_each_record_its_own_position_and_headers():
    evidence = replace(EVIDENCE, omitted=())
    for offset in range(3):
        own, placed = FROZEN[:offset], replace(evidence, origin=Origin("orders.raw", offset, offset + 10, -offset))
        assert read_evidence(write_evidence(own, placed)) == (own, placed)
    for damaged in (None, b"", b"1.0", b"1_0", b"\xff"):
        headers = [(name, damaged if name.endswith("offset") else it) for name, it in write_evidence((), evidence)]
        with pytest.raises(ForeignRecord, match="offset header is missing or damaged"):
            read_evidence(headers)
