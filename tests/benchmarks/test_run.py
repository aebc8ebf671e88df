"""The benchmark at a size that says nothing about speed, to keep it working."""

import json
import sys
from dataclasses import replace

import pytest

from benchmarks import wikimedia, workloads
from benchmarks.__main__ import main
from benchmarks.contenders import CONTENDERS
from benchmarks.measures import RATE
from tests.support.broker import ADDRESS_VARIABLE
from tests.support.corpora import FOLDER_VARIABLE
from tests.support.traffic import WrongOutput

pytestmark = [pytest.mark.kafka, pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")]


@pytest.fixture
def bench(bootstrap_servers, monkeypatch, tmp_path):
    monkeypatch.setenv(ADDRESS_VARIABLE, bootstrap_servers)
    monkeypatch.setattr(workloads, "DISTINCT_EVENTS", 2_000)

    def run(*arguments):
        small = ["--rounds=1", "--events=2000", f"--output={tmp_path}"]
        monkeypatch.setattr(sys, "argv", ["benchmarks", *small, *arguments])
        main()
        return json.loads((tmp_path / "results.json").read_text())

    return run


def test_the_usual_contenders_pass_the_output_check(bench):
    samples = bench()["samples"]

    assert [sample["contender"] for sample in samples] == ["floor", "gate", "jsonschema"]
    assert all(sample["readings"][RATE] > 0 for sample in samples)


def test_the_gate_passes_it_without_its_compiled_modules_too(bench):
    assert [sample["contender"] for sample in bench("--contenders=gate-python")["samples"]] == ["gate-python"]


@pytest.mark.long
@pytest.mark.timeout(1800)  # The first run builds Bento.
@pytest.mark.parametrize(
    ("peer", "workload"), [("bento", "json"), ("kafka-streams", "json"), ("kafka-streams-avro", "avro")]
)
def test_a_peer_in_another_language_passes_it_on_its_own_workload(bench, peer, workload):
    samples = bench(f"--contenders={peer}", "--workloads", "json", "avro", "--events=10000")["samples"]

    assert [sample["workload"] for sample in samples] == [workload]


def test_a_workload_whose_corpus_is_missing_is_left_out(bench, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "nothing"))
    wikimedia._examples.cache_clear()

    samples = bench("--contenders=gate", "--workloads", "wikimedia", "avro")["samples"]

    assert [sample["workload"] for sample in samples] == ["avro"]
    assert "wikimedia is left out, because it needs the public test corpora" in capsys.readouterr().err


def test_a_contender_that_does_not_validate_gets_no_figure(bench, monkeypatch, tmp_path):
    monkeypatch.setitem(CONTENDERS, "jsonschema", replace(CONTENDERS["floor"], title="Lets all through"))

    with pytest.raises(WrongOutput, match="does not belong"):
        bench("--contenders=jsonschema")
    assert list(tmp_path.iterdir()) == []
