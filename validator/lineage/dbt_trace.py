"""Follows a contract's fields from a dbt source through the models built on it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from sqlglot import Dialect

from validator.contract.model import Consumer
from validator.contract.shape import FieldPath
from validator.lineage.assets import Asset, Attachment, Kind, Scan
from validator.lineage.dbt_manifest import DbtNode, DbtProject
from validator.lineage.origins import NOTHING, Fields, Origin, Origins, Relation, Untraceable, Use, declared, merged
from validator.lineage.queries import PASSES_ON, parse, trace

_BUILT = ("model", "snapshot", "analysis")
# An operation is an on-run-start or on-run-end hook.
_KINDS = dict.fromkeys(_BUILT, Kind.MODEL) | {"exposure": Kind.EXPOSURE, "operation": Kind.SQL}
_DIALECTS = {"sqlserver": "tsql", "synapse": "tsql", "glue": "spark", "greenplum": "postgres"}
_WORD = re.compile(r"\w+")
_COMMENTS = re.compile(r"\{#.*?#\}", re.DOTALL)


def trace_project(project: DbtProject, fields: Fields, consumer: Consumer, depth: int | None, scan: Scan) -> None:
    """Adds to the scan every model, exposure and hook that is at most `depth` steps downstream of the source."""
    tracer = _Tracer(project, fields)
    distances = _distances(tracer.roots, tracer.parents)
    built = [project.nodes[it] for it in distances if project.nodes[it].kind in _BUILT]
    within = {it for it, distance in distances.items() if depth is None or distance <= depth}
    graph = {it: within.intersection(tracer.parents[it]) for it in sorted(within)}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError:
        raise Untraceable("its models depend on one another in a circle") from None
    scan.assets += [
        Asset(
            id=node.id,
            name=node.name,
            kind=_KINDS[node.kind],
            consumer=consumer.name,
            owner=node.owner or consumer.owner,
            file=node.file,
            uses=tuple(tracer.uses_of(node)),
            distance=distances[node.id],
            parents=tuple("" if it in tracer.roots else it for it in tracer.parents[node.id] if it in within),
        )
        for node in (project.nodes[it] for it in order if it not in tracer.roots)
        if node.kind in _KINDS
    ]
    unscanned = [node for node in built if node.id not in within]
    scan.attachments += tracer.attachments()
    scan.models += len(built)
    scan.unscanned += len(unscanned)
    # An unscanned model may take fields out of a column that holds the whole event.
    if any(tracer.holds_the_event(parent) for node in unscanned for parent in node.parents):
        scan.unfinished.add(consumer.name)


def _distances(roots: Iterable[str], parents: dict[str, tuple[str, ...]]) -> dict[str, int]:
    children = defaultdict(list)
    for child, its_parents in parents.items():
        for parent in its_parents:
            children[parent].append(child)
    distances = dict.fromkeys(roots, 0)
    waiting = list(distances)
    for node in waiting:
        for child in (child for child in children[node] if child not in distances):
            distances[child] = distances[node] + 1
            waiting.append(child)
    return distances


class _Tracer:
    """Traces a project's nodes one by one, and remembers each model's columns for its children."""

    def __init__(self, project: DbtProject, fields: Fields) -> None:
        self._nodes, self._fields = project.nodes, fields
        source = project.source
        dialect = _DIALECTS.get(project.adapter, project.adapter)
        self._dialects = (dialect if Dialect.get(dialect) else None,)
        # A seed that fills the source's table is the source, under another name.
        same_table = (
            it for it in self._nodes.values() if it.kind in ("seed", "source") and it.relation == source.relation
        )
        self.roots = dict.fromkeys((source.id, *(it.id for it in same_table)))
        # dbt records no dependency if a model names the source's table directly, without `source()`.
        table_name = re.compile(r"[\"`\]]?\.[\"`\[]?".join(map(re.escape, source.relation[-2:])) + r"\b", re.IGNORECASE)
        self.parents = {
            it.id: (*it.parents, source.id)
            if it.kind in _BUILT and self._names_table(it, table_name) and self.roots.keys().isdisjoint(it.parents)
            else it.parents
            for it in self._nodes.values()
        }
        self._built_on = {parent for it in self._nodes.values() if it.kind in _BUILT for parent in self.parents[it.id]}
        self._tables = dict.fromkeys(self.roots, fields.table())
        self._uses: dict[str, list[Use]] = {}

    def _names_table(self, node: DbtNode, table: re.Pattern[str]) -> bool:
        inlines = any(self._nodes[it].ephemeral for it in node.parents if it in self._nodes)
        return bool(node.sql and table.search(node.template if inlines else node.sql))

    def uses_of(self, node: DbtNode) -> Iterable[Use]:
        """Returns the fields that a model, exposure or hook uses. Its parents must have been traced first."""
        if node.kind in _BUILT:
            return self._model(node)
        return self._exposure(node) if node.kind == "exposure" else self._hook(node)

    def _model(self, node: DbtNode) -> list[Use]:
        parents = [self._nodes[it] for it in self.parents[node.id] if it in self._tables]
        try:
            result, uses = self._traced(node)
            uses += self._uncompiled_uses(node, parents)
            if node.id not in self._built_on:
                # The trace follows a payload column into other models, but cannot see who reads the last of them.
                uses += result.payload_uses()
        except Untraceable as reason:
            result = Relation()
            uses = [Use(origin, str(reason), certain=False) for it in parents for origin in self._origins_of(it)]
        for parent in parents:
            why = f"it reads {parent.name}, which cannot be fully traced"
            for use in self._uses.get(parent.id, ()):
                origin = _passed_through(use.origin, parent, "")
                if not use.certain:
                    uses.append(Use(origin, why, certain=False))
                elif parent.ephemeral and use.how != PASSES_ON and not self._fails_earlier(use.origin):
                    # An ephemeral parent's SQL runs as part of this model, so this is the one that dbt fails to build.
                    uses.append(Use(origin, "inlines"))
        self._uses[node.id] = list(dict.fromkeys(uses))
        self._tables[node.id] = Relation(
            tuple((name, _all_passed_through(origins, node, name)) for name, origins in result.columns),
            # A snapshot gains columns of dbt's own.
            (NOTHING if node.kind == "snapshot" else None)
            if result.others is None
            else _all_passed_through(result.others, node, ""),
        )
        return self._uses[node.id]

    def _fails_earlier(self, origin: Origin) -> bool:
        """Whether dbt would already fail at the model that passed the field on, because that model names it."""
        if origin.via not in self._uses or self._nodes[origin.via].ephemeral:
            return False
        named = (use.origin.path for use in self._uses[origin.via] if use.certain and use.how != PASSES_ON)
        return any(path[: len(origin.path)] == origin.path for path in named)

    def _exposure(self, node: DbtNode) -> Iterator[Use]:
        """Yields the uses of an exposure's parents. It names no columns, so whatever affects a parent affects it."""
        for parent in (self._nodes[it] for it in node.parents if it in self._tables):
            if parent.id in self.roots:
                yield Use(Origin(()), "depends on the source")
            how = f"it depends on {parent.name}, which has a column that may hold the whole event"
            yield from self._tables[parent.id].payload_uses(how)
            for use in self._uses.get(parent.id, ()):
                reason = f"it depends on {parent.name}, which cannot be fully traced"
                yield Use(_passed_through(use.origin, parent, ""), "depends on" if use.certain else reason, use.certain)

    def _hook(self, node: DbtNode) -> Iterator[Use]:
        """Searches a hook for the names of columns. A hook is seldom a query, so it is not traced."""
        parents = [self._nodes[it] for it in node.parents if it in self._tables]
        return self._mentioned(_words(f"{node.sql or ''} {node.hooks}"), parents, "it is a hook that names {}")

    def holds_the_event(self, node: str) -> bool:
        return node in self._tables and any(not origin.path for origin in self._origins_of(self._nodes[node]))

    def attachments(self) -> Iterator[Attachment]:
        for node in self._nodes.values():
            for column in node.described if node.id in self._tables else ():
                yield Attachment("dbt column doc", f"{node.name}.{column}", node.docs_file, self._at(node.id, column))
            if node.kind == "test" and any(parent in self._tables for parent in node.parents):
                yield Attachment("dbt test", node.name, node.file, self._tested(node))

    def _tested(self, test: DbtNode) -> frozenset[FieldPath]:
        paths = frozenset(path for node, column in test.checks for path in self._at(node, column))
        if test.checks and all(_WORD.fullmatch(column) for _, column in test.checks):
            return paths
        try:
            return paths | {use.origin.path for use in self._traced(test)[1] if use.how != PASSES_ON}
        except Untraceable:
            return paths

    def _at(self, node: str, column: str) -> frozenset[FieldPath]:
        name, *members = column.split(".")
        origins = (self._tables[node].named(name) if node in self._tables else None) or NOTHING
        for member in members:
            origins = self._fields.step(origins, member)
        return frozenset(origin.path for origin in origins)

    def _traced(self, node: DbtNode) -> tuple[Relation, list[Use]]:
        if node.sql is None:
            raise Untraceable(node.no_sql)
        parents = [self._nodes[it] for it in self.parents[node.id] if it in self._nodes]
        unseen = {it.id: it for it in parents if it.id in self._tables}

        def find_table(parts: Sequence[str]) -> Relation | None:
            found = [it for it in parents if _is_named(it, parts)]
            for parent in found:
                unseen.pop(parent.id, None)
            listed = (Relation(tuple((name, NOTHING) for name in it.columns)) for it in found)
            return next((self._tables[it.id] for it in found if it.id in self._tables), next(listed, None))

        statements = parse(node.sql, self._dialects)
        if len(statements) != 1:
            raise Untraceable("its SQL is not one query")
        result, uses = trace(statements[0], self._fields, find_table)
        for parent in unseen.values():
            reason = f"it depends on {parent.name} in a way that its SQL does not show"
            uses += (Use(origin, reason, certain=False) for origin in self._origins_of(parent))
        return result, uses

    def _uncompiled_uses(self, node: DbtNode, parents: Sequence[DbtNode]) -> Iterator[Use]:
        """Yields the columns named in a hook, or in a branch that was not compiled, such as `is_incremental()`."""
        yield from self._mentioned(_words(node.hooks), parents, "its hook names {}")
        if node.incremental_macros or re.search(r"\{%-?\s*if\b", node.template):
            hidden = _words(f"{node.template} {node.incremental_macros}") - _words(node.sql or "")
            yield from self._mentioned(hidden, parents, "its template names {} in a part that was not compiled")

    def _mentioned(self, words: set[str], parents: Sequence[DbtNode], why: str) -> Iterator[Use]:
        if not words:
            return
        columns = [column for parent in parents for column in self._tables[parent.id].columns]
        offered = merged(origins for _, origins in columns)
        # A field can also be named in a path into a column that holds the whole event.
        for name, origins in (*columns, *self._fields.members(offered - declared(offered))):
            if name in words:
                relevant = (it for it in sorted(origins) if it.path or it.may_be_event)
                yield from (Use(origin, why.format(name), certain=False) for origin in relevant)

    def _origins_of(self, parent: DbtNode) -> list[Origin]:
        table = self._tables[parent.id]
        return sorted(merged((table.everything, table.others or NOTHING)))


def _words(sql: str) -> set[str]:
    return set(_WORD.findall(_COMMENTS.sub("", sql).lower()))


def _is_named(node: DbtNode, parts: Sequence[str]) -> bool:
    if node.ephemeral and parts[-1].startswith("__dbt__cte__"):
        return parts[-1].removeprefix("__dbt__cte__") in (node.name.lower(), *node.relation[-1:])
    return bool(node.relation) and all(a == b for a, b in zip(reversed(parts), reversed(node.relation), strict=False))


def _passed_through(origin: Origin, node: DbtNode, column: str) -> Origin:
    return origin._replace(level=origin.level + 1, via=node.id, column=column)


def _all_passed_through(origins: Origins, node: DbtNode, column: str) -> Origins:
    """Marks origins as passed on by a model's column. Only the shortest route of each field is kept."""
    nearest = {(it.path or it.payload, it.exact): it for it in sorted(origins, key=lambda it: -it.level)}
    return frozenset(_passed_through(origin, node, column) for origin in nearest.values())
