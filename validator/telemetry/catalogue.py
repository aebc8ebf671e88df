"""Declares every metric. After a change here, run `python -m deploy.generate` to update docs/reference/metrics.md."""

from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Literal

_Kind = Literal["counter", "gauge", "histogram"]


@dataclass(frozen=True)
class Definition:
    kind: _Kind
    name: str
    meaning: str
    labels: tuple[str, ...]


def _per_stream(kind: _Kind, name: str, meaning: str, labels: tuple[str, ...] = ()) -> Definition:
    return Definition(kind, name, meaning, ("stream", *labels))


_counter = partial(_per_stream, "counter")
_gauge = partial(_per_stream, "gauge")
_histogram = partial(_per_stream, "histogram")

_OUTCOME = ("contract", "version", "outcome")
_CAUSE = ("contract", "version", "code", "field", "rule", "severity")
_CHECK = ("contract", "check")


class Metric(Enum):
    RECORDS = _counter("validator_records_total", "Committed records, by what became of them.", _OUTCOME)
    VIOLATIONS = _counter("validator_violations_total", "Violations in committed records.", _CAUSE)
    BYTES = _counter("validator_bytes_total", "Size of the committed records' values.")
    OMITTED = _counter(
        "validator_omitted_records_total", "Quarantined records whose key, value or headers could not be copied."
    )
    ABORTS = _counter("validator_aborts_total", "Batches that were aborted, to be read again.")
    BATCH_DURATION = _histogram("validator_batch_duration_seconds", "Time to validate, write and commit one batch.")
    COMMIT_DURATION = _histogram("validator_commit_duration_seconds", "The part of that time spent on the commit.")
    LAST_RECORD = _gauge(
        "validator_last_record_timestamp_seconds",
        "Kafka timestamp of the newest record in the last committed batch. Absent until there is one.",
    )
    LAG = _gauge(
        "validator_consumer_lag", "Offsets still to read in each partition that this process owns.", ("partition",)
    )
    STATE = _gauge("validator_stream_state", "1 for the stream's present state.", ("state",))
    CONTRACT_INFO = Definition(
        "gauge",
        "validator_contract_info",
        "1 for each contract version in force.",
        ("contract", "version", "owner"),
    )
    STUCK = _gauge("validator_stream_stuck", "1 while the stream's loop is stuck.")
    BUDGET = _gauge(
        "validator_quarantine_budget",
        "The share of records that may fail: the newest version's lowest quarantine_rate, else 0.01.",
        ("contract",),
    )
    RELOAD_FAILED = _gauge(
        "validator_reload_failed",
        "1 while the latest reload of the contracts has failed.",
    )
    WITHOUT_CONTRACT = _gauge(
        "validator_topic_without_contract",
        "1 for a pattern's topic that has no contract yet, and so no other series.",
        ("contract",),
    )
    SETTINGS_NOT_APPLIED = Definition(
        "gauge",
        "validator_settings_not_applied",
        "1 while the settings file cannot be used (reason broken), or has a change that needs a restart (restart).",
        ("reason",),
    )
    BREAKER_OPEN = _gauge("validator_breaker_open", "1 while the breaker holds the stream.")
    QUARANTINE_EXPIRY = _gauge(
        "validator_quarantine_expiry_timestamp_seconds",
        "When retention may remove the oldest open quarantined record. Absent while there is none.",
    )
    HELD = _gauge(
        "validator_held_records",
        "Records held behind an earlier one of their key, in this process's partitions.",
    )
    OLDEST_HELD = _gauge(
        "validator_oldest_held_timestamp_seconds", "When the oldest of those was held. Absent while there is none."
    )
    QUALITY_CHECKED = _counter(
        "validator_quality_checked_total",
        "What a check has looked at: events for row_count and completeness, otherwise values that are not null.",
        _CHECK,
    )
    QUALITY_FAILED = _counter(
        "validator_quality_failed_total",
        "Of those, the missing values (completeness), repeats (uniqueness) or orphans (referential_integrity).",
        _CHECK,
    )
    QUALITY_NEWEST = _gauge(
        "validator_quality_newest_timestamp_seconds",
        "The newest time in a freshness check's column, never later than its arrival. Absent until there is one.",
        _CHECK,
    )
    QUALITY_SUM = _counter(
        "validator_quality_sum_total",
        "For z_score: the sum of the positive values, and the size of the sum of the negative ones.",
        (*_CHECK, "sign"),
    )
    QUALITY_SQUARES = _counter(
        "validator_quality_squares_total", "For z_score: the sum of the values' squares.", _CHECK
    )
    QUALITY_VALUES = _counter(
        "validator_quality_values_total",
        "For shares: how often each value that the check lists was seen.",
        (*_CHECK, "value"),
    )
    QUALITY_NOT_RUN = _gauge(
        "validator_quality_not_run",
        "1 while a referential_integrity check has no table.",
        _CHECK,
    )
    UNIQUENESS_KEYS = _gauge(
        "validator_uniqueness_keys", "Keys that the uniqueness checks hold, in memory and on disk."
    )
    SHADOW_RECORDS = _counter(
        "validator_shadow_records_total",
        "Committed records, by the shadow contract's verdict.",
        _OUTCOME,
    )
    SHADOW_VIOLATIONS = _counter(
        "validator_shadow_violations_total", "Violations of the shadow contract in committed records.", _CAUSE
    )
