"""Compares two versions of a project, and lists what changed in each table: its columns, rows, key and tests.

A change is listed where it is made. Once a table has been compared, its children see it as it was before, plus its new
columns. So a column that `select *` passes on is not listed again, and neither is a child that follows a rename.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher, get_close_matches

from sqlglot import exp
from sqlglot.errors import SqlglotError

from validator.compatibility.diff.change import Change, format_list, same_words
from validator.compatibility.rulebook import ChangeId
from validator.lineage.definitions import Table, define, listed_table
from validator.lineage.key_changes import grain_changes, key_changes, unique_columns
from validator.lineage.origins import Relation, Untraceable
from validator.lineage.project import TABLES, Node, Project
from validator.lineage.queries import parse, words_in
from validator.lineage.row_steps import row_changes

# A table that is gone and a new one are taken for one renamed table if their SQL is this similar.
_MIN_SIMILARITY = 0.8
_MAX_RENAME_PAIRS = 2500


@dataclass
class TableDiff:
    """What changed in one table. A new table has no `old`, and a deleted one no `new`."""

    old: Node | None
    new: Node | None
    changes: list[Change] = field(default_factory=list)
    # The names of its columns in either version.
    columns: list[str] = field(default_factory=list)
    # For each parent, whether all its columns are known, so that those which this table reads were confirmed.
    parents: dict[str, bool] = field(default_factory=dict)

    @property
    def node(self) -> Node:
        node = self.new or self.old
        assert node is not None
        return node


def compare_projects(old: Project, new: Project) -> list[TableDiff]:
    """Returns a diff for each table that was added, edited or deleted, parents first."""
    former = _former_selves(old, new)
    edited = {key for key, it in new.nodes.items() if it.kind in TABLES and _is_edited(former.get(key), it, new.nodes)}
    needed = new.with_ancestors(sorted(edited))
    later = {before.id: new.nodes[key] for key, before in former.items()}
    old_tables: dict[str, Table] = {}
    failures: dict[str, str] = {}
    for node in old.with_ancestors(former[it.id].id for it in needed if it.id in former):
        table = _table(node, later.get(node.id, node), old.nodes, old_tables, failures)
        old_tables[node.id] = _with_keys(table, node)

    # A table that is gone stays as it was for the children that still name it. Its own change reports those.
    tables, nodes = {key: it for key, it in old_tables.items() if key not in new.nodes}, {**old.nodes, **new.nodes}
    diffs = []
    for node in needed:
        before = former.get(node.id)
        table = _table(node, before or node, nodes, tables, failures)
        diff = TableDiff(before, node, columns=list(table.names))
        diff.parents = {it: tables[it].relation.others is None for it in node.parents if it in new.nodes}
        if before is None:
            diff.changes += [Change(ChangeId.TABLE_ADDED, "", f"The {node.kind} is new."), *_missing(table, None)]
        else:
            failure = failures.get(before.id) or failures.get(node.id)
            table = _compare(diff, before, old_tables[before.id], table, failure)
        tables[node.id] = _with_keys(table, node)
        if node.id in edited and (diff.changes or has_other_code(before, node) or node.contract):
            diffs.append(diff)
    for node in (it for it in old.nodes.values() if it.kind in TABLES and it.id not in later):
        change = Change(ChangeId.TABLE_REMOVED, "", f"The {node.kind} was deleted.", name=node.name)
        diffs.append(TableDiff(node, None, [change], list(node.columns)))
    return diffs


def has_other_code(old: Node | None, new: Node) -> bool:
    """Whether the table's own code was edited. Its compiled SQL also differs from one dbt target to another."""
    if old is None or not same_words(old.template, new.template) or old.checksum != new.checksum:
        return True
    return _has_other_macros(old, new)


def _has_other_macros(old: Node, new: Node) -> bool:
    return [text.split() for _, text in old.macros] != [text.split() for _, text in new.macros]


def _is_edited(old: Node | None, new: Node, nodes: Mapping[str, Node]) -> bool:
    """Whether two nodes differ in more than their files and the schemas of their dbt targets."""
    if old is None:
        return True
    tables = "|".join(re.escape(nodes[it].relation[-1]) for it in new.parents if it in nodes and nodes[it].relation)
    schemas = rf"""(?i)(?<![\w"`\[-])(?:[\w"`\[\]-]+\.)+(?=["`\[]?(?:{tables})\b)"""

    def essence(node: Node) -> Node:
        sql = (
            re.sub(schemas, "", node.sql) if node.sql and node.template and tables and old.sql != new.sql else node.sql
        )
        return replace(node, sql=sql, relation=node.relation[-1:], outline=None, file=None, docs_file=None, header=())

    return essence(old) != essence(new)


