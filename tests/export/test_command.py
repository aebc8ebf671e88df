import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.commands import validator as validator
from tests.support.contracts import ORDERS
from tests.support.odcs import document
from tests.support.paths import ROOT
from validator import load_contract
from validator.export.command import app

PAGE = (ROOT / "docs/reference/export.md").read_text().split("\n## Catalogue")[0]


@pytest.fixture
def export(validator):
    shutil.copytree(ORDERS.parents[1], "contracts")
    return lambda *arguments: validator("export", *arguments)


def test_the_result_goes_to_standard_output_and_the_losses_to_standard_error(export):
    outcome = export("json-schema", ORDERS)
    assert (outcome.code, json.loads(outcome.out)["title"]) == (0, "orders")
    assert outcome.err == "not carried: rule 'discount_within_total'\nnot carried: rule 'updated_after_created'\n"


def test_a_folder_gives_its_newest_version_and_the_output_gets_its_folders(export):
    Path("contracts/orders/10.yaml").write_text(ORDERS.read_text().replace("version: 1", "version: 10"))
    assert export("odcs", "contracts/orders", "--output", "out/deep/orders.yaml") == (0, "", "")
    assert load_contract("out/deep/orders.yaml") == load_contract("contracts/orders/10.yaml")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["avro", "shop.yaml"], "this holds 2 contracts: orders, refunds. Name one, as in shop.yaml#orders."),
        (["odcs", "gone.yaml"], "gone.yaml: there is no such file"),
        (["avro", "contracts/orders", "--output", "contracts"], "Give --output the path of a file."),
        (["avro", "shop.yaml#orders", "--output", "./shop.yaml"], "this is what is being exported"),
        (["odcs", "contracts/orders", "--output", "contracts/orders/1.yaml"], "this is what is being exported"),
    ],
)
def test_bad_usage_is_explained(export, arguments, words):
    Path("shop.yaml").write_text(document("{name: a}", rest="  - {name: refunds}"))
    outcome = export(*arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert words in outcome.err


@pytest.mark.parametrize("command", re.findall(r"^validator export (.*)", PAGE, re.MULTILINE))
def test_the_manuals_commands_write_their_output(export, command):
    arguments = shlex.split(command, comments=True)
    outcome = export(*arguments)
    assert outcome.code == 0
    assert outcome.out or Path(arguments[arguments.index("--output") + 1]).stat().st_size


def test_the_manual_lists_every_kind():
    kinds = {command.name or command.callback.__name__ for command in app.registered_commands}
    first_column = re.findall(r"^\| (.*?) \|", PAGE.split("\n## ")[0], re.MULTILINE)
    assert set(re.findall(r"`([\w-]+)`", "".join(first_column))) == kinds


def test_the_seed_and_count_choose_the_fixtures(export):
    first, again, other = (export("fixtures", ORDERS, "--count", 3, "--seed", seed).json() for seed in (1, 1, 2))
    assert len(first["valid"]) == 3
    assert first["valid"] == again["valid"] != other["valid"]


def test_a_registry_in_kafka_exports_as_its_files_do(validator, kafka):
    registry, brokers = f"kafka:{kafka.name()}", ("--bootstrap-servers", kafka.bootstrap_servers)
    assert validator("register", ORDERS, "--registry", registry, *brokers).code == 0

    for kind in ("alerts", "grafana"):
        Path(kind).mkdir()
        assert validator("export", kind, registry, *brokers, "--output", f"{kind}/kafka").code == 0
        assert validator("export", kind, ORDERS, "--output", f"{kind}/disk").code == 0
    for name in ("alerts/{}", "grafana/{}/alerting/validator.yaml"):
        assert Path(name.format("kafka")).read_text() == Path(name.format("disk")).read_text()
    assert "discount_within_total" in validator("export", "docs", registry, *brokers).out.replace("\\", "")
    assert "does not read a registry" in validator("export", "avro", registry).err
