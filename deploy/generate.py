"""Writes the generated files: parts of the manual (`manual.py`), the Helm chart's values schema, and the chart's copies
of the default alerts and dashboard.

Run `python -m deploy.generate` after changing a command, a setting, a code, a metric, a chart value or those defaults.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, get_args

from deploy.manual import reference_pages
from validator.console.access import Right
from validator.console.settings import KEYS as CONSOLE_KEYS
from validator.settings.declaration import Setting
from validator.settings.layers import SCOPES
from validator.settings.model import PROCESS_SETTINGS, STREAM_SETTINGS

Schema = dict[str, Any]

DEPLOY = Path(__file__).parent
CHART = DEPLOY / "helm"
# Helm reads nothing outside a chart's folder.
COPIES = {
    "files/prometheus-alerts.yaml": "prometheus/alerts.yaml",
    "files/grafana-alerts.yaml": "grafana/alerting/validator.yaml",
    "files/grafana-dashboard.json": "grafana/dashboards/validator/validator.json",
}
# The chart sets the first four from its other values. A pod with `exit_at_end` would only be restarted.
_NOT_SETTINGS = ("contracts", "instance", "metrics_host", "metrics_port", "exit_at_end")
_KINDS = {bool: "boolean", int: "integer", float: "number"}
_BOUNDS = {"ge": "minimum", "le": "maximum"}

_TEXT: Schema = {"type": "string"}
_FLAG: Schema = {"type": "boolean"}
_OPEN: Schema = {"type": "object"}
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME = rf"{_LABEL}(\.{_LABEL})*"
_KEY = "[-._a-zA-Z0-9]+"
_VARIABLE = "[A-Za-z_][A-Za-z0-9_]*"
_DURATION = "[0-9]+(ms|s|m|h|d)"


def _closed(required: Iterable[str] = (), **properties: Schema) -> Schema:
    constraints = {"required": list(required)} if required else {}
    return {"type": "object", "additionalProperties": False, **constraints, "properties": properties}


def _text(pattern: str) -> Schema:
    return {"type": "string", "pattern": f"^({pattern})$"}


def _whole(least: int, most: int | None = None) -> Schema:
    return {"type": "integer", "minimum": least, **({} if most is None else {"maximum": most})}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _map(value: Schema, key: str = "") -> Schema:
    return {"type": "object", "additionalProperties": value, **({"propertyNames": _text(key)} if key else {})}


def _option(**properties: Schema) -> Schema:
    return _closed(["enabled"], enabled=_FLAG, **properties)


def _parts(annotation: object) -> Iterator[object]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _setting(setting: Setting) -> Schema:
    """Describes a setting's type and range. The gate checks the rest when it starts."""
    field = setting.field
    kinds = list(_parts(field.annotation))
    if setting.choices:
        return {"enum": [*setting.choices, None]}
    if setting.is_mapping:
        return {"type": ["object", "array"], "additionalProperties": _TEXT, "items": _TEXT}
    if setting.flag.is_list:
        return {"type": ["string", "array"], "items": _TEXT}
    if setting.flag.metavar in ("VERSION", "SIZE"):
        # A fraction must be a string, since Helm would turn version 1.10 into 1.1.
        return {"type": ["string", "integer", "null"]}
    if timedelta in kinds:
        return {**_text(_DURATION), "type": ["string", "null"]}
    kind = next((name for kind, name in _KINDS.items() if kind in kinds), "string")
    limits = {name: getattr(it, key) for it in field.metadata for key, name in _BOUNDS.items() if hasattr(it, key)}
    return {"type": [kind, "null"], **limits}


def _settings(settings: Mapping[str, Setting]) -> dict[str, Schema]:
    return {name: _setting(setting) for name, setting in settings.items() if name not in _NOT_SETTINGS}


