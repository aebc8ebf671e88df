from types import SimpleNamespace

import pytest

from validator.errors import InfrastructureError
from validator.ordering import releaser


@pytest.mark.parametrize(("took", "least", "most"), [(0.1, 5, 7.5), (40, 80, 120), (3600, 300, 450)])
def test_a_fenced_gate_leaves_the_other_time_to_finish(monkeypatch, took, least, most):
    clock = SimpleNamespace(now=1000.0)

    def fenced(*_):
        clock.now += took
        raise InfrastructureError("fenced")

    monkeypatch.setattr(releaser, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(releaser, "release_held", fenced)
    follower = SimpleNamespace(reading=SimpleNamespace(complete_at=1e9), closed_at=0, want=lambda *_, **__: None)
    stream = SimpleNamespace(
        settings=SimpleNamespace(name="orders"), follower=follower, releasable=lambda: {1}, reloaded_at=0, stuck=()
    )
    gate = releaser.Releaser(stream, lambda: None, "one")

    gate.run()

    failed_at, clock.now = clock.now, clock.now + least - 0.01
    assert not gate.is_due()
    clock.now = failed_at + most
    assert gate.is_due()
