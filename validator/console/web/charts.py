"""Works out the geometry of the charts, which templates draw as SVG. All coordinates are percentages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from validator.console.index import Activity
from validator.errors import counted

_DAY_MS = 86_400_000
_UNITS = (("day", _DAY_MS), ("hour", 3_600_000), ("minute", 60_000), ("second", 1000))
_MAX_TICKS = 8
_MINUTES_PER_TICK = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080, 43_200, 525_600)
_SECONDS_PER_TICK = (1, 5, 10, 30, *(60 * minutes for minutes in _MINUTES_PER_TICK))
# A bar with any record at all is at least this high, so that it does not vanish beside a large one.
_LEAST_HEIGHT = 2.0


@dataclass(frozen=True)
class Step:
    x: float
    start_ms: int
    end_ms: int
    quarantined: int
    open: int
    traffic: int | None
    height: float
    open_height: float

    @property
    def share(self) -> str:
        return f"{min(1, self.quarantined / self.traffic):.1%}" if self.traffic else ""


@dataclass(frozen=True)
class Chart:
    steps: list[Step]
    step_width: float
    # The length of a step in words, such as "5 minutes".
    step_text: str
    # The counts at the top of the two plots.
    top: int
    traffic_top: int
    # The SVG path of the area under the traffic. It is empty if no traffic is known.
    traffic_path: str
    # The place and the time of each label on the time axis, and their strftime layout.
    ticks: list[tuple[float, int]]
    tick_layout: str


def chart(activity: Activity) -> Chart:
    width, step_ms = 100 / max(1, len(activity.quarantined)), activity.step_ms
    top = round_up(max(activity.quarantined, default=0))
    traffic_top = round_up(max(filter(None, activity.traffic), default=0))
    steps = []
    for at, counts in enumerate(zip(activity.quarantined, activity.open, activity.traffic, strict=True)):
        start = activity.start_ms + at * step_ms
        heights = _height(counts[0], top), _height(counts[1], top)
        steps.append(Step(round(at * width, 3), start, start + step_ms, *counts, *heights))
    span_ms = step_ms * max(1, len(steps))
    fitting = (1000 * it for it in _SECONDS_PER_TICK if 1000 * it * _MAX_TICKS >= span_ms)
    tick_ms = next(fitting, span_ms // _MAX_TICKS)
    times = range(-(-activity.start_ms // tick_ms) * tick_ms, activity.start_ms + span_ms, tick_ms)
    ticks = [(round(100 * (time - activity.start_ms) / span_ms, 2), time) for time in times]
    return Chart(
        steps=steps,
        step_width=width,
        step_text=_in_words(step_ms),
        top=top,
        traffic_top=traffic_top,
        traffic_path=_area(steps, width, traffic_top),
        # A label at the very edge would reach out of the chart.
        ticks=[it for it in ticks if 3 < it[0] < 97],
        tick_layout=_layout(tick_ms, span_ms),
    )


def sparkline(counts: Sequence[int]) -> str:
    """Returns the SVG path of a row of bars, each one unit wide, in a box that is 100 units high."""
    top = max(counts, default=0)
    return "".join(f"M{at}.12 100v-{max(10, 100 * count // top)}h.76V100z" for at, count in enumerate(counts) if count)


def round_up(count: int) -> int:
    """Returns the top of an axis: a round number whose half is whole too."""
    unit: int = 10 ** int(math.log10(max(count, 1)))
    tops = (unit * tenths // 10 for tenths in (10, 12, 16, 20, 30, 40, 50, 60, 80, 100))
    return next(top for top in tops if top >= max(count, 2) and top % 2 == 0)


def _height(count: int, top: int) -> float:
    return count and round(max(_LEAST_HEIGHT, 100 * count / top), 2)


def _area(steps: Sequence[Step], width: float, top: int) -> str:
    """Draws the traffic as steps, and leaves a gap where it is not known."""
    path = ""
    for is_known, group in groupby(steps, lambda step: step.traffic is not None):
        run = list(group)
        if is_known:
            levels = "".join(f"V{100 - 100 * (it.traffic or 0) / top:.1f}H{it.x + width:.2f}" for it in run)
            path += f"M{run[0].x} 100{levels}V100"
    return path


def _layout(tick_ms: int, span_ms: int) -> str:
    if tick_ms >= _DAY_MS:
        return "%b %d" if span_ms < 365 * _DAY_MS else "%b %Y"
    return "%H:%M:%S" if tick_ms < 60_000 else "%H:%M" if span_ms < 1.5 * _DAY_MS else "%a %H:%M"


def _in_words(step_ms: int) -> str:
    unit, size = next((it for it in _UNITS if step_ms % it[1] == 0), _UNITS[-1])
    return unit if step_ms == size else counted(step_ms // size, unit)