def _former_selves(old: Project, new: Project) -> dict[str, Node]:
    """Maps the id of each new node to the same node in the old project, where it may have had another name."""
    former = {key: old.nodes[key] for key in new.nodes if key in old.nodes}
    gone = [it for it in old.nodes.values() if it.kind in TABLES and it.id not in new.nodes]
    added = [it for it in new.nodes.values() if it.kind in TABLES and it.id not in old.nodes]

    def similarity(before: Node, after: Node) -> float:
        if before.relation[-2:] == after.relation[-2:] or (before.name, before.kind) == (after.name, after.kind):
            return 2
        if before.kind == after.kind == "source" and before.relation[-1:] == after.relation[-1:]:
            return 1
        if before.kind != after.kind or not before.template or len(gone) * len(added) > _MAX_RENAME_PAIRS:
            return 0
        return SequenceMatcher(None, before.template.split(), after.template.split()).ratio()

    taken = set()
    scored = ((similarity(before, after), before, after) for before in gone for after in added)
    for _, before, after in sorted((it for it in scored if it[0] >= _MIN_SIMILARITY), key=lambda it: -it[0]):
        if after.id not in former and before.id not in taken:
            former[after.id] = before
            taken.add(before.id)
    return former


def _table(
    node: Node, other: Node, nodes: Mapping[str, Node], tables: Mapping[str, Table], failures: dict[str, str]
) -> Table:
    """Defines a node's columns. `other` is its other version: compiled SQL is used only if both have it."""
    sql = node.sql if node.sql and other.sql else node.outline if other.outline else None
    parents = [nodes[it] for it in node.parents if it in tables]

    def find_table(parts: Sequence[str]) -> Table | None:
        return next((tables[it.id] for it in parents if it.is_named(parts)), None)

    if node.template.strip() or node.sql:
        try:
            if sql is None:
                raise Untraceable((other if node.sql else node).no_sql)
            table = _defined(sql, node, find_table)
        except Untraceable as reason:
            failures[node.id] = str(reason)
        else:
            is_edited = has_other_code(other, node) and not _has_other_macros(other, node)
            if is_edited and node.outline and other.outline and node.outline != sql:
                # Compiled filters differ from run to run, by `is_incremental()` and variables. The template's do not.
                with suppress(Untraceable):
                    table = replace(table, written_rows=_defined(node.outline, node, find_table).rows)
            # A snapshot gains columns of dbt's own, and an item with no name may be a macro that gives several.
            if table.relation.others is None and (node.kind == "snapshot" or table.relation.named("") is not None):
                others = listed_table(node.name, ()).relation.others
                return replace(table, relation=Relation(table.relation.columns, others))
            return table
    return listed_table(node.name, list(node.columns))


def _defined(sql: str, node: Node, find_table: Callable[[Sequence[str]], Table | None]) -> Table:
    if len(statements := parse(sql, node.dialects)) != 1:
        raise Untraceable("its SQL is not one query")
    return define(statements[0], find_table)


def _with_keys(table: Table, node: Node) -> Table:
    """Adds the keys that the table declares or tests. A join on one of them cannot repeat rows."""
    return replace(table, rows=table.rows.with_keys(map(table.definition, it) for it in unique_columns(node)))


def _compare(diff: TableDiff, old: Node, before: Table, after: Table, failure: str | None) -> Table:
    """Adds a table's changes to its diff. Returns the table as its children are to see it."""
    new, in_project = diff.node, before
    is_traced = failure is None and all(it.template.strip() or it.sql for it in (old, new))
    if not is_traced:
        before, after = (listed_table(old.name, list(it.columns)) for it in (old, new))
    removed, added = _removed_and_added(before, after) if is_traced else ([], [])
    # A column that arrives through `select *` is listed where it was added, and not here.
    named = words_in(new.sql or new.template) if has_other_code(old, new) else set()
    own = [it for it in added if it in named]
    if not is_traced or new.contract:
        # Without SQL the YAML says which columns there are, and a Bruin asset promises those in its header.
        removed += [it for it in old.columns if it not in new.columns and it not in removed]
        own += [it for it in new.columns if it not in old.columns and it not in own]
    added = added if is_traced else own
    renamed = _renames(removed, list(dict.fromkeys((*added, *own))), old, new, before, after)

    origins = {it: in_project.origins(it) for it in (*in_project.names, *before.names)}
    origins |= {it: after.origins(it) for it in after.names if it not in origins}
    origins |= {name: in_project.origins(former) for former, name in renamed.items()}
    relation = Relation(tuple(origins.items()), after.relation.others)
    seen = Table(relation, in_project.grain, {**in_project.casts, **after.casts}, rows=in_project.rows)

    diff.columns = list(dict.fromkeys((*origins, *removed, *old.columns, *new.columns)))
    diff.changes += _name_changes(old, new)
    diff.changes += (_removal(it, renamed.get(it)) for it in removed)
    diff.changes += (
        Change(ChangeId.FIELD_ADDED, it, f"Column '{it}' was added.") for it in own if it not in renamed.values()
    )
    for name in (it for it in diff.columns if it not in removed and it not in added):
        diff.changes += _value_changes(name, old, new, before, after)
    if failure and has_other_code(old, new):
        diff.changes.append(_undecided(f"Its code changed, and its columns cannot be compared: {failure}."))
    elif has_other_code(old, new):
        diff.changes += _unlisted_changes(before, after)
    diff.changes += _missing(after, before)
    diff.changes += key_changes(old, new, lambda name: seen.definition(name) or name, set(removed) - renamed.keys())
    diff.changes += grain_changes(old, new, before.grain, after.grain)
    if has_other_code(old, new) and before.grain.keys() == after.grain.keys():
        diff.changes += _row_changes(before, after)
    return seen


