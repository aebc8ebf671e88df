"""What the checkers make of records that are wrong, in each mode. A broken gate shows the rest."""

import json
import subprocess
import sys

import pytest

from tests.chaos import payloads, workload
from tests.chaos.checker import check
from tests.chaos.key_order import check_key_order
from tests.chaos.mode import Mode
from tests.chaos.schedule import CATALOGUE, schedule
from tests.support.paths import ROOT

SENT, REPAIRABLE, MALFORMED = 61, 7, 23
SOURCE = [workload.record(n, 1, partitions=2)._replace(offset=n // 2, timestamp=1000 + n) for n in range(SENT)]


def with_headers(record, **added):
    headers = [(f"validator.{name.replace('_', '.')}", str(value).encode()) for name, value in added.items()]
    return record._replace(headers=(*record.headers, *headers))


def quarantined(number, **wrong):
    record = SOURCE[number]
    origin = {f"source_{part}": getattr(record, part) for part in ("partition", "offset", "timestamp")}
    return with_headers(
        record, **{**origin, "violations": json.dumps([{"code": workload.planted_fault(number)}]), **wrong}
    )


def replayed(number, **repair):
    value = json.dumps(json.loads(SOURCE[number].value) | workload.REPAIR | repair).encode()
    return with_headers(SOURCE[number]._replace(value=value), replayed="yes")


VALID = [record for n, record in enumerate(SOURCE) if not workload.planted_fault(n)]
OTHERS = [quarantined(n) for n in range(SENT) if workload.planted_fault(n) and n != REPAIRABLE]
HELD, SENT_AGAIN = quarantined(REPAIRABLE), replayed(REPAIRABLE)

CASES = {
    "all is well": ([HELD], [SENT_AGAIN], {}),
    "never quarantined": ([], [SENT_AGAIN], {"lost": [REPAIRABLE]}),
    "quarantined twice": ([HELD, HELD], [SENT_AGAIN], {"duplicated": [REPAIRABLE]}),
    "wrong reason": ([quarantined(REPAIRABLE, violations="[]")], [SENT_AGAIN], {"changed": [REPAIRABLE]}),
    "wrong origin": ([quarantined(REPAIRABLE, source_offset=0)], [SENT_AGAIN], {"changed": [REPAIRABLE]}),
    "wrong partition": ([HELD._replace(partition=0)], [SENT_AGAIN], {"misrouted": [REPAIRABLE]}),
    "never replayed": ([HELD], [], {"lost": [REPAIRABLE]}),
    "replayed twice": ([HELD], [SENT_AGAIN, SENT_AGAIN], {"duplicated": [REPAIRABLE]}),
    "repaired too much": ([HELD], [replayed(REPAIRABLE, note="")], {"changed": [REPAIRABLE]}),
    "replayed unasked": (
        [HELD],
        [SENT_AGAIN, with_headers(SOURCE[MALFORMED], replayed="yes")],
        {"misrouted": [MALFORMED]},
    ),
}


@pytest.mark.parametrize(("held", "sent_again", "harmed"), CASES.values(), ids=CASES)
def test_the_fate_of_an_invalid_record(held, sent_again, harmed):
    findings = check(SENT, SOURCE, VALID + sent_again, held + OTHERS, quarantine_partitions=2, replayed_all=True)

    assert findings.harmed == harmed


@pytest.mark.parametrize(
    ("valid", "harmed"),
    [
        (VALID + VALID[2:5], {}),
        (VALID[1:] + VALID[2:5], {"lost": [0]}),
        ([*VALID, VALID[2]._replace(value=b"{}")], {"changed": [2]}),
        ([VALID[2], *VALID], {"reordered": [0]}),
        ([VALID[0]._replace(value=b""), *VALID[1:]], {"changed": [0]}),
    ],
    ids=["repeated", "lost", "repeated wrongly", "overtaken", "tombstone made empty"],
)
def test_at_least_once_allows_only_repeats(valid, harmed):
    mode = Mode(at_least_once=True)

    findings = check(SENT, SOURCE, valid, [HELD, *OTHERS], quarantine_partitions=2, replayed_all=False, mode=mode)

    assert findings.harmed == harmed


@pytest.mark.parametrize("format", payloads.FORMATS)
@pytest.mark.parametrize(
    ("version", "edit", "harmed"),
    [
        (2, {"release": 2}, {}),
        (1, {}, {"changed": [1]}),
        (2, {}, {"changed": [1]}),
        (2, {"release": 3}, {"changed": [1]}),
        (2, {"release": 2, "qty": 7}, {"changed": [1]}),
    ],
    ids=["upgraded", "not upgraded", "only relabelled", "upgraded twice", "another field changed"],
)
def test_an_upgrade_changes_only_the_version(format, version, edit, harmed):
    mode = Mode(format=format, upgrade=True)
    tombstone, old = (workload.record(n, 2, 1, mode)._replace(offset=n) for n in range(2))
    value = payloads.encode(format, payloads.decode(format, old.value) | edit, 0)
    new = old._replace(value=value, headers=(*old.headers[:-1], (workload.VERSION_HEADER, b"%d" % version)))

    findings = check(2, [tombstone, old], [tombstone, new], [], quarantine_partitions=1, replayed_all=True, mode=mode)

    assert findings.harmed == harmed


@pytest.mark.parametrize(
    ("numbers", "harmed"),
    [
        ([0, 1, 2], {}),
        ([0, 2, 1], {"reordered": [2]}),
        ([0, 1], {"lost": [2]}),
        ([0, 1, 1, 2], {"duplicated": [1]}),
    ],
)
def test_the_order_of_one_key(numbers, harmed):
    mode = Mode(ordered=True)
    source = [workload.record(n, 1, 1, mode)._replace(key=b"one", offset=n) for n in range(3)]

    findings = check_key_order(3, source, [source[n] for n in numbers], [], [], closed_all=True, mode=mode)

    assert findings.harmed == harmed


def test_every_fault_is_scheduled_in_some_mode():
    modes = (Mode(format="avro", splits=True, release="v1"), Mode(ordered=True))

    assert {fault.name for mode in modes for fault in schedule(1, mode, once=True)} >= CATALOGUE.keys()


def test_an_incomplete_source_proves_nothing():
    with pytest.raises(RuntimeError, match="nothing is proved"):
        check(SENT, SOURCE[1:], VALID[1:], [HELD, *OTHERS], quarantine_partitions=2, replayed_all=False)


def test_the_checker_imports_nothing_of_the_gate():
    program = "import sys, tests.chaos.key_order; sys.exit('validator' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
