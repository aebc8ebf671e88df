"""Who is measured. A contender is any command that forwards a topic and commits its group's offsets."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from benchmarks.binary_orders import AVRO_SCHEMA
from benchmarks.environments import go_program, java_with, python_with
from benchmarks.programs.orders import SCHEMA_FILE
from tests.support.processes import VALIDATOR

GATE, PURE_GATE, ORDERED_GATE, FLOOR = "gate", "gate-python", "gate-ordered", "floor"
_PROGRAMS = SCHEMA_FILE.parent


class Route(NamedTuple):
    bootstrap_servers: str
    group: str
    source: str
    valid: str
    quarantine: str


# Also given the contract, which only the gate reads.
Command = Callable[[Route, Path], Sequence[str | Path]]


@dataclass(frozen=True)
class Contender:
    title: str
    command: Command
    # The share of the events that it is given, so that a slow contender's turn also lasts seconds.
    share: float = 1
    # Events sent before measuring starts, as a multiple of those measured: enough for buffers to reach full size.
    warm_up: float = 0.5
    # The one workload that it runs, since a peer holds the contract in its code. None stands for every workload.
    workload: str | None = "json"
    # Whether it reads with `read_committed` and writes in transactions.
    is_exactly_once: bool = True
    keeps_timestamps: bool = True


def _gate(route: Route, contract: Path) -> list[str | Path]:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in route._asdict().items()]
    return [VALIDATOR, "run", *flags, f"--contracts={contract}", "--delivery=exactly-once", "--metrics-port=0"]


def _pure_gate(route: Route, contract: Path) -> list[str | Path]:
    """As an installation without a C compiler has it."""
    return ["env", "VALIDATOR_NO_SPEEDUPS=1", *_gate(route, contract)]


def _ordered_gate(route: Route, contract: Path) -> list[str | Path]:
    """--create-topics lifts the retention that the quarantine inherits, under which no key can be held."""
    return [*_gate(route, contract), "--ordering=key", "--create-topics"]


def _python(program: str, *requirements: str) -> Command:
    def command(route: Route, _: Path) -> list[str | Path]:
        python = python_with(*requirements) if requirements else sys.executable
        return [python, "-m", f"benchmarks.programs.{program}", *route]

    return command


def _kafka_streams(schema: Path) -> Command:
    def command(route: Route, _: Path) -> list[str | Path]:
        java = java_with(_PROGRAMS / "KafkaStreamsGate.java", _PROGRAMS / "kafka_streams.pom.xml")
        return [*java, "-Xmx512m", "-XX:+UseParallelGC", "KafkaStreamsGate", schema, *route]

    return command


def _bento(route: Route, _: Path) -> list[str | Path]:
    bento = go_program(_PROGRAMS / "bento.go", "github.com/warpstreamlabs/bento@v1.20.0")
    variables = [f"{name.upper()}={value}" for name, value in route._asdict().items()]
    # Go then collects garbage only as it nears the memory that Kafka Streams gets, which saves much of its CPU.
    return ["env", "GOGC=off", "GOMEMLIMIT=512MiB", *variables, bento, "--config", _PROGRAMS / "bento.yaml"]


def _as_the_gate_has(package: str, extras: str = "") -> str:
    return f"{package}{extras}=={version(package)}"


_CONFLUENT = (_as_the_gate_has("confluent-kafka", "[json,protobuf]"), "cel-python==0.5.0")
_QUIX = ("quixstreams==3.28.1", _as_the_gate_has("msgspec"), _as_the_gate_has("jsonschema-rs"))

CONTENDERS = {
    FLOOR: Contender("Floor (no validation)", _python("forwarder"), workload=None),
    GATE: Contender("validator run", _gate, workload=None),
    PURE_GATE: Contender("validator run, not compiled", _pure_gate),
    ORDERED_GATE: Contender("validator run --ordering key", _ordered_gate, workload=None),
    "jsonschema": Contender("json + jsonschema", _python("jsonschema_loop"), share=0.1),
    "confluent": Contender("Confluent JSONDeserializer + CEL", _python("confluent_rules", *_CONFLUENT), share=0.02),
    "quix": Contender("Quix Streams", _python("quix_streams", *_QUIX), share=0.5),
    "kafka-streams": Contender("Kafka Streams + networknt", _kafka_streams(SCHEMA_FILE), warm_up=5),
    "kafka-streams-avro": Contender(
        "Kafka Streams + Apache Avro", _kafka_streams(AVRO_SCHEMA), warm_up=5, workload="avro"
    ),
    "bento": Contender("Bento (at least once)", _bento, is_exactly_once=False, keeps_timestamps=False),
}
