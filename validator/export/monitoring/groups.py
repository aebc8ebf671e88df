"""Defines the alerts of one contract and the default alerts, and labels each with its contract and owner."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from validator.contract.model import Contract
from validator.contract.quality import Freshness, QuarantineRate, RowCount, is_too_long, why_unwatched
from validator.contract.timestamps import format_duration
from validator.export.files import read_histories
from validator.export.monitoring.alert import COUNT, SHARE, STREAM, TIME, Alert, Concern, Group
from validator.export.monitoring.promql import FAILED, Scope, Series, bracketed, lag, lines, quoted
from validator.export.monitoring.quality_alerts import CheckAlerts
from validator.settings.model import Connection
from validator.verdict import Severity

# This series is recorded for each contract that has its own rules. The defaults skip those, so nothing fires twice.
HAS_OWN_ALERTS = "contract:validator_own_alerts:info"

_MINUTE, _HOUR, _DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
# Transaction markers take offsets too, so an idle stream may stay a few behind.
_NO_BACKLOG = 100
_RECORDS, _STATE = Series("validator_records_total"), Series("validator_stream_state")


def alert_groups(path: str | None, connection: Connection | None) -> tuple[list[Group], list[str]]:
    """Returns the alerts of the contracts at `path`, or else the defaults, and the checks that no alert can watch."""
    if path is None:
        return [_default_group(), _sidecar_group(), _ungated_group()], []
    contracts = [history.newest for history in read_histories(path, connection).values()]
    losses = [
        f"check '{check.name}' of {contract.name}: {reason}"
        for contract in contracts
        for check in contract.quality
        if check.severity is not Severity.INFO and (reason := why_unwatched(check))
    ]
    return [*map(_contract_group, contracts), _sidecar_group(), _ungated_group()], losses


def _contract_group(contract: Contract) -> Group:
    scope = Scope((f"contract={quoted(contract.name)}",))
    checks = [check for check in contract.quality if check.severity is not Severity.INFO]
    alerts = [alert for check in checks if not is_too_long(check) for alert in CheckAlerts(check, scope)]
    if not any(isinstance(check, QuarantineRate) for check in contract.quality):
        alerts.insert(0, _quarantine_rate(scope, "0.01", "The budget is 1%."))
    alerts += [_warning_rate(scope), _gate_absent(scope.series("validator_contract_info", "contract"))]
    # Every stream has these series from its start, so they tell which streams carry the contract.
    streams = scope.series("validator_records_total", "stream").across("group")
    for alert in _stream_alerts(_longest_silence(contract)):
        alerts.append(replace(alert, query=lines(bracketed(alert.query), f"and {streams}")))
    about = {"contract": contract.name} | ({"owner": contract.owner.team} if contract.owner else {})
    labelled = tuple(replace(alert, about={**about, **alert.about}) for alert in alerts)
    return Group(f"validator.{contract.name}", labelled, contract.name)


def _default_group() -> Group:
    """Builds the alerts that serve any contract, by reading its owner and budget from the gate's metrics."""
    unless = f"unless on (contract) {HAS_OWN_ALERTS}"
    alerts = (replace(alert, query=lines(bracketed(alert.query), unless)) for alert in _default_alerts())
    return Group("validator", tuple(alerts))


def _sidecar_group() -> Group:
    """Every export has this group, because a sidecar whose gate has never started reports no contract."""
    down = f"{Series('validator_sidecar_up', 'gate').across('min')} == 0"
    # A gate that fails soon after each start is up at some scrapes.
    failing = f"{Series('validator_sidecar_failures_total', 'gate').increase(15 * _MINUTE)} >= 3"
    alert = Alert(
        name="ValidatorSidecarDown",
        query=lines(down, f"or {failing}"),
        hold=5 * _MINUTE,
        summary="{{ .Labels.gate }}: the sidecar's gate has been down for 5m, or keeps failing.",
        severity=Severity.ERROR,
        concern=Concern.GATE,
    )
    return Group("sidecars.validator", (alert,))


def _ungated_group() -> Group:
    """Every export has this group too, because a stream that has no usable contract reports none."""
    waiting = Series("validator_topic_without_contract", "stream, contract").across("max")
    halted = _STATE.matching('state=~"paused|failed"').across("max")
    alerts = (
        Alert(
            name="ValidatorContractMissing",
            query=f"{waiting} == 1",
            hold=15 * _MINUTE,
            summary=f"{STREAM}: the topic has not been gated for 15m, because its contract does not exist.",
            severity=Severity.WARNING,
            concern=Concern.GATE,
        ),
        Alert(
            name="ValidatorContractBroken",
            query=lines(f"{halted} == 1", f"unless {_RECORDS.across('group')}"),
            hold=5 * _MINUTE,
            summary=f"{STREAM}: the stream has not started for 5m, because it has no contract that it can use.",
            severity=Severity.ERROR,
            concern=Concern.GATE,
        ),
        Alert(
            name="ValidatorSettingsNotApplied",
            query=f"{Series('validator_settings_not_applied', 'job, reason').across('max')} == 1",
            hold=15 * _MINUTE,
            summary="{{ .Labels.job }}: a change to the settings file has not taken effect for 15m.",
            severity=Severity.WARNING,
            concern=Concern.GATE,
        ),
    )
    return Group("ungated.validator", alerts)