def _row_changes(before: Table, after: Table) -> list[Change]:
    """Compares the rows by the compiled SQL. A difference counts only if the templates show one too."""
    changes = list(row_changes(before.rows, after.rows))
    if changes and (before.written_rows or after.written_rows):
        return list(row_changes(before.written_rows or before.rows, after.written_rows or after.rows))
    return changes


def _removed_and_added(before: Table, after: Table) -> tuple[list[str], list[str]]:
    """Compares the columns that two queries give. Either may also pass on columns whose names are not known."""
    names = dict.fromkeys(name for it in (before, after) for name, _ in it.relation.columns if name)
    # A column that is named for the first time is not new if it was passed on before, unchanged or to be replaced.
    first_named = (it for it in after.names if it not in before.names and it not in after.replaced)
    added = [it for it in first_named if after.definition(it) != before.definition(it)]
    return [it for it in names if before.definition(it) and not after.definition(it)], added


def _removal(name: str, successor: str | None) -> Change:
    if successor is None:
        return Change(ChangeId.FIELD_REMOVED, name, f"Column '{name}' was removed.")
    return Change(ChangeId.FIELD_RENAMED, name, f"Column '{name}' was renamed to '{successor}'.", successor=successor)


def _renames(removed: list[str], added: list[str], old: Node, new: Node, before: Table, after: Table) -> dict[str, str]:
    """Pairs removed columns with added ones of the same definition, or else that the YAML describes alike."""
    renamed: dict[str, str] = {}
    for name in removed:
        taken = set(renamed.values())
        free = [it for it in added if it not in taken]
        same = [it for it in free if after.definition(it) == before.definition(name)]
        if not same and not new.sql and (was := old.columns.get(name)):
            typed = [it for it in free if it in new.columns and new.columns[it].type == was.type]
            same = [it for it in typed if was.description and new.columns[it].description == was.description]
            same += get_close_matches(name, typed, n=1)
        renamed |= {name: same[0]} if same else {}
    return renamed


def _name_changes(old: Node, new: Node) -> Iterator[Change]:
    # The schema and the database are not compared, because each dbt target has its own.
    if old.name != new.name:
        summary = f"The {old.kind} was renamed from '{old.name}' to '{new.name}'."
    elif old.relation[-1:] != new.relation[-1:]:
        summary = f"Its table was renamed from '{old.relation[-1]}' to '{new.relation[-1]}'."
    else:
        return
    yield Change(ChangeId.TABLE_RENAMED, "", summary, name=old.name)


def _value_changes(name: str, old: Node, new: Node, before: Table, after: Table) -> Iterator[Change]:
    """Yields a column's change of type, by its YAML or its last cast, or else a change of its expression."""
    was, now = before.definition(name), after.definition(name)
    (old_cast, old_value), (new_cast, new_value) = before.casts.get(was, ("", was)), after.casts.get(now, ("", now))
    declared = [_type_name(it.columns[name].type, it) if name in it.columns else "" for it in (old, new)]
    types = declared if all(declared) and declared[0] != declared[1] else [old_cast, new_cast]
    if was and now and types[0] != types[1] and (all(types) or old_value == new_value):
        words = [it or "the type of its input" for it in types]
        yield Change(ChangeId.TYPE_CHANGED, name, f"Column '{name}' went from {words[0]} to {words[1]}.")
    elif was and now and was != now:
        yield Change(ChangeId.EXPRESSION_CHANGED, name, f"Column '{name}' is computed differently.")


def _type_name(written: str, node: Node) -> str:
    """Returns one name for a type that has several, such as `int` and `integer`."""
    with suppress(SqlglotError, ValueError):
        return exp.DataType.build(written, dialect=node.dialects[0]).sql() if written else ""
    return written.upper()


def _unlisted_changes(before: Table, after: Table) -> Iterator[Change]:
    """Yields a change to the columns that have no known name."""
    if before.relation.others and after.relation.others is None:
        yield _undecided("It no longer passes on every column of a table whose columns are not all listed.")
    elif not {it for it in before.relation.columns if not it[0]} <= set(after.relation.columns):
        yield _undecided("A macro or an expression with no name changed in its select list.")


def _missing(after: Table, before: Table | None) -> Iterator[Change]:
    if names := sorted(after.missing - (before.missing if before else set())):
        summary = f"It reads {format_list(names)}, which none of its parents has."
        yield Change(ChangeId.UPSTREAM_BROKEN, names[0], summary)


def _undecided(summary: str) -> Change:
    return Change(ChangeId.SCHEMA_CHANGED, "", summary)
