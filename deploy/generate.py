"""Writes the chart's derived files: its values schema, and its copies of the monitoring defaults.

Run `python -m deploy.generate` after changing a setting, a value or those defaults.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from enum import Enum
from pathlib import Path
from typing import Any, get_args

from pydantic.fields import FieldInfo

from validator.settings.layers import PAIR_KEYS, PROCESS_KEYS, SCOPES
from validator.settings.model import Settings, StreamSettings

Schema = dict[str, Any]

DEPLOY = Path(__file__).parent
CHART = DEPLOY / "helm"
# Helm reads nothing outside a chart's folder.
COPIES = {
    "files/prometheus-alerts.yaml": "prometheus/alerts.yaml",
    "files/grafana-alerts.yaml": "grafana/alerting/validator.yaml",
    "files/grafana-dashboard.json": "grafana/dashboards/validator/validator.json",
}
# The chart sets these from its other values; and a pod that exits at the end would only be started again.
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
    demands = {"required": list(required)} if required else {}
    return {"type": "object", "additionalProperties": False, **demands, "properties": properties}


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


def _setting(key: str, field: FieldInfo) -> Schema:
    """Its kind alone. The gate checks the rest when it starts."""
    kinds = list(_parts(field.annotation))
    if choices := [it.value for kind in kinds if isinstance(kind, type) and issubclass(kind, Enum) for it in kind]:
        return {"enum": [*choices, None]}
    if key in PAIR_KEYS:
        return {"type": ["object", "array"], "additionalProperties": _TEXT, "items": _TEXT}
    if key in ("bootstrap_servers", "schema_registry"):
        return {"type": ["string", "array"], "items": _TEXT}
    if key == "version" or key.endswith("_bytes"):
        # Not any number: Helm would turn version 1.10 into 1.1.
        return {"type": ["string", "integer", "null"]}
    if timedelta in kinds:
        return {**_text(_DURATION), "type": ["string", "null"]}
    kind = next((name for kind, name in _KINDS.items() if kind in kinds), "string")
    limits = {name: getattr(it, key) for it in field.metadata for key, name in _BOUNDS.items() if hasattr(it, key)}
    return {"type": [kind, "null"], **limits}


def _settings(fields: Mapping[str, FieldInfo], keys: Iterable[str]) -> dict[str, Schema]:
    return {key: _setting(key, fields[key]) for key in keys if key not in _NOT_SETTINGS}


def values_schema() -> Schema:
    stream = _settings(StreamSettings.model_fields, StreamSettings.model_fields)
    name, optional_name, labels = _text(_NAME), _text(f"{_NAME}|"), _map(_TEXT)
    amounts = {"cpu": {**_text(r"[0-9.]+m?"), "type": ["string", "number"]}, "memory": _text("[0-9.]+(Mi|Gi|M|G)")}
    resources = _closed(["limits"], requests=_closed(**amounts), limits=_closed(["memory"], **amounts))
    exported = _option(labels=labels, content=_TEXT)
    mount = {**_closed(secret=name, configMap=name), "minProperties": 1, "maxProperties": 1}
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
            **_settings(Settings.model_fields, PROCESS_KEYS),
            **dict.fromkeys(SCOPES, _map({"type": ["string", "integer", "boolean"]})),
            **dict.fromkeys(("notify", "tables"), _map(_TEXT)),
            **stream,
            streams=_list(_closed(**stream)),
        ),
        contracts=_closed(files=_map(_TEXT, _KEY), configMap=optional_name, topic=_text(f"{_KEY}|")),
        secretEnv=_map(_closed(["secret", "key"], secret=name, key=_text(_KEY)), _VARIABLE),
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
    return {CHART / "values.schema.json": json.dumps(values_schema(), indent=2) + "\n", **copies}


if __name__ == "__main__":
    for path, text in derived_files().items():
        path.write_text(text, "utf-8")
