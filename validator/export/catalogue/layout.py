"""Draws the flow of events from contracts to consumers: boxes in columns, with no line running behind a box."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from unicodedata import east_asian_width

from validator.export.catalogue.index import Entry, Reader

MOST_BOXES = 40
BOX_WIDTH, BOX_HEIGHT = 184, 50
_COLUMN_GAP, _ROW_GAP, _SPACER_HEIGHT, _MARGIN = 64, 12, 2, 6

Link = tuple[Hashable, Hashable]


@dataclass(frozen=True)
class Box:
    name: str
    note: str
    kind: str
    # Where a click leads, from the catalogue's top folder.
    target: str | None = None


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    boxes: Sequence[tuple[Box, int, int]]
    # SVG path data.
    lines: Sequence[str]
    left_out: int


def lay_out(boxes: Mapping[Hashable, Box], links: Iterable[Link], most: int) -> Picture:
    """Draws the first `most` boxes."""
    drawn = dict(list(boxes.items())[:most])
    joined = [(a, b) for a, b in dict.fromkeys(links) if a in drawn and b in drawn and a != b]
    depth = _depths(drawn, joined)
    # A line that skips a column gets a spacer in it, as if it were a thin box.
    routes: list[list[Hashable]] = []
    for start, end in joined:
        spacers = {("spacer", start, level): level for level in range(depth[start] + 1, depth[end])}
        depth.update(spacers.items())
        routes.append([start, *spacers, end])
    columns = _columns(depth, [step for route in routes for step in pairwise(route)])

    def size(key: Hashable) -> int:
        return (BOX_HEIGHT if key in drawn else _SPACER_HEIGHT) + _ROW_GAP

    height = max(sum(map(size, column)) for column in columns)
    places: dict[Hashable, tuple[int, int]] = {}
    for level, column in enumerate(columns):
        top = (height - sum(map(size, column))) // 2
        for key in column:
            places[key] = _MARGIN + level * (BOX_WIDTH + _COLUMN_GAP), top + size(key) // 2
            top += size(key)
    return Picture(
        width=len(columns) * (BOX_WIDTH + _COLUMN_GAP) - _COLUMN_GAP + 2 * _MARGIN,
        height=height,
        boxes=[(box, places[key][0], places[key][1] - BOX_HEIGHT // 2) for key, box in drawn.items()],
        lines=[_line([places[key] for key in route]) for route in routes],
        left_out=len(boxes) - len(drawn),
    )


def fitted(text: str, columns: int) -> str:
    """Shortens text to fit a box, since SVG does not wrap or clip it."""
    used = 0
    for at, char in enumerate(text):
        used += 2 if east_asian_width(char) in "WF" else 1
        if used > columns:
            return text[: at - 1] + "…"
    return text


def _depths(keys: Iterable[Hashable], links: Sequence[Link]) -> dict[Hashable, int]:
    """Returns the length of the longest path to each box. A link that closes a cycle does not count."""
    depth: dict[Hashable, int] = {}

    def visit(key: Hashable) -> int:
        if key not in depth:
            depth[key] = -1
            depth[key] = 1 + max((visit(start) for start, end in links if end == key), default=-1)
        return depth[key]

    return {key: visit(key) for key in keys}


def _columns(depth: Mapping[Hashable, int], steps: Sequence[Link]) -> list[list[Hashable]]:
    """Orders each column so that a box is near those that feed it, which keeps crossings few."""
    parents = defaultdict(list)
    for start, end in steps:
        parents[end].append(start)
    columns, rows = [], dict[Hashable, int]()
    for level in range(max(depth.values()) + 1):
        pull = {key: fmean([rows.get(it, 0) for it in parents[key]] or [0]) for key in depth if depth[key] == level}
        columns.append(sorted(pull, key=pull.__getitem__))
        rows.update((key, row) for row, key in enumerate(columns[-1]))
    return columns


def _line(points: Sequence[tuple[int, int]]) -> str:
    parts = [f"M{points[0][0] + BOX_WIDTH} {points[0][1]}"]
    for (left, y), (x, next_y) in pairwise(points):
        bend = _COLUMN_GAP // 2
        parts.append(f"H{left + BOX_WIDTH}C{left + BOX_WIDTH + bend} {y} {x - bend} {next_y} {x - 8} {next_y}H{x - 1}")
    return "".join(parts)


def around(entry: Entry, entries: Mapping[str, Entry]) -> Picture:
    """Draws one contract between its upstreams and its consumers, with their dbt models."""
    centre = ("contract", entry.name)
    boxes: dict[Hashable, Box] = {centre: Box(entry.name, _note(entry), "focus")}
    links: list[Link] = []
    for name in entry.upstream:
        boxes.setdefault(("contract", name), _contract(name, entries))
        links.append((("contract", name), centre))
    for reader in (it for it in entry.consumers if not it.dbt):
        boxes.setdefault((reader.kind, reader.name), _reader(reader, entries))
        links.append((centre, (reader.kind, reader.name)))
    for node in (node for reader in entry.consumers for node in reader.dbt):
        boxes[node.id] = Box(node.name, " · ".join(filter(None, (f"dbt {node.kind}", node.owner))), "consumer")
        links += ((parent or centre, node.id) for parent in node.parents or ("",))
    return lay_out(boxes, links, MOST_BOXES)


def overview(entries: Mapping[str, Entry]) -> Picture | None:
    """Draws all contracts and consumers. Returns None if nothing is connected, or if there are too many."""
    boxes: dict[Hashable, Box] = {}
    links: list[Link] = []
    for entry in (it for it in entries.values() if it.consumers):
        boxes["contract", entry.name] = _contract(entry.name, entries)
        for reader in entry.consumers:
            boxes.setdefault((reader.kind, reader.name), _reader(reader, entries))
            links.append((("contract", entry.name), (reader.kind, reader.name)))
    return lay_out(boxes, links, MOST_BOXES) if 0 < len(boxes) <= MOST_BOXES else None


def _contract(name: str, entries: Mapping[str, Entry]) -> Box:
    if entry := entries.get(name):
        return Box(name, _note(entry), "contract", f"{entry.page}.html")
    return Box(name, "not in this catalogue", "consumer")


def _reader(reader: Reader, entries: Mapping[str, Entry]) -> Box:
    if reader.kind == "contract":
        return _contract(reader.name, entries)
    return Box(reader.name, reader.owner or "no owner", "consumer")


def _note(entry: Entry) -> str:
    return f"v{entry.version} · {entry.owner.team if entry.owner else 'no owner'}"
