"""Describes one contract for the index."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile

from validator.compatibility.diff.change import overlaps
from validator.compatibility.report import Finding, Report
from validator.contract.history import History
from validator.contract.model import Contract, Rule
from validator.contract.quality import CustomSql, QualityCheck
from validator.contract.schema_rules import label_of
from validator.contract.shape import FieldPath, Shape, dotted
from validator.contract.timestamps import Instant
from validator.contract.version import Version
from validator.export.catalogue.index import Change, DbtNode, Deprecated, Entry, Field, Guarantee, Reader, Release
from validator.export.catalogue.text import page_of
from validator.export.catalogue.wording import promise
from validator.lineage.assets import Asset, Kind
from validator.validation.change_rules import change_conditions
from validator.validation.schema_rules import SchemaRuleEvaluator


def entry_of(history: History, reports: Mapping[Version, Report], assets: Iterable[Asset]) -> Entry:
    """`reports` compares each version but the first with the one before. `assets` depend on the newest."""
    newest, readers = history.newest, tuple(_readers(history.newest, assets))
    backwards = list(reversed(history.versions.values()))
    return Entry(
        name=newest.name,
        version=newest.version,
        page=page_of(newest.name),
        description=newest.description,
        grain=newest.grain,
        owner=newest.owner,
        format=newest.format,
        framing=newest.framing,
        envelope=newest.envelope,
        compatibility=newest.compatibility,
        additional_fields=newest.shape.additional_fields,
        primary_key=newest.primary_key,
        fields=tuple(_field(path, shape, backwards, readers) for path, shape in newest.shape.walk()),
        guarantees=(*map(_rule, newest.rules), *_schema_rules(newest), *map(_check, newest.quality)),
        unenforced=newest.unenforced,
        upstream=tuple(dict.fromkeys(it.contract for it in newest.upstream)),
        consumers=readers,
        versions=_releases(history, reports),
    )


def _field(path: FieldPath, shape: Shape, backwards: Sequence[Contract], readers: Sequence[Reader]) -> Field:
    name = dotted(path)
    having = list(takewhile(lambda it: it.shape.at(path), backwards))
    deprecated = None
    if notice := shape.deprecated:
        *_, first = takewhile(lambda it: (it.shape.at(path) or shape).deprecated, having)
        deprecated = Deprecated(since=first.version, replaced_by=notice.replaced_by, remove_after=notice.remove_after)
    limits = shape.constraints.stated()
    return Field(
        path=name,
        parent=dotted(path[:-1]),
        type=shape.type,
        encoding=shape.encoding,
        required=shape.required,
        nullable=shape.nullable,
        description=shape.description,
        unit=shape.unit,
        pii=bool(shape.pii),
        allowed_values=shape.allowed_values,
        constraints={key: str(limit) if isinstance(limit, Instant) else limit for key, limit in limits.items()},
        severity=shape.severity,
        since=having[-1].version,
        deprecated=deprecated,
        read_by=tuple(it.name for it in readers if it.reads is None or any(overlaps(name, read) for read in it.reads)),
    )


def _rule(rule: Rule) -> Guarantee:
    source = rule.check.strip()
    return Guarantee(name=rule.name, type="rule", severity=rule.severity, summary=rule.message, source=source)


def _schema_rules(contract: Contract) -> Iterator[Guarantee]:
    """Yields Confluent's rules and protovalidate's. Those that are not run are listed in `unenforced` instead."""
    evaluator = SchemaRuleEvaluator.for_contract(contract)
    of_changes = [((), rule) for rule in change_conditions(contract)]
    for path, rule in (*of_changes, *(evaluator.enforced_rules() if evaluator else ())):
        name, summary = label_of(rule.name, path), rule.doc or None
        yield Guarantee(name=name, type="rule", severity=rule.severity, summary=summary, source=rule.expr.strip())


def _check(check: QualityCheck) -> Guarantee:
    return Guarantee(
        name=check.name,
        type=check.type,
        severity=check.severity,
        summary=promise(check),
        description=check.description,
        source=check.query.strip() if isinstance(check, CustomSql) else None,
    )


def _readers(contract: Contract, assets: Iterable[Asset]) -> Iterator[Reader]:
    owners = {("consumer", it.name): it.owner for it in contract.consumers}
    parts: dict[tuple[str, str], list[Asset]] = {key: [] for key in owners}
    for asset in assets:
        key = ("contract" if asset.kind is Kind.CONTRACT else "consumer", asset.consumer)
        owners.setdefault(key, asset.owner)
        parts.setdefault(key, []).append(asset)
    for (kind, name), own in parts.items():
        used = {dotted(use.origin.path) for asset in own for use in asset.uses}
        reads = None if "" in used else tuple(path for path in contract.shape.paths if path in used)
        dbt = (
            DbtNode(id=it.id, name=it.name, kind=it.kind, owner=it.owner, parents=it.parents)
            for it in sorted(own, key=lambda it: (it.distance, it.name))
            if it.kind in (Kind.MODEL, Kind.EXPOSURE)
        )
        yield Reader(name=name, kind=kind, owner=owners[kind, name], reads=reads, dbt=tuple(dbt))


def _releases(history: History, reports: Mapping[Version, Report]) -> tuple[Release, ...]:
    releases = {number: Release(version=str(number), state="withdrawn") for number in history.withdrawn}
    previous = None
    for number, version in history.versions.items():
        report = reports.get(number)
        older = "accepted" if number >= history.active[0].number else "retired"
        releases[number] = Release(
            version=version.version,
            state="newest" if version is history.newest else older,
            effective_from=str(version.effective_from) if version.effective_from else None,
            previous=previous,
            backward=report.backward.status if report else None,
            forward=report.forward.status if report else None,
            changes=tuple(_change(finding, version) for finding in report.findings) if report else (),
        )
        previous = version.version
    return tuple(releases[number] for number in sorted(releases, reverse=True))


def _change(finding: Finding, version: Contract) -> Change:
    signatures = (
        entry
        for subject in (finding.name or finding.field, finding.field)
        for entry in version.acknowledge
        if finding.acknowledged and (entry.change, entry.field) == (finding.change, subject)
    )
    signature = next(signatures, None)
    return Change(
        change=finding.change,
        field=finding.field,
        status=finding.status,
        summary=finding.summary,
        acknowledged=finding.acknowledged,
        reason=signature.reason if signature else None,
        approved_by=signature.approved_by if signature else None,
    )