def _default_alerts() -> Iterator[Alert]:
    scope = Scope(('contract!="unknown"',))
    # While a change of owner rolls out, one version has two owners, and a join needs exactly one.
    owners = lines(
        "validator_records_total",
        "* on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)",
    )
    owned = f"group by (stream, contract, owner) {bracketed(owners)}"

    def with_owner(alert: Alert, on: str) -> Alert:
        return replace(alert, query=lines(bracketed(alert.query), f"* on ({on}) group_right () {owned}"))

    rate = _quarantine_rate(scope, scope.budget, "That is over the contract's budget.")
    for alert in (rate, _warning_rate(scope), _checks_not_run()):
        yield with_owner(alert, "stream, contract")
    yield _gate_absent(Series("validator_contract_info", "contract, owner"))
    for alert in _stream_alerts(_HOUR):
        yield with_owner(alert, "stream")


def _quarantine_rate(scope: Scope, budget: str, remark: str) -> Alert:
    return Alert(
        name="ValidatorQuarantineRate",
        query=lines(scope.failure_rate(5 * _MINUTE), f"> {budget}"),
        summary=f"{STREAM}: in 5m, {SHARE} of the records failed. {remark}",
        severity=Severity.ERROR,
        concern=Concern.DATA,
    )


def _warning_rate(scope: Scope) -> Alert:
    warnings = scope.series("validator_violations_total").having(severity="warning")
    return Alert(
        name="ValidatorWarningRate",
        query=lines(f"100 * {warnings.increase(_HOUR)}", f"/ {scope.records.increase(_HOUR)}", "> 1"),
        summary=f"{STREAM}: in 1h, there were {COUNT} violations of severity warning for each 100 records.",
        severity=Severity.WARNING,
        concern=Concern.DATA,
    )


def _checks_not_run() -> Alert:
    not_run = Series("validator_quality_not_run", "stream, contract, check").across("max")
    return Alert(
        name="ValidatorCheckNotRun",
        query=f"sum by (stream, contract) ({not_run}) > 0",
        hold=5 * _MINUTE,
        summary=f"{STREAM}: {COUNT} of the referential checks cannot read their table.",
        severity=Severity.WARNING,
        concern=Concern.GATE,
    )


def _gate_absent(info: Series) -> Alert:
    """Avoids `absent()`, which would fire for ever for a contract that is only audited or referred to."""
    return Alert(
        name="ValidatorGateAbsent",
        query=lines(info.over("group", "last_over_time", _DAY), f"unless on (contract) {info}"),
        hold=5 * _MINUTE,
        summary="{{ .Labels.contract }}: no gate has reported on this contract for 5m.",
        severity=Severity.ERROR,
        concern=Concern.GATE,
    )


def _longest_silence(contract: Contract) -> timedelta:
    """A contract that promises its events only once a day may be silent for a day."""
    checks = [check for check in contract.quality if not is_too_long(check)]
    ages = (check.max_age for check in checks if isinstance(check, Freshness))
    windows = (check.window or _HOUR for check in checks if isinstance(check, RowCount) and check.min)
    return max(_HOUR, min((*ages, *windows), default=_HOUR))


def _stream_alerts(longest_silence: timedelta) -> Iterator[Alert]:
    """Yields the alerts about a whole stream. Their metrics name no contract, so their queries give only `stream`."""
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
        query=lines(f"{idle.across('max')} == 1", f"or {Series('validator_stream_stuck').across('max')} == 1"),
        hold=5 * _MINUTE,
        summary=f"{STREAM}: a replica has been out of action for 5m. Its /healthz gives its state.",
        severity=Severity.ERROR,
        concern=Concern.GATE,
    )
    yield Alert(
        name="ValidatorReloadFailed",
        query=f"{Series('validator_reload_failed').across('max')} == 1",
        hold=5 * _MINUTE,
        summary=f"{STREAM}: the contracts cannot be reloaded, so the last good ones stay in use.",
        severity=Severity.WARNING,
        concern=Concern.GATE,
    )
    yield Alert(
        name="ValidatorPartsOmitted",
        query=f"{Series('validator_omitted_records_total').increase(_HOUR)} > 0",
        summary=f"{STREAM}: in 1h, about {COUNT} records were quarantined without their key, value or headers.",
        severity=Severity.ERROR,
        concern=Concern.GATE,
    )
    held_since = Series("validator_oldest_held_timestamp_seconds").across("min")
    yield Alert(
        name="ValidatorRecordsHeld",
        query=f"time() - {held_since} > 15 * 60",
        summary=f"{STREAM}: a valid record has waited {TIME} behind a quarantined record of its key.",
        severity=Severity.WARNING,
        concern=Concern.DATA,
    )
    expiry = Series("validator_quarantine_expiry_timestamp_seconds").across("min")
    yield Alert(
        name="ValidatorQuarantineExpiring",
        query=f"clamp_min({expiry} - time(), 0) < 24 * 3600",
        summary=f"{STREAM}: retention may remove an open quarantined record in {TIME}.",
        severity=Severity.WARNING,
        concern=Concern.DATA,
    )
