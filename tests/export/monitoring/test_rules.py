"""The exported rules, run by `promtool test rules`."""

import json

import pytest

from tests.export.monitoring import scenarios
from tests.export.monitoring.scenarios import END, HEALTHY, INFO, SCENARIOS, Scenario, counter, gauge, records
from tests.export.monitoring.tools import DEFAULT_RULES, ORDERS, promtool, read_yaml, write_yaml
from validator.export.monitoring.alert import ADVICE
from validator.export.monitoring.groups import alert_groups
from validator.export.monitoring.prometheus import rule_file

pytestmark = pytest.mark.slow

WARNINGS = {"RowCountChange", "ReferentialIntegrity", "WarningRate", "StreamSilent", "Lag", "ReloadFailed"}
WARNINGS |= {"QuarantineExpiring", "RecordsHeld"}
OF_THE_GATE = {"CheckNotRun", "Lag", "GatePaused", "GateStuck", "GateAbsent", "ReloadFailed", "PartsOmitted"}
# The only checks that the defaults can watch without the contract.
KNOWN_TO_THE_DEFAULTS = ("QuarantineRate", "CheckNotRun")


def exported(folder, contract):
    rules = folder / "rules.yaml"
    rules.write_text(rule_file(alert_groups(str(contract), None)[0], None), "utf-8")
    return rules


def written(folder, **keys):
    contract = {"name": "orders", "version": 1, "fields": [{"name": "at", "type": "timestamp"}], **keys}
    return exported(folder, write_yaml(folder / "contract.yaml", contract))


@pytest.fixture(scope="module")
def orders_rules(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("rules"), ORDERS)


def series(name, labels):
    return (
        name + "{" + ",".join(f"{label}={json.dumps(text, ensure_ascii=False)}" for label, text in labels.items()) + "}"
    )


def labels_of(firing):
    name, _, check = firing.partition(" ")
    return {
        "alertname": f"Validator{name}",
        "contract": "orders",
        "owner": "checkout",
        "severity": "warning" if name in WARNINGS else "error",
        "concern": "gate" if name in OF_THE_GATE else "data",
        **({} if name == "GateAbsent" else {"stream": "raw"}),
        **({"check": check} if check else {}),
        **({"value": "paid"} if name == "Share" else {}),
    }


def assert_firing(folder, rule_files, scenario, firing, annotated=(), base=HEALTHY):
    """Those alerts, with just those labels, and no others. `annotated` pairs labels with their annotations."""
    first = base | scenario.changes
    inputs = [
        {"series": f'{name[:-1]},instance="{replica}"}}', "values": " ".join(map(str, samples))}
        for replica, metrics in {"a": first, "b": first | scenario.second}.items()
        for name, samples in metrics.items()
    ]
    samples = [{"labels": series("ALERTS", {**labels, "alertstate": "firing"}), "value": 1} for labels in firing]
    test = {
        "interval": "1m",
        "input_series": inputs,
        "promql_expr_test": [{"expr": 'ALERTS{alertstate="firing"}', "eval_time": f"{END}m", "exp_samples": samples}],
        "alert_rule_test": [
            {
                "alertname": labels["alertname"],
                "eval_time": f"{END}m",
                "exp_alerts": [{"exp_labels": labels, "exp_annotations": annotations}],
            }
            for labels, annotations in annotated
        ],
    }
    document = {"rule_files": list(map(str, rule_files)), "evaluation_interval": "5m", "tests": [test]}
    promtool("test", "rules", write_yaml(folder / "test.yaml", document))


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_a_contracts_rules(scenario, orders_rules, tmp_path):
    annotated = []
    for firing, summary in scenario.fires.items():
        labels = labels_of(firing)
        description = ("The CRM needs them.\n\n" if "emails" in firing else "") + ADVICE[labels["alertname"]]
        annotated += [(labels, {"summary": summary, "description": description})] if summary else []
    assert_firing(tmp_path, [orders_rules], scenario, map(labels_of, scenario.fires), annotated)


def moves_only_measures(scenario):
    return scenario.changes and all(name.startswith("validator_quality_") for name in scenario.changes)


@pytest.mark.parametrize("story", [story for story, it in SCENARIOS.items() if not moves_only_measures(it)])
def test_the_defaults_find_the_owner_and_the_budget(story, tmp_path):
    scenario = SCENARIOS[story]
    names = [it.split()[0] for it in scenario.fires if " " not in it or it.startswith(KNOWN_TO_THE_DEFAULTS)]
    firing = [labels_of(name) | ({"severity": "warning"} if name == "CheckNotRun" else {}) for name in names]
    assert_firing(tmp_path, [DEFAULT_RULES], scenario, firing)


def test_some_scenario_fires_each_alert(orders_rules):
    rules = [rule for file in (orders_rules, DEFAULT_RULES) for rule in read_yaml(file)["groups"][0]["rules"]]
    fired = {labels_of(firing)["alertname"] for scenario in SCENARIOS.values() for firing in scenario.fires}
    assert {rule["alert"] for rule in rules if "alert" in rule} == fired


SIDECARS = {
    "it runs": (gauge(1), counter(0), False),
    "it failed once": ([1] * (END - 2) + [0] * 3, [0] * (END - 2) + [1] * 3, False),
    "it has never started": (gauge(0), counter(0), True),
    "it keeps failing, and is up at each scrape": (gauge(1), counter(0, 0.5), True),
}


