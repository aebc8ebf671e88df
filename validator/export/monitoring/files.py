"""Exports the alerts and the dashboard: for the contracts at a path, or the defaults that serve any contract."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from validator.commands.terminal import require_extra
from validator.errors import Place, Problem, UsageError
from validator.export.files import read_histories, save
from validator.export.monitoring.alert import Group
from validator.export.monitoring.groups import contract_group, default_group, sidecar_group
from validator.export.monitoring.prometheus import prometheus_rule, rule_file
from validator.export.output import Export
from validator.settings.model import Connection

_NAME = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_KUBERNETES_LABEL = re.compile(rf"(?P<key>([a-z0-9.-]{{1,253}}/)?{_NAME})=(?P<value>({_NAME})?)", re.ASCII)
_GRAFANA_UID = re.compile(r"[\w-]{1,40}", re.ASCII)


@dataclass(frozen=True)
class Provisioning:
    # By path in Grafana's provisioning folder.
    files: Mapping[str, str]
    dashboard: str
    losses: tuple[str, ...]


def export_alerts(
    path: str | None,
    runbook: str | None,
    *,
    as_resource: bool,
    labels: Sequence[str],
    connection: Connection | None = None,
) -> Export:
    if labels and not as_resource:
        raise UsageError(Problem(None, "--label is for a Kubernetes resource", "Add --format prometheus-rule."))
    groups, page = _groups(path, connection), _page(runbook)
    text = prometheus_rule(groups, page, dict(map(_label, labels))) if as_resource else rule_file(groups, page)
    return Export(text, _losses(groups))


def export_grafana(
    path: str | None, runbook: str | None, datasource: str, connection: Connection | None
) -> Provisioning:
    require_extra("grafana", "grafana_foundation_sdk", "this export")
    if not _GRAFANA_UID.fullmatch(datasource):
        hint = "Give the `uid` of the Prometheus data source, which ends the address of its settings page."
        raise UsageError(Problem(None, f"--datasource '{datasource}' is not a uid", hint))
    from validator.export.monitoring.grafana import DASHBOARD, provisioning_files

    groups = _groups(path, connection)
    files = provisioning_files(groups, _page(runbook), datasource)
    return Provisioning(files, files[DASHBOARD], _losses(groups))


def save_provisioning(provisioning: Provisioning, folder: str) -> None:
    if Path(folder).is_file() or Path(folder).suffix in (".json", ".yaml", ".yml"):
        raise UsageError(Problem(Place(folder), "this export is several files", "Give --output a folder."))
    for name, text in provisioning.files.items():
        save(text, str(Path(folder, name)))


def _groups(path: str | None, connection: Connection | None) -> list[Group]:
    if path is None:
        return [default_group(), sidecar_group()]
    return [*(contract_group(it.newest) for it in read_histories(path, connection).values()), sidecar_group()]


def _losses(groups: Sequence[Group]) -> tuple[str, ...]:
    return tuple(loss for group in groups for loss in group.losses)


def _page(runbook: str | None) -> str | None:
    """The page without its fragment, since each alert adds its own."""
    if runbook and not re.fullmatch(r"https?://[^\s/#]\S*", runbook, re.IGNORECASE):
        hint = "Give one that starts with https://, or leave it out: each alert says what to do."
        raise UsageError(Problem(None, "--runbook-url is not an absolute URL, so a pager could not open it", hint))
    return runbook and runbook.partition("#")[0]


def _label(written: str) -> tuple[str, str]:
    if not (match := _KUBERNETES_LABEL.fullmatch(written)):
        raise UsageError(Problem(None, f"--label '{written}' is no Kubernetes label", "Write it like release=metrics."))
    return match["key"], match["value"]
