"""`validator export alerts` and `export grafana`, and the files under deploy/ and docs/ that go with them."""

import re
import shlex
import shutil
import sys

import pytest

from tests.export.monitoring.tools import (
    DEFAULT_RULES,
    GRAFANA,
    ORDERS,
    ROUTING,
    amtool,
    promtool,
    read_yaml,
    write_yaml,
)
from tests.support.paths import CONTRACTS, ROOT
from validator.export.monitoring.alert import ADVICE
from validator.export.monitoring.groups import HAS_OWN_ALERTS
from validator.telemetry.catalogue import Metric

# The SDK would rather build Grafana's newest dashboard format, which older Grafanas cannot read.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")]

ALERTS_PAGE, GRAFANA_PAGE = ROOT / "docs/reference/metrics.md", ROOT / "docs/reference/grafana.md"


@pytest.fixture
def export(validator):
    return lambda *arguments: validator("export", *arguments)


def alerts_in(document):
    return [rule for group in document["groups"] for rule in group["rules"] if "record" not in rule]


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*") if file.is_file()}


def contract_named(folder, name, **keys):
    folder.mkdir(exist_ok=True)
    contract = {"name": name, "version": 1, "fields": [{"name": "id", "type": "integer"}], **keys}
    return write_yaml(folder / f"{name[:50]}.{contract['version']}.yaml", contract)


def test_the_defaults_under_deploy_are_current(export, tmp_path):
    assert export("alerts").out == DEFAULT_RULES.read_text(), f"run: validator export alerts --output {DEFAULT_RULES}"
    assert export("grafana", "--output", "grafana").code == 0
    made = files_in(tmp_path / "grafana")
    assert made == {name: (GRAFANA / name).read_text() for name in made}, f"run: validator export grafana -o {GRAFANA}"


def test_each_contract_of_a_folder_gets_the_rules_of_its_newest_version(export, tmp_path):
    contract_named(tmp_path / "all", "orders", owner="checkout")
    contract_named(tmp_path / "all", "orders", owner="payments", version=2)
    contract_named(tmp_path / "all", "refunds", owner="finance")

    assert export("alerts", "all", "--output", "rules.yaml") == (0, "", "")

    promtool("check", "rules", "--lint-fatal", tmp_path / "rules.yaml")
    labels = [it["labels"] for it in alerts_in(read_yaml(tmp_path / "rules.yaml")) if "contract" in it["labels"]]
    assert {(it["contract"], it["owner"]) for it in labels} == {("orders", "payments"), ("refunds", "finance")}


def test_a_registry_folder_can_be_exported_again_and_again(export, validator, tmp_path):
    assert validator("register", CONTRACTS / "orders", "--registry", "registry").code == 0
    assert [export("alerts", "registry", "--output", "rules.yaml").code for _ in range(2)] == [0, 0]
    assert (tmp_path / "rules.yaml").read_text() == export("alerts", CONTRACTS / "orders").out


def test_a_check_that_no_alert_can_watch_is_named(export, tmp_path):
    checks = [
        {"name": "sql", "type": "custom_sql", "query": "select true as passed"},
        {"name": "count", "type": "row_count", "min": 1, "tolerance": 0.1},
        {"name": "mean", "type": "distribution", "column": "id", "z_score": 3},
        {"name": "ever", "type": "row_count", "min": 1, "window": "999999d"},
    ]
    run = export("alerts", contract_named(tmp_path, "orders", quality=checks))
    assert run.err.splitlines() == [
        "not carried: check 'sql' of orders: only `validator audit` runs SQL",
        "not carried: check 'count' of orders: its tolerance needs a baseline",
        "not carried: check 'mean' of orders: its z_score needs a baseline",
        "not carried: check 'ever' of orders: it spans more than ten years",
    ]
    assert [it["alert"] for it in alerts_in(read_yaml(run.out)) if "check" in it["labels"]] == ["ValidatorRowCountLow"]