def values_schema() -> Schema:
    stream = _settings(STREAM_SETTINGS)
    name, optional_name, labels = _text(_NAME), _text(f"{_NAME}|"), _map(_TEXT)
    amounts = {"cpu": {**_text(r"[0-9.]+m?"), "type": ["string", "number"]}, "memory": _text("[0-9.]+(Mi|Gi|M|G)")}
    resources = _closed(["limits"], requests=_closed(**amounts), limits=_closed(["memory"], **amounts))
    exported = _option(labels=labels, content=_TEXT)
    mount = {**_closed(secret=name, configMap=name), "minProperties": 1, "maxProperties": 1}
    secret_env = _map(_closed(["secret", "key"], secret=name, key=_text(_KEY)), _VARIABLE)
    values = _closed(
        form={"enum": ["workload", "sidecar"]},
        image=_closed(
            repository=_text("(([^/@ ]+/)*[^/:@ ]+)?"),
            tag=_text(f"{_KEY}|"),
            digest=_text("sha256:[0-9a-f]{64}|"),
            pullPolicy={"enum": ["Always", "IfNotPresent", "Never"]},
            pullSecrets=_list(name),
        ),
        settings=_closed(
            format={"const": 1},
            **_settings(PROCESS_SETTINGS),
            **dict.fromkeys(SCOPES, _map({"type": ["string", "integer", "boolean"]})),
            **dict.fromkeys(("notify", "tables"), _map(_TEXT)),
            console=_closed(**dict.fromkeys(CONSOLE_KEYS, _TEXT)),
            access=_list(
                _closed(["group", "allow"], group=_TEXT, allow=_list({"enum": list(Right)}), owners=_list(_TEXT))
            ),
            **stream,
            streams=_list(_closed(**stream)),
        ),
        contracts=_closed(files=_map(_TEXT, _KEY), configMap=optional_name, topic=_text(f"{_KEY}|")),
        secretEnv=secret_env,
        env=_map(_TEXT, _VARIABLE),
        mounts={**_map(mount), "propertyNames": {**_text(_LABEL), "not": {"enum": ["settings", "contracts", "tmp"]}}},
        instancePrefix=_text(f"{_KEY}|"),
        metrics=_closed(host=_text("[0-9a-f.:]+"), port={"anyOf": [{"const": 0}, _whole(1024, 65535)]}),
        resources=resources,
        runAsUser={**_whole(1), "type": ["integer", "null"]},
        terminationGracePeriodSeconds=_whole(0),
        fullnameOverride=_text("[a-z]([-a-z0-9]{0,50}[a-z0-9])?|"),
        replicas=_whole(0),
        serviceAccount=_closed(create=_FLAG, name=optional_name, annotations=labels),
        podLabels=labels,
        podAnnotations=labels,
        priorityClassName=optional_name,
        nodeSelector=labels,
        tolerations=_list(_OPEN),
        affinity=_OPEN,
        topologySpreadConstraints=_list(_OPEN),
        disruptionBudget=_option(maxUnavailable={"anyOf": [_whole(1), _text("[1-9][0-9]?%")]}),
        keda=_option(
            minReplicas=_whole(1),
            maxReplicas=_whole(1),
            lagThreshold=_whole(1),
            authentication=optional_name,
            metadata=labels,
        ),
        networkPolicy=_option(metricsFrom=_list(_OPEN), egress=_list(_OPEN)),
        runbookUrl=_text(r"[^\s'\"#]*"),
        serviceMonitor=_option(interval=_text(_DURATION), labels=labels),
        prometheusRule=exported,
        grafanaDashboard=exported,
        grafanaAlerts=exported,
        console=_option(
            replicas=_whole(1),
            secretEnv=secret_env,
            resources=resources,
            ingress=_option(host=optional_name, className=optional_name, tlsSecret=optional_name, annotations=labels),
            **{"from": _list(_OPEN)},
        ),
        audit=_option(
            timeZone=_text("[-+/A-Za-z0-9_]+"),
            contracts=_map(_closed(schedule=_text(r"@[a-z]+|\S+( +\S+){4}"), source=_TEXT, since=_TEXT)),
            deadlineSeconds=_whole(1),
            resources=resources,
        ),
        # For a chart that has this one as a dependency: what Helm passes down, and the usual `condition`.
        **{"global": _OPEN, "enabled": _FLAG},
    )
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": "Written by deploy/generate.py.",
        **values,
    }


def derived_files() -> dict[Path, str]:
    copies = {CHART / copy: (DEPLOY / original).read_text("utf-8") for copy, original in COPIES.items()}
    return {
        **reference_pages(),
        CHART / "values.schema.json": json.dumps(values_schema(), indent=2) + "\n",
        **copies,
    }


if __name__ == "__main__":
    for path, text in derived_files().items():
        path.write_text(text, "utf-8")
