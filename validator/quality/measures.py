"""The totals that quality checks report, and the checks that only count.

Such a check, a measure, takes many events at a time, so that its loops are short or run in C.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from enum import Enum, auto
from operator import mul
from typing import Any, NamedTuple

from validator.contract.model import Contract
from validator.contract.quality import Completeness, Distribution, Freshness, QualityCheck, RowCount
from validator.contract.shape import FieldType
from validator.contract.time_formats import time_format
from validator.contract.timestamps import NANOS_PER_SECOND, Instant, read_instant
from validator.quality.columns import Column


class CheckId(NamedTuple):
    contract: str
    check: str


class Total(Enum):
    CHECKED = auto()
    FAILED = auto()
    # There is one sum for each sign, since a counter cannot go down.
    SUM = auto()
    SQUARES = auto()
    # There is one count for each listed value.
    VALUES = auto()


@dataclass(slots=True)
class Readings:
    """What the checks found in one batch. Every total can be added to that of another batch or process."""

    # The key is the total, the check and any further labels. None of them comes from a payload.
    totals: dict[tuple[Total, CheckId, tuple[str, ...]], float] = field(default_factory=lambda: defaultdict(float))
    # The newest time that each freshness check has seen, in epoch seconds.
    newest: dict[CheckId, float] = field(default_factory=dict)

    def add(self, total: Total, check: CheckId, amount: float, *labels: str) -> None:
        self.totals[total, check, labels] += amount


# Given no events, a measure still names its totals, at zero.
Measure = Callable[[Sequence[Any], Readings], None]

# A larger value would take the sum of squares towards infinity, from which a counter never comes back.
_LARGEST = 1e100


def measures_of(contract: Contract) -> list[Measure]:
    return [measure for check in contract.quality for measure in _measures(contract, check)]


def _measures(contract: Contract, check: QualityCheck) -> Iterator[Measure]:
    name = CheckId(contract.name, check.name)
    if isinstance(check, RowCount):
        yield lambda events, readings: readings.add(Total.CHECKED, name, len(events))
    elif isinstance(check, Completeness):
        yield _completeness(name, Column(contract.shape, check.column))
    elif isinstance(check, Freshness):
        yield _freshness(name, Column(contract.shape, check.column))
    elif isinstance(check, Distribution):
        yield _distribution(name, Column(contract.shape, check.column), check)


def _completeness(name: CheckId, column: Column) -> Measure:
    def measure(events: Sequence[Any], readings: Readings) -> None:
        values = column.values(events)
        readings.add(Total.CHECKED, name, len(values))
        readings.add(Total.FAILED, name, values.count(None))

    return measure


def _freshness(name: CheckId, column: Column) -> Measure:
    shape = column.shape
    layout = time_format(shape.constraints.format) if shape.constraints.format else None

    def seconds(value: Any) -> float:
        instant = layout.read(value) if layout and isinstance(value, str) else read_instant(value, shape.encoding)
        if instant is None and isinstance(value, str | date):
            with suppress(ValueError):
                instant = Instant.of(datetime.combine(date.fromisoformat(str(value)), time(), UTC))
        return -math.inf if instant is None else instant.nanos / NANOS_PER_SECOND

    def newest(values: list[Any]) -> float:
        # Finding the newest is far cheaper than reading each exactly, and works unless the values are odd.
        with suppress(ValueError, TypeError, ArithmeticError):
            likeliest = max(values, key=datetime.fromisoformat) if isinstance(values[0], str) else max(values)
            if layout is None and (found := seconds(likeliest)) > -math.inf:
                return found
        return max(map(seconds, values))

    def measure(events: Sequence[Any], readings: Readings) -> None:
        values = column.present(events)
        readings.add(Total.CHECKED, name, len(values))
        if values and (found := newest(values)) > readings.newest.get(name, -math.inf):
            readings.newest[name] = found

    return measure


def _distribution(name: CheckId, column: Column, check: Distribution) -> Measure:
    listed = {written: column.canonical_text(written) for written in check.shares}
    already_canonical = {str} if column.shape.type is FieldType.STRING else set()

    def measure(events: Sequence[Any], readings: Readings) -> None:
        values = column.present(events)
        if listed:
            counts = Counter(
                values if set(map(type, values)) <= already_canonical else map(column.canonical_text, values)
            )
            for written, text in listed.items():
                readings.add(Total.VALUES, name, counts[text], written)
        if check.z_score is not None:
            values, squares = _numbers(values)
            negative = sum([number for number in values if number < 0]) if values and min(values) < 0 else 0
            positive = sum([number for number in values if number > 0] if negative else values)
            readings.add(Total.SUM, name, positive, "positive")
            readings.add(Total.SUM, name, -negative, "negative")
            readings.add(Total.SQUARES, name, squares)
        readings.add(Total.CHECKED, name, len(values))

    return measure


def _numbers(values: list[Any]) -> tuple[list[float], float]:
    """Returns the values that can be added up, and the sum of their squares."""
    with suppress(ValueError, TypeError, OverflowError):
        numbers = list(map(float, values))
        if (squares := sum(map(mul, numbers, numbers))) < _LARGEST**2:
            return numbers, squares
    numbers = []
    for value in values:
        with suppress(ValueError, TypeError, OverflowError):
            if abs(number := float(value)) < _LARGEST:
                numbers.append(number)
    return numbers, sum(map(mul, numbers, numbers))
