"""A missing tool or data set must be reported on a laptop and must fail in CI."""

import subprocess
import sys

import pytest

from tests.support.paths import ROOT

TESTS = """
from tests.support.tools import need_program

def test_with_a_tool():
    need_program("no-such-program", "install it like so")

def test_with_a_broker(kafka): ...
def test_with_data(corpora): ...
def test_with_nothing(): ...
"""
REPORTS = {
    "": (
        0,
        "1 passed, 3 skipped",
        "1 left out, for want of no-such-program: install it like so",
        "1 left out, for want of a Kafka broker: set KAFKA_BOOTSTRAP_SERVERS",
        "1 left out, for want of the public test corpora: set VALIDATOR_CORPORA",
    ),
    "true": (1, "1 failed, 1 passed", "2 errors", "Missing: a Kafka broker", "Missing: the public test corpora"),
}


@pytest.mark.slow
@pytest.mark.parametrize("ci", REPORTS, ids=["laptop", "ci"])
def test_a_bare_machine(ci, tmp_path):
    (tmp_path / "test_needs.py").write_text(TESTS)
    environment = {"CI": ci, "PATH": str(tmp_path), "PYTHONPATH": str(ROOT), "VALIDATOR_CORPORA": str(tmp_path / "no")}
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest"]

    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    status, *phrases = REPORTS[ci]
    assert run.returncode == status, run.stdout + run.stderr
    assert [phrase for phrase in phrases if phrase not in run.stdout] == [], run.stdout
