"""Checks the promise of `ordering: key` from the topics alone. Like `checker.py`, it imports nothing of the gate."""

import json
from collections import defaultdict
from collections.abc import Iterable

from tests.chaos.checker import Findings
from tests.chaos.workload import BEYOND_REPAIR, REPAIR, REPAIRABLE, planted_fault
from tests.support.topics import Record


def check_key_order(
    source: Iterable[Record],
    valid: Iterable[Record],
    quarantine: Iterable[Record],
    ledger: Iterable[Record],
    *,
    closed_all: bool,
) -> Findings:
    """For each key of a partition, the valid topic must be a prefix of the source, less the discarded records.

    A topic only grows, so what is a prefix at the end was one at every moment. Whatever is not in the valid topic must
    be in the quarantine, and with `closed_all` it must have been discarded.
    """
    findings, discarded = Findings(), _discarded(ledger)
    originals: dict[int, Record] = {}
    expected: dict[object, list[int]] = defaultdict(list)
    for record in source:
        originals[number := _number(record)] = record
        if (record.partition, record.offset) not in discarded:
            expected[_queue_of(record)].append(number)
        elif planted_fault(number) not in BEYOND_REPAIR:
            findings.harmed["lost"].append(number)
    places = {number: place for numbers in expected.values() for place, number in enumerate(numbers)}

    delivered: set[int] = set()
    next_places: dict[object, int] = defaultdict(int)
    for record in valid:
        original = originals[number := _number(record)]
        fault, queue = planted_fault(number), _queue_of(original)
        findings.counts[
            "replayed" if fault else "released" if record.header("validator.replayed") else "forwarded"
        ] += 1
        if number in delivered:
            findings.harmed["duplicated"].append(number)
        elif number not in places or fault in BEYOND_REPAIR or record.partition != original.partition:
            findings.harmed["misrouted"].append(number)
        elif places[number] != next_places[queue]:
            findings.harmed["reordered"].append(number)
        else:
            next_places[queue] += 1
        delivered.add(number)
        if not _is_intact(record, original, is_repaired=fault == REPAIRABLE):
            findings.harmed["changed"].append(number)

    waiting = set() if closed_all else set(map(_number, quarantine))
    if lost := sorted(places.keys() - delivered - waiting):
        findings.harmed["lost"] += lost
    findings.counts.update(source=len(originals), discarded=len(discarded))
    return findings


def _discarded(ledger: Iterable[Record]) -> set[tuple[int, int]]:
    entries = (entry for record in ledger if (entry := json.loads(record.value))["closure"]["state"] == "discarded")
    return {(entry["partition"], offset) for entry in entries for offset, _ in entry["records"]}


def _queue_of(original: Record) -> object:
    """A record without a key has no order to keep."""
    return _number(original) if original.key is None else (original.partition, original.key)


def _is_intact(copy: Record, original: Record, *, is_repaired: bool) -> bool:
    if is_repaired:
        return (copy.key, json.loads(copy.value)) == (original.key, json.loads(original.value) | REPAIR)
    return (copy.key, copy.value) == (original.key, original.value)


def _number(record: Record) -> int:
    return int(record.header("sequence"))
