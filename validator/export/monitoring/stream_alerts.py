"""The alerts about a stream as a whole. Their metrics name no contract, so their queries give only `stream`."""

from collections.abc import Iterator
from datetime import timedelta

from validator.contract.timestamps import format_duration
from validator.export.monitoring.alert import COUNT, SHARE, STREAM, TIME, Alert, Concern
from validator.export.monitoring.metrics import FAILED, lag
from validator.export.monitoring.promql import Series, lines
from validator.verdict import Severity

_MINUTE, _HOUR = timedelta(minutes=1), timedelta(hours=1)
# Transaction markers take offsets too, so an idle stream may stay a few behind.
_NO_BACKLOG = 100


def _of_stream(metric: str) -> Series:
    return Series(metric, "stream")


_RECORDS = _of_stream("validator_records_total")
_STATE = _of_stream("validator_stream_state")


def stream_alerts(longest_silence: timedelta) -> Iterator[Alert]:
    yield from _about_the_traffic(longest_silence)
    yield from _about_progress()
    yield from _about_losses()


def _about_the_traffic(longest_silence: timedelta) -> Iterator[Alert]:
    untyped = _RECORDS.having(contract="unknown").matching(FAILED)
    yield Alert(
        name="ValidatorUnknownContract",
        query=lines(untyped.increase(5 * _MINUTE), f"/ {_RECORDS.increase(5 * _MINUTE)}", "> 0.01"),
        summary=f"{STREAM}: in 5m, {SHARE} of the records were of none of the stream's types.",
        severity=Severity.ERROR,
        concern=Concern.DATA,
    )
    yield Alert(
        name="ValidatorStreamSilent",
        query=lines(
            f"{_RECORDS.increase(longest_silence)} == 0",
            f"and {_RECORDS.existed(longest_silence)}",
            # With a backlog the producer is not to blame.
            f"unless {lag()} > {_NO_BACKLOG}",
        ),
        summary=f"{STREAM}: no record has arrived for {format_duration(longest_silence)}.",
        severity=Severity.WARNING,
        concern=Concern.DATA,
    )


def _about_progress() -> Iterator[Alert]:
    yield Alert(
        name="ValidatorLag",
        query=lines(f"{lag()} > {_NO_BACKLOG}", f"> {_RECORDS.increase(5 * _MINUTE)}"),
        hold=10 * _MINUTE,
        summary=f"{STREAM}: the gate is {COUNT} offsets behind, which is more than it handles in 5m.",
        severity=Severity.WARNING,
        concern=Concern.GATE,
    )
    yield Alert(
        name="ValidatorGatePaused",
        query=f"{_STATE.having(state='paused').across('max')} == 1",
        hold=5 * _MINUTE,
        summary=f"{STREAM}: records have been held back for 5m. The gate's log gives the reason.",
        severity=Severity.ERROR,
        concern=Concern.GATE,
    )
    idle = _STATE.matching('state=~"starting|recovering|failed"')
    yield Alert(
        name="ValidatorGateStuck",
        query=lines(f"{idle.across('max')} == 1", f"or {_of_stream('validator_stream_stuck').across('max')} == 1"),
        hold=5 * _MINUTE,
        summary=f"{STREAM}: a replica has been out of action for 5m. Its /healthz gives its state.",
        severity=Severity.ERROR,
        concern=Concern.GATE,
    )
    yield Alert(
        name="ValidatorReloadFailed",
        query=f"{_of_stream('validator_reload_failed').across('max')} == 1",
        hold=5 * _MINUTE,
        summary=f"{STREAM}: the contracts cannot be reloaded, so the last good ones still judge.",
        severity=Severity.WARNING,
        concern=Concern.GATE,
    )


def _about_losses() -> Iterator[Alert]:
    yield Alert(
        name="ValidatorPartsOmitted",
        query=f"{_of_stream('validator_omitted_records_total').increase(_HOUR)} > 0",
        summary=f"{STREAM}: in 1h, about {COUNT} records were quarantined without their key, value or headers.",
        severity=Severity.ERROR,
        concern=Concern.GATE,
    )
    expiry = _of_stream("validator_quarantine_expiry_timestamp_seconds").across("min")
    yield Alert(
        name="ValidatorQuarantineExpiring",
        query=f"clamp_min({expiry} - time(), 0) < 24 * 3600",
        summary=f"{STREAM}: retention may remove an open quarantined record in {TIME}.",
        severity=Severity.WARNING,
        concern=Concern.DATA,
    )
