"""Defines the alerts for one quality check. The gate only counts, so these queries compute windows and baselines."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from validator.contract import quality
from validator.contract.timestamps import format_duration
from validator.export.monitoring.alert import COUNT, NUMBER, SHARE, STREAM, TIME, Alert, Concern
from validator.export.monitoring.promql import Scope, Series, bracketed, lines, number, percent, quoted, verbatim
from validator.quality.uniqueness import DEFAULT_WINDOW
from validator.verdict import Severity

# Rounding leaves a constant column with a deviation near zero, against which more rounding would look like a shift.
# This factor on the squared mean keeps the deviation above a millionth of the mean.
_NEARLY_ONE = "0.999999999999"


class CheckAlerts:
    def __init__(self, check: quality.QualityCheck, scope: Scope) -> None:
        self._check = check
        self._contract = scope
        self._measures = Scope((*scope.matchers, f"check={quoted(check.name)}"))
        # This series also covers the versions that lack the check, and the time before it was added.
        self._passed = scope.records.having(outcome="valid")
        self._window = check.window or DEFAULT_WINDOW
        self._in_window = f"in {format_duration(self._window)},"

    def __iter__(self) -> Iterator[Alert]:
        match check := self._check:
            case quality.QuarantineRate():
                query = lines(self._contract.failure_rate(self._window), f"> {number(check.max)}")
                summary = f"{self._in_window} {SHARE} of the records failed. The budget is {percent(check.max)}."
                yield self._alert("ValidatorQuarantineRate", query, summary)
            case quality.Freshness():
                yield self._freshness(check)
            case quality.RowCount():
                yield from self._row_count(check)
            case quality.Completeness():
                yield self._failures("ValidatorCompleteness", check.column, "missing", check.threshold)
            case quality.Uniqueness():
                alert = self._failures("ValidatorUniqueness", ", ".join(check.columns), "repeats", check.threshold)
                yield _as_warning(alert) if check.threshold >= 1 else alert
            case quality.ReferentialIntegrity():
                yield from self._references(check)
            case quality.Distribution():
                yield from self._shares(check)
                if check.z_score is not None and check.baseline:
                    yield from self._z_score(check.column, check.z_score, check.baseline)

    def _alert(self, name: str, query: str, summary: str, **about: str) -> Alert:
        return Alert(
            name=name,
            query=query,
            summary=f"{STREAM}: {summary}",
            severity=self._check.severity,
            concern=Concern.DATA,
            about={"check": self._check.name, **about},
            description=self._check.description,
        )

    def _not_run(self, query: str, reason: str, hold: timedelta) -> Alert:
        alert = self._alert("ValidatorCheckNotRun", query, f"check {_named(self._check.name)} is not run: {reason}.")
        return replace(alert, concern=Concern.GATE, hold=hold)

    def _freshness(self, check: quality.Freshness) -> Alert:
        # A restarted gate has no newest time until an event comes. The look back and the second case cover that.
        newest = self._contract.series("validator_quality_newest_timestamp_seconds").having(check=check.name)
        seconds = number(check.max_age.total_seconds())
        nothing = lines(f"{self._passed.increase(check.max_age)} == 0", f"and {self._passed.existed(check.max_age)}")
        query = lines(
            f"time() - {newest.over('max', 'max_over_time', check.max_age)} > {seconds}",
            f"or {seconds} + {bracketed(nothing)}",
        )
        summary = f"the newest {_named(check.column)} is at least {TIME} old."
        return self._alert("ValidatorFreshness", query, f"{summary} The limit is {format_duration(check.max_age)}.")

    def _row_count(self, check: quality.RowCount) -> Iterator[Alert]:
        count, summary = self._passed.increase(self._window), f"{self._in_window} about {COUNT} events passed."
        if check.min:
            query = lines(f"{count} < {check.min}", f"and {self._passed.existed(self._window)}")
            yield self._alert("ValidatorRowCountLow", query, f"{summary} The least is {check.min}.")
        if check.max is not None:
            yield self._alert("ValidatorRowCountHigh", f"{count} > {check.max}", f"{summary} The most is {check.max}.")
        if check.tolerance is not None and check.baseline:
            scale = f"{number(self._window.total_seconds())} / {number(check.baseline.total_seconds())}"
            usual = f"{self._passed.increase(check.baseline, self._window)} * {scale}"
            change = lines(count, f"/ {bracketed(usual)}", "- 1")
            summary = (
                f"{self._in_window} the number of events was {SHARE} off that of the {format_duration(check.baseline)} "
                f"before. The tolerance is {percent(check.tolerance)}."
            )
            query = f"abs{bracketed(change)} > {number(check.tolerance)}"
            yield from self._given_a_baseline("ValidatorRowCountChange", query, summary, self._passed, check.baseline)

    def _failures(self, name: str, column: str, fault: str, threshold: float) -> Alert:
        limit = 1 - Decimal(str(threshold))
        summary = f"{self._in_window} {SHARE} of the values of {_named(column)} were {fault}."
        query = lines(self._measures.failed_share(self._window), f"> {number(limit)}")
        return self._alert(name, query, f"{summary} The limit is {percent(limit)}.")

    def _references(self, check: quality.ReferentialIntegrity) -> Iterator[Alert]:
        target = _named(f"{check.table}.{check.table_column}")
        yield _as_warning(self._failures("ValidatorReferentialIntegrity", check.column, f"not in {target}", 1))
        query = f"{self._measures.quality('not_run').across('max')} == 1"
        yield self._not_run(query, f"the gate cannot read {target}", timedelta(minutes=5))

    def _shares(self, check: quality.Distribution) -> Iterator[Alert]:
        for value, allowed in check.shares.items():
            seen = self._measures.quality("values_total").having(value=value).increase(self._window)
            share = self._measures.per_value(seen, self._window)
            limits = [f"< {number(allowed.min)}"] * (allowed.min > 0) + [f"> {number(allowed.max)}"] * (allowed.max < 1)
            summary = (
                f"{self._in_window} {SHARE} of the values of {_named(check.column)} were {_named(value)}. "
                f"The range is {percent(allowed.min)} to {percent(allowed.max)}."
            )
            if limits:
                query = "\nor\n".join(lines(share, limit) for limit in limits)
                yield self._alert("ValidatorShare", query, summary, value=value)

    def _z_score(self, column: str, limit: float, baseline: timedelta) -> Iterator[Alert]:
        measures, window = self._measures, self._window
        usual = measures.mean(baseline, window)
        squares = measures.per_value(measures.quality("squares_total").increase(baseline, window), baseline, window)
        variance = lines(squares, f"- {_NEARLY_ONE} * {bracketed(usual)} ^ 2")
        shift = lines(measures.mean(window), f"- {usual}")
        query = lines(f"abs{bracketed(shift)}", f"/ sqrt(abs{bracketed(variance)})", f"> {number(limit)}")
        summary = (
            f"{self._in_window} the mean of {_named(column)} was {NUMBER} deviations from that of the "
            f"{format_duration(baseline)} before. The limit is {number(limit)}."
        )
        return self._given_a_baseline("ValidatorMeanShift", query, summary, measures.quality("checked_total"), baseline)

    def _given_a_baseline(
        self, name: str, query: str, summary: str, series: Series, baseline: timedelta
    ) -> Iterator[Alert]:
        reach = self._window + baseline
        yield self._alert(name, lines(query, f"and {series.existed(reach)}"), summary)
        # A new stream lacks its baseline for exactly that long. If it is longer, Prometheus's retention is too short.
        lacking = lines(series.across("group"), f"unless {series.existed(reach)}")
        yield self._not_run(lacking, f"its metrics do not go back {format_duration(reach)}", reach + timedelta(hours=1))


def _named(text: str) -> str:
    return f"'{verbatim(text)}'"


def _as_warning(alert: Alert) -> Alert:
    """Lowers the severity: at `error` the gate quarantines these records, so no consumer has seen them."""
    return replace(alert, severity=Severity.WARNING)
