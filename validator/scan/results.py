"""What a scan found in each topic, grouped by cause. It holds no payload value, and its size is bounded."""

import dataclasses
from collections import Counter
from dataclasses import dataclass

from validator.contract.model import Contract
from validator.errors import InfrastructureError, Problem, UsageError
from validator.settings.model import StreamSettings
from validator.verdict import Code, Severity, Violation

_SAMPLES = 5
# Producers choose their own names, so their number is limited, and any further ones are counted together.
_MAX_PRODUCERS = 200
_MAX_NAME = 100
_OTHER_PRODUCERS = "(others)"


@dataclass
class Cause:
    severity: Severity
    code: Code
    # This is the nearest declared field, because an undeclared name or a map's key comes from the payload.
    field: str
    rule: str | None
    # The message of the first record with this cause.
    message: str
    count: int = 0
    # None stands for the records that name no producer.
    producers: Counter[str | None] = dataclasses.field(default_factory=Counter)
    # The partition and offset of the first few records.
    samples: list[tuple[int, int]] = dataclasses.field(default_factory=list)

    def add(self, partition: int, offset: int, producer: str | None) -> None:
        self.count += 1
        name = producer and producer[:_MAX_NAME]
        is_known = name in self.producers or len(self.producers) < _MAX_PRODUCERS
        self.producers[name if is_known else _OTHER_PRODUCERS] += 1
        if len(self.samples) < _SAMPLES:
            self.samples.append((partition, offset))


@dataclass
class TopicResult:
    stream: StreamSettings
    # The newest version of each of the stream's contracts. It is empty if they are missing or broken.
    contracts: list[Contract] = dataclasses.field(default_factory=list)
    total: int = 0
    invalid: int = 0
    # Valid records that have a violation of severity warning.
    warned: int = 0
    # Whether the topic matches a pattern, and the gate would leave it alone until its contract arrives.
    lacks_contract: bool = False
    # Why the topic could not be checked, or not to the end.
    error: UsageError | InfrastructureError | None = None
    # Whether reading ended at a transaction that is still open.
    is_unsettled: bool = False
    _causes: dict[tuple[Severity, Code, str, str | None], Cause] = dataclasses.field(default_factory=dict)

    @property
    def findings(self) -> list[Cause]:
        """The causes of every severity, the most common first."""
        return sorted(self._causes.values(), key=lambda cause: -cause.count)

    @property
    def causes(self) -> list[Cause]:
        """The reasons for which records would be quarantined."""
        return [cause for cause in self.findings if cause.severity is Severity.ERROR]

    def cause_of(self, violation: Violation, field: str) -> Cause:
        if (key := (violation.severity, violation.code, field, violation.rule)) not in self._causes:
            self._causes[key] = Cause(*key, violation.message)
        return self._causes[key]


@dataclass(frozen=True)
class Scan:
    topics: list[TopicResult]
    # For each topic that matches a pattern but is never a source, this says what it is.
    skipped: dict[str, str]
    # The problems of files that are too broken to say which contract they hold.
    unnamed: tuple[Problem, ...]

    @property
    def errors(self) -> list[Exception]:
        """What has kept topics from being checked. A path that could not be read may hold a missing contract."""
        errors: list[Exception] = [result.error for result in self.topics if result.error]
        if self.unnamed and any(result.lacks_contract for result in self.topics):
            errors.append(UsageError(*self.unnamed))
        return errors
