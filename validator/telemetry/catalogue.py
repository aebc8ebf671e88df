"""Declares every metric. After a change here, run `python -m deploy.generate` to update docs/metrics.md."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal


@dataclass(frozen=True)
class Definition:
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    labels: tuple[str, ...]
    meaning: str


_CHECK = ("stream", "contract", "check")


class Metric(Enum):
    RECORDS = Definition(
        "validator_records_total",
        "counter",
        ("stream", "contract", "version", "outcome"),
        "Committed records, by what became of them.",
    )
    VIOLATIONS = Definition(
        "validator_violations_total",
        "counter",
        ("stream", "contract", "version", "code", "field", "rule", "severity"),
        "Violations in committed records. One record can have several.",
    )
    BYTES = Definition("validator_bytes_total", "counter", ("stream",), "Size of the committed records' values.")
    OMITTED = Definition(
        "validator_omitted_records_total",
        "counter",
        ("stream",),
        "Quarantined records whose key, value or headers could not be copied.",
    )
    ABORTS = Definition(
        "validator_aborts_total", "counter", ("stream",), "Batches that were aborted, to be read again."
    )
    BATCH_DURATION = Definition(
        "validator_batch_duration_seconds", "histogram", ("stream",), "Time to validate, write and commit one batch."
    )
    COMMIT_DURATION = Definition(
        "validator_commit_duration_seconds", "histogram", ("stream",), "The part of that time spent on the commit."
    )
    LAST_RECORD = Definition(
        "validator_last_record_timestamp_seconds",
        "gauge",
        ("stream",),
        "Kafka timestamp of the newest record in the last committed batch. Absent until there is one.",
    )
    LAG = Definition(
        "validator_consumer_lag",
        "gauge",
        ("stream", "partition"),
        "Offsets still to read in each partition that this process owns.",
    )
    STATE = Definition(
        "validator_stream_state", "gauge", ("stream", "state"), "1 for the stream's present state, 0 for the others."
    )
    CONTRACT_INFO = Definition(
        "validator_contract_info",
        "gauge",
        ("contract", "version", "owner"),
        "1 for each contract version that a record may be validated against.",
    )
    STUCK = Definition(
        "validator_stream_stuck", "gauge", ("stream",), "1 while the stream's loop is stuck, and /healthz says so."
    )
    BUDGET = Definition(
        "validator_quarantine_budget",
        "gauge",
        ("stream", "contract"),
        "The share of records that may fail: the newest version's lowest quarantine_rate, else 0.01.",
    )
    RELOAD_FAILED = Definition(
        "validator_reload_failed",
        "gauge",
        ("stream",),
        "1 while the latest reload of the contracts has failed, and the last good ones stay in use.",
    )
    BREAKER_OPEN = Definition("validator_breaker_open", "gauge", ("stream",), "1 while the breaker holds the stream.")
    QUARANTINE_EXPIRY = Definition(
        "validator_quarantine_expiry_timestamp_seconds",
        "gauge",
        ("stream",),
        "When retention may remove the oldest open quarantined record. Absent while there is none.",
    )
    QUALITY_CHECKED = Definition(
        "validator_quality_checked_total",
        "counter",
        _CHECK,
        "What a check has looked at: events for row_count and completeness, otherwise values that are not null.",
    )
    QUALITY_FAILED = Definition(
        "validator_quality_failed_total",
        "counter",
        _CHECK,
        "Of those, the missing values (completeness), repeats (uniqueness) or orphans (referential_integrity).",
    )
    QUALITY_NEWEST = Definition(
        "validator_quality_newest_timestamp_seconds",
        "gauge",
        _CHECK,
        "The newest time in a freshness check's column, never later than its arrival. Absent until there is one.",
    )
    QUALITY_SUM = Definition(
        "validator_quality_sum_total",
        "counter",
        (*_CHECK, "sign"),
        "For z_score: the sum of the positive values, and the size of the sum of the negative ones.",
    )
    QUALITY_SQUARES = Definition(
        "validator_quality_squares_total", "counter", _CHECK, "For z_score: the sum of the values' squares."
    )
    QUALITY_VALUES = Definition(
        "validator_quality_values_total",
        "counter",
        (*_CHECK, "value"),
        "For shares: how often each value that the check lists was seen.",
    )
    QUALITY_NOT_RUN = Definition(
        "validator_quality_not_run",
        "gauge",
        _CHECK,
        "1 while a referential_integrity check has no table to look in, otherwise 0.",
    )
    UNIQUENESS_KEYS = Definition(
        "validator_uniqueness_keys",
        "gauge",
        ("stream",),
        "Keys that the uniqueness checks hold, in memory and on disk.",
    )
    SHADOW_RECORDS = Definition(
        "validator_shadow_records_total",
        "counter",
        ("stream", "contract", "version", "outcome"),
        "Committed records, by what the shadow contract would have done with them.",
    )
    SHADOW_VIOLATIONS = Definition(
        "validator_shadow_violations_total",
        "counter",
        ("stream", "contract", "version", "code", "field", "rule", "severity"),
        "Violations of the shadow contract in committed records.",
    )
