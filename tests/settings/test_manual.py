"""docs/reference/settings.md, the flags and the model say the same."""

import re

import pytest
import typer

from tests.support.paths import ROOT
from validator.cli.main import app
from validator.errors import Place
from validator.settings.layers import CHOOSING_KEYS, SCOPES
from validator.settings.loading import load_settings
from validator.settings.model import Settings, StreamSettings
from validator.settings.properties import property_problem

PAGE = (ROOT / "docs/reference/settings.md").read_text(encoding="utf-8")
EXAMPLE_FILE, *SECURITY_EXAMPLES = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
SECRETS = dict.fromkeys(("KEY_PASSWORD", "OAUTH_SECRET"), "hunter2")
LEAST = {"bootstrap_servers": "localhost:9092", "contracts": "c", "source": "a", "valid": "b", "quarantine": "c"}
WITH_OPTIONS = LEAST | {"schema_registry": "http://schemas.example.com", "breaker_rate": "0.5"}
ONLY_IN_THE_FILE = {"streams", "patterns", "declared", "origin", *SCOPES}
OPTIONS = {option.name: option for option in typer.main.get_command(app).get_command(None, "run").params}


def defaults_under(heading):
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return {key: default.strip() for key, default in re.findall(r"^\| `(\w+)` \|([^|]*)\|", section, re.MULTILINE)}


def test_the_example_file_loads(tmp_path):
    (tmp_path / "gate.yaml").write_text(EXAMPLE_FILE)

    settings = load_settings({"config": str(tmp_path / "gate.yaml")}, [], SECRETS)

    (stream,) = settings.streams
    assert (settings.instance, stream.semantics) == ("gate-0", "events")
    assert stream.references == {"customers": "kafka:customers"}


@pytest.mark.parametrize("example", SECURITY_EXAMPLES, ids=["tls", "oauth"])
def test_a_security_example_loads_and_its_secret_is_known_as_one(tmp_path, example):
    (tmp_path / "gate.yaml").write_text(example)
    (tmp_path / "tls").mkdir()
    for path in re.findall(r"location: (.*)", example):
        (tmp_path / path).touch()

    assert load_settings({"config": str(tmp_path / "gate.yaml"), **LEAST}, [], SECRETS).secrets() == {"hunter2"}


@pytest.mark.parametrize(
    ("heading", "model"), [("Settings of the process", Settings), ("Settings of a stream", StreamSettings)]
)
def test_the_tables_list_every_setting_with_its_default(heading, model):
    documented = defaults_under(heading)

    assert documented.keys() == model.model_fields.keys() - ONLY_IN_THE_FILE
    literal = {key: default.strip("`") for key, default in documented.items() if default.startswith("`")}
    assert load_settings(WITH_OPTIONS | literal, [], {}) == load_settings(WITH_OPTIONS, [], {})
    plain = {key for key, field in model.model_fields.items() if not field.is_required() and not field.default_factory}
    assert literal.keys() == {
        key for key in plain - ONLY_IN_THE_FILE if model.model_fields[key].default not in (None, "")
    }


def test_the_properties_listed_as_refused_are_refused():
    listed = re.findall(r"`([\w.]+)`", PAGE.partition("The gate sets these itself")[2].partition("\n\n")[0])

    assert listed
    for name in listed:
        assert "the gate sets" in property_problem(name, "1", Place("-X")).message


def test_every_setting_is_a_flag():
    settings = {*Settings.model_fields, *StreamSettings.model_fields} - ONLY_IN_THE_FILE

    assert OPTIONS.keys() == {*CHOOSING_KEYS, *settings, "properties"}
    assert all(option.help and not option.help.startswith(" Default") for option in OPTIONS.values())
    assert not any(option.hidden or "](" in option.help for option in OPTIONS.values())


def test_the_defaults_in_the_help_are_true():
    matches = {key: re.search(r"Default: ([\w.-]+)\.$", OPTIONS[key].help) for key in OPTIONS}
    stated = {key: match[1] for key, match in matches.items() if match and key != "group"}

    assert len(stated) > 10
    assert load_settings(WITH_OPTIONS | stated, [], {}) == load_settings(WITH_OPTIONS, [], {})
