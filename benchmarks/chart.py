"""One table's CPU an event as an SVG bar chart, small enough for a README."""

import statistics
from html import escape

from benchmarks.contenders import CONTENDERS, GATE
from benchmarks.measures import CPU, RATE
from benchmarks.report import Section, figure

_WIDTH, _ROW, _TOP = 760, 30, 48
_BARS_LEFT, _LONGEST_BAR = 250, 310
# A bar is cut short past this many times the shortest, or the close contenders could not be told apart.
_MOST_TO_SCALE = 8


def chart(section: Section, workload_title: str) -> str:
    def median(contender: str, metric: str) -> float:
        return statistics.median(readings[metric] for readings in section[contender].values())

    ranked = sorted(section, key=lambda contender: median(contender, CPU))
    limit = min(median(ranked[-1], CPU), _MOST_TO_SCALE * median(ranked[0], CPU))
    height, scale = _TOP + _ROW * len(ranked) + 8, _LONGEST_BAR / (limit or 1)
    heading = escape(f"CPU an event, exactly once unless marked ({workload_title}). Shorter is better.")
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}"'
        f' role="img" font-family="sans-serif" font-size="13" fill="#1f2328"><title>{heading}</title>',
        f'<rect width="{_WIDTH}" height="{height}" rx="6" fill="#ffffff"/>',
        f'<text x="16" y="28" font-size="15" font-weight="bold">{heading}</text>',
    ]
    for row, contender in enumerate(ranked):
        top, length = _TOP + row * _ROW, min(median(contender, CPU), limit) * scale
        colour, weight = ("#0969da", "bold") if contender == GATE else ("#8c959f", "normal")
        label = f"{figure(median(contender, CPU))} µs, {figure(median(contender, RATE))} a second"
        parts += [
            f'<text x="{_BARS_LEFT - 10}" y="{top + 15}" text-anchor="end" font-weight="{weight}">'
            f"{escape(CONTENDERS[contender].title)}</text>",
            f'<rect x="{_BARS_LEFT}" y="{top}" width="{length:.1f}" height="20" fill="{colour}"/>',
            f'<text x="{_BARS_LEFT + length + 8:.1f}" y="{top + 15}" font-weight="{weight}">{label}</text>',
        ]
        if median(contender, CPU) > limit:
            gap = f"M{_BARS_LEFT + length - 30:.1f} {top + 21}l10 -22m8 0l-10 22"
            parts.append(f'<path d="{gap}" stroke="#ffffff" stroke-width="4"/>')
    return "\n".join([*parts, "</svg>\n"])
