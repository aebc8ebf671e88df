"""Samples as Markdown tables of medians, spreads and ratios."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from benchmarks.contenders import CONTENDERS, FLOOR, GATE
from benchmarks.measures import CPU, MEASURES, Readings
from benchmarks.workloads import WORKLOADS

_THROUGHPUT = "throughput"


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
    found = sections(samples)
    backlogs = {workload: section for (measure, workload), section in found.items() if measure == _THROUGHPUT}
    tables = {
        "The gate on each workload": {
            WORKLOADS[workload].title: _backlog_cells(section, GATE, FLOOR)
            for workload, section in backlogs.items()
            if GATE in section
        }
    }
    for workload, section in backlogs.items():
        # Beside the gate, the floor has its figure in the first table.
        others = [name for name in CONTENDERS if name in section and not (name in (GATE, FLOOR) and GATE in section)]
        tables[f"Other contenders: {WORKLOADS[workload].title}"] = {
            CONTENDERS[name].title: _backlog_cells(section, name, GATE) for name in others
        }
    for (measure, workload), section in found.items():
        if measure != _THROUGHPUT:
            subject = "" if MEASURES[measure].own_records else f": {WORKLOADS[workload].title}"
            rows = {CONTENDERS[name].title: _cells(section[name], spread) for name in CONTENDERS if name in section}
            tables[f"{MEASURES[measure].title}{subject}"] = rows
    lines = [f"- {name}: {value}" for name, value in conditions.items()]
    lines += ["", "Each figure is the median of the rounds. The lowest and the highest follow in brackets."]
    for title, rows in tables.items():
        lines += ["", f"### {title}", "", *_table(rows)] if rows else []
    return "\n".join(lines) + "\n"


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:.{1 if rounded >= 10 else 2}f}"


def _table(rows: Mapping[str, Mapping[str, str]]) -> list[str]:
    columns = list(next(iter(rows.values())))
    table = [["", *columns], ["---", *("---:" for _ in columns)]]
    table += [[title, *cells.values()] for title, cells in rows.items()]
    return [f"| {' | '.join(row)} |" for row in table]


def _cells(rounds: Rounds, summarise: Callable[[Sequence[float]], str]) -> dict[str, str]:
    return {metric: summarise([it[metric] for it in rounds.values()]) for metric in next(iter(rounds.values()))}


def _backlog_cells(section: Section, contender: str, base: str) -> dict[str, str]:
    """Only the ratio has its spread, since the other figures vary with the machine."""
    medians = _cells(section[contender], lambda values: figure(statistics.median(values)))
    return medians | {f"CPU / {base}'s": spread(ratios(section, CPU, contender, base))}


def spread(values: Sequence[float]) -> str:
    if not values:
        return "not measured"
    median, lowest, highest = (figure(pick(values)) for pick in (statistics.median, min, max))
    return median if lowest == highest else f"{median} ({lowest} to {highest})"
