"""A record of the quarantine topic, split into what the producer sent and what the gate added."""

from dataclasses import dataclass
from enum import StrEnum

from validator.gate.quarantine_headers import Evidence, ForeignRecord, read_evidence
from validator.quarantine.storage.origins import is_possible
from validator.records import HEADER_FAULTS, Headers, Record, read_headers
from validator.verdict import Code, Severity, Violation


class State(StrEnum):
    OPEN = "open"
    REPLAYED = "replayed"
    DISCARDED = "discarded"


@dataclass(slots=True)
class QuarantinedRecord:
    # These three describe the copy in the quarantine topic. The position in the source is `evidence.origin`.
    partition: int
    offset: int
    stored_ms: int
    # The key, value and headers are as the producer sent them.
    key: bytes | None
    value: bytes | None
    headers: Headers
    evidence: Evidence

    @classmethod
    def of(cls, partition: int, record: Record) -> "QuarantinedRecord":
        """Parses the gate's headers. Raises `ForeignRecord` if the gate did not write this record."""
        try:
            headers, evidence = read_evidence(read_headers(record))
        except HEADER_FAULTS:
            raise ForeignRecord("its headers cannot be read") from None
        if not is_possible(evidence.origin):
            raise ForeignRecord("its source position is not one that Kafka could have")
        return cls(partition, record.offset(), record.timestamp()[1], record.key(), record.value(), headers, evidence)

    @property
    def time_ms(self) -> int:
        """The record's timestamp in the source topic or, if it had none, the time when it was quarantined."""
        timestamp = self.evidence.origin.timestamp_ms
        return timestamp if timestamp > 0 else self.stored_ms

    @property
    def errors(self) -> list[Violation]:
        """The violations that put the record in the quarantine, without the warnings."""
        return [violation for violation in self.evidence.violations if violation.severity is Severity.ERROR]

    @property
    def is_held(self) -> bool:
        """Whether the record was valid, and was quarantined only to wait for an earlier record of its key."""
        return any(violation.code is Code.HELD for violation in self.evidence.violations)

    def producer(self, header: str) -> str | None:
        named = dict(self.headers).get(header)
        return named.decode(errors="replace") if named else None
