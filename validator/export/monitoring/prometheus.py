"""Writes alerts as a Prometheus rule file, or as the Prometheus Operator's PrometheusRule resources."""

import hashlib
import re
from collections.abc import Sequence

from validator.contract.timestamps import format_duration
from validator.errors import Problem, UsageError
from validator.export.monitoring.alert import Alert, Group
from validator.export.monitoring.groups import HAS_OWN_ALERTS
from validator.files.yaml_writer import yaml_text

_HEADING = "# Written by `validator export alerts`.\n"
_NAME = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_KUBERNETES_LABEL = re.compile(rf"(?P<key>([a-z0-9.-]{{1,253}}/)?{_NAME})=(?P<value>({_NAME})?)", re.ASCII)


def rule_file(groups: Sequence[Group], runbook: str | None) -> str:
    return _HEADING + yaml_text({"groups": [_group(group, runbook) for group in groups]})


def prometheus_rule(groups: Sequence[Group], runbook: str | None, labels: Sequence[str]) -> str:
    """Writes a resource for each group, so that one contract's rules can be applied or deleted alone."""
    resources = (
        {
            "apiVersion": "monitoring.coreos.com/v1",
            "kind": "PrometheusRule",
            "metadata": {
                "name": _resource_name(group.name),
                "labels": {"app.kubernetes.io/name": "validator", **dict(map(_label, labels))},
            },
            "spec": {"groups": [_group(group, runbook)]},
        }
        for group in groups
    )
    return _HEADING + "---\n".join(map(yaml_text, resources))


def _group(group: Group, runbook: str | None) -> dict[str, object]:
    rules = [_alerting_rule(alert, runbook) for alert in group.alerts]
    if group.contract is not None:
        rules.insert(0, {"record": HAS_OWN_ALERTS, "expr": "vector(1)", "labels": {"contract": group.contract}})
    return {"name": group.name, "rules": rules}


def _alerting_rule(alert: Alert, runbook: str | None) -> dict[str, object]:
    return {
        "alert": alert.name,
        "expr": alert.query,
        **({"for": format_duration(alert.hold)} if alert.hold else {}),
        "labels": alert.labels,
        "annotations": alert.annotations(runbook),
    }


def _resource_name(name: str) -> str:
    """Makes a legal Kubernetes name. One that had to change gets a digest, which keeps it distinct."""
    plain = name.replace(".", "-", 1)
    legal = re.sub(r"[^a-z0-9]+", "-", plain.lower())[:54].strip("-")
    return legal if legal == plain else f"{legal}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _label(written: str) -> tuple[str, str]:
    if not (match := _KUBERNETES_LABEL.fullmatch(written)):
        raise UsageError(Problem(None, f"--label '{written}' is no Kubernetes label", "Write it like release=metrics."))
    return match["key"], match["value"]
