"""Contracts change under a gate that is kept busy."""

import json
import re
import threading
from contextlib import contextmanager
from itertools import groupby
from urllib.request import ProxyHandler, build_opener

import pytest
from confluent_kafka import Producer

from tests.support.gates import COUNTS, Stream, event, write_contracts
from tests.support.processes import run_validator
from tests.support.topics import Record

pytestmark = pytest.mark.kafka


def serve(start_validator, stream, *flags):
    """The gate, and a function that gives the sum of its samples which hold all the given texts."""
    topics = (f"--{name}={getattr(stream, name)}" for name in ("source", "valid", "quarantine", "group"))
    servers = f"--bootstrap-servers={stream.kafka.bootstrap_servers}"
    gate = start_validator("run", servers, *topics, "--metrics-port=0", "--reload-interval=50ms", *flags)
    port = gate.wait_until(lambda: re.search(r'"port": (\d+)\}', gate.stderr), "the metrics port")[1]

    def metric(*texts):
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics", timeout=10) as page:
            lines = [line for line in page.read().decode().splitlines() if not line.startswith("#")]
        return sum(float(line.rpartition(" ")[2]) for line in lines if all(text in line for text in texts))

    return gate, metric


@contextmanager
def load(stream):
    """Gives the list of values sent so far. Each has a `kind`, which version 2 refuses in odd events."""
    producer, done, sent = Producer(stream.kafka.settings), threading.Event(), []

    def produce():
        while not done.wait(0.01):
            for n in range(len(sent), len(sent) + 20):
                sent.append(event(n, kind=n % 2))
                producer.produce(stream.source, sent[-1])

    thread = threading.Thread(target=produce)
    thread.start()
    try:
        yield sent
    finally:
        done.set()
        thread.join()
        assert producer.flush(30) == 0


def test_a_version_is_registered_and_withdrawn_under_load(kafka, start_validator, tmp_path):
    stream, registry = Stream(kafka), f"kafka:{kafka.name('registry')}"
    lax = f"compatibility: none\n{COUNTS}  - {{name: kind, type: integer, constraints: {{maximum: 1}}}}\n"
    folder = write_contracts(tmp_path / "c", lax, lax.replace("maximum: 1", "maximum: 0"))

    def command(*arguments):
        run = run_validator(*arguments, "--registry", registry, "--bootstrap-servers", kafka.bootstrap_servers)
        assert run.returncode == 0, run.stdout + run.stderr

    def validated_by(version):
        before = metric("records_total", f'version="{version}"')
        gate.wait_until(
            lambda: metric("records_total", f'version="{version}"') > before + 100, f"{version} to be in force"
        )

    command("register", folder / "1.yaml")
    gate, metric = serve(start_validator, stream, f"--contracts={registry}", "--stamp")
    with load(stream) as sent:
        validated_by("1.0.0")
        command("register", folder / "2.yaml", "--immediately")
        validated_by("2.0.0")
        command("withdraw", "counts", "2", "--reason", "too strict")
        gate.wait_until(lambda: not metric("contract_info", "2.0.0"), "the withdrawal")
        validated_by("1.0.0")
    gate.wait_until(stream.caught_up, "the gate to catch up")

    valid, quarantined = kafka.read(stream.valid), kafka.read(stream.quarantine)
    records = sorted(valid + quarantined, key=lambda record: json.loads(record.value)["n"])
    assert [record.value for record in records] == sent
    versions = [record.header("validator.version") for record in records]
    assert [version for version, _ in groupby(versions)] == [b"1.0.0", b"2.0.0", b"1.0.0"]
    refused = [value for n, value in enumerate(sent) if n % 2 and versions[n] == b"2.0.0"]
    assert [record.value for record in quarantined] == refused


def test_a_record_of_a_broken_version_waits_until_the_file_is_mended(kafka, start_validator, tmp_path):
    stream, folder = Stream(kafka), write_contracts(tmp_path / "c")
    shadow = write_contracts(tmp_path / "shadow", COUNTS.replace("minimum: 0", "minimum: 2"))
    gate, metric = serve(start_validator, stream, f"--contracts={folder}", f"--shadow={shadow}", "--version-wait=0s")

    write_contracts(folder, COUNTS, "feilds: []\n")
    gate.wait_until(lambda: metric("reload_failed"), "the failure to show")
    kafka.produce(stream.source, [event(1), Record(event(2), headers=[("contract-version", b"2")])])
    gate.wait_until(lambda: metric("stream_state", "paused"), "the pause")
    assert stream.values(stream.valid) == [event(1)]
    assert re.search(r'"reload failed".*2\.yaml:3', gate.stderr)

    write_contracts(folder, COUNTS, f"{COUNTS}quality:\n  - {{type: completeness, column: note}}\n")
    gate.wait_until(lambda: metric("quality_failed_total", "completeness_note") == 1, "version 2 to be in force")
    assert (stream.values(stream.valid), metric("reload_failed")) == ([event(1), event(2)], 0)
    assert (metric("shadow_records"), metric("shadow_records", "newly_quarantined")) == (2, 1)


def test_half_written_files_decide_no_verdict(kafka, start_validator, tmp_path):
    contract = f"{COUNTS}quality: [{{type: referential_integrity, column: n, ref: users.id}}]\n"
    stream, folder, users = Stream(kafka), write_contracts(tmp_path / "c", contract), tmp_path / "users.csv"
    users.write_text("id\n1\n2\n")
    gate, metric = serve(start_validator, stream, f"--contracts={folder}", f"--references=users={users}")

    write_contracts(folder, COUNTS)
    with users.open("w") as file:
        print("id\n1", file=file, flush=True)
        gate.wait_until(lambda: metric("reload_failed"), "the failure to show")
        kafka.produce(stream.source, [event(2), event(3), event(4)])
        gate.wait_until(lambda: "still being written" in gate.stderr, "the pause")
        print("2\n3", file=file)
    gate.wait_until(stream.caught_up, "the gate to catch up")

    assert (stream.values(stream.valid), stream.values(stream.quarantine)) == ([event(2), event(3)], [event(4)])
