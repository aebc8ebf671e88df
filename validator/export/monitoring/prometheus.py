"""Alerts as a Prometheus rule file, or as the Prometheus Operator's PrometheusRule."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from validator.contract.timestamps import format_duration
from validator.export.monitoring.alert import Alert, Group
from validator.export.monitoring.groups import HAS_OWN_ALERTS
from validator.files.yaml_writer import yaml_text

_HEADING = "# Written by `validator export alerts`.\n"


def rule_file(groups: Sequence[Group], runbook: str | None) -> str:
    return _HEADING + yaml_text(_spec(groups, runbook))


def prometheus_rule(groups: Sequence[Group], runbook: str | None, labels: Mapping[str, str]) -> str:
    """A resource for each group, so that one contract's rules can be applied or deleted alone."""
    resources = (
        {
            "apiVersion": "monitoring.coreos.com/v1",
            "kind": "PrometheusRule",
            "metadata": {
                "name": _resource_name(group.name),
                "labels": {"app.kubernetes.io/name": "validator", **labels},
            },
            "spec": _spec([group], runbook),
        }
        for group in groups
    )
    return _HEADING + "---\n".join(map(yaml_text, resources))


def _spec(groups: Sequence[Group], runbook: str | None) -> dict[str, object]:
    return {"groups": [{"name": group.name, "rules": _rules(group, runbook)} for group in groups]}


def _rules(group: Group, runbook: str | None) -> list[dict[str, object]]:
    alerts = [_alerting_rule(alert, runbook) for alert in group.alerts]
    if group.contract is None:
        return alerts
    return [{"record": HAS_OWN_ALERTS, "expr": "vector(1)", "labels": {"contract": group.contract}}, *alerts]


def _alerting_rule(alert: Alert, runbook: str | None) -> dict[str, object]:
    return {
        "alert": alert.name,
        "expr": alert.query,
        **({"for": format_duration(alert.hold)} if alert.hold else {}),
        "labels": alert.labels,
        "annotations": alert.annotations(runbook),
    }


def _resource_name(name: str) -> str:
    """Kubernetes allows few characters, so a name that has to change gains a digest that keeps it distinct."""
    plain = name.replace(".", "-", 1)
    legal = re.sub(r"[^a-z0-9]+", "-", plain.lower())[:54].strip("-")
    return legal if legal == plain else f"{legal}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
