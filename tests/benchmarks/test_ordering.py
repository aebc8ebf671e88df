import pytest

from benchmarks.ordering import cpu_seconds
from benchmarks.workloads import WORKLOADS


@pytest.mark.long
def test_the_ordering_benchmark_runs_and_checks_its_own_records(bootstrap_servers):
    assert min(cpu_seconds(bootstrap_servers, WORKLOADS["json-lone"], events=5000, backlogs=2)) > 0
