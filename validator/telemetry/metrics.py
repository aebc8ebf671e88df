"""Turns what the gate reports into Prometheus metrics. They are updated once a batch, not for each record."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics

from validator.contract.model import Contract
from validator.contract.quality import quarantine_budget
from validator.gate.observer import (
    UNKNOWN_CONTRACT,
    UNKNOWN_VERSION,
    BatchReport,
    Condition,
    Outcome,
    ShadowOutcome,
    State,
)
from validator.quality.checks import Checks
from validator.quality.measures import CheckId, Readings, Total
from validator.telemetry.catalogue import Metric
from validator.telemetry.server import Liveness
from validator.verdict import Code

_DURATION_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_KINDS: dict[str, Any] = {
    "counter": Counter,
    "gauge": Gauge,
    "histogram": partial(Histogram, buckets=_DURATION_BUCKETS),
}
_TOTALS = {
    Total.CHECKED: Metric.QUALITY_CHECKED,
    Total.FAILED: Metric.QUALITY_FAILED,
    Total.SUM: Metric.QUALITY_SUM,
    Total.SQUARES: Metric.QUALITY_SQUARES,
    Total.VALUES: Metric.QUALITY_VALUES,
}


class Metrics:
    """The metrics of one process, in a registry of their own."""

    def __init__(self) -> None:
        # The `*_created` series would double the number of series, and add names that we must keep for ever.
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.families = {
            metric: _KINDS[metric.value.kind](
                metric.value.name, metric.value.meaning, metric.value.labels, registry=self.registry
            )
            for metric in Metric
        }
        self._in_force: dict[str, set[tuple[str, str, str]]] = {}
        self._in_force_lock = threading.Lock()

    def show_contracts(self, stream: str, contracts: Sequence[Contract]) -> None:
        """Sets `validator_contract_info`. Streams share its series, so a version stays while any stream uses it."""
        info = self.families[Metric.CONTRACT_INFO]
        with self._in_force_lock:
            before = self._in_force.get(stream, set())
            self._in_force[stream] = {
                (contract.name, str(contract.number), contract.owner.team if contract.owner else "")
                for contract in contracts
            }
            for labels in self._in_force[stream]:
                info.labels(*labels).set(1)
            for labels in before.difference(*self._in_force.values()):
                info.remove(*labels)


class StreamObserver:
    """The gate's `Observer` for one stream."""

    def __init__(self, stream: str, metrics: Metrics, liveness: Liveness, *, has_types: bool = False) -> None:
        self._stream = stream
        self._metrics = metrics
        self._liveness = liveness
        # For each gauge that `_show` sets, these are the labels of the series that it has now.
        self._shown: dict[Metric, set[tuple[str, ...]]] = {}
        self._labels: set[tuple[Metric, tuple[str, ...]]] = set()
        self._newest: dict[CheckId, float] = {}
        # Prometheus cannot see the rise of a series whose first sample is already above zero.
        for metric in (Metric.BYTES, Metric.OMITTED, Metric.ABORTS, Metric.BATCH_DURATION, Metric.COMMIT_DURATION):
            self._series(metric)
        if has_types:
            for outcome in Outcome:
                self._series(Metric.RECORDS, UNKNOWN_CONTRACT, UNKNOWN_VERSION, outcome)
            self._series(Metric.VIOLATIONS, UNKNOWN_CONTRACT, UNKNOWN_VERSION, Code.UNKNOWN_CONTRACT, "", "", "error")
        self._series(Metric.STUCK).set_function(lambda: liveness.stuck)
        self.state_changed(State.STARTING, "")
        self.condition_changed(Condition())

    def contracts_in_force(self, contracts: Sequence[Contract], shadow: Contract | None = None) -> None:
        self._metrics.show_contracts(self._stream, contracts)
        for contract in contracts:
            for version in (str(contract.number), UNKNOWN_VERSION):
                for outcome in Outcome:
                    self._series(Metric.RECORDS, contract.name, version, outcome)
            for cause in _initial_causes(contract):
                self._series(Metric.VIOLATIONS, contract.name, *cause)
            self._add_readings(Checks(contract).zeros())
        if shadow is not None:
            for shadow_outcome in ShadowOutcome:
                self._series(Metric.SHADOW_RECORDS, shadow.name, str(shadow.number), shadow_outcome)
        # Versions come oldest first, so the newest sets the budget.
        self._show(Metric.BUDGET, {(contract.name,): quarantine_budget(contract.quality) for contract in contracts})
        # The gauge of a removed freshness check is dropped, or its data would seem to get older for ever.
        in_force = {CheckId(contract.name, check.name) for contract in contracts for check in contract.quality}
        self._newest = {check: seconds for check, seconds in self._newest.items() if check in in_force}
        self._show(Metric.QUALITY_NEWEST, self._newest)

    def condition_changed(self, condition: Condition) -> None:
        self._series(Metric.RELOAD_FAILED).set(bool(condition.reload_failure))
        self._series(Metric.BREAKER_OPEN).set(condition.breaker_open)
        self._series(Metric.UNIQUENESS_KEYS).set(condition.keys)
        self._series(Metric.HELD).set(condition.held)
        self._show(Metric.OLDEST_HELD, {(): condition.oldest_held_ms / 1000} if condition.oldest_held_ms else {})
        self._show(Metric.QUALITY_NOT_RUN, {check: bool(reason) for check, reason in condition.not_run.items()})

    def state_changed(self, state: State, reason: str) -> None:
        self._liveness.enter(state)
        for candidate in State:
            self._series(Metric.STATE, candidate).set(candidate is state)

    def heartbeat(self) -> None:
        self._liveness.beat()

    def committed(self, report: BatchReport) -> None:
        for labels, count in report.records.items():
            self._series(Metric.RECORDS, *labels).inc(count)
        for cause, count in report.violations.items():
            self._series(Metric.VIOLATIONS, *cause).inc(count)
        for shadow_labels, count in report.shadow_records.items():
            self._series(Metric.SHADOW_RECORDS, *shadow_labels).inc(count)
        for cause, count in report.shadow_violations.items():
            self._series(Metric.SHADOW_VIOLATIONS, *cause).inc(count)
        self._add_readings(report.readings)
        self._series(Metric.BYTES).inc(report.value_bytes)
        self._series(Metric.OMITTED).inc(report.omitted)
        self._series(Metric.BATCH_DURATION).observe(report.batch_seconds)
        self._series(Metric.COMMIT_DURATION).observe(report.commit_seconds)
        if report.last_record_ms is not None:
            self._series(Metric.LAST_RECORD).set(report.last_record_ms / 1000)

    def aborted(self) -> None:
        self._series(Metric.ABORTS).inc()

    def lag_measured(self, lag: Mapping[int, int]) -> None:
        # A revoked partition is dropped, since its new owner reports it and a sum would count it twice.
        self._show(Metric.LAG, {(str(partition),): offsets for partition, offsets in lag.items()})

    def close(self) -> None:
        """Removes the series of a stream that the process no longer has."""
        self._metrics.show_contracts(self._stream, ())
        for metric, labels in list(self._labels):
            self._metrics.families[metric].remove(self._stream, *labels)

    def expiry_measured(self, seconds: float | None) -> None:
        """Sets when the oldest open quarantined record may expire. The thread that watches expiry calls this."""
        self._show(Metric.QUARANTINE_EXPIRY, {} if seconds is None else {(): seconds})

    def _add_readings(self, readings: Readings) -> None:
        for (total, check, labels), amount in readings.totals.items():
            self._series(_TOTALS[total], *check, *labels).inc(amount)
        for check, seconds in readings.newest.items():
            self._newest[check] = max(seconds, self._newest.get(check, seconds))
        self._show(Metric.QUALITY_NEWEST, self._newest)

    def _show(self, metric: Metric, values: Mapping[Any, float]) -> None:
        """Sets a gauge's series by their labels after `stream`, and removes those that are no longer given."""
        for labels, value in values.items():
            self._series(metric, *labels).set(value)
        for labels in self._shown.get(metric, set()) - values.keys():
            self._metrics.families[metric].remove(self._stream, *labels)
        self._shown[metric] = set(values)

    def _series(self, metric: Metric, *labels: str) -> Any:
        self._labels.add((metric, labels))
        return self._metrics.families[metric].labels(self._stream, *labels)


def _initial_causes(contract: Contract) -> Iterator[tuple[str, ...]]:
    """Lists the violation series that start at zero. One for every code and field would be thousands of idle series."""
    version = str(contract.number)
    yield UNKNOWN_VERSION, Code.UNKNOWN_VERSION, "", "", "error"
    yield version, Code.MALFORMED, "", "", "error"
    for rule in contract.rules:
        yield version, Code.RULE, "", rule.name, rule.severity
