from collections import Counter
from types import SimpleNamespace

import pytest
import structlog
from structlog.testing import capture_logs

from tests.support.gates import COUNTS, FakeClock, history_of
from validator.gate.observer import Outcome, RecordLabels, State
from validator.run.log import REPEAT_SECONDS, RepeatingWarnings


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def warnings(clock):
    return RepeatingWarnings(structlog.get_logger(), clock.seconds)


def logged_after(seconds, clock, warnings):
    clock.now += seconds
    with capture_logs() as logs:
        warnings.log_what_is_due()
    return [line["event"] for line in logs]


def batch(valid, quarantined):
    counts = {Outcome.VALID: valid, Outcome.QUARANTINED: quarantined}
    return SimpleNamespace(
        records=Counter({RecordLabels("counts", "1.0.0", outcome): n for outcome, n in counts.items()})
    )


@pytest.mark.parametrize("state", [State.FAILED, State.PAUSED, State.RECOVERING])
def test_trouble_is_logged_again_while_it_lasts(clock, warnings, state):
    warnings.set_state(state, "a reason")
    waits = [1, REPEAT_SECONDS, 1, REPEAT_SECONDS]
    assert [logged_after(wait, clock, warnings) for wait in waits] == [[], [f"stream still {state}"]] * 2
    warnings.set_state(State.RUNNING, "")
    assert logged_after(REPEAT_SECONDS, clock, warnings) == []


@pytest.mark.parametrize(
    ("quality", "valid", "quarantined", "warns"),
    [
        ("", 70, 30, True),
        ("", 99, 1, False),
        ("", 1, 1, False),
        ("quality: [{type: quarantine_rate, max: 0.5}]", 70, 30, False),
    ],
)
def test_a_quarantine_rate_above_the_budget_is_logged_while_it_lasts(
    clock, warnings, quality, valid, quarantined, warns
):
    warnings.set_contracts([history_of(COUNTS + quality).newest])
    for _ in range(2):
        warnings.count(batch(valid, quarantined))
        assert logged_after(REPEAT_SECONDS, clock, warnings) == ["quarantine rate high"] * warns
    warnings.count(batch(1000, 0))
    assert logged_after(REPEAT_SECONDS, clock, warnings) == []
