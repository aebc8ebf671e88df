"""Turns relationships and service levels into quality checks. Both name properties elsewhere in the document."""

import re
from decimal import Decimal

from validator.files.documents.nodes import ListNode, MapNode, Node
from validator.loaders.native import values
from validator.loaders.native.constraints import TIME_TYPES
from validator.loaders.native.section import SectionSpec, peek
from validator.loaders.native.values import quoted
from validator.loaders.odcs import sql
from validator.loaders.odcs.entry import DESCRIPTIVE, Entry
from validator.loaders.odcs.properties import Column
from validator.loaders.odcs.quality import Quality

_RELATIONSHIP = SectionSpec((*DESCRIPTIVE, "type", "from", "to"), "{to: customers.id}")
_LEVEL = SectionSpec(
    (*DESCRIPTIVE, "property", "value", "valueExt", "unit", "element", "driver", "scheduler", "schedule"),
    "{property: latency, value: 4, unit: h, element: orders.created_at}",
)
_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86_400),
    **dict.fromkeys(("w", "week"), 7 * 86_400),
    **dict.fromkeys(("y", "yr", "year"), 365 * 86_400),
}
_AMOUNT = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *([a-z]+)")
_ISO_DURATION = re.compile(r"p(?:([0-9]{1,5})d)?(?:t(?:([0-9]{1,5})h)?(?:([0-9]{1,7})m)?(?:([0-9]{1,8})s)?)?")


def names_of(element: Node) -> set[str]:
    return {name for key in ("name", "physicalName", "id") if (name := peek(element, key))}


def _property(parent: Node | None, name: str) -> Node | None:
    listed = parent.entries.get("properties") if isinstance(parent, MapNode) else None
    return next((it for it in listed.items if name in names_of(it)), None) if isinstance(listed, ListNode) else None


def _target(reference: str, tables: list[Node]) -> tuple[str, str]:
    """Resolves `orders.id` or `file.yaml#/schema/orders/properties/id` to a table and a field."""
    file, _, inside = reference.strip().rpartition("#")
    table, *steps = inside.strip("/").split("/")[1::2] or [""] if "/" in inside else inside.split(".")
    parent = None if file else next((node for node in tables if table in names_of(node)), None)
    table = (parent and peek(parent, "name")) or table
    keys = []
    for step in steps:
        parent = _property(parent, step)
        keys.append((parent and (peek(parent, "physicalName") or peek(parent, "name"))) or step)
    return table, ".".join(keys)


def read_relationships(quality: Quality, owner: Entry, column: Column | None, tables: list[Node]) -> None:
    for node in owner.items("relationships"):
        link = owner.child(node, _RELATIONSHIP)
        targets = [_target(reference, tables) for reference in link.each("to", values.text)]
        named = [quality.properties.find(_target(it, tables)[1] or it) for it in link.each("from", values.text)]
        sources = [source for source in named or [column] if source and source.is_single]
        if column and not named:
            # On a property, each target is a relationship of its own.
            groups = [[(source, target)] for source in sources for target in targets]
        else:
            whole = len(named) == len(sources) == len(targets) and len({table for table, _ in targets}) == 1
            groups = [list(zip(sources, targets, strict=True))] if whole else []
        if not groups or not all(map(all, targets)) or link.text("type") not in ("", "foreignKey"):
            link.report_typo("type", link.text("type"), ["foreignKey"])
            message = "a relationship is not checked: it is no foreign key from fields that hold one value an event"
            link.skip(None, message, "Write 'from' and 'to' as table.property, with as many of each.")
            continue
        for pairs in groups:
            _add_foreign_key(quality, link, pairs)
            quality.checks[-1] |= link.own_keys()


def _add_foreign_key(quality: Quality, link: Entry, pairs: list[tuple[Column, tuple[str, str]]]) -> None:
    source, (table, key) = pairs[0]
    if len(pairs) == 1:
        quality.add(link, {"type": "referential_integrity", "column": source.name, "ref": f"{table}.{key}"})
        return
    sides = [(sql.identifier("here", *ours.path), sql.identifier("there", *it.split("."))) for ours, (_, it) in pairs]
    present = " and ".join(f"{ours} is not null" for ours, _ in sides)
    matched = " and ".join(f"{ours} = {theirs}" for ours, theirs in sides)
    query = (
        f"select count(*) = 0 as passed from {sql.identifier(quality.table.text('name'))} as here "
        f"where {present} and not exists (select 1 from {sql.identifier(table)} as there where {matched})"
    )
    quality.add(link, {"type": "custom_sql", "query": query}, f"relationship_{table}")


def read_service_levels(quality: Quality, document: Entry, tables: list[Node]) -> None:
    own = quality.table.text("name")
    known = {peek(table, "name") for table in tables}
    for node in document.items("slaProperties"):
        level = document.child(node, _LEVEL, f"service level {quoted(peek(node, 'property') or '')}")
        for element in (level.text("element") or document.text("slaDefaultElement")).split(","):
            table, key = _target(element, tables)
            # A bare name refers to a property. Real documents also misname the table, so an unknown one is accepted.
            column = quality.properties.find(key or table)
            elsewhere = column is None and any(_property(other, key or table) for other in tables)
            if table == own or not (table in known or elsewhere):
                _add_freshness(quality, level, column, element.strip())


def _add_freshness(quality: Quality, level: Entry, column: Column | None, element: str) -> None:
    if level.text("property").lower() not in ("latency", "ly", "freshness"):
        level.report_typo("property", level.text("property"), ("latency", "freshness"))
        level.skip(None, "it cannot be seen in events", "Only latency and freshness are checked.")
        return
    times = [column for column in quality.properties.columns if column.type in TIME_TYPES and column.is_single]
    if element in ("", quality.table.text("name")) and len(times) == 1:
        column = times[0]
    seconds = _seconds(f"{level.text('value')}{level.text('unit')}".lower())
    if column is None or all(column is not time for time in times):
        hint = "Name a date or timestamp property that has no 'format' of its own, as table.property."
        level.skip("element", "it is not checked, as its 'element' is no date or timestamp of this table", hint)
    elif not 1 <= seconds < 10**8:
        level.skip("value", "it is not checked, as its duration cannot be read", "Write it like 'value: 4, unit: h'.")
    else:
        check = {"type": "freshness", "column": column.name, "max_age": f"{seconds}s", "name": level.text("id") or None}
        quality.add(level, {**check, "description": level.text("description") or None})


def _seconds(written: str) -> int:
    if match := _ISO_DURATION.fullmatch(written):
        return sum(int(count) * _SECONDS[unit] for count, unit in zip(match.groups("0"), "dhms", strict=True))
    if (match := _AMOUNT.fullmatch(written)) and match[2] != "ms":
        return int(Decimal(match[1]) * _SECONDS.get(match[2].removesuffix("s") or "s", 0))
    return 0
