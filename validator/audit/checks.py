"""Computes each type of quality check. Shares are exact fractions, so 95 of 100 meets a threshold of 0.95."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from fractions import Fraction
from pathlib import Path
from typing import Any

from validator.audit.coverage import Inputs, empty_column, inputs_of
from validator.audit.results import CheckOutcome, Status
from validator.audit.warehouse import sandbox
from validator.audit.warehouse.database import QueryFailed
from validator.audit.warehouse.measures import Measures, Reference, RequiredFields, Span, Statistics, Unique
from validator.contract import quality
from validator.contract.model import Contract
from validator.contract.quality import QualityCheck
from validator.contract.timestamps import Instant, format_duration
from validator.errors import counted
from validator.quality.references import ForeignKey
from validator.quality.uniqueness import UniqueKey

# A producer's clock may be this far ahead. A later time is ignored, or it would keep the data fresh for ever.
_MAX_CLOCK_SKEW = timedelta(minutes=5)
_MICROSECOND = timedelta(microseconds=1)


class _CannotRun(Exception):
    pass


class _NoValues(_CannotRun):
    """The check was computed, but found no values. Unreadable records may be the reason."""


@dataclass(frozen=True)
class AuditedData:
    """The data under audit."""

    contract: Contract
    measures: Measures
    # The source topic's records if `measures` is over a gate's valid topic, and otherwise the same records.
    before_gate: Measures
    has_timestamps: bool
    now: Instant
    # Records before this were not read.
    since: Instant | None
    # For each table, why it is unavailable, or None if it was loaded.
    tables: Mapping[str, str | None]
    # For a table that is a topic: how many of its rows could not be decoded, of how many.
    undecoded_rows: Mapping[str, tuple[int, int]]
    database: Path
    sql_timeout: timedelta

    def window(self, check: QualityCheck) -> Span | None:
        return None if check.window is None else self._span(check, timedelta(), check.window)

    def baseline(self, check: QualityCheck, length: timedelta | None) -> Span:
        """Returns the span of time just before the check's window."""
        if length is None or check.window is None:
            raise _CannotRun(f"the check needs a {'window' if length else 'baseline'} to compare")
        return self._span(check, check.window, length)

    def require_events(self, check: QualityCheck) -> Span | None:
        if not self.measures.count(window := self.window(check)):
            raise _NoValues(f"there are no events{_during(check)}")
        return window

    def _span(self, check: QualityCheck, ago: timedelta, length: timedelta) -> Span:
        column = check.time_column
        if column is None and not self.has_timestamps:
            if not isinstance(check, quality.Freshness):
                raise _CannotRun("a file's records have no time of their own: give the check a time_column")
            column = check.column
        until = self.now.nanos // 1000 - ago // _MICROSECOND
        span = Span(column, until - length // _MICROSECOND, until)
        if self.since is not None and span.after < self.since.nanos // 1000:
            raise _CannotRun(f"the check looks back {format_duration(ago + length)}, which is further than --since")
        return span


def run_checks(data: AuditedData) -> tuple[tuple[CheckOutcome, ...], int]:
    """Returns each check's outcome, and the number of records that at least one check could not read."""
    outcomes, readable, present = [], set[str](), set[str]()
    for check in data.contract.quality:
        try:
            outcome = _CHECKS[check.type](check, data)
        except _NoValues as reason:
            outcome = CheckOutcome(check, Status.NOT_RUN, str(reason))
        except (_CannotRun, QueryFailed) as reason:
            outcomes.append(CheckOutcome(check, Status.NOT_RUN, str(reason)))
            continue
        try:
            if inputs := inputs_of(check, data.contract, data.measures, data.window(check)):
                readable |= inputs.needs.readable
                present |= inputs.needs.present
                outcome = _with_coverage(outcome, inputs, data)
        except (_CannotRun, QueryFailed) as reason:
            outcome = CheckOutcome(check, Status.NOT_RUN, str(reason))
        outcomes.append(outcome)
    return tuple(outcomes), data.measures.coverage(
        RequiredFields(frozenset(readable), frozenset(present)), None
    ).left_out


def _with_coverage(outcome: CheckOutcome, inputs: Inputs, data: AuditedData) -> CheckOutcome:
    """Counts the records that the check left out, and turns a pass on too little data into `not_run`."""
    left_out = data.measures.coverage(inputs.needs, data.window(outcome.check)).left_out
    if outcome.status is Status.PASSED and (reason := next(_coverage_gaps(outcome.check, inputs, data), None)):
        return CheckOutcome(outcome.check, Status.NOT_RUN, reason, left_out=left_out)
    suffix = f"; {counted(left_out, 'unreadable record')} left out" if left_out else ""
    return replace(outcome, message=outcome.message + suffix, left_out=left_out)


def _coverage_gaps(check: QualityCheck, inputs: Inputs, data: AuditedData) -> Iterator[str]:
    """Yields each reason why the check saw too little to pass."""
    window, budget = data.window(check), _budget(data)
    spans = [(window, _during(check))]
    if length := _baseline_used(check):
        spans.append((data.baseline(check, length), " in the baseline"))
    coverages = [(data.measures.coverage(inputs.needs, span), during) for span, during in spans]
    for (left_out, _, total), during in coverages:
        if left_out > total * budget:
            yield _over_budget(left_out, total, f"records{during}", budget)
    if column := empty_column(inputs, data.measures, window):
        yield f"{column} has no values{_during(check)}: the column is missing or empty"
    for (_, valid, total), during in coverages:
        if total and not valid and budget < 1:
            yield f"every record{during} breaks the contract"


def _baseline_used(check: QualityCheck) -> timedelta | None:
    if isinstance(check, quality.RowCount) and check.tolerance is not None:
        return check.baseline
    return check.baseline if isinstance(check, quality.Distribution) and check.z_score is not None else None


def _budget(data: AuditedData) -> Fraction:
    return _fraction(quality.quarantine_budget(data.contract.quality))


def _over_budget(unread: int, total: int, what: str, budget: Fraction) -> str:
    found = f"{unread:,} of {total:,} {what} could not be read and were left out ({_percent(Fraction(unread, total))})"
    return f"{found}; the quarantine budget is {_percent(budget)}"


def _freshness(check: quality.Freshness, data: AuditedData) -> CheckOutcome:
    now, limit = data.now.nanos // 1000, f"at most {format_duration(check.max_age)} is allowed"
    newest = data.measures.newest(check.column, data.window(check), now + _MAX_CLOCK_SKEW // _MICROSECOND)
    if newest is None:
        return _outcome(check, False, f"no event{_during(check)} has a {check.column} up to now", None)
    age = max(now - newest, 0) * _MICROSECOND
    message = f"the newest {check.column} is {_age(age)} old; {limit}"
    return _outcome(check, age <= check.max_age, message, age.total_seconds())


def _row_count(check: quality.RowCount, data: AuditedData) -> CheckOutcome:
    count = data.measures.count(data.window(check))
    found = f"{counted(count, 'event')}{_during(check)}"
    if check.min is not None and count < check.min:
        return _outcome(check, False, f"{found}; at least {check.min:,} are promised", count)
    if check.max is not None and count > check.max:
        return _outcome(check, False, f"{found}; at most {check.max:,} are allowed", count)
    if check.tolerance is None:
        return _outcome(check, True, found, count)
    baseline = data.baseline(check, check.baseline)
    window, length = data.now.nanos // 1000 - baseline.until, baseline.until - baseline.after
    # Data that starts within the baseline would make any count look high.
    if not data.measures.count(replace(baseline, until=baseline.after + min(window, length))):
        raise _CannotRun("the data has no events at the start of the baseline")
    usual = Fraction(data.measures.count(baseline) * window, length)
    message = f"{found}, against a usual {float(usual):,.1f}; they may differ by {_percent(check.tolerance)}"
    return _outcome(check, abs(count - usual) <= usual * _fraction(check.tolerance), message, count)


def _completeness(check: quality.Completeness, data: AuditedData) -> CheckOutcome:
    filled, total = data.measures.filled(check.column, data.require_events(check))
    return _at_least(check, filled, total, f"{check.column} is filled in {filled:,} of {total:,}")


def _uniqueness(check: quality.Uniqueness, data: AuditedData) -> CheckOutcome:
    distinct, total = data.measures.distinct(check.columns, data.require_events(check))
    return _at_least(
        check, distinct, total, f"{distinct:,} of {total:,} values of {', '.join(check.columns)} are distinct"
    )


def _at_least(check: quality.Completeness | quality.Uniqueness, part: int, whole: int, found: str) -> CheckOutcome:
    if not whole:
        columns = check.columns if isinstance(check, quality.Uniqueness) else [check.column]
        raise _NoValues(f"no event{_during(check)} has a value for {' and '.join(columns)}")
    share = Fraction(part, whole)
    message = f"{found}{_during(check)} ({_percent(share)}); {_percent(check.threshold)} is promised"
    return _outcome(check, share >= _fraction(check.threshold), message, float(share))


def _distribution(check: quality.Distribution, data: AuditedData) -> CheckOutcome:
    if not check.shares:
        return _z_score(check, data)
    counts, total = data.measures.matching(check.column, list(check.shares), data.require_events(check))
    if not total:
        raise _NoValues(f"{check.column} has no values{_during(check)}")
    shares = {value: Fraction(count, total) for value, count in zip(check.shares, counts, strict=True)}
    outside = [
        f"'{value}' is {_percent(shares[value])} of {check.column}, not {_percent(it.min)} to {_percent(it.max)}"
        for value, it in check.shares.items()
        if not _fraction(it.min) <= shares[value] <= _fraction(it.max)
    ]
    message = "; ".join(outside) or f"each share of {check.column} is within its range"
    observed: dict[str, float | None] = {value: float(share) for value, share in shares.items()}
    if outside or check.z_score is None:
        return _outcome(check, not outside, message, observed)
    return _z_score(check, data)


def _z_score(check: quality.Distribution, data: AuditedData) -> CheckOutcome:
    limit = check.z_score or 0
    if (statistics := data.measures.statistics(check.column, data.window(check))) is None:
        raise _NoValues(f"{check.column} has no values{_during(check)}")
    if check.baseline is None:
        what, score = (
            f"the furthest {check.column}",
            max(_score(it, statistics) for it in (statistics.least, statistics.most)),
        )
    else:
        usual = data.measures.statistics(check.column, data.baseline(check, check.baseline))
        if usual is None or usual.size < 2:
            raise _CannotRun(f"the baseline has fewer than two values of {check.column}")
        what, score = f"the mean of {check.column}", _score(statistics.mean, usual)
    if math.isinf(score):
        return _outcome(check, False, f"{what}{_during(check)} differs from a baseline that never varied", None)
    message = f"{what}{_during(check)} is {score:.3g} deviations from the usual; at most {limit:g} are allowed"
    return _outcome(check, score <= limit or math.isclose(score, limit), message, score)


def _score(value: float, usual: Statistics) -> float:
    if usual.least == usual.most or not usual.deviation:
        return 0.0 if math.isclose(value, usual.least, rel_tol=1e-12) else math.inf
    return abs(value - usual.mean) / usual.deviation


def _referential_integrity(check: quality.ReferentialIntegrity, data: AuditedData) -> CheckOutcome:
    # With more than one dot, the table's name is more often qualified than the column is nested.
    likely = f"{check.table}.{check.table_column}".rpartition(".")[0]
    if unavailable := data.tables.get(check.table, f"table '{likely}' is not given: add --table {likely}=SOURCE"):
        raise _CannotRun(unavailable)
    window = data.require_events(check)
    orphans, total = data.measures.orphans(_reference(check), window)
    message = f"{orphans:,} of {total:,} values of {check.column}{_during(check)} are not in"
    return _outcome(check, not orphans, f"{message} {check.table}.{check.table_column}", orphans)


def _custom_sql(check: quality.CustomSql, data: AuditedData) -> CheckOutcome:
    for table, unavailable in data.tables.items():
        if unavailable and mentions(check, table):
            raise _CannotRun(unavailable)
    view = data.measures.view(data.contract.name, data.window(check))
    query = data.measures.runnable(check.query, data.contract.name)
    result = sandbox.run_query(data.database, view, query, str(data.now), data.sql_timeout.total_seconds())
    if result.error:
        raise _CannotRun(result.error)
    if result.false:
        rows = f" in {result.false:,} of {result.rows:,} rows" if result.rows > 1 else ""
        return _outcome(check, False, f"the query gave false{rows}", False)
    for table, (undecoded, total) in data.undecoded_rows.items():
        if mentions(check, table) and undecoded > total * _budget(data):
            raise _CannotRun(_over_budget(undecoded, total, f"rows of table '{table}'", _budget(data)))
    if result.null or not result.rows:
        raise _NoValues(f"the query gave {'null' if result.null else 'no row'}, which is neither true nor false")
    return _outcome(check, True, "the query gave true", True)


def mentions(check: QualityCheck, table: str) -> bool:
    if isinstance(check, quality.CustomSql):
        name = r'"?\s*\.\s*"?'.join(map(re.escape, table.split(".")))
        return re.search(rf"(?<!\w){name}(?!\w)", check.query, re.IGNORECASE) is not None
    return isinstance(check, quality.ReferentialIntegrity) and check.table == table


def _quarantine_rate(check: quality.QuarantineRate, data: AuditedData) -> CheckOutcome:
    contract, uniques, references, unknown = data.contract, [], [], ""
    for other in contract.quality:
        if isinstance(other, quality.Uniqueness) and (scope := UniqueKey(contract, other).scope).blocks:
            time_column = None if data.has_timestamps else other.time_column
            uniques.append(Unique(scope.columns, time_column, scope.window_ms * 1000))
        elif isinstance(other, quality.ReferentialIntegrity) and ForeignKey(contract, other).blocks:
            if other.table not in data.tables:
                # A gate that was not given the table would not quarantine orphans either.
                unknown = f". Orphans are not counted without table '{other.table}'"
            elif unavailable := data.tables[other.table]:
                raise _CannotRun(unavailable)
            else:
                references.append(_reference(other))
    invalid, orphans, repeats, total = data.before_gate.quarantined(data.window(check), references, uniques)
    if not total:
        raise _CannotRun(f"there are no records{_during(check)}")
    quarantined = invalid + orphans + repeats
    rate = Fraction(quarantined, total)
    kinds = f": {invalid:,} invalid, {orphans:,} orphaned, {repeats:,} repeated" if quarantined > invalid else ""
    found = f"{quarantined:,} of {total:,} records{_during(check)} break the contract ({_percent(rate)}{kinds})"
    return _outcome(check, rate <= _fraction(check.max), f"{found}; {_percent(check.max)} may{unknown}", float(rate))


def _reference(check: quality.ReferentialIntegrity) -> Reference:
    return Reference(check.column, check.table, check.table_column)


_CHECKS: dict[str, Callable[[Any, AuditedData], CheckOutcome]] = {
    quality.Freshness.type: _freshness,
    quality.RowCount.type: _row_count,
    quality.Completeness.type: _completeness,
    quality.Uniqueness.type: _uniqueness,
    quality.Distribution.type: _distribution,
    quality.ReferentialIntegrity.type: _referential_integrity,
    quality.CustomSql.type: _custom_sql,
    quality.QuarantineRate.type: _quarantine_rate,
}


def _outcome(check: QualityCheck, holds: bool, message: str, observed: Any) -> CheckOutcome:
    return CheckOutcome(check, Status.PASSED if holds else Status.FAILED, message, observed)


def _fraction(written: float) -> Fraction:
    """Converts a threshold as it was written, so that 0.95 is exactly 95/100."""
    return Fraction(str(written))


def _during(check: QualityCheck) -> str:
    return f" in the last {format_duration(check.window)}" if check.window else ""


def _percent(share: Fraction | float) -> str:
    """Formats a share as a percentage, without ever rounding up to 100%."""
    text = f"{float(share) * 100:.4g}"
    return f"{'over 99.99' if text == '100' and share < 1 else text}%"


def _age(age: timedelta) -> str:
    minutes, seconds = divmod(math.ceil(age.total_seconds()), 60)
    parts = zip((minutes // 1440, minutes // 60 % 24, minutes % 60, seconds), "dhms", strict=True)
    return " ".join(f"{count}{unit}" for count, unit in parts if count) or "0s"
