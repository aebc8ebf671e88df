"""Builds one dashboard that serves every contract. It reads a contract's details, such as its budget, from metrics."""

from collections.abc import Iterator
from itertools import count
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, prometheus, table, timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard, DatasourceVariable, QueryVariable, Row
from grafana_foundation_sdk.models.common import DataSourceRef, LegendDisplayMode, LegendPlacement
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DataTransformerConfig,
    DynamicConfigValue,
    VariableOption,
    VariableRefresh,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from validator.export.monitoring.promql import Scope, Series, lag

Panel = timeseries.Panel | table.Panel

_SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
_STREAM = 'stream=~"$stream"'
_CHOSEN = Scope((_STREAM, 'contract=~"$contract"'))
_STEP, _RANGE = "$__rate_interval", "$__range"
_OF_CONTRACT = "{{stream}} {{contract}}"
_OF_CHECK = "{{stream}} {{check}}"


def dashboard() -> Dashboard:
    board = (
        Dashboard("Kafka Contract Validator")
        .uid("kafka-contract-validator")
        .tags(["kafka", "data-contracts"])
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(_choice("stream", "validator_stream_state"))
        .with_variable(_choice("contract", f"validator_records_total{{{_STREAM}}}"))
    )
    ids = count(1)
    for title, panels in {
        "Verdicts": _verdicts(),
        "Versions": _versions(),
        "Quality": _quality(),
        "Gate": _gate(),
    }.items():
        board.with_row(Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)).datasource(_SOURCE).span(12).height(8))
    return board


def _verdicts() -> Iterator[Panel]:
    yield _graph(
        "Quarantine rate against its budget",
        "The share of records that were quarantined, or would have been under --mode observe.",
        "percentunit",
        (_CHOSEN.failure_rate(_STEP), _OF_CONTRACT),
        (_CHOSEN.budget, f"{_OF_CONTRACT} budget"),
    ).override_by_query("B", [DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [10, 10]})])
    outcomes = _CHOSEN.series("validator_records_total", "stream, outcome")
    yield _graph(
        "Throughput",
        "Committed records a second.",
        "cps",
        (outcomes.over("sum", "rate", _STEP), "{{stream}} {{outcome}}"),
    )
    causes = _CHOSEN.series("validator_violations_total", "stream, contract, code, field, rule")
    for title, severity, effect in (("Top causes", "error", "quarantine"), ("Top warnings", "warning", "do not stop")):
        yield _table(
            title,
            f"Violations that {effect} a record, in the chosen time.",
            "Violations",
            f"topk(20, {_counted(causes.having(severity=severity))})",
        )


def _versions() -> Iterator[Panel]:
    versions = _CHOSEN.series("validator_records_total", "contract, version").over("sum", "rate", _STEP)
    yield _graph(
        "Versions in use",
        "Records a second, by the version that validated them. One that stays at zero can be retired.",
        "cps",
        (versions, "{{contract}} {{version}}"),
    )
    uses = _CHOSEN.series("validator_violations_total", "stream, contract, field").having(code="deprecated")
    yield _table("Deprecated fields in use", "How often each was sent in the chosen time.", "Uses", _counted(uses))


def _quality() -> Iterator[Panel]:
    newest = _CHOSEN.quality("newest_timestamp_seconds").across("max")
    yield _graph("Freshness", "The age of the newest value.", "s", (f"time() - {newest}", _OF_CHECK))
    yield _graph(
        "Missing values, repeats and orphans",
        "The share that fails each completeness, uniqueness and referential check.",
        "percentunit",
        (_CHOSEN.failed_share(_STEP), _OF_CHECK),
    )
    yield _graph("Means", "Of the columns that have a z_score.", "short", (_CHOSEN.mean(_STEP), _OF_CHECK))
    seen = _CHOSEN.series("validator_quality_values_total", "stream, contract, check, value").increase(_STEP)
    checked = _CHOSEN.quality("checked_total")
    yield _graph(
        "Shares",
        "Of the values that a distribution lists.",
        "percentunit",
        (f"{seen}\n/ ignoring (value) group_left () {checked.increase(_STEP)}", _OF_CHECK + " {{value}}"),
    )
    yield _graph(
        "Volume",
        "Events or values a second that each check sees.",
        "cps",
        (checked.over("sum", "rate", _STEP), _OF_CHECK),
    )
    yield _graph(
        "Checks not run",
        "1 while a referential check cannot read its table.",
        "short",
        (_CHOSEN.quality("not_run").across("max"), _OF_CHECK),
    )


def _gate() -> Iterator[Panel]:
    streams = Scope((_STREAM,))
    yield _graph("Lag", "Offsets still to read.", "short", (lag(_STREAM), "{{stream}}"))
    states = streams.series("validator_stream_state", "stream, state").across("sum")
    yield _graph("Replicas", "By state.", "short", (f"{states} > 0", "{{stream}} {{state}}"))
    waiting = Series("validator_topic_without_contract").across("max")
    yield _graph(
        "Topics without a contract",
        "They match a pattern, and are not gated yet.",
        "short",
        (f"{waiting} > 0", "{{stream}}"),
    )
    batches = streams.series("validator_batch_duration_seconds_bucket", "stream, le").over("sum", "rate", _STEP)
    yield _graph(
        "Batch duration",
        "The 99th percentile of the time to validate, write and commit a batch.",
        "s",
        (f"histogram_quantile(0.99, {batches})", "{{stream}}"),
    )
    held = streams.series("validator_held_records", "stream").across("sum")
    yield _graph("Held records", "They wait behind a quarantined record of their key.", "short", (held, "{{stream}}"))
    expiry = streams.series("validator_quarantine_expiry_timestamp_seconds", "stream").across("min")
    yield _graph(
        "Time left to replay",
        "Until retention may remove the oldest open quarantined record.",
        "s",
        (f"{expiry} - time()", "{{stream}}"),
    )


def _counted(violations: Series) -> str:
    """Counts violations in the chosen time, including a series' first sample, which `increase` cannot see."""
    first = f"min_over_time({violations}[{_RANGE}]) unless {violations} offset {_RANGE}"
    rise = f"increase({violations}[{_RANGE}])"
    early = f'label_replace({first}, "part", "first", "", "")'
    return f"round(sum by ({violations.by}) (\n  {rise}\n  or {early}\n)) > 0"


def _choice(label: str, series: str) -> QueryVariable:
    return (
        QueryVariable(label)
        .label(label.capitalize())
        .datasource(_SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(VariableOption(text="All", value="$__all"))
    )


def _graph(title: str, description: str, unit: str, *queries: tuple[str, str]) -> timeseries.Panel:
    """Each query comes with its legend."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(LegendDisplayMode.LIST)
    panel = timeseries.Panel().title(title).description(description).unit(unit).axis_soft_min(0)
    for letter, (query, name) in zip(ascii_uppercase, queries, strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(letter).expr(query).legend_format(name).range())
    return panel.legend(legend.placement(LegendPlacement.BOTTOM))


def _table(title: str, description: str, counted: str, query: str) -> table.Panel:
    columns = {"excludeByName": {"Time": True}, "renameByName": {"Value": counted}}
    return (
        table.Panel()
        .title(title)
        .description(description)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant().format(PromQueryFormat.TABLE))
        .with_transformation(DataTransformerConfig(id_val="organize", options=columns))
        .sort_by([common.TableSortByFieldState().display_name(counted).desc(True)])
    )
