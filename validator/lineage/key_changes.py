"""Lists the changes to what one row of a table stands for: its key, the tests on that key, and its grain."""

from collections.abc import Callable, Iterator

from validator.compatibility.diff.change import Change, describe_change, format_list, same_words
from validator.compatibility.rulebook import ChangeId
from validator.lineage.definitions import Grain
from validator.lineage.project import Node
from validator.loaders.tables import DataTest

# These arguments name another model or its column, and so they follow a rename there.
_TARGETS = ("to", "field", "to_columns")


def key_columns(node: Node) -> set[str]:
    """Returns the columns of the table's declared key, and those that a test holds to be unique."""
    return {*_declared_key(node), *(name for it in node.tests if it.is_uniqueness for name in _columns(it))}


def unique_columns(node: Node) -> Iterator[tuple[str, ...]]:
    """Yields each set of columns that is unique in the whole table. A snapshot repeats its key for each version."""
    if node.kind != "snapshot" and (key := _declared_key(node)):
        yield key
    yield from (_columns(it) for it in node.tests if it.is_uniqueness and it.columns and not it.exemptions.get("where"))


def key_changes(old: Node, new: Node, identity: Callable[[str], str], removed: set[str]) -> Iterator[Change]:
    """Yields the changes to the key and its tests. `identity` gives one value for a column's old and new name."""

    def identities(names: tuple[str, ...]) -> frozenset[str]:
        return frozenset(map(identity, names))

    def keys(node: Node) -> list[tuple[str, ...]]:
        return [key] if (key := _declared_key(node)) else [_columns(it) for it in node.tests if it.is_uniqueness]

    before, after = keys(old), keys(new)
    is_replaced = bool(before and after) and set(map(identities, before)).isdisjoint(map(identities, after))
    if is_replaced:
        summary = f"The key went from {format_list(before[0])} to {format_list(after[0])}."
        yield Change(ChangeId.PRIMARY_KEY_CHANGED, "", summary)
    elif _declared_key(old) and not after:
        yield Change(ChangeId.PRIMARY_KEY_REMOVED, "", f"The key, {format_list(before[0])}, was removed.")

    key = key_columns(old)
    for test in old.tests:
        columns = _columns(test)
        is_listed = test.type == "primary_key" or (is_replaced and test.is_uniqueness) or removed.intersection(columns)
        if columns and key.issuperset(columns) and not is_listed:
            same = [it for it in new.tests if it.type == test.type and identities(_columns(it)) == identities(columns)]
            weaknesses = [_weakness(test, it) for it in same] or [(ChangeId.CHECK_REMOVED, "was removed")]
            if all(weaknesses) and (weakness := weaknesses[0]):
                summary = f"The test '{test.type}' on the key {format_list(columns)} {weakness[1]}."
                yield Change(weakness[0], columns[0], summary, columns=columns)


def grain_changes(old: Node, new: Node, before: Grain, after: Grain) -> Iterator[Change]:
    """Yields a change of how the SQL groups or deduplicates rows, or else of the grain that `meta` states."""
    was, now = (str(it.meta.get("grain") or "") for it in (old, new))
    if before.keys() != after.keys():
        words = [
            f"one row for each {format_list(it.values())}" if it else "rows as they come" for it in (before, after)
        ]
        same = f"The grain changed: {format_list(after.values())} no longer has the same values."
        summary = same if words[0] == words[1] else f"The grain went from {words[0]} to {words[1]}."
        yield Change(ChangeId.GRAIN_CHANGED, "", summary)
    elif was and not same_words(was.casefold(), now.casefold()):
        change = ChangeId.GRAIN_CHANGED if now else ChangeId.GRAIN_REMOVED
        yield Change(change, "", f"{describe_change('The grain', was, now or None)}.")


def _declared_key(node: Node) -> tuple[str, ...]:
    constrained = tuple(name for it in node.tests if it.type == "primary_key" for name in _columns(it))
    return constrained or tuple(name.lower() for name in node.unique_key)


def _columns(test: DataTest) -> tuple[str, ...]:
    return tuple(name.lower() for name in test.columns)


def _weakness(before: DataTest, after: DataTest) -> tuple[ChangeId, str] | None:
    if after.only_warns and not before.only_warns:
        return ChangeId.SEVERITY_LOWERED, "now only warns"
    if settings := [key for key, value in after.exemptions.items() if value != before.exemptions.get(key)]:
        return ChangeId.CHECK_CHANGED, f"lets other rows pass, through {format_list(settings)}"
    was, now = ({key: value for key, value in it.arguments.items() if key not in _TARGETS} for it in (before, after))
    return None if was == now else (ChangeId.CHECK_CHANGED, "has other arguments")
