"""Turns what the gate reports into Prometheus metrics. They are updated once a batch, not for each record."""

import threading
from collections.abc import Iterator, Mapping, Sequence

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
        self.counters: dict[Metric, Counter] = {}
        self.gauges: dict[Metric, Gauge] = {}
        self.histograms: dict[Metric, Histogram] = {}
        for metric in Metric:
            described = metric.value.name, metric.value.meaning, metric.value.labels
            match metric.value.kind:
                case "counter":
                    self.counters[metric] = Counter(*described, registry=self.registry)
                case "gauge":
                    self.gauges[metric] = Gauge(*described, registry=self.registry)
                case "histogram":
                    self.histograms[metric] = Histogram(*described, registry=self.registry, buckets=_DURATION_BUCKETS)
        self._in_force: dict[str, set[tuple[str, str, str]]] = {}
        self._in_force_lock = threading.Lock()

    def show_contracts(self, stream: str, contracts: Sequence[Contract]) -> None:
        """Sets `validator_contract_info`. Streams share its series, so a version stays while any stream uses it."""
        info = self.gauges[Metric.CONTRACT_INFO]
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
        self._partitions: set[int] = set()
        self._budgets: dict[str, float] = {}
        self._newest: dict[CheckId, float] = {}
        self._condition = Condition()
        # Prometheus cannot see the rise of a series whose first sample is already above zero.
        for metric in (Metric.BYTES, Metric.OMITTED, Metric.ABORTS):
            self._counter(metric)
        if has_types:
            for outcome in Outcome:
                self._counter(Metric.RECORDS, UNKNOWN_CONTRACT, UNKNOWN_VERSION, outcome)
            self._counter(Metric.VIOLATIONS, UNKNOWN_CONTRACT, UNKNOWN_VERSION, Code.UNKNOWN_CONTRACT, "", "", "error")
        self._batch_duration = metrics.histograms[Metric.BATCH_DURATION].labels(stream)
        self._commit_duration = metrics.histograms[Metric.COMMIT_DURATION].labels(stream)
        self._gauge(Metric.STUCK).set_function(lambda: liveness.stuck)
        self.state_changed(State.STARTING, "")
        self.condition_changed(self._condition)

    def contracts_in_force(self, contracts: Sequence[Contract], shadow: Contract | None = None) -> None:
        self._metrics.show_contracts(self._stream, contracts)
        for contract in contracts:
            for version in (str(contract.number), UNKNOWN_VERSION):
                for outcome in Outcome:
                    self._counter(Metric.RECORDS, contract.name, version, outcome)
            for cause in _initial_causes(contract):
                self._counter(Metric.VIOLATIONS, contract.name, *cause)
            self._add_readings(Checks(contract).zeros())
        if shadow is not None:
            for shadow_outcome in ShadowOutcome:
                self._counter(Metric.SHADOW_RECORDS, shadow.name, str(shadow.number), shadow_outcome)
        self._show_budgets(contracts)
        # The gauge of a removed freshness check is dropped, or its data would seem to get older for ever.
        in_force = {CheckId(contract.name, check.name) for contract in contracts for check in contract.quality}
        for check in self._newest.keys() - in_force:
            self._metrics.gauges[Metric.QUALITY_NEWEST].remove(self._stream, *check)
            del self._newest[check]

    def condition_changed(self, condition: Condition) -> None:
        before, self._condition = self._condition, condition
        self._gauge(Metric.RELOAD_FAILED).set(bool(condition.reload_failure))
        self._gauge(Metric.BREAKER_OPEN).set(condition.breaker_open)
        self._gauge(Metric.UNIQUENESS_KEYS).set(condition.keys)
        for check, reason in condition.not_run.items():
            self._gauge(Metric.QUALITY_NOT_RUN, *check).set(bool(reason))
        for check in before.not_run.keys() - condition.not_run.keys():
            self._metrics.gauges[Metric.QUALITY_NOT_RUN].remove(self._stream, *check)

    def state_changed(self, state: State, reason: str) -> None:
        self._liveness.enter(state)
        for candidate in State:
            self._gauge(Metric.STATE, candidate).set(candidate is state)

    def heartbeat(self) -> None:
        self._liveness.beat()

    def committed(self, report: BatchReport) -> None:
        for labels, count in report.records.items():
            self._counter(Metric.RECORDS, *labels).inc(count)
        for cause, count in report.violations.items():
            self._counter(Metric.VIOLATIONS, *cause).inc(count)
        for shadow_labels, count in report.shadow_records.items():
            self._counter(Metric.SHADOW_RECORDS, *shadow_labels).inc(count)
        for cause, count in report.shadow_violations.items():
            self._counter(Metric.SHADOW_VIOLATIONS, *cause).inc(count)
        self._add_readings(report.readings)
        self._counter(Metric.BYTES).inc(report.value_bytes)
        self._counter(Metric.OMITTED).inc(report.omitted)
        self._batch_duration.observe(report.batch_seconds)
        self._commit_duration.observe(report.commit_seconds)
        if report.last_record_ms is not None:
            self._gauge(Metric.LAST_RECORD).set(report.last_record_ms / 1000)

    def aborted(self) -> None:
        self._counter(Metric.ABORTS).inc()

    def lag_measured(self, lag: Mapping[int, int]) -> None:
        for partition, offsets in lag.items():
            self._gauge(Metric.LAG, str(partition)).set(offsets)
        # A revoked partition is dropped, since its new owner reports it and a sum would count it twice.
        for partition in self._partitions - lag.keys():
            self._metrics.gauges[Metric.LAG].remove(self._stream, str(partition))
        self._partitions = set(lag)

    def expiry_measured(self, seconds: float | None) -> None:
        """Sets when the oldest open quarantined record may expire. The thread that watches expiry calls this."""
        if seconds is None:
            self._metrics.gauges[Metric.QUARANTINE_EXPIRY].remove(self._stream)
        else:
            self._gauge(Metric.QUARANTINE_EXPIRY).set(seconds)

    def _show_budgets(self, contracts: Sequence[Contract]) -> None:
        # Versions come oldest first, so the newest sets the budget.
        before, self._budgets = self._budgets, {it.name: quarantine_budget(it.quality) for it in contracts}
        for name, budget in self._budgets.items():
            self._gauge(Metric.BUDGET, name).set(budget)
        for name in before.keys() - self._budgets.keys():
            self._metrics.gauges[Metric.BUDGET].remove(self._stream, name)

    def _add_readings(self, readings: Readings) -> None:
        for (total, check, labels), amount in readings.totals.items():
            self._counter(_TOTALS[total], *check, *labels).inc(amount)
        for check, seconds in readings.newest.items():
            self._newest[check] = max(seconds, self._newest.get(check, seconds))
            self._gauge(Metric.QUALITY_NEWEST, *check).set(self._newest[check])

    def _counter(self, metric: Metric, *labels: str) -> Counter:
        return self._metrics.counters[metric].labels(self._stream, *labels)

    def _gauge(self, metric: Metric, *labels: str) -> Gauge:
        return self._metrics.gauges[metric].labels(self._stream, *labels)


def _initial_causes(contract: Contract) -> Iterator[tuple[str, ...]]:
    """Lists the violation series that start at zero. One for every code and field would be thousands of idle series."""
    version = str(contract.number)
    yield UNKNOWN_VERSION, Code.UNKNOWN_VERSION, "", "", "error"
    yield version, Code.MALFORMED, "", "", "error"
    for rule in contract.rules:
        yield version, Code.RULE, "", rule.name, rule.severity
