"""Checks the changes to the tables of a dbt project or a Bruin pipeline against what still reads them.

Readers are looked for in the new project. A model that the same change has updated therefore does not count.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from validator.check.impact import Impact, Orphan, Parent
from validator.check.results import Revision
from validator.compatibility.acknowledgements import acknowledge
from validator.compatibility.compare import ranked
from validator.compatibility.diff.change import Change
from validator.compatibility.diff.check_changes import quality_changes
from validator.compatibility.diff.contract_changes import contract_changes
from validator.compatibility.diff.field_changes import field_changes
from validator.compatibility.report import Finding
from validator.compatibility.rulebook import RULEBOOK, ChangeId, FindingSeverity, Status, Trait
from validator.contract.model import Acknowledgement, Consumer, Contract
from validator.contract.shape import FieldType, Shape
from validator.contract.version import Version
from validator.errors import Place
from validator.lineage.assets import Affected, Asset, Kind, Scan, affected_by
from validator.lineage.key_changes import key_columns
from validator.lineage.origins import Columns
from validator.lineage.project import Node, Project
from validator.lineage.project_trace import Statements, trace_project
from validator.lineage.queries import PASSES_ON
from validator.lineage.table_changes import TableDiff, compare_projects, has_other_code
from validator.loaders.dbt_properties import mapping

_GONE = (ChangeId.FIELD_REMOVED, ChangeId.FIELD_RENAMED)
_TABLE_GONE = (ChangeId.TABLE_REMOVED, ChangeId.TABLE_RENAMED)
_OF_VALUES = (ChangeId.TYPE_CHANGED, ChangeId.EXPRESSION_CHANGED)
_OF_ALL_COLUMNS = (ChangeId.SCHEMA_CHANGED, ChangeId.ROWS_CHANGED)
# These changes matter only to what reads the column or the table.
_ONLY_IF_READ = {*_GONE, *_TABLE_GONE, *_OF_VALUES, *_OF_ALL_COLUMNS}
_ONLY_IF_READ |= {ChangeId.REQUIRED_REMOVED, ChangeId.NULLABLE_ADDED, ChangeId.SCALE_CHANGED}
_OF_TESTS = (ChangeId.CHECK_REMOVED, ChangeId.CHECK_CHANGED, ChangeId.SEVERITY_LOWERED)
# The comparison of tables covers these, so they are not taken from the comparison of two Bruin definitions.
_COVERED = ("field_", "type_", "primary_key_", "grain_", "upstream_", "contract_")
_ADVICE = {
    ChangeId.FIELD_REMOVED: "Keep it until nothing reads it, or update its readers in this change.",
    ChangeId.TYPE_CHANGED: "Confirm that its readers can take the new type, or add a column of that type beside it.",
    ChangeId.SCHEMA_CHANGED: "Read the change yourself, and confirm that its readers still get their columns.",
    ChangeId.GRAIN_CHANGED: "Counts, sums and joins downstream would change. Put the new grain in a new table.",
    ChangeId.GRAIN_REMOVED: "Confirm that one row still stands for the same.",
    ChangeId.PRIMARY_KEY_CHANGED: "Joins and incremental loads depend on it. Confirm the new key with its readers.",
    ChangeId.UPSTREAM_BROKEN: "Correct the name, or add the column upstream.",
}
_SAME_QUERY = "The edit changes no column, join or filter. A seed's data and incremental runs are not compared."


def table_revisions(old: Project, new: Project, depth: int | None) -> Iterator[Revision]:
    """Yields a revision for each table that was added, edited or deleted, parents first."""
    diffs = compare_projects(old, new)
    changed = {it.node.id for it in diffs if it.changes}
    statements: Statements = {}
    for diff in diffs:
        changes = [*diff.changes, *_definition_changes(diff)]
        is_edited = bool(diff.old and diff.new and has_other_code(diff.old, diff.new))
        contracts = [it.contract or _as_contract(it) if it else None for it in (diff.old, diff.new)]
        if not changes and not is_edited and contracts[0] == contracts[1]:
            continue
        readers = _Readers(diff, new, statements) if changes and diff.old else None
        findings = _signed([_finding(it, diff, readers) for it in changes], diff, old, new)
        parents = (Parent(new.nodes[it].name, it in changed, known) for it, known in diff.parents.items())
        impact = replace(readers.impact(findings, depth) if readers else Impact(), parents=tuple(parents))
        notes = (_SAME_QUERY,) if is_edited and not changes else ()
        yield Revision(contracts[0], contracts[1], ranked(findings), impact=impact, notes=notes, tool=new.tool)


class _Readers:
    """What the new project builds on one table, traced as if the table still had its old name and columns too."""

    def __init__(self, diff: TableDiff, project: Project, statements: Statements) -> None:
        def scanned(table: Node) -> Scan:
            scan, graph = Scan(), replace(project, nodes={**project.nodes, table.id: table})
            trace_project(graph, table, columns, Consumer(str(project.tool)), None, scan, statements)
            return scan

        self._gone = [it.field for it in diff.changes if it.id in _GONE]
        columns = Columns(diff.columns, self._gone)
        self._scan = scanned(diff.new) if diff.new else Scan()
        # These still name the table as it was, by a `ref` or by its name in the warehouse.
        self._of_old_name: list[Asset] = []
        if diff.old and any(it.id in _TABLE_GONE for it in diff.changes):
            old, new = diff.old, diff.new
            keeps_table = new is not None and new.relation[-1:] == old.relation[-1:] and new.contract is None
            key = f"{old.id} before" if old.id in project.nodes else old.id
            former = scanned(replace(old, id=key, parents=(), columns={}, relation=() if keeps_table else old.relation))
            self._of_old_name = former.assets

    def of(self, change: ChangeId, fields: Iterable[str]) -> list[Affected]:
        assets = self._of_old_name if change in _TABLE_GONE else self._scan.assets
        return affected_by({it: (it.lower(),) if it else () for it in fields}, assets)

    def orphans(self) -> Iterator[Orphan]:
        for it in self._scan.attachments:
            yield from (Orphan(it.kind, it.name, it.file, name) for name in self._gone if (name,) in it.paths)

    def impact(self, findings: Sequence[Finding], depth: int | None) -> Impact:
        triggers = tuple(it for it in findings if it.reaches)
        fields = {field for it in triggers if it.change not in _TABLE_GONE for field in it.reaches}
        found = (*self.of(ChangeId.FIELD_REMOVED, sorted(fields)), *self.of(ChangeId.TABLE_REMOVED, [""]))
        affected = sorted({it.asset.id: it for it in found}.values(), key=lambda it: it.level)
        shown = tuple(it for it in affected if depth is None or it.level <= depth)
        scanned = Counter({it.id: it.kind for it in (*self._scan.assets, *self._of_old_name)}.values())
        return Impact(
            triggers=triggers,
            affected=shown,
            orphans=tuple(dict.fromkeys(self.orphans())),
            scanned={kind: scanned[kind] for kind in Kind if scanned[kind]},
            depth=depth,
            unscanned=len(affected) - len(shown),
        )


def _finding(change: Change, diff: TableDiff, readers: _Readers | None) -> Finding:
    row, node = RULEBOOK[change.id], diff.node
    reaches = (change.columns or (change.field,)) if Trait.REACHES in row.traits else ()
    affected = readers.of(change.id, reaches) if readers else []
    status, severity, summary = row.status, row.severity, change.summary
    if change.id in _ONLY_IF_READ:
        status = _status_for(change, affected)
        tested = readers and any(it.field == change.field and "test" in it.kind for it in readers.orphans())
        if status is Status.COMPATIBLE and (tested or (diff.old and diff.old.public)):
            status = Status.REVIEW
            summary += (
                " A test still names it." if tested else " It is public or has a contract, so others may read it."
            )
        severity = FindingSeverity.LOW if status is Status.COMPATIBLE else severity
    # A key column that is renamed, with all its readers, is still the same key.
    is_harmless = Trait.HARMLESS in row.traits or (change.id is ChangeId.FIELD_RENAMED and status is Status.COMPATIBLE)
    if diff.old and not is_harmless and not key_columns(diff.old).isdisjoint(map(str.lower, reaches)):
        severity = FindingSeverity.HIGH
        if status is Status.COMPATIBLE and change.id in (*_GONE, *_OF_VALUES, *_OF_TESTS):
            status = Status.REVIEW
    advice = _ADVICE.get(change.id, row.advice)
    if change.id is ChangeId.FIELD_RENAMED:
        alias = f"{change.successor} as {change.field}"
        advice = f"Keep the old name as an alias, by also selecting '{alias}', or update its readers in this change."
    return Finding(
        change=change.id,
        field=change.field,
        status=status,
        severity=severity,
        summary=summary,
        advice="" if status is Status.COMPATIBLE else advice,
        name=change.name,
        reaches=reaches,
        readers=tuple(it.asset.name for it in affected),
        place=change.place or Place((node.docs_file if change.id in _OF_TESTS else node.file) or node.name),
    )


def _status_for(change: Change, affected: Sequence[Affected]) -> Status:
    """A change breaks what names the column or table. What only may read it, such as a dashboard, needs review."""
    path = (change.field.lower(),)

    def names_it(asset: Asset) -> bool:
        uses = (it for it in asset.uses if it.certain and it.how != PASSES_ON)
        return asset.kind is not Kind.EXPOSURE and any(it.origin.path[:1] == path for it in uses)

    if change.id in _TABLE_GONE:
        return Status.BREAKING if affected else Status.COMPATIBLE
    if change.id in _OF_ALL_COLUMNS:
        return Status.REVIEW if affected else Status.COMPATIBLE
    if any(names_it(it.asset) for it in affected):
        return Status.REVIEW if change.id is ChangeId.EXPRESSION_CHANGED else Status.BREAKING
    may_read = any(not it.certain or it.asset.kind is Kind.EXPOSURE for it in affected)
    return Status.REVIEW if may_read else Status.COMPATIBLE


def _definition_changes(diff: TableDiff) -> Iterator[Change]:
    """Yields the other changes to a Bruin asset's definition, such as those to its owner and its checks."""
    old, new = (it.contract if it else None for it in (diff.old, diff.new))
    if not old or not new:
        return
    listed = {it.field for it in diff.changes if it.id in (*_GONE, ChangeId.TYPE_CHANGED)}
    for change in (*field_changes(old.shape, new.shape), *quality_changes(old, new), *contract_changes(old, new)):
        if not change.id.startswith(_COVERED) and listed.isdisjoint(map(str.lower, (change.field, *change.columns))):
            yield change


