from benchmarks.quarantine import readings


def test_the_quarantine_benchmark_runs_and_checks_its_own_counts(bootstrap_servers):
    taken = list(readings(bootstrap_servers, 100, "updates"))

    assert [reading.step.split()[0] for reading in taken] == ["summary,", "show", "replay", "summary,"]
    assert all(10 < reading.megabytes < 500 for reading in taken)
