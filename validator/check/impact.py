"""Lists the consumers that a change affects, and the rules, checks and tests that refer to a removed field."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from validator.compatibility.diff.check_changes import check_columns
from validator.compatibility.report import Finding
from validator.compatibility.rulebook import ChangeId
from validator.contract.model import Contract
from validator.lineage.assets import Affected, Asset, Attachment, Kind, affected_by
from validator.lineage.consumers import ConsumerScanner
from validator.validation.cel import RuleSet

_REMOVALS = (ChangeId.FIELD_REMOVED, ChangeId.FIELD_RENAMED)


@dataclass(frozen=True)
class Orphan:
    """A rule, quality check, dbt test or column description that refers to a removed or renamed field."""

    kind: str
    name: str
    file: str | None
    field: str


@dataclass(frozen=True)
class Parent:
    """A table one level upstream of a changed dbt model or Bruin asset."""

    name: str
    changed: bool
    # All its columns are known, so those that the changed table reads could be looked for.
    checked: bool


@dataclass(frozen=True)
class Impact:
    # The findings that matter to consumers.
    triggers: tuple[Finding, ...] = ()
    affected: tuple[Affected, ...] = ()
    orphans: tuple[Orphan, ...] = ()
    # For each deprecated field of the new version, the names of the assets that read it or may.
    deprecated: dict[str, tuple[str, ...]] = field(default_factory=dict)
    scanned: dict[Kind, int] = field(default_factory=dict)
    depth: int | None = None
    # The number of dbt models that are deeper than `depth`.
    unscanned: int = 0
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    parents: tuple[Parent, ...] = ()


def impact_of(
    findings: Sequence[Finding], old: Contract | None, new: Contract | None, scanner: ConsumerScanner, depth: int | None
) -> Impact:
    scan = scanner.scan

    def reached(fields: Iterable[str], assets: Iterable[Asset]) -> list[Affected]:
        return affected_by({field: scanner.path_of(field) for field in fields}, assets)

    triggers = tuple(finding for finding in findings if finding.reaches)
    affected = reached((field for finding in triggers for field in finding.reaches), scan.assets)
    deep = [it for it in affected if depth is not None and it.level > depth]
    scanned = Counter({asset.id: asset.kind for asset in scan.assets}.values())
    paths = new.shape.paths.items() if new else ()
    deprecated = [field for field, path in paths if new and (shape := new.shape.at(path)) and shape.deprecated]
    return Impact(
        triggers=triggers,
        affected=tuple(it for it in affected if depth is None or it.level <= depth),
        orphans=tuple(dict.fromkeys(_orphans(findings, old, new, scanner))),
        deprecated={
            field: tuple(dict.fromkeys(it.asset.name for it in reached([field], scan.current))) for field in deprecated
        },
        scanned={kind: scanned[kind] for kind in Kind if scanned[kind]},
        depth=depth,
        unscanned=scan.unscanned + sum(it.asset.kind is Kind.MODEL for it in deep),
        failures=tuple(dict.fromkeys(scan.failures)),
        notes=tuple(dict.fromkeys(scan.notes)),
    )


def _orphans(
    findings: Sequence[Finding], old: Contract | None, new: Contract | None, scanner: ConsumerScanner
) -> Iterator[Orphan]:
    gone = {
        it.field: scanner.paths[it.field] for it in findings if it.change in _REMOVALS and it.field in scanner.paths
    }
    if not gone or not old or not new:
        return
    # The new version's rule or check replaces the old one of its name, so a rewritten one is no orphan.
    own = {(it.kind, it.name): it for version in (old, new) for it in _own_attachments(version, scanner)}
    for attachment in (*own.values(), *scanner.scan.attachments):
        for name, path in gone.items():
            if any(it[: len(path)] == path for it in attachment.paths):
                yield Orphan(attachment.kind, attachment.name, attachment.file, name)


def _own_attachments(contract: Contract, scanner: ConsumerScanner) -> Iterator[Attachment]:
    """Yields the contract's own rules and quality checks, each with the fields that it reads."""
    file = contract.place.file
    for name, paths in RuleSet(contract.rules, contract.shape).reads.items():
        yield Attachment("rule", name, file, paths)
    for check in contract.quality:
        columns = (*check_columns(check), *filter(None, [check.time_column]))
        yield Attachment("check", check.name, file, frozenset(map(scanner.path_of, columns)))
    yield from scanner.queries_of(contract)