@pytest.mark.parametrize(("up", "failures", "fires"), SIDECARS.values(), ids=SIDECARS)
def test_a_sidecar_that_reports_no_contract_is_watched_by_any_export(up, failures, fires, orders_rules, tmp_path):
    metrics = {'validator_sidecar_up{gate="shop.a"}': up, 'validator_sidecar_failures_total{gate="shop.a"}': failures}
    labels = {"alertname": "ValidatorSidecarDown", "gate": "shop.a", "severity": "error", "concern": "gate"}
    for files in ([DEFAULT_RULES], [orders_rules]):
        assert_firing(tmp_path, files, Scenario({}), [labels] if fires else [], base=metrics)


PAUSED = {'validator_stream_state{stream="new",state="paused"}': gauge(1)}
UNGATED = {
    "no contract": (
        {'validator_topic_without_contract{stream="new",contract="new"}': gauge(1)},
        {"alertname": "ValidatorContractMissing", "stream": "new", "contract": "new", "severity": "warning"},
    ),
    "it has just arrived": (
        {'validator_topic_without_contract{stream="new",contract="new"}': [1] * END + ["stale"]},
        None,
    ),
    "a broken contract": (PAUSED, {"alertname": "ValidatorContractBroken", "stream": "new", "severity": "error"}),
    "broken settings": (
        {'validator_settings_not_applied{job="gate",reason="broken"}': gauge(1)},
        {"alertname": "ValidatorSettingsNotApplied", "job": "gate", "reason": "broken", "severity": "warning"},
    ),
}


@pytest.mark.parametrize(("metrics", "labels"), UNGATED.values(), ids=UNGATED)
def test_a_topic_that_is_not_gated_is_watched_by_any_export(metrics, labels, orders_rules, tmp_path):
    for files in ([DEFAULT_RULES], [orders_rules]):
        assert_firing(tmp_path, files, Scenario(metrics), [labels | {"concern": "gate"}] if labels else [])


def test_the_defaults_skip_a_contract_with_its_own_rules(orders_rules, tmp_path):
    scenario = SCENARIOS["many records fail"]
    assert_firing(tmp_path, [orders_rules, DEFAULT_RULES], scenario, [labels_of("QuarantineRate budget")])


def test_the_defaults_tell_the_owner_of_each_version(tmp_path):
    newer = {
        INFO.replace("1.0.0", "2.0.0").replace("checkout", "payments"): gauge(1),
        records("quarantined", version="2.0.0"): counter(50),
    }
    firing = [labels_of("QuarantineRate") | {"owner": owner} for owner in ("checkout", "payments")]
    assert_firing(tmp_path, [DEFAULT_RULES], Scenario(newer), firing)


def test_a_change_of_owner_breaks_no_rule(orders_rules, tmp_path):
    handed_over = {INFO: [1] * 60 + ["stale"], INFO.replace("checkout", "payments"): ["_"] * 50 + [1] * 71}
    scenario = Scenario(SCENARIOS["many records fail"].changes | handed_over)
    assert_firing(tmp_path, [DEFAULT_RULES], scenario, [labels_of("QuarantineRate") | {"owner": "payments"}])


def test_a_contract_without_checks_or_owner_has_a_budget_of_one_percent(tmp_path):
    labels = labels_of("QuarantineRate")
    del labels["owner"]
    rules = written(tmp_path)
    assert_firing(tmp_path, [rules], Scenario({}), [labels])
    assert_firing(tmp_path, [rules], Scenario({scenarios.QUARANTINED: counter(0.9)}), [])


def test_a_contract_that_no_gate_serves_is_quiet(orders_rules, tmp_path):
    assert_firing(tmp_path, [orders_rules], Scenario({}), [], base={})


def test_a_daily_stream_may_be_silent_for_hours(tmp_path):
    rules = written(tmp_path, quality=[{"type": "freshness", "name": "fresh", "column": "at", "max_age": "25h"}])
    assert_firing(tmp_path, [rules], Scenario(scenarios.stopping(5)), [])


def test_a_baseline_that_never_comes_is_reported(tmp_path):
    check = {"type": "row_count", "name": "steady", "tolerance": 0.5, "window": "1m", "baseline": "1m"}
    rules = written(tmp_path, owner="checkout", quality=[check])
    # promtool has no retention, so the rules are made to look back past its first sample.
    rules.write_text(rules.read_text().replace("offset 2m", "offset 1d"))
    scenario = Scenario({scenarios.QUARANTINED: counter(0)})
    assert_firing(tmp_path, [rules], scenario, [labels_of("CheckNotRun steady")])


@pytest.mark.parametrize(
    "text", ["{{ .Value }} {{{", 'a"} or vector(1) # \\', "$HOME ${x} $$ $labels", "it's `é` 注文 🚚: 100%s", "}} {"]
)
def test_a_contracts_text_stays_text(text, tmp_path):
    column = text.replace(".", "")
    check = {"type": "distribution", "name": text, "column": column, "shares": {text: {"min": 0.5}}}
    check["description"] = f"{text}\n\t{text}"
    rules = written(tmp_path, owner=text, fields=[{"name": column, "type": "string"}], quality=[check])
    about = {"stream": "raw", "contract": "orders", "check": text}
    metrics = {
        series("validator_quality_checked_total", about): counter(10),
        series("validator_quality_values_total", about | {"value": text}): counter(1),
    }
    labels = labels_of("Share") | {"owner": text, "check": text, "value": text}
    annotations = {
        "summary": f"raw: in 1h, 10% of the values of '{column}' were '{text}'. The range is 50% to 100%.",
        "description": check["description"] + "\n\n" + ADVICE["ValidatorShare"],
    }
    assert_firing(tmp_path, [rules], Scenario({}), [labels], [(labels, annotations)], base=metrics)