def _signed(findings: list[Finding], diff: TableDiff, old: Project, new: Project) -> list[Finding]:
    """Applies the table's `acknowledge` entries. A deleted table has no place for them, so any other's count."""
    if diff.old and diff.new:
        holders: Iterable[Iterable[Node]] = [diff.old], [diff.new]
    else:
        holders = ([], [diff.new]) if diff.new else (old.nodes.values(), new.nodes.values())
    contract = _as_contract(diff.node)
    before, after = (tuple(entry for node in nodes for entry in _entries(node)) for nodes in holders)
    # A table has no version number. Against an old contract that is bare, signing off takes no new major version.
    return acknowledge(
        findings, replace(contract, acknowledge=before), replace(contract, bare=False, acknowledge=after)
    )[0]


def _entries(node: Node) -> Iterator[Acknowledgement]:
    yield from node.contract.acknowledge if node.contract else ()
    stated = node.meta.get("acknowledge")
    for entry in map(mapping, stated if isinstance(stated, list) else [stated]):
        change, field, reason, approver = (
            str(entry.get(it) or "") for it in ("change", "field", "reason", "approved_by")
        )
        if change and reason.strip():
            yield Acknowledgement(change, field, reason, approver.strip() or None)


def _as_contract(node: Node) -> Contract:
    """Returns the contract that stands for a dbt table in the report, which needs only its name and file."""
    place = Place(node.file or node.name)
    shape = Shape(FieldType.OBJECT)
    return Contract(name=node.name, version="", number=Version(1), shape=shape, declared=shape, bare=True, place=place)
