"""Wikimedia's schemas go from their folder to a scan and a running pattern, with no file but the settings."""

import json
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewTopic
from ruamel.yaml import YAML

from tests.support.waiting import wait_until
from validator.kafka.scan import Scanner

pytestmark = pytest.mark.kafka

SETTINGS = r"""
bootstrap_servers: SERVERS
contracts: FOLDER
create_topics: true
streams:
  - pattern: 'PREFIX\.raw\.(?P<name>.+)'
    valid: 'PREFIX.{name}'
    quarantine: PREFIX.quarantine
    contract: '{name}'
    version_field: $schema
"""


def examples_in(folder):
    """Returns the examples of every released version, by the dotted path of its folder. Fragments are no events."""
    examples = {}
    for file in sorted(folder.rglob("[0-9]*.yaml")):
        schema, name = YAML(typ="safe").load(file), ".".join(file.parent.relative_to(folder).parts)
        if not name.startswith("fragment") and schema.get("examples"):
            examples.setdefault(name, []).extend(schema["examples"])
    return examples


def as_json(event):
    return json.dumps(event, default=lambda it: it.isoformat() + "Z" * isinstance(it, date)).encode()


def test_the_folder_is_scanned_and_then_gated(kafka, validator, corpora):
    folder, prefix = corpora / "wikimedia-event-schemas/primary", kafka.name("wiki")
    settings = SETTINGS.replace("SERVERS", kafka.bootstrap_servers).replace("FOLDER", str(folder))
    Path("gate.yaml").write_text(settings.replace("PREFIX", prefix))
    good = {name: list(map(as_json, events)) for name, events in examples_in(folder).items()}
    topics = {name: f"{prefix}.raw.{name}" for name in good}
    for created in kafka.admin.create_topics([NewTopic(it, 1, 1) for it in topics.values()]).values():
        created.result(60)
    wait_until(lambda: set(topics.values()) <= kafka.admin.list_topics(timeout=10).topics.keys())
    producer = Producer(kafka.settings)
    for name, values in good.items():
        for value in (*values, as_json(json.loads(values[0]) | {"meta": 5})):
            producer.produce(topics[name], value)
    assert producer.flush(60) == 0

    scan = validator("scan", "--config", "gate.yaml", "--format", "json")

    found = {it["contract"]: (it["total"], it["invalid"]) for it in scan.json()["topics"]}
    assert found == {name: (len(values) + 1, 1) for name, values in good.items()}
    assert (scan.code, len(good) > 25) == (1, True)

    assert validator("run", "--config", "gate.yaml", "--exit-at-end", "--log-level", "error").code == 0

    with closing(Scanner(kafka.settings)) as scanner:
        runs = {name: scanner.read(scanner.extent(f"{prefix}.{name}")) for name in good}
        assert {name: [it.value() for _, run in runs[name] for it in run] for name in good} == good
    summary = validator("quarantine", "summary", "--config", "gate.yaml", "--format", "json").json()
    assert {it["stream"]: it["open"] for it in summary["streams"]} == dict.fromkeys(topics.values(), 1)
    assert len(SETTINGS.strip().splitlines()) < 10
