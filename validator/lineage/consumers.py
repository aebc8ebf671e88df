"""Finds out what a contract's consumers read: from their `reads`, their SQL files or their dbt project."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec

from validator.contract.model import Consumer, Contract, DbtSource
from validator.contract.quality import CustomSql
from validator.contract.shape import FieldPath
from validator.errors import ContractError, Problem, UsageError
from validator.lineage.assets import Asset, Attachment, Kind, Scan
from validator.lineage.origins import Fields, Origin, Untraceable, Use
from validator.loaders.sources import DiskSources, Sources, beside

INSTALL_SQLGLOT = "Install it: pip install 'kafka-contract-validator[lineage]'."
_DISK = DiskSources()


def resolved_reads(contract: Contract) -> dict[str, tuple[str, ...]]:
    """Returns the fields read by each consumer that has `sql` or `dbt`, traced from the files on disk.

    "" stands for any field.
    """
    scanner, traced = ConsumerScanner([contract]), [it for it in contract.consumers if it.sql or it.dbt]
    scanner.add(contract, traced)
    return {consumer.name: () for consumer in traced} | scanner.scan.reads()


class ConsumerScanner:
    def __init__(self, versions: Sequence[Contract], depth: int | None = None) -> None:
        """Prepares a scan against the fields of all `versions` at once, so that each file is traced only once."""
        self.paths = {name: path for version in versions for name, path in version.shape.paths.items()}
        self._fields, self._depth = Fields(self.paths.values()), depth
        self._projects: set[tuple[str, str, str]] = set()
        self.scan = Scan()

    def add(self, contract: Contract, consumers: Iterable[Consumer], earlier: Sources | None = None) -> None:
        """Scans consumers of a contract. An SQL file is read from `earlier` if it is there, and else from disk."""
        for consumer in consumers:
            if consumer.reads is not None:
                self._add(consumer, Kind.CONSUMER, None, self.listed(consumer.reads, "reads"))
            elif not consumer.sql and not consumer.dbt:
                self._add(consumer, Kind.CONSUMER, None, [Use(Origin(()), "may read any field")])
            for file in (beside(contract.place.file, it) for it in consumer.sql):
                self._add(consumer, Kind.SQL, file, self._sql_uses(contract, file, earlier))
            if consumer.dbt:
                self._add_dbt(contract, consumer, consumer.dbt)

    def add_stored(self, consumer: Consumer, reads: Sequence[str]) -> None:
        """Adds a consumer whose fields were traced when its contract was registered."""
        untraced = [Use(Origin(()), "it could not be traced when it was registered", certain=False)]
        self._add(consumer, Kind.CONSUMER, None, untraced if "" in reads else self.listed(reads, "reads"))

    def listed(self, names: Iterable[str], how: str) -> list[Use]:
        return [Use(Origin(self.path_of(name)), how) for name in names]

    def path_of(self, name: str) -> FieldPath:
        """Returns a dotted field's path. A field without one, as inside an Avro union, gets its nearest parent's."""
        while name and name not in self.paths:
            name = name.removesuffix("[]") if name.endswith("[]") else name.rpartition(".")[0]
        return self.paths.get(name, ())

    def queries_of(self, contract: Contract) -> Iterator[Attachment]:
        """Yields the fields that each `custom_sql` check reads, if sqlglot is installed."""
        for check in contract.quality:
            if isinstance(check, CustomSql) and find_spec("sqlglot"):
                from validator.lineage.scripts import script_uses  # sqlglot is optional.

                paths = frozenset(use.origin.path for use in script_uses(check.query, contract.name, self._fields))
                yield Attachment("check", check.name, contract.place.file, paths)

    def _add(self, consumer: Consumer, kind: Kind, file: str | None, uses: Iterable[Use]) -> None:
        name, owner = consumer.name, consumer.owner
        key = f"{kind}.{name}.{os.path.realpath(file) if file else ''}"
        self.scan.assets.append(
            Asset(id=key, name=name, kind=kind, consumer=name, owner=owner, file=file, uses=(*uses,))
        )

    def _sql_uses(self, contract: Contract, file: str, earlier: Sources | None) -> list[Use]:
        _require_sqlglot(contract)
        from validator.lineage.scripts import script_uses  # sqlglot is optional.

        if earlier is not None:
            with suppress(ContractError):
                return script_uses(earlier.read_text(file), contract.name, self._fields)
        try:
            return script_uses(_DISK.read_text(file), contract.name, self._fields)
        except ContractError as error:
            return self._unreadable(error)

    def _add_dbt(self, contract: Contract, consumer: Consumer, dbt: DbtSource) -> None:
        _require_sqlglot(contract)
        from validator.lineage.dbt_files import edited_since_compile, outdated_notes, with_edits  # sqlglot is optional.
        from validator.lineage.dbt_manifest import find_source, read_manifest  # sqlglot is optional.
        from validator.lineage.project_trace import trace_project  # sqlglot is optional.

        # The manifest is always read from disk, because dbt builds it and few repositories commit it.
        file = beside(contract.place.file, dbt.manifest)
        if (key := (consumer.name, os.path.realpath(file), dbt.source)) in self._projects:
            return
        self._projects.add(key)
        try:
            project = read_manifest(file)
            edited, source = edited_since_compile(project), find_source(project, dbt.source, file)
            self.scan.notes += outdated_notes(project, edited, file)
            trace_project(with_edits(project, edited), source, self._fields, consumer, self._depth, self.scan)
        except ContractError as error:
            self._add(consumer, Kind.CONSUMER, file, self._unreadable(error))
        except Untraceable as reason:
            self._add(consumer, Kind.CONSUMER, file, [Use(Origin(()), str(reason), certain=False)])

    def _unreadable(self, error: ContractError) -> list[Use]:
        """Notes a file that cannot be read. That is no error, because a published version outlives its files."""
        self.scan.failures.append(str(error.problems[0]))
        return [Use(Origin(()), error.problems[0].message, certain=False)]


def _require_sqlglot(contract: Contract) -> None:
    if find_spec("sqlglot") is None:
        raise UsageError(Problem(contract.place, "tracing a consumer's 'sql' or 'dbt' needs sqlglot", INSTALL_SQLGLOT))


def derived_assets(name: str, others: Iterable[Contract], scanner: ConsumerScanner) -> Iterator[Asset]:
    """Yields the contracts that name this one as their upstream."""
    for other in others:
        for upstream in (it for it in other.upstream if it.contract == name):
            declared = [field for field in upstream.fields if field in scanner.paths]
            uses = scanner.listed(declared, "relies on") if upstream.fields else [Use(Origin(()), "derives from it")]
            yield Asset(
                id=f"contract.{other.name}",
                name=other.name,
                kind=Kind.CONTRACT,
                consumer=other.name,
                owner=other.owner.team if other.owner else None,
                file=other.place.file,
                uses=tuple(uses),
            )
