"""The quality checks, which apply to many events together.

A `column` is a dotted field path. Shares and rates are fractions.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import ClassVar

from validator.errors import Place
from validator.verdict import Severity

_DEFAULT_BUDGET = 0.01


@dataclass(frozen=True, kw_only=True)
class QualityCheck:
    type: ClassVar[str]
    # The name is unique within a contract. The default is made from the type and the column.
    name: str
    severity: Severity = Severity.ERROR
    window: timedelta | None = None
    time_column: str | None = None
    description: str | None = None
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True, kw_only=True)
class Freshness(QualityCheck):
    type = "freshness"
    column: str
    max_age: timedelta


@dataclass(frozen=True, kw_only=True)
class RowCount(QualityCheck):
    type = "row_count"
    min: int | None = None
    max: int | None = None
    tolerance: float | None = None
    baseline: timedelta | None = None


@dataclass(frozen=True, kw_only=True)
class Completeness(QualityCheck):
    type = "completeness"
    column: str
    threshold: float = 1.0


@dataclass(frozen=True)
class ShareRange:
    min: float = 0.0
    max: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Distribution(QualityCheck):
    type = "distribution"
    column: str
    z_score: float | None = None
    baseline: timedelta | None = None
    shares: Mapping[str, ShareRange] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Uniqueness(QualityCheck):
    type = "uniqueness"
    columns: tuple[str, ...]
    threshold: float = 1.0


@dataclass(frozen=True, kw_only=True)
class ReferentialIntegrity(QualityCheck):
    type = "referential_integrity"
    column: str
    table: str
    table_column: str


@dataclass(frozen=True, kw_only=True)
class CustomSql(QualityCheck):
    type = "custom_sql"
    query: str


@dataclass(frozen=True, kw_only=True)
class QuarantineRate(QualityCheck):
    type = "quarantine_rate"
    max: float


@dataclass(frozen=True)
class Schedule:
    cron: str
    slack: tuple[str, ...] = ()
    email: tuple[str, ...] = ()
    webhook: tuple[str, ...] = ()


def quarantine_budget(checks: Iterable[object]) -> float:
    """Returns the share of a contract's records that may be quarantined before somebody is warned."""
    return min((check.max for check in checks if isinstance(check, QuarantineRate)), default=_DEFAULT_BUDGET)


def is_too_long(check: QualityCheck) -> bool:
    """A duration of centuries overflows in Prometheus, which then refuses the rules of every other contract too."""
    return any(isinstance(value, timedelta) and value > timedelta(days=3650) for value in vars(check).values())


def why_unwatched(check: QualityCheck) -> str | None:
    if is_too_long(check):
        return "it spans more than ten years"
    if isinstance(check, CustomSql):
        return "only `validator audit` runs SQL"
    if isinstance(check, RowCount) and check.tolerance is not None and not check.baseline:
        return "its tolerance needs a baseline"
    if isinstance(check, Distribution) and check.z_score is not None and not check.baseline:
        return "its z_score needs a baseline"
    return None


def with_table_names(checks: tuple[QualityCheck, ...], tables: Collection[str]) -> tuple[QualityCheck, ...]:
    """Splits each `ref` after the longest of these table names that it begins with.

    Only the tables that are given can tell `mart.customers` and its `id` from `customers` and its `address.zip`.
    """

    def split(check: ReferentialIntegrity) -> ReferentialIntegrity:
        ref = f"{check.table}.{check.table_column}"
        table = max((name for name in tables if ref.startswith(f"{name}.")), key=len, default=check.table)
        return replace(check, table=table, table_column=ref.removeprefix(f"{table}."))

    return tuple(split(it) if isinstance(it, ReferentialIntegrity) else it for it in checks)
