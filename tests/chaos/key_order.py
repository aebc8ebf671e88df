"""Checks the promise of `ordering: key` from the topics alone. Like `checker.py`, it imports nothing of the gate."""

import json
from array import array
from collections.abc import Iterable

from tests.chaos.checker import Findings
from tests.chaos.mode import Mode
from tests.chaos.originals import Originals, number_of
from tests.chaos.workload import BEYOND_REPAIR, planted_fault
from tests.support.topics import Record

_DISCARDED = -2


def check_key_order(
    sent: int,
    source: Iterable[Record],
    valid: Iterable[Record],
    quarantine: Iterable[Record],
    ledger: Iterable[Record],
    *,
    closed_all: bool,
    mode: Mode,
) -> Findings:
    """For each key of a partition, the valid topic must be a prefix of the source, less the discarded records.

    A topic only grows, so what is a prefix at the end was one at every moment. Whatever is not in the valid topic must
    be in the quarantine, and with `closed_all` it must have been discarded.
    """
    findings, originals = Findings(), Originals(sent, source, mode)
    before = _predecessors(originals, _discarded(ledger))
    delivered, in_turn = bytearray(sent), bytearray(sent)
    for record in valid:
        fault = planted_fault(number := number_of(record))
        is_replayed = record.header("validator.replayed")
        findings.counts["replayed" if fault else "released" if is_replayed else "forwarded"] += 1
        if delivered[number]:
            findings.harmed["duplicated"].append(number)
        elif before[number] == _DISCARDED or fault in BEYOND_REPAIR or record.partition != originals.partitions[number]:
            findings.harmed["misrouted"].append(number)
        elif before[number] >= 0 and not in_turn[before[number]]:
            findings.harmed["reordered"].append(number)
        else:
            in_turn[number] = True
        delivered[number] = True
        if not (originals.is_replayed_intact if is_replayed else originals.is_forwarded_intact)(number, record):
            findings.harmed["changed"].append(number)

    for record in () if closed_all else quarantine:
        delivered[number_of(record)] = True
    for number in range(sent):
        if not (planted_fault(number) in BEYOND_REPAIR if before[number] == _DISCARDED else delivered[number]):
            findings.harmed["lost"].append(number)
    findings.counts.update(source=sent, discarded=before.count(_DISCARDED))
    return findings


def _discarded(ledger: Iterable[Record]) -> set[tuple[int, int, int]]:
    """Returns the partition, offset and timestamp of each discarded record."""
    entries = (entry for record in ledger if (entry := json.loads(record.value))["closure"]["state"] == "discarded")
    return {(entry["partition"], *place) for entry in entries for place in entry["records"]}


def _predecessors(originals: Originals, discarded: set[tuple[int, int, int]]) -> array:
    """Returns for each record the number of the one that must come before it, or -1, as for one without a key."""
    before, latest = array("q"), {}
    places = zip(originals.partitions, originals.offsets, originals.timestamps, strict=True)
    for number, (place, key) in enumerate(zip(places, originals.keys, strict=True)):
        before.append(_DISCARDED if place in discarded else latest.get(key, -1))
        if key >= 0 and place not in discarded:
            latest[key] = number
    return before
