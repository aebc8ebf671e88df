"""What the pictures show: the flow of events from contracts to those who read them."""

from collections.abc import Hashable, Mapping

from validator.export.catalogue.index import Entry, Reader
from validator.export.catalogue.layout import Box, Link, Picture, lay_out

MOST_BOXES = 40


def around(entry: Entry, entries: Mapping[str, Entry]) -> Picture:
    """One contract between its upstreams and its consumers, with the dbt models behind those."""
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
    """None if nothing is connected, or too much to take in."""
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