def test_each_contract_gets_a_resource_with_a_legal_name_of_its_own(export, tmp_path):
    for name in ("order-lines", "order_lines", "Order.Lines", "o" * 100):
        contract_named(tmp_path / "all", name)

    run = export("alerts", "all", "--format", "prometheus-rule", "--label", "release=metrics")

    resources = list(map(read_yaml, run.out.split("\n---\n")))
    names = {it["metadata"]["name"] for it in resources}
    assert len(names) == 6
    assert {"validator-order-lines", "sidecars-validator"} < names
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9-]{0,61}[a-z0-9]", name) for name in names)
    assert {(it["kind"], it["metadata"]["labels"]["release"]) for it in resources} == {("PrometheusRule", "metrics")}
    assert [group for it in resources for group in it["spec"]["groups"]] == read_yaml(export("alerts", "all").out)[
        "groups"
    ]


@pytest.mark.parametrize("path", [(), (ORDERS,)], ids=["defaults", "contract"])
def test_grafana_gets_the_same_alerts_as_prometheus(path, export, tmp_path):
    runbook = ("--runbook-url", "https://wiki.example.com/alerts#top")
    export("grafana", *path, *runbook, "--datasource", "metrics-1", "--output", "grafana")
    rules = alerts_in(read_yaml(tmp_path / "grafana/alerting/validator.yaml"))

    for rule, alert in zip(rules, alerts_in(read_yaml(export("alerts", *path, *runbook).out)), strict=True):
        query, condition = rule["data"]
        assert (query["datasourceUid"], query["model"]["expr"]) == ("metrics-1", alert["expr"])
        assert (rule["condition"], rule["noDataState"]) == (condition["refId"], "OK")
        assert (rule["labels"], rule["for"]) == (alert["labels"], alert.get("for", "0s"))
        assert rule["title"].split(" / ")[0] == alert["alert"]
        assert rule["annotations"]["summary"].replace(".Values.A", "") == alert["annotations"]["summary"]
        assert rule["annotations"]["runbook_url"] == f"https://wiki.example.com/alerts#{alert['alert'].lower()}"
    assert len({rule["uid"] for rule in rules}) == len({rule["title"] for rule in rules}) == len(rules)


def test_grafana_finds_no_variable_and_no_overlong_name_in_a_contracts_text(export, tmp_path):
    names = ("$HOME ${HOME}", "é" * 199 + "a", "é" * 199 + "b")
    checks = [{"name": name, "type": "completeness", "column": "id", "description": "$HOME"} for name in names]
    export("grafana", contract_named(tmp_path, "orders", owner="$USER", quality=checks), "--output", "grafana")

    text = (tmp_path / "grafana/alerting/validator.yaml").read_text()
    assert set(re.findall(r"\$.", text)) == {"$$", "$A"}
    rules = alerts_in(read_yaml(text))
    assert len({rule["title"] for rule in rules}) == len(rules)
    assert all(len(rule["title"].encode()) <= 190 and len(rule["uid"]) <= 40 for rule in rules)


def test_a_grafana_rule_keeps_its_uid_when_owner_and_limits_change(export, tmp_path):
    uids = []
    for owner, budget in (("checkout", 0.1), ("payments", 0.2)):
        contract = contract_named(tmp_path, "orders", owner=owner, quality=[{"type": "quarantine_rate", "max": budget}])
        export("grafana", contract, "--output", "grafana")
        uids.append([rule["uid"] for rule in alerts_in(read_yaml(tmp_path / "grafana/alerting/validator.yaml"))])
    assert uids[0] == uids[1]


def test_the_dashboard_is_printed_and_its_panels_do_not_overlap(export):
    run = export("grafana")
    assert run.err == "not carried: the alert rules, which need --output FOLDER\n"
    places = [panel["gridPos"] for panel in run.json()["panels"]]
    cells = [(it["x"] + x, it["y"] + y) for it in places for x in range(it["w"]) for y in range(it["h"])]
    assert len(set(cells)) == len(cells)


