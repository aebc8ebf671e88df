"""Two gates in one group on real Kafka, scraped by Prometheus, which alerts through Alertmanager to a webhook."""

import json
import math
import re
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count

import pytest

from tests.export.monitoring.tools import (
    DEFAULT_RULES,
    GRAFANA,
    ORDERS,
    ROUTING,
    alertmanager,
    prometheus,
    read_yaml,
    webhook,
)
from tests.support.ports import LOOPBACK, free_ports
from tests.support.processes import run_validator
from tests.support.topics import Record
from tests.support.waiting import wait_until
from validator.export.monitoring.groups import HAS_OWN_ALERTS

# What Grafana would put in place of its variables.
VARIABLES = {"$stream": ".+", "$contract": ".+", "$__rate_interval": "5m", "$__range": "6h"}


class Producer:
    def __init__(self, kafka):
        self.kafka, self.topic, self._ids = kafka, kafka.topic("raw", partitions=2), count()
        self.sent = Counter()

    def send(self, number, **changes):
        now = datetime.now(UTC).isoformat()
        event = {"customer": 1, "status": "paid", "total": 10, "at": now, "coupon": "A", "note": "too long", **changes}
        self.sent[event["status"]] += number
        ids = [next(self._ids) for _ in range(number)]
        self.kafka.produce(self.topic, [Record(json.dumps({"id": n, **event}).encode(), partition=n % 2) for n in ids])


def routed_to(url):
    """The example, with no waiting and every receiver at `url`."""
    config = read_yaml(ROUTING)
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    config["receivers"] = [{"name": it["name"], "webhook_configs": [{"url": url}]} for it in config["receivers"]]
    return config


def scraping(ports, rule_files, manager):
    return {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": list(map(str, rule_files)),
        "scrape_configs": [{"job_name": "gate", "static_configs": [{"targets": [f"{LOOPBACK}:{p}" for p in ports]}]}],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [manager.address]}]}]},
    }


def filled(query):
    for variable, value in VARIABLES.items():
        query = query.replace(variable, value)
    return query


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def test_a_burst_of_bad_events_reaches_the_owner_and_the_dashboard(kafka, start_validator, stack, tmp_path):
    contract, rules, customers = tmp_path / "orders.yaml", tmp_path / "rules.yaml", tmp_path / "customers.jsonl"
    contract.write_text(ORDERS.read_text().replace("max: 0.05, window: 10m", "max: 0.05, window: 8s"))
    customers.write_text('{"id": 1}\n')
    assert run_validator("export", "alerts", contract, "--output", rules).returncode == 0

    producer, ports = Producer(kafka), free_ports(2)
    url, received = stack.enter_context(webhook())
    manager = stack.enter_context(alertmanager(tmp_path / "alertmanager", routed_to(url)))
    server = stack.enter_context(prometheus(tmp_path / "prometheus", scraping(ports, [rules, DEFAULT_RULES], manager)))
    stream = (
        *("--bootstrap-servers", kafka.bootstrap_servers, "--contracts", contract, "--group", kafka.name("group")),
        *("--source", producer.topic, "--valid", kafka.topic("valid", 2), "--quarantine", kafka.topic("bad", 2)),
        *("--references", f"customers={customers}", "-X", "heartbeat.interval.ms=200"),
    )
    # A gate looks for open records as it starts, and then only once a minute.
    kafka.produce(producer.topic, [b"{"])
    assert run_validator("run", *stream, "--exit-at-end").returncode == 0
    gates = [start_validator("run", *stream, "--instance", port, "--metrics-port", port) for port in ports]

    def until(condition, what):
        return gates[0].wait_until(condition, what, timeout=120, interval=0.25)

    def records_of_each_gate():
        return sorted(value for _, value in server.query("sum by (instance) (validator_records_total)"))

    def notices(status):
        return [
            it for it in received if (it["labels"]["alertname"], it["status"]) == ("ValidatorQuarantineRate", status)
        ]

    shared = "count by (instance) (validator_consumer_lag) == 1"
    until(lambda: len(server.query(shared)) == 2, "each gate to own a partition")
    producer.send(100)
    until(lambda: records_of_each_gate() == [50, 50], "both gates to count their share")
    assert not server.query('ALERTS{alertname="ValidatorQuarantineRate"}')

    # The burst lasts until it is noticed, so that scrapes lost on a busy machine cannot hide it.
    (notice, *_) = until(lambda: notices("firing") or producer.send(50, status="lost"), "the alert")
    assert notice["receiver"] == "checkout-pager"
    assert notice["labels"] == {
        "alertname": "ValidatorQuarantineRate",
        "stream": producer.topic,
        "contract": "orders",
        "check": "budget",
        "owner": "checkout",
        "severity": "error",
        "concern": "data",
    }
    assert re.fullmatch(
        r".+: in 8s, [\d.]+% of the records failed. The budget is 5%.", notice["annotations"]["summary"]
    )

    until(lambda: producer.send(2) or notices("resolved"), "the alert to resolve under good traffic")
    assert {it["fingerprint"] for it in notices("firing") + notices("resolved")} == {notice["fingerprint"]}

    assert_that_the_defaults_would_have_fired(server, producer.topic)
    assert_that_every_rule_runs(server)
    assert_that_the_dashboard_has_data(server, producer.topic, producer.sent["lost"])


def assert_that_the_defaults_would_have_fired(server, stream):
    rule = read_yaml(GRAFANA / "alerting/validator.yaml")["groups"][0]["rules"][0]
    query = rule["data"][0]["model"]["expr"].replace(HAS_OWN_ALERTS, "nothing")
    assert [labels for labels, _ in server.query(query)] == [
        {"stream": stream, "contract": "orders", "owner": "checkout"}
    ]


def assert_that_every_rule_runs(server):
    rules = [rule for group in server.data("rules")["groups"] for rule in group["rules"]]
    assert {(rule["health"], rule.get("lastError", "")) for rule in rules} == {("ok", "")}


def assert_that_the_dashboard_has_data(server, stream, bad_events):
    dashboard = json.loads((GRAFANA / "dashboards/validator/validator.json").read_text())
    answers = {}
    for panel in dashboard["panels"]:
        for target in panel.get("targets", ()):
            query = filled(target["expr"])
            if panel["title"] == "Topics without a contract":
                assert server.query(query) == [], "only a pattern can have such topics"
                continue
            answer = wait_until(lambda query=query: server.query(query), f"data in '{panel['title']}'", interval=0.5)
            named = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
            assert all(named <= labels.keys() and math.isfinite(value) for labels, value in answer), panel["title"]
            answers[panel["title"], target["refId"]] = answer

    assert [value for _, value in answers["Quarantine rate against its budget", "B"]] == [0.05]
    assert [value for _, value in answers["Means", "A"]] == [pytest.approx(10)]
    ((cause, violations),) = answers["Top causes", "A"]
    assert (cause["code"], cause["field"], violations) == (
        "allowed_values",
        "status",
        pytest.approx(bad_events, rel=0.5),
    )

    choices = {}
    for variable in (it for it in dashboard["templating"]["list"] if it["type"] == "query"):
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", filled(variable["query"])).groups()
        choices[variable["name"]] = server.data(f"label/{label}/values", **{"match[]": series})
    assert choices == {"stream": [stream], "contract": ["orders"]}
