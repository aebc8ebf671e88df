"""The benchmark at a size that says nothing about speed, to keep it working."""

import json
import sys
from dataclasses import replace

import pytest

from benchmarks import workloads
from benchmarks.__main__ import main
from benchmarks.contenders import CONTENDERS
from benchmarks.measures import RATE
from tests.support.broker import ADDRESS_VARIABLE
from tests.support.contracts import faults
from tests.support.traffic import WrongOutput
from validator import load_contract
from validator.validation.checker import Checker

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


@pytest.mark.parametrize("workload", [name for name in workloads.WORKLOADS if name != "json"])
def test_the_planted_fault_is_all_that_the_contract_finds(workload, tmp_path):
    chosen = workloads.WORKLOADS[workload]
    contract, events = load_contract(chosen.write_contract(tmp_path)), list(chosen.events(1500))

    assert len({fault for _, fault in events}) > 4
    check = Checker(contract).check
    assert [faults(check(value)) for value, _ in events] == [[fault] if fault else [] for _, fault in events]


def test_a_contender_that_does_not_validate_gets_no_figure(bench, monkeypatch, tmp_path):
    monkeypatch.setitem(CONTENDERS, "jsonschema", replace(CONTENDERS["floor"], title="Lets all through"))

    with pytest.raises(WrongOutput, match="does not belong"):
        bench("--contenders=jsonschema")
    assert list(tmp_path.iterdir()) == []
