"""A record of the quarantine topic, taken apart."""

from dataclasses import dataclass
from enum import StrEnum

from validator.gate.quarantine_headers import Evidence, ForeignRecord, read_evidence
from validator.quarantine.storage.origins import is_possible
from validator.records import HEADER_FAULTS, Headers, Record, read_headers
from validator.verdict import Severity, Violation


class State(StrEnum):
    OPEN = "open"
    REPLAYED = "replayed"
    DISCARDED = "discarded"


@dataclass(slots=True)
class QuarantinedRecord:
    # Where it is in the quarantine topic, and since when.
    partition: int
    offset: int
    stored_ms: int
    # As the producer sent them.
    key: bytes | None
    value: bytes | None
    headers: Headers
    evidence: Evidence

    @classmethod
    def of(cls, partition: int, record: Record) -> "QuarantinedRecord":
        """Raises `ForeignRecord`."""
        try:
            headers, evidence = read_evidence(read_headers(record))
        except HEADER_FAULTS:
            raise ForeignRecord("its headers cannot be read") from None
        if not is_possible(evidence.origin):
            raise ForeignRecord("its source position is not one that Kafka could have")
        return cls(partition, record.offset(), record.timestamp()[1], record.key(), record.value(), headers, evidence)

    @property
    def time_ms(self) -> int:
        """The record's time in the source topic, or if it had none, when it was quarantined."""
        timestamp = self.evidence.origin.timestamp_ms
        return timestamp if timestamp > 0 else self.stored_ms

    @property
    def errors(self) -> list[Violation]:
        """Why it is here. Warnings only travel along."""
        return [violation for violation in self.evidence.violations if violation.severity is Severity.ERROR]

    def producer(self, header: str) -> str | None:
        named = dict(self.headers).get(header)
        return named.decode(errors="replace") if named else None
