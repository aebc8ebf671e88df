"""Compares the source topic with the two outputs. It imports nothing of the gate, and reads no log or metric."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.chaos.workload import REPAIR, REPAIRABLE, planted_fault
from tests.support.topics import Record

HARMS = ("lost", "duplicated", "reordered", "changed", "misrouted")


@dataclass
class Findings:
    counts: Counter[str] = field(default_factory=Counter)
    # The numbers of the records that came to each harm; -1 for a record that no longer shows its number.
    harmed: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def add(self, other: "Findings") -> None:
        self.counts += other.counts
        for harm, numbers in other.harmed.items():
            self.harmed[harm] += numbers


class _Original(NamedTuple):
    partition: int
    offset: int
    timestamp: int
    digest: int


def check(
    sent: int,
    source: Iterable[Record],
    valid: Iterable[Record],
    quarantine: Iterable[Record],
    *,
    quarantine_partitions: int,
    replayed_all: bool,
) -> Findings:
    """Each topic's committed records, in order within a partition. With `replayed_all` none may await its repair."""
    checker = _Checker(sent, source, quarantine_partitions)
    for record in valid:
        (checker.replayed if record.header("validator.replayed") else checker.forwarded)(record)
    for record in quarantine:
        checker.quarantined(record)
    checker.find_lost(replayed_all)
    return checker.findings


class _Checker:
    def __init__(self, sent: int, source: Iterable[Record], quarantine_partitions: int) -> None:
        self.findings = Findings()
        self._quarantine_partitions = quarantine_partitions
        self._originals: dict[int, _Original] = {}
        self._repairable: dict[int, Record] = {}
        self._delivered: set[int] = set()
        self._repaired: set[int] = set()
        self._last_offsets: dict[tuple[str, int, int], int] = {}
        for record in source:
            number = _number(record)
            self.findings.counts["source"] += 1
            self._originals[number] = _Original(record.partition, record.offset, record.timestamp, _digest(record))
            if planted_fault(number) == REPAIRABLE:
                self._repairable[number] = record
        if self.findings.counts["source"] != sent or self._originals.keys() != set(range(sent)):
            raise RuntimeError(f"the source topic does not hold each of the {sent} records once, so nothing is proved")

    def forwarded(self, record: Record) -> None:
        number = _number(record)
        if original := self._arrived("valid", number, self._delivered):
            self._in_order("valid", record)
            self._require("misrouted", number, not planted_fault(number) and record.partition == original.partition)
            as_sent = (_digest(record), record.timestamp) == (original.digest, original.timestamp)
            self._require("changed", number, as_sent)

    def quarantined(self, record: Record) -> None:
        number = _number(record)
        if not (original := self._arrived("quarantined", number, self._delivered)):
            return
        self._in_order("quarantined", record)
        fault, partition = planted_fault(number), original.partition % self._quarantine_partitions
        self._require("misrouted", number, fault is not None and record.partition == partition)
        if fault is not None:
            origin = [record.header(f"validator.source.{part}") for part in ("partition", "offset", "timestamp")]
            codes = [violation["code"] for violation in json.loads(record.header("validator.violations") or b"[]")]
            as_sent = _digest(record._replace(headers=_own(record.headers))) == original.digest
            self._require(
                "changed", number, as_sent and codes == [fault] and origin == [b"%d" % n for n in original[:3]]
            )

    def replayed(self, record: Record) -> None:
        number = _number(record)
        if not self._arrived("replayed", number, self._repaired):
            return
        sent = self._repairable.get(number)
        self._require("misrouted", number, sent is not None and record.partition == sent.partition)
        if sent is not None:
            repaired = json.loads(record.value) == json.loads(sent.value) | REPAIR
            # A replay spells the version in full, and it is the last of the record's own headers.
            kept = (record.key, _own(record.headers)[:-1]) == (sent.key, sent.headers[:-1])
            self._require("changed", number, repaired and kept)

    def find_lost(self, replayed_all: bool) -> None:
        for number in sorted(self._originals):
            unrepaired = replayed_all and number in self._repairable and number not in self._repaired
            self._require("lost", number, number in self._delivered and not unrepaired)

    def _arrived(self, kind: str, number: int, seen: set[int]) -> _Original | None:
        """The record's original, if this is its first arrival."""
        self.findings.counts[kind] += 1
        original, is_new = self._originals.get(number), number not in seen
        self._require("changed", number, original is not None)
        self._require("duplicated", number, is_new)
        seen.add(number)
        return original if is_new else None

    def _in_order(self, topic: str, record: Record) -> None:
        """Two output partitions have no order between them; a record in the wrong one is misrouted."""
        number = _number(record)
        original = self._originals[number]
        route = (topic, record.partition, original.partition)
        self._require("reordered", number, original.offset > self._last_offsets.get(route, -1))
        self._last_offsets[route] = original.offset

    def _require(self, harm: str, number: int, holds: bool) -> None:
        if not holds:
            self.findings.harmed[harm].append(number)


def _number(record: Record) -> int:
    text = record.header("sequence") or b""
    return int(text) if text.isdigit() else -1


def _digest(record: Record) -> int:
    # Of the text, since Python gives None and b"" no hashes that are sure to differ.
    return hash(repr((record.key, record.value, tuple(record.headers))))


def _own(headers: Sequence[tuple[str, bytes | None]]) -> tuple[tuple[str, bytes | None], ...]:
    return tuple(header for header in headers if not header[0].startswith("validator."))
