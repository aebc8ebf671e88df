"""Says why a record is in the quarantine, in a form that is the same for all records with the same fault."""

import hashlib
import json
from collections.abc import Collection
from typing import NamedTuple

from validator.quarantine.reading.events import EventReader
from validator.quarantine.storage.records import QuarantinedRecord
from validator.verdict import Code, Violation, subject_of

CAUSE_ID_DIGITS = 12
# Producers choose their own names, so their number is limited, and any further ones are counted together.
MAX_PRODUCERS = 200
OTHER_PRODUCERS = "(others)"
MAX_PRODUCER_NAME = 100


class Cause(NamedTuple):
    contract: str
    version: str
    code: Code
    field: str
    rule: str | None

    @property
    def id(self) -> str:
        """A short name for `--cause` and for links. Notices store it, so it must stay the same in later releases."""
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:CAUSE_ID_DIGITS]

    @property
    def label(self) -> str:
        """The code with its field or rule, such as `type total`."""
        return f"{self.code} {subject_of(self.code, self.field, self.rule)}".rstrip()


def cause_of(record: QuarantinedRecord, violation: Violation, events: EventReader) -> Cause:
    contract, version = record.evidence.contract, record.evidence.version
    return Cause(contract, version, violation.code, events.field(contract, version, violation), violation.rule)


def causes_of(record: QuarantinedRecord, events: EventReader) -> dict[Cause, Violation]:
    """Returns each of the record's causes once, with the first violation that has it."""
    causes: dict[Cause, Violation] = {}
    for violation in record.errors:
        causes.setdefault(cause_of(record, violation, events), violation)
    return causes


def counted_producer(record: QuarantinedRecord, header: str, known: Collection[str | None]) -> str | None:
    """Returns the name under which the record's producer is counted, given the names that are counted already."""
    if (name := record.producer(header)) is None:
        return None
    name = name[:MAX_PRODUCER_NAME]
    return name if name in known or len(known) < MAX_PRODUCERS else OTHER_PRODUCERS
