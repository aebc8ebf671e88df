"""A family of topics on real Kafka, and `validator run` with a pattern over them."""

import json
import re
from urllib.request import urlopen

from typer.testing import CliRunner

from tests.support.gates import COUNTS, Stream
from validator.cli.main import app


class Family:
    """Sources named `PREFIX.NAME.raw`. Each has the valid topic `PREFIX.NAME`, its own quarantine and a contract."""

    def __init__(self, kafka, folder, start_validator, kafka_properties=None, **process):
        self.kafka, self._start_validator = kafka, start_validator
        self.prefix = kafka.name("shop")
        self.group = f"validator.{self.prefix}"
        self.contracts, self.config = folder / "contracts", folder / "gate.yaml"
        self.contracts.mkdir()
        self.add_contract("unused")
        self.process = {
            "bootstrap_servers": kafka.bootstrap_servers,
            "contracts": str(self.contracts),
            "create_topics": True,
            "metrics_port": 0,
            "kafka": kafka_properties,
            "reload_interval": "200ms",
            "consumer": {"heartbeat.interval.ms": "200"},
            **process,
        }

    def pattern(self, **more):
        return {
            "name": self.prefix,
            "pattern": rf"{self.prefix}\.(?P<name>[a-z]+)\.raw",
            "valid": f"{self.prefix}.{{name}}",
            "quarantine": f"{self.prefix}.{{name}}.bad",
            "contract": "{name}",
            **more,
        }

    def explicit(self, stream, **more):
        name = stream.valid.rpartition(".")[2]
        return {
            "source": stream.source,
            "valid": stream.valid,
            "quarantine": stream.quarantine,
            "contract": name,
            **more,
        }

    def add_contract(self, name, body=COUNTS):
        (self.contracts / f"{name}.yaml").write_text(f"name: {name}\nversion: 1\n{body}")

    def add(self, name, records=0, *, partitions=1, contract=COUNTS):
        """Creates a source with that many records. The outputs are left to the gate."""
        if contract:
            self.add_contract(name, contract)
        stream = Stream(self.kafka, partitions, source=False, valid=False, quarantine=False)
        stream.valid, stream.group = f"{self.prefix}.{name}", self.group
        stream.source, stream.quarantine = f"{stream.valid}.raw", f"{stream.valid}.bad"
        self.kafka.create(stream.source, partitions=partitions)
        stream.send(records)
        return stream

    def write(self, *streams, path=None, **process):
        path = path or self.config
        path.write_text(json.dumps({**self.process, **process, "streams": streams}) + "\n")
        return path

    def start(self, *streams, instance="one", flags=()):
        """Starts a gate with these entries, or else with the pattern. Each instance has its own settings file."""
        path = self.config if instance == "one" else self.config.with_name(f"{instance}.yaml")
        self.write(*streams or [self.pattern()], path=path)
        return self._start_validator("run", "--config", path, "--instance", instance, *flags)

    def run(self, *streams):
        """Runs a gate to the end of its sources. It runs in this process, which spares the start of another."""
        path = self.write(*streams or [self.pattern()])
        flags = ["--config", str(path), "--instance", "one", "--exit-at-end"]
        result = CliRunner().invoke(app, ["run", *flags], catch_exceptions=False)
        assert result.exit_code == 0, result.output


def events(gate, event, **fields):
    """The log's lines for that event."""
    lines = [json.loads(line) for line in gate.stderr.splitlines() if line.startswith("{") and line.endswith("}")]
    return [line for line in lines if line["event"] == event and fields.items() <= line.items()]


def fetch(gate, path):
    port = gate.wait_until(lambda: events(gate, "serving metrics"), "the metrics' port")[0]["port"]
    with urlopen(f"http://127.0.0.1:{port}{path}", timeout=30) as answer:
        return answer.read().decode()


def samples(gate, name, label=""):
    """The values of a metric's series whose labels hold that text."""
    found = re.findall(rf"^{name}{{(.*)}} (.*)$", fetch(gate, "/metrics"), re.MULTILINE)
    return [float(value) for labels, value in found if label in labels]


def wait_for(gate, *streams):
    gate.wait_until(lambda: all(stream.caught_up() for stream in streams), "the gate to catch up", timeout=120)


def paused_for(gate, stream, reason):
    def lines():
        return [line for line in events(gate, "stream paused", stream=stream.source) if reason in line["reason"]]

    gate.wait_until(lines, f"{stream.source} to pause", timeout=120)
