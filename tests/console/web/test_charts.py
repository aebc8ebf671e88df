import pytest

from validator.console.index import Activity
from validator.console.web.charts import chart, round_up, sparkline


@pytest.mark.parametrize(("count", "top"), [(0, 2), (3, 4), (5, 6), (9, 10), (11, 12), (101, 120), (850_000, 10**6)])
def test_an_axis_ends_at_a_round_number(count, top):
    assert round_up(count) == top


def test_a_chart_shows_a_single_record_and_leaves_a_gap_for_unknown_traffic():
    drawn = chart(Activity(60_000, 60_000, [0, 1, 1000, 0], [0, 0, 500, 0], [2000, None, 4000, 0]))

    assert [(step.height, step.open_height) for step in drawn.steps] == [(0, 0), (2, 0), (100, 50), (0, 0)]
    assert [step.share for step in drawn.steps] == ["0.0%", "", "25.0%", ""]
    assert drawn.traffic_path == "M0.0 100V50.0H25.00V100M50.0 100V0.0H75.00V100.0H100.00V100"
    assert drawn.ticks == [(12.5 * at, 60_000 + 30_000 * at) for at in range(1, 8)]
    assert drawn.step_text == "minute"


def test_a_sparkline_has_a_bar_for_each_count():
    assert (sparkline([0, 0]), sparkline([0, 4])) == ("", "M1.12 100v-100h.76V100z")