def test_every_query_reads_metrics_and_labels_that_the_gate_serves(export):
    queries = [rule["expr"] for path in ((), (ORDERS,)) for rule in alerts_in(read_yaml(export("alerts", *path).out))]
    queries += [target["expr"] for panel in export("grafana").json()["panels"] for target in panel.get("targets", ())]
    served = {metric.value.name: set(metric.value.labels) for metric in Metric}
    served |= dict.fromkeys(re.findall(r"# TYPE (\w+)", (ROOT / "deploy/supervisor.py").read_text()), frozenset())
    for name, matchers in re.findall(r"(validator_\w+)(\{.*?\})?", "\n".join(queries).replace(HAS_OWN_ALERTS, "")):
        assert set(re.findall(r"(\w+)[=!]", matchers)) <= served[name.removesuffix("_bucket")], name


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("alerts", "nowhere"), "nowhere: there is no such file"),
        (("alerts", "kafka:contracts"), "Give --bootstrap-servers"),
        (("alerts", "--label", "release=metrics"), "Add --format prometheus-rule"),
        (("alerts", "--format", "prometheus-rule", "--label", "two words"), "Write it like release=metrics"),
        (("alerts", "orders.yaml", "--output", "orders.yaml"), "this is what is being exported"),
        (("alerts", "--runbook-url", "docs/alerts.md"), "is not an absolute URL"),
        (("grafana", "--runbook-url", "wiki.example.com/alerts"), "is not an absolute URL"),
        (("grafana", "--output", "dashboard.json"), "Give --output a folder"),
        (("grafana", "--datasource", "My Prometheus"), "is not a uid"),
    ],
)
def test_a_mistake_is_refused_with_a_hint(arguments, said, export, tmp_path):
    shutil.copy(ORDERS, tmp_path)
    run = export(*arguments)
    assert (run.code, run.out) == (2, "")
    assert said in run.err


def test_a_missing_extra_names_its_install_command(export, monkeypatch):
    monkeypatch.setitem(sys.modules, "grafana_foundation_sdk", None)
    assert "pip install 'kafka-contract-validator[grafana]'" in export("grafana").err
    assert export("alerts").code == 0


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("owner=checkout concern=data severity=error", "checkout-pager"),
        ("owner=checkout concern=data severity=warning", "checkout-chat"),
        ("owner=checkout concern=gate severity=error", "platform"),
        ("owner=finance concern=data severity=error", "platform"),
        ("concern=data severity=error", "platform"),
    ],
)
def test_the_example_routes_by_owner(labels, receiver):
    assert amtool("config", "routes", "test", f"--config.file={ROUTING}", *labels.split()).strip() == receiver


def test_the_example_is_sound_and_names_only_real_alerts(export):
    amtool("check-config", ROUTING)
    names = {rule["alert"] for rule in alerts_in(read_yaml(export("alerts", ORDERS).out))}
    assert set(re.findall(r"Validator\w+", ROUTING.read_text())) <= names


def test_every_runbook_link_has_its_section(export):
    rules = alerts_in(read_yaml(export("alerts", ORDERS, "--runbook-url", "https://wiki.example.com/alerts").out))
    headings = re.findall(r"^### (\w+)$", (ROOT / "docs/guides/monitoring.md").read_text(), re.MULTILINE)
    links = {rule["annotations"]["runbook_url"] for rule in rules}
    assert links == {f"https://wiki.example.com/alerts#{heading.lower()}" for heading in headings}
    assert set(ADVICE) == set(headings)


def test_by_default_an_alert_says_what_to_do_and_has_no_link(export):
    for rule in alerts_in(read_yaml(export("alerts").out)):
        assert set(rule["annotations"]) == {"summary", "description"}


def test_the_manual_lists_every_panel(export):
    titles = [panel["title"] for panel in export("grafana").json()["panels"]]
    assert [title for title in titles if title not in GRAFANA_PAGE.read_text()] == []


@pytest.mark.parametrize("page", [ALERTS_PAGE, GRAFANA_PAGE], ids=lambda page: page.name)
def test_the_manuals_commands_run(page, export, tmp_path):
    shutil.copytree(CONTRACTS, tmp_path / "contracts")
    commands = re.findall(r"^validator export (.+)$", page.read_text(), re.MULTILINE)
    assert {export(*shlex.split(command, comments=True)).code for command in commands} == {0}
