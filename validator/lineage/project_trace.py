"""Follows the columns of one table of a dbt project or a Bruin pipeline through all that is built on it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from validator.contract.model import Consumer
from validator.contract.shape import FieldPath
from validator.lineage.assets import Asset, Attachment, Kind, Scan
from validator.lineage.origins import NOTHING, Fields, Origin, Origins, Relation, Untraceable, Use, declared, merged
from validator.lineage.project import BUILT, Node, Project, Tool, parents_first
from validator.lineage.queries import PASSES_ON, parse, trace, words_in

# An operation is an on-run-start or on-run-end hook.
_KINDS = dict.fromkeys(BUILT, Kind.MODEL) | {"operation": Kind.SQL}
_KINDS |= {str(it): it for it in (Kind.ASSET, Kind.EXPOSURE, Kind.SEMANTIC_MODEL, Kind.METRIC, Kind.SAVED_QUERY)}
_WORD = re.compile(r"\w+")

# The parsed statements of each SQL text, for a caller that traces one project from several tables.
Statements = dict[str, list[exp.Expr]]


def trace_project(
    project: Project,
    source: Node,
    fields: Fields,
    consumer: Consumer,
    depth: int | None,
    scan: Scan,
    statements: Statements | None = None,
) -> None:
    """Adds to the scan all that is at most `depth` steps downstream of the source, whose columns are `fields`."""
    tracer = _Tracer(project, source, fields, statements)
    distances = _distances(tracer.roots, tracer.parents)
    built = [project.nodes[it] for it in distances if project.nodes[it].kind in BUILT]
    within = {it for it, distance in distances.items() if depth is None or distance <= depth}
    graph = {it: within.intersection(tracer.parents[it]) for it in sorted(within)}
    order = parents_first(graph)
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

    def __init__(self, project: Project, source: Node, fields: Fields, statements: Statements | None) -> None:
        self._tool, self._nodes, self._fields, self._statements = project.tool, project.nodes, fields, statements
        # A seed that fills the source's table is the source, under another name.
        same_table = (
            it for it in self._nodes.values() if it.kind in ("seed", "source") and it.relation == source.relation
        )
        self.roots = dict.fromkeys((source.id, *(it.id for it in same_table)))
        # dbt records no dependency if a model names the source's table directly, without `source()`.
        name = r"[\"`\]]?\.[\"`\[]?".join(map(re.escape, source.relation[-2:]))
        table_name = re.compile(rf"\b{name}\b" if len(source.relation) > 1 else "(?!)", re.IGNORECASE)
        self.parents = {
            it.id: (*it.parents, source.id)
            if it.kind in BUILT
            and it.id not in self.roots
            and self._names_table(it, table_name)
            and self.roots.keys().isdisjoint(it.parents)
            else it.parents
            for it in self._nodes.values()
        }
        self._built_on = {parent for it in self._nodes.values() if it.kind in BUILT for parent in self.parents[it.id]}
        self._tables = dict.fromkeys(self.roots, fields.table())
        self._uses: dict[str, list[Use]] = {}

    def _names_table(self, node: Node, table: re.Pattern[str]) -> bool:
        inlines = any(self._nodes[it].ephemeral for it in node.parents if it in self._nodes)
        return bool(node.sql and table.search(node.template if inlines else node.sql))

    def uses_of(self, node: Node) -> Iterable[Use]:
        """Returns the fields that a node uses. Its parents must have been traced first."""
        if node.kind in BUILT:
            return self._model(node)
        if node.kind == "operation":
            return self._hook(node)
        ways = {"exposure": self._exposure, "semantic_model": self._semantic_model}
        self._uses[node.id] = list(dict.fromkeys(ways.get(node.kind, self._metric)(node)))
        return self._uses[node.id]

    def _model(self, node: Node) -> list[Use]:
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

    def _exposure(self, node: Node) -> Iterator[Use]:
        """Yields the uses of an exposure's parents. It names no columns, so whatever affects a parent affects it."""
        for parent in (self._nodes[it] for it in node.parents if it in self._tables):
            if parent.id in self.roots:
                yield Use(Origin(()), f"depends on the {parent.kind}")
            how = f"it depends on {parent.name}, which has a column that may hold the whole event"
            yield from self._tables[parent.id].payload_uses(how)
        yield from self._inherited(node.parents)

    def _inherited(self, parents: Iterable[str], *, only_unknown: bool = False) -> Iterator[Use]:
        for parent in (self._nodes[it] for it in parents if it in self._uses):
            reason = f"it depends on {parent.name}, which cannot be fully traced"
            for use in (it for it in self._uses[parent.id] if not (only_unknown and it.certain)):
                yield Use(_passed_through(use.origin, parent, ""), "depends on" if use.certain else reason, use.certain)

    def _semantic_model(self, node: Node) -> Iterator[Use]:
        """Traces each entity, dimension and measure as a query of its model. They are its columns, for metrics."""
        columns: list[tuple[str, Origins]] = []
        for parent in (self._nodes[it] for it in node.parents if it in self._tables):
            for name, expression in node.elements:
                try:
                    table = exp.table_(parent.relation[-1], quoted=True).sql(node.dialects[0])
                    query = replace(node, sql=f"select {expression}\nfrom {table}")
                    result, uses = self._traced(query)
                    columns.append((name, _all_passed_through(result.everything, node, name)))
                    yield from (it._replace(how="uses") if it.certain else it for it in uses)
                except Untraceable:
                    yield from self._mentioned(words_in(expression), [parent], "one of its expressions names {}")
        self._tables[node.id] = Relation(tuple(columns), None)
        yield from self._inherited(node.parents, only_unknown=True)

    def _metric(self, node: Node) -> Iterator[Use]:
        """Yields the uses of a metric or a saved query: the elements that it names, and all that its metrics use."""
        for model, name in node.reads:
            origins = self._tables[model].named(name) if model in self._tables else None
            yield from (Use(origin, "uses") for origin in sorted(origins or ()) if origin.path)
        models = [it for it in node.parents if it in self._tables]
        tables = [self._nodes[it] for model in models for it in self._nodes[model].parents if it in self._tables]
        yield from self._mentioned(words_in(node.uncompiled), tables, "its expression names {}")
        yield from self._inherited(models, only_unknown=True)
        yield from self._inherited(it for it in node.parents if it not in models)

    def _hook(self, node: Node) -> Iterator[Use]:
        """Searches a hook for the names of columns. A hook is seldom a query, so it is not traced."""
        parents = [self._nodes[it] for it in node.parents if it in self._tables]
        return self._mentioned(words_in(f"{node.sql or ''} {node.hooks}"), parents, "it is a hook that names {}")

    def holds_the_event(self, node: str) -> bool:
        return node in self._tables and any(not origin.path for origin in self._origins_of(self._nodes[node]))

    def attachments(self) -> Iterator[Attachment]:
        for node in self._nodes.values():
            for column in node.columns if node.id in self._tables else ():
                kind = "dbt column doc" if self._tool is Tool.DBT else "Bruin column"
                yield Attachment(kind, f"{node.name}.{column}", node.docs_file, self._at(node.id, column))
            tested = (*node.parents, *(table for table, _ in node.checks))
            if node.kind in ("test", "unit_test") and any(it in self._tables for it in tested):
                yield Attachment(
                    f"{self._tool} {node.kind.replace('_', ' ')}", node.name, node.file, self._tested(node)
                )

    def _tested(self, test: Node) -> frozenset[FieldPath]:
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

    def _traced(self, node: Node) -> tuple[Relation, list[Use]]:
        if node.sql is None:
            raise Untraceable(node.no_sql)
        parents = [self._nodes[it] for it in self.parents[node.id] if it in self._nodes]
        unseen = {it.id: it for it in parents if it.id in self._tables}

        def find_table(parts: Sequence[str]) -> Relation | None:
            found = [it for it in parents if it.is_named(parts)]
            for parent in found:
                unseen.pop(parent.id, None)
            listed = (Relation(tuple((name, NOTHING) for name in (*it.columns, *it.header))) for it in found)
            return next((self._tables[it.id] for it in found if it.id in self._tables), next(listed, None))

        statements = (self._statements or {}).get(node.sql) or parse(node.sql, node.dialects)
        if self._statements is not None:
            self._statements[node.sql] = statements
        if len(statements) != 1:
            raise Untraceable("its SQL is not one query")
        result, uses = trace(statements[0], self._fields, find_table)
        for parent in unseen.values():
            reason = f"it depends on {parent.name} in a way that its SQL does not show"
            uses += (Use(origin, reason, certain=False) for origin in self._origins_of(parent))
        return result, uses

    def _uncompiled_uses(self, node: Node, parents: Sequence[Node]) -> Iterator[Use]:
        """Yields the columns named in a hook, or in a branch that was not compiled, such as `is_incremental()`."""
        yield from self._mentioned(words_in(node.hooks), parents, "its hook names {}")
        if node.uncompiled:
            hidden = words_in(node.uncompiled) - words_in(node.sql or "")
            yield from self._mentioned(hidden, parents, "its template names {} in a part that was not compiled")

    def _mentioned(self, words: set[str], parents: Sequence[Node], why: str) -> Iterator[Use]:
        if not words:
            return
        columns = [column for parent in parents for column in self._tables[parent.id].columns]
        offered = merged(origins for _, origins in columns)
        # A field can also be named in a path into a column that holds the whole event.
        for name, origins in (*columns, *self._fields.members(offered - declared(offered))):
            if name in words:
                relevant = (it for it in sorted(origins) if it.path or it.may_be_event)
                yield from (Use(origin, why.format(name), certain=False) for origin in relevant)

    def _origins_of(self, parent: Node) -> list[Origin]:
        table = self._tables[parent.id]
        return sorted(merged((table.everything, table.others or NOTHING)))


def _passed_through(origin: Origin, node: Node, column: str) -> Origin:
    return origin._replace(level=origin.level + 1, via=node.id, column=column)


def _all_passed_through(origins: Origins, node: Node, column: str) -> Origins:
    """Marks origins as passed on by a model's column. Only the shortest route of each field is kept."""
    nearest = {(it.path or it.payload, it.exact): it for it in sorted(origins, key=lambda it: -it.level)}
    return frozenset(_passed_through(origin, node, column) for origin in nearest.values())
