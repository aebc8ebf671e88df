"""The runbook's incident happens on real Kafka, and each command prints what the page says."""

import json
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path

from typer.testing import CliRunner

from tests.support.contracts import ORDERS
from tests.support.topics import Record
from validator import Validator, load_contract
from validator.cli.main import app
from validator.demo.orders import orders

DOCS = Path(__file__).parents[2] / "docs"
NINE = int(datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp() * 1000)


def traffic():
    validate = Validator(load_contract(ORDERS)).validate
    order = next(json.loads(value) for _, value in orders(200) if validate(value).valid) | {"discount": 0}
    phases = [
        *[("load-test", {"customer_id": 0}, 0)] * 3,
        *(("checkout-web/2.3.1", {}, step) for step in range(40)),
        *(("checkout-web/2.4.0", {"total": "43.50"}, step) for step in range(40, 80)),
    ]
    for producer, changes, step in phases:
        headers = [("producer", producer.encode())]
        yield Record(json.dumps(order | changes).encode(), b"key", headers, timestamp=NINE + step * 30_000)


def test_the_incident(kafka, tmp_path, monkeypatch):
    page = (DOCS / "runbook.md").read_text().split("\n## An incident")
    incident = page[1].split("\n## ")[0]
    source, valid, quarantine = kafka.topic("source"), kafka.topic("valid"), kafka.name("quarantine")
    kafka.produce(source, traffic())
    settings = re.search(r"```yaml\n(.*?)```", page[0], re.DOTALL)[1]
    for written, real in {
        "localhost:9092": kafka.bootstrap_servers,
        "contracts/orders": str(ORDERS.parent),
        "orders.raw": source,
        "valid: orders": f"valid: {valid}",
        "orders.quarantine": quarantine,
    }.items():
        settings = settings.replace(written, real)
    (tmp_path / "gate.yaml").write_text(settings)
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, ["run", "--config", "gate.yaml", "--exit-at-end", "--create-topics"]).exit_code == 0
    steps = re.findall(r"^\$ validator (.*?)\n(.*?)(?=^\$ |^```)", incident, re.DOTALL | re.MULTILINE)

    for command, expected in steps:
        result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
        printed = result.stdout.replace(source, "orders.raw").replace(valid, "orders")
        printed = printed.replace(quarantine, "orders.quarantine")
        assert result.exit_code == 0
        assert re.match(".*".join(map(re.escape, expected.strip().split("..."))), printed, re.DOTALL), printed
    assert len(steps) == 7


def test_the_reference_names_every_flag_and_no_other():
    def flags(*command):
        return set(re.findall(r"^  (--[\w-]+)", CliRunner().invoke(app, [*command, "--help"]).stdout, re.MULTILINE))

    offered = set().union(
        *(flags("quarantine", name) for name in ("summary", "show", "replay", "discard", "purge", "reset-ledger"))
    )
    documented = set(re.findall(r"(?<![\w-])--[a-z][\w-]+", (DOCS / "reference/quarantine.md").read_text()))

    assert offered - flags("run") <= documented <= offered
