"""Each command that gives a verdict lists what the contract states and validation does not enforce."""

from contextlib import closing
from pathlib import Path

import pytest

from tests.support.commands import validator
from tests.support.odcs import document
from validator import ContractError
from validator.lint.warnings import WARNINGS
from validator.loaders.folder import load_histories
from validator.registry.reader import ContractReader
from validator.run.log import startup_warnings
from validator.settings.model import Settings, StreamSettings
from validator.streams.validators import validator_for

__all__ = ["validator"]

SAID = "maxLenght"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.json").write_text('{"type": "object", "properties": {"a": {"type": "string", "maxLenght": 1}}}')
    Path("c.yaml").write_text("{name: c, version: 1, schema: s.json, quality: [{type: row_count, min: 1}]}")
    Path("e.jsonl").write_text('{"a": "long"}')


@pytest.mark.parametrize("report_format", ["text", "json", "markdown", "junit", "github"])
@pytest.mark.parametrize("command", ["validate", "audit"])
def test_every_report_says_it(validator, command, report_format):
    run = validator(command, "c.yaml", "e.jsonl", "--format", report_format)
    assert (run.code, SAID in run.out) == (0, True), run


def test_the_gate_warns_of_it():
    stream = StreamSettings(source="raw", valid="good", quarantine="bad")
    warnings = startup_warnings(stream, validator_for(stream, load_histories("c.yaml")))
    assert [SAID in reason for event, reason in warnings if event == "not enforced"] == [True]


def test_the_gate_does_not_read_an_avro_topic_as_json(validator):
    Path("o.yaml").write_text(document("{name: a}", rest="servers: [{server: s, type: kafka, format: avro}]"))
    with pytest.raises(ContractError, match="format: avro, framing: confluent"):
        validator_for(StreamSettings(source="raw", valid="good", quarantine="bad"), load_histories("o.yaml"))
    assert validator("validate", "o.yaml", "e.jsonl").code == 0


def test_a_stored_version_that_would_misread_its_topic_opens_but_is_not_enforced(validator, monkeypatch):
    text = document("{name: a}", rest="servers: [{server: s, type: kafka, format: avro}]")
    Path("o.yaml").write_text(text)
    assert validator("register", "o.yaml", "--registry", "store").code == 1
    # An earlier release did not have this rule, and stored the version.
    monkeypatch.delitem(WARNINGS, "unreadable-topic")
    assert validator("register", "o.yaml", "--registry", "store").code == 0
    assert validator("versions", "--registry", "store").code == 0
    stream = StreamSettings(source="raw", valid="good", quarantine="bad")
    with closing(
        ContractReader("store", Settings(bootstrap_servers="unused:1", contracts="store", streams=[stream]))
    ) as reader:
        stored = reader.read()
    with pytest.raises(ContractError, match=r"format: avro, framing: confluent.* `validator withdraw "):
        validator_for(stream, stored)
    assert validator_for(stream, stored, reads_source=False).contracts
