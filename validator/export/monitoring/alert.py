"""An alert in terms that Prometheus and Grafana share, and the advice that each alert carries."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum

from validator.export.monitoring.promql import verbatim
from validator.verdict import Severity

_SUMMARY = "Run `validator quarantine summary` with the gate's settings"
_NOT_THE_GATE = "Rule out gate lag and a high quarantine rate first."

# Each alert says what to do, since whoever is paged may not have the manual at hand.
ADVICE = {
    "ValidatorQuarantineRate": (
        f"Consumers are missing these records, unless the gate only observes. {_SUMMARY} for the cause and the "
        "producer. Fix the producer or the contract, then run `validator quarantine replay`."
    ),
    "ValidatorUnknownContract": (
        "Run `validator quarantine show --code unknown_contract` with the gate's settings. Add the type to the "
        "stream's `types` or fix the producer, then run `validator quarantine replay`."
    ),
    "ValidatorWarningRate": (
        "These records were delivered. The labels of validator_violations_total name the field or rule. Fix the "
        "producer, or lower the severity to `info`."
    ),
    "ValidatorStreamSilent": "The gate has no backlog. Check that the producer runs and writes to the source topic.",
    "ValidatorFreshness": f"{_NOT_THE_GATE} Then check whether the producer has stopped or sends old events.",
    "ValidatorRowCountLow": f"{_NOT_THE_GATE} Then look for a producer, or a part of its input, that has stopped.",
    "ValidatorRowCountHigh": (
        "Look for a retry loop, a backfill or a load test, and warn consumers that they may count events twice."
    ),
    "ValidatorRowCountChange": (
        "If there are too few events, look for gate lag, quarantined records or a stopped producer. If there are too "
        "many, look for a retry loop or a backfill. If traffic follows the time of day, make the window 24h."
    ),
    "ValidatorCompleteness": (
        "Consumers have received these events. Find the producer's release or the kind of event that leaves the "
        "field out. If the field must always be there, make it `required`."
    ),
    "ValidatorUniqueness": (
        f"Look for a producer that retries without idempotence or sends old events again. {_SUMMARY} to see any "
        "repeats that were quarantined, and discard them once you know that they are repeats."
    ),
    "ValidatorReferentialIntegrity": (
        "If the other table is only late, run `validator quarantine replay` once it has caught up. If the check's "
        "severity is `warning`, consumers have received these records."
    ),
    "ValidatorMeanShift": (
        "Ask the producer whether a unit, a currency or a default has changed. The alert ends when the new values "
        "enter the baseline, even if they are wrong."
    ),
    "ValidatorShare": (
        "Look for a producer that has begun to send a default value, or has stopped sending one kind of event. If "
        "the business has changed, change the range in the contract."
    ),
    "ValidatorCheckNotRun": (
        "If a table cannot be read, the gate's log gives the reason: restore its source, or correct `references`. "
        "If the metrics do not go back far enough, raise Prometheus's retention or shorten `baseline`."
    ),
    "ValidatorLag": (
        "If the replicas are busy, add more, up to one for each partition. If they are idle, look for a paused "
        "stream or a producer's open transaction. Act before the source topic's retention overtakes the gate."
    ),
    "ValidatorGatePaused": (
        "The gate's log names what it waits for, such as a schema registry, a reference table or a topic's "
        "setting. Fix that, and the gate goes on. If validator_breaker_open is 1, the breaker holds the stream "
        "because too many records fail: fix the producer or the contract."
    ),
    "ValidatorGateStuck": (
        "Read the replica's /healthz and its log. If it is `starting` or `recovering`, restore its access to the "
        "brokers. If it is `failed`, fix the cause in the log and restart it. If it is `stuck`, restart it."
    ),
    "ValidatorGateAbsent": (
        "Check that the gate's processes run and that Prometheus can scrape them. If you retired the stream, "
        "silence this alert for a day."
    ),
    "ValidatorSidecarDown": (
        "The pod looks healthy, but its gate is not working. Run `kubectl logs POD -c validator`, and fix the error "
        "before the latest 'restarting the gate'. The gate then starts by itself."
    ),
    "ValidatorContractMissing": (
        "The topic matches a pattern. Run `validator scan` with the gate's settings for the command that drafts its "
        "contract, or add the topic to `exclude`. Once the contract is there, the gate starts at the first record."
    ),
    "ValidatorContractBroken": (
        "Consumers get nothing from this topic. The gate's log names the file and the problem. Fix that, and the "
        "stream starts by itself."
    ),
    "ValidatorSettingsNotApplied": (
        "If the reason is `broken`, fix the problem in the gate's log before a replica restarts, since it would not "
        "start. If it is `restart`, restart the replicas one at a time."
    ),
    "ValidatorReloadFailed": (
        "The gate's log names the file and the problem. Fix or revert that file; no restart is needed. Until then, "
        "a record that names a newer version pauses its partition."
    ),
    "ValidatorPartsOmitted": (
        "The only whole copy is in the source topic, at the position that `validator quarantine show` gives. Copy "
        "it before retention removes it, and raise the quarantine topic's max.message.bytes."
    ),
    "ValidatorRecordsHeld": (
        f"{_SUMMARY}, which shows how many records wait behind each cause. Replay or discard the records of that "
        "cause, and the held ones follow by themselves."
    ),
    "ValidatorQuarantineExpiring": (
        f"{_SUMMARY}, then replay or discard the open records. To gain time, raise the quarantine topic's retention.ms."
    ),
}


# Summaries are Go templates. They avoid `$labels` and `$value`, which some Grafanas take for environment variables.
STREAM = "{{ .Labels.stream }}"
COUNT = '{{ .Value | printf "%.0f" }}'
NUMBER = '{{ .Value | printf "%.1f" }}'
SHARE = "{{ .Value | humanizePercentage }}"
TIME = "{{ .Value | humanizeDuration }}"


class Concern(StrEnum):
    """Who can fix it: the producer of the data, or the team that runs the gate."""

    DATA = "data"
    GATE = "gate"


@dataclass(frozen=True, kw_only=True)
class Alert:
    name: str
    # The alert fires for each series that the query returns, whatever its value.
    query: str
    summary: str
    severity: Severity
    concern: Concern
    # How long the query must give a series before it fires.
    hold: timedelta | None = None
    # Extra labels and a description. Both are plain text, not templates.
    about: Mapping[str, str] = field(default_factory=dict)
    description: str | None = None

    @property
    def labels(self) -> dict[str, str]:
        labels = {**self.about, "severity": self.severity.value, "concern": self.concern.value}
        return {name: verbatim(text) for name, text in labels.items()}

    def annotations(self, runbook: str | None) -> dict[str, str]:
        description = "\n\n".join(filter(None, (self.description, ADVICE[self.name])))
        link = {"runbook_url": verbatim(f"{runbook}#{self.name.lower()}")} if runbook else {}
        return {"summary": self.summary, "description": verbatim(description), **link}


@dataclass(frozen=True)
class Group:
    name: str
    alerts: tuple[Alert, ...]
    # The contract whose own alerts these are, if any.
    contract: str | None = None
