"""One alert, in terms that Prometheus and Grafana share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum

from validator.export.monitoring.advice import ADVICE
from validator.export.monitoring.promql import verbatim
from validator.verdict import Severity

# Summaries are Go templates. They avoid `$labels` and `$value`, which some Grafanas take for environment variables.
STREAM = "{{ .Labels.stream }}"
COUNT = '{{ .Value | printf "%.0f" }}'
NUMBER = '{{ .Value | printf "%.1f" }}'
SHARE = "{{ .Value | humanizePercentage }}"
TIME = "{{ .Value | humanizeDuration }}"


class Concern(StrEnum):
    """Who can mend it: the producer of the data, or the team that runs the gate."""

    DATA = "data"
    GATE = "gate"


@dataclass(frozen=True, kw_only=True)
class Alert:
    name: str
    # It fires for each series that this gives, whatever the value.
    query: str
    summary: str
    severity: Severity
    concern: Concern
    # How long the query must give a series before it fires.
    hold: timedelta | None = None
    # These two are plain text.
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
    # A phrase for each check that no alert watches.
    losses: tuple[str, ...] = ()
