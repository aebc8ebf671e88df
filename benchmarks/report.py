"""Samples as Markdown tables of medians, spreads and ratios."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from benchmarks.contenders import CONTENDERS, FLOOR, GATE
from benchmarks.measures import CPU, MEASURES, Readings
from benchmarks.workloads import WORKLOADS


@dataclass(frozen=True)
class Sample:
    round: int
    measure: str
    workload: str
    contender: str
    readings: Readings


Rounds = dict[int, Readings]
Section = dict[str, Rounds]
Sections = dict[tuple[str, str], Section]


def sections(samples: Iterable[Sample]) -> Sections:
    """Readings by measure and workload, then by contender, then by round."""
    found: Sections = defaultdict(lambda: defaultdict(dict))
    for sample in samples:
        found[sample.measure, sample.workload][sample.contender][sample.round] = sample.readings
    return found


def ratios(section: Section, metric: str, contender: str, base: str) -> list[float]:
    """Taken within each round, so that a slow spell of the machine falls on both sides."""
    own, other = section.get(contender, {}), section.get(base, {})
    return [own[n][metric] / other[n][metric] for n in own if n in other and other[n][metric]]


def markdown(samples: Iterable[Sample], conditions: Mapping[str, object]) -> str:
    lines = [f"- {name}: {value}" for name, value in conditions.items()]
    lines += ["", "Each cell is the median of the rounds, then (lowest to highest)."]
    for (measure, workload), section in sections(samples).items():
        subject = "" if MEASURES[measure].own_records else f": {WORKLOADS[workload].title}"
        lines += ["", f"### {MEASURES[measure].title}{subject}", "", *_table(section)]
    return "\n".join(lines) + "\n"


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:.{1 if rounded >= 10 else 2}f}"


def _table(section: Section) -> list[str]:
    rows = {CONTENDERS[name].title: _cells(name, section) for name in CONTENDERS if name in section}
    columns = list(next(iter(rows.values())))
    table = [["", *columns], ["---", *("---:" for _ in columns)]]
    table += [[title, *cells.values()] for title, cells in rows.items()]
    return [f"| {' | '.join(row)} |" for row in table]


def _cells(contender: str, section: Section) -> dict[str, str]:
    rounds = section[contender]
    metrics = next(iter(rounds.values()))
    cells = {metric: spread([readings[metric] for readings in rounds.values()]) for metric in metrics}
    for base in (FLOOR, GATE):
        if CPU in metrics and base in section and len(section) > 1:
            cells[f"CPU / {base}'s"] = spread(ratios(section, CPU, contender, base))
    return cells


def spread(values: Sequence[float]) -> str:
    if not values:
        return "not measured"
    median, lowest, highest = (figure(pick(values)) for pick in (statistics.median, min, max))
    return median if lowest == highest else f"{median} ({lowest} to {highest})"
