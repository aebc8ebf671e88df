"""What validating a file found, grouped by cause. It holds nothing from a payload, and its size is bounded."""

import re
from dataclasses import dataclass, field

from validator.contract.model import Contract
from validator.contract.shape import dotted
from validator.verdict import Code, Severity, Verdict, Violation

FIRST_POSITIONS = 5

# Malformed records are grouped by their message too, but only up to this many causes.
_MAX_DETAILED_CAUSES = 200
_NUMBERS = re.compile(r"\d[\d,]*")


@dataclass
class Cause:
    severity: Severity
    code: Code
    # This is the nearest declared field, because an undeclared name or a map's key comes from the payload.
    field: str
    rule: str | None
    # The message of the first record with this cause.
    message: str
    positions: list[int | str]
    records: int = 0


@dataclass
class FileResult:
    contract: Contract
    file: str
    # What a position counts: "line" or "record". In a topic it is "offset", written as PARTITION:OFFSET.
    unit: str
    valid: int = 0
    quarantined: int = 0
    # Valid records that have a violation of severity warning.
    warned: int = 0
    # Whether a topic was read only up to a transaction that is still open.
    is_cut_short: bool = False
    _causes: dict[tuple[object, ...], Cause] = field(default_factory=dict)

    @property
    def total(self) -> int:
        return self.valid + self.quarantined

    @property
    def causes(self) -> list[Cause]:
        """The causes, with the most severe first and then the most common."""
        return sorted(self._causes.values(), key=lambda cause: (list(Severity).index(cause.severity), -cause.records))

    def count(self, position: int, verdict: Verdict) -> None:
        if verdict.valid:
            self.valid += 1
            self.warned += any(violation.severity is Severity.WARNING for violation in verdict.violations)
        else:
            self.quarantined += 1
        for cause in {id(cause): cause for cause in map(self._cause_of, verdict.violations)}.values():
            cause.records += 1
            if len(cause.positions) < FIRST_POSITIONS and position not in cause.positions:
                cause.positions.append(position)

    def add(self, cause: Cause) -> None:
        """Adds a cause whose records have been counted elsewhere."""
        self._causes[cause.severity, cause.code, cause.field, cause.rule] = cause

    def _cause_of(self, violation: Violation) -> Cause:
        name = dotted(self.contract.shape.nearest_declared(violation.path))
        key: tuple[object, ...] = (violation.severity, violation.code, name, violation.rule)
        if violation.code is Code.MALFORMED:
            detailed = (*key, _NUMBERS.sub("", violation.message))
            key = detailed if detailed in self._causes or len(self._causes) < _MAX_DETAILED_CAUSES else key
        if key not in self._causes:
            self._causes[key] = Cause(violation.severity, violation.code, name, violation.rule, violation.message, [])
        return self._causes[key]
