from benchmarks.patterns import Size, readings


def test_the_pattern_benchmark_runs_and_checks_its_own_records(bootstrap_servers):
    taken = {it.measure: it.value for it in readings(bootstrap_servers, Size(3, 30_000, seconds=0.5, rounds=1))}

    assert 10 < taken["Idle: threads"] < 60
    assert taken["Quiet topics beside the hot one: latency, p99 (ms)"] > 0
