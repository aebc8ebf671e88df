"""The short forms of the two lineage benchmarks."""

import shutil

import pytest

from benchmarks.lineage import measure
from benchmarks.lineage_sweep import PROJECT, sweep

pytestmark = pytest.mark.slow


def test_a_generated_project_is_traced_rightly():
    _, flagged = measure(60)
    assert 0 < flagged < 60


def test_the_report_agrees_with_real_dbt(tmp_path):
    project = shutil.copytree(PROJECT, tmp_path / "shop", ignore=shutil.ignore_patterns("target"))
    [trial] = sweep(project, ["email"])
    assert (trial.broken, trial.reshaped) == ({"customers"}, {"orders_archive"})
    assert (trial.missed, trial.needless) == (set(), set())
