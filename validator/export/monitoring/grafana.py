"""Writes the files for Grafana's provisioning folder: the dashboard, and the alerts as Grafana-managed rules."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from grafana_foundation_sdk.builders import alerting, expr, prometheus
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.alerting import RelativeTimeRange

from validator.contract.timestamps import format_duration
from validator.export.monitoring.alert import Alert, Group
from validator.export.monitoring.dashboard import dashboard
from validator.export.output import json_text
from validator.files.yaml_writer import yaml_text

DASHBOARD = "dashboards/validator/validator.json"

_HEADING = "# Written by `validator export grafana`.\n"
_FOLDER = "Validator"
_LONGEST_TITLE = 190
# The query gives only the series that fire, and their value may be 0.
_ANY_SERIES = "is_number($A) || is_inf($A)"
# The SDK builds a rule for the HTTP API, with more keys than a file takes.
_FILE_KEYS = ("uid", "title", "for", "labels", "annotations", "noDataState", "execErrState", "condition", "data")


def provisioning_files(groups: Sequence[Group], runbook: str | None, datasource: str) -> dict[str, str]:
    """Returns the text of each file by its path in the folder."""
    provider = {
        "name": "validator",
        "folder": _FOLDER,
        "type": "file",
        "options": {"path": "/etc/grafana/provisioning/dashboards/validator"},
    }
    rules = [
        {
            "name": _title(group.name),
            "folder": _FOLDER,
            "interval": "1m",
            "rules": [_rule(alert, runbook, datasource) for alert in group.alerts],
        }
        for group in groups
    ]
    return {
        "alerting/validator.yaml": _HEADING + yaml_text({"apiVersion": 1, "groups": rules}),
        "dashboards/validator.yaml": _HEADING + yaml_text({"apiVersion": 1, "providers": [provider]}),
        DASHBOARD: json_text(_plain(dashboard().build())),
    }


def _rule(alert: Alert, runbook: str | None, datasource: str) -> dict[str, Any]:
    # The uid leaves out the owner and the limits, because Grafana updates a rule in place only if its uid stays.
    subject = [alert.name, *(text for label, text in alert.about.items() if label != "owner")]
    query = (
        alerting.Query("A")
        .datasource_uid(datasource)
        .relative_time_range(RelativeTimeRange(from_val=600, to=0))
        .model(prometheus.Dataquery().ref_id("A").expr(alert.query).instant())
    )
    condition = (
        alerting.Query("B").datasource_uid("__expr__").model(expr.TypeMath().ref_id("B").expression(_ANY_SERIES))
    )
    annotations = alert.annotations(runbook)
    annotations["summary"] = alert.summary.replace("{{ .Value ", "{{ .Values.A.Value ")
    rule = (
        alerting.Rule(_title(" / ".join(subject)))
        .uid(f"validator-{_digest(json.dumps(subject))}")
        .queries([query, condition])
        .condition("B")
        .for_val(format_duration(alert.hold) if alert.hold else "0s")
        .no_data_state("OK")
        .exec_err_state("Error")
        .labels(alert.labels)
        .annotations(annotations)
    )
    built = _plain(rule.build())
    return {key: built[key] for key in _FILE_KEYS}


def _title(text: str) -> str:
    if len(text.encode()) > _LONGEST_TITLE:
        text = f"{text.encode()[: _LONGEST_TITLE - 30].decode(errors='ignore')}... {_digest(text)}"
    # Grafana reads `$name` in a provisioning file as an environment variable.
    return text.replace("$", "$$")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _plain(model: object) -> Any:
    return json.loads(json.dumps(model, cls=JSONEncoder))
