"""Compares the source topic with the two outputs. It imports nothing of the gate, and reads no log or metric."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from tests.chaos.mode import PLAIN, Mode
from tests.chaos.originals import Originals, number_of
from tests.chaos.workload import REPAIRABLE, planted_fault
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


def check(
    sent: int,
    source: Iterable[Record],
    valid: Iterable[Record],
    quarantine: Iterable[Record],
    *,
    quarantine_partitions: int,
    replayed_all: bool,
    mode: Mode = PLAIN,
) -> Findings:
    """Each topic's committed records, in order within a partition. With `replayed_all` none may await its repair."""
    checker = _Checker(sent, source, quarantine_partitions, mode)
    for record in valid:
        (checker.replayed if record.header("validator.replayed") else checker.forwarded)(record)
    for record in quarantine:
        checker.quarantined(record)
    checker.find_lost(replayed_all)
    return checker.findings


class _Checker:
    def __init__(self, sent: int, source: Iterable[Record], quarantine_partitions: int, mode: Mode) -> None:
        self.findings = Findings(Counter(source=sent))
        self._quarantine_partitions, self._may_repeat = quarantine_partitions, mode.at_least_once
        self._originals = Originals(sent, source, mode)
        self._delivered, self._repaired = bytearray(sent), bytearray(sent)
        self._latest: dict[tuple[str, int, int], int] = {}

    def forwarded(self, record: Record) -> None:
        if (number := self._arrived("valid", record, self._delivered)) is None:
            return
        partition = self._originals.partitions[number]
        self._require("misrouted", number, not planted_fault(number) and record.partition == partition)
        self._require("changed", number, self._originals.is_forwarded_intact(number, record))

    def quarantined(self, record: Record) -> None:
        if (number := self._arrived("quarantined", record, self._delivered)) is None:
            return
        originals, fault = self._originals, planted_fault(number)
        partition = originals.partitions[number] % self._quarantine_partitions
        self._require("misrouted", number, fault is not None and record.partition == partition)
        if fault is not None:
            origin = [record.header(f"validator.source.{part}") for part in ("partition", "offset", "timestamp")]
            sent_at = [b"%d" % it[number] for it in (originals.partitions, originals.offsets, originals.timestamps)]
            codes = [violation["code"] for violation in json.loads(record.header("validator.violations") or b"[]")]
            is_intact = originals.is_quarantined_intact(number, record)
            self._require("changed", number, is_intact and codes == [fault] and origin == sent_at)

    def replayed(self, record: Record) -> None:
        if (number := self._arrived("replayed", record, self._repaired)) is None:
            return
        is_repairable = planted_fault(number) == REPAIRABLE
        self._require("misrouted", number, is_repairable and record.partition == self._originals.partitions[number])
        if is_repairable:
            self._require("changed", number, self._originals.is_replayed_intact(number, record))

    def find_lost(self, replayed_all: bool) -> None:
        for number, is_delivered in enumerate(self._delivered):
            unrepaired = replayed_all and planted_fault(number) == REPAIRABLE and not self._repaired[number]
            self._require("lost", number, is_delivered and not unrepaired)

    def _arrived(self, kind: str, record: Record, seen: bytearray) -> int | None:
        """Counts a record and checks its turn. Returns its number, unless it was never sent."""
        number = number_of(record)
        if not 0 <= number < len(seen):
            self.findings.harmed["changed"].append(number)
            return None
        self.findings.counts["repeated" if seen[number] else kind] += 1
        if seen[number]:
            self._require("duplicated", number, self._may_repeat)
        elif kind != "replayed":
            # Two output partitions have no order between them; a record in the wrong one is misrouted.
            route = (kind, record.partition, self._originals.partitions[number])
            self._require("reordered", number, number > self._latest.get(route, -1))
            self._latest[route] = number
        seen[number] = True
        return number

    def _require(self, harm: str, number: int, holds: bool) -> None:
        if not holds:
            self.findings.harmed[harm].append(number)
