"""Referential integrity: each value of a column must be in another table."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from validator.contract.model import Contract, Envelope
from validator.contract.quality import ReferentialIntegrity
from validator.errors import Problem
from validator.formats.envelopes.debezium import unavailable_columns
from validator.quality.columns import Canonicalizer, Column
from validator.quality.measures import CheckId
from validator.verdict import Code, Severity, Violation

MAX_ROWS = 5_000_000


class Target(NamedTuple):
    """The column that a referential check looks in."""

    table: str
    column: str
    # Values are compared by the type of the column that refers to this one.
    canonical_text: Canonicalizer


class Tables(Protocol):
    """The tables of a stream, which `reference_tables` reads."""

    def __contains__(self, table: str) -> bool: ...

    def values(self, target: Target, *, fresh: bool) -> Container[str]:
        """Returns the canonical texts of a column's values.

        With `fresh` it also waits for rows that are still being written, so a value that it lacks is an orphan.
        Raises `InfrastructureError` if the table cannot be read, or has not yet been read to its end.
        """


class ForeignKey:
    """One referential_integrity check, compiled."""

    def __init__(self, contract: Contract, check: ReferentialIntegrity) -> None:
        self.id = CheckId(contract.name, check.name)
        self.blocks = check.severity is Severity.ERROR
        self._column = Column(contract.shape, check.column)
        self._is_of_rows = contract.envelope is Envelope.DEBEZIUM
        self.target = Target(check.table, check.table_column, self._column.canonical_text)
        message = f"expected a value that is in {check.table}.{check.table_column}, found one that is not"
        self.violation = Violation(Code.MISSING_REFERENCE, self._column.pointer, message, rule=check.name)

    def texts(self, event: Any) -> Sequence[str]:
        """Returns the canonical texts of the event's values. As in SQL, a null refers to nothing."""
        column = self._column
        # Debezium sends a placeholder for a large value that did not change.
        if self._is_of_rows and column.path[0] in unavailable_columns(event):
            return ()
        if column.has_many:
            return list(map(column.canonical_text, column.present([event])))
        return () if (value := column.value(event)) is None else (column.canonical_text(value),)


def missing_tables(checks: Iterable[ForeignKey], tables: Container[str], sources: str = "FILE") -> Iterator[Problem]:
    """Names each blocking check whose table was not given. `sources` says what the command accepts."""
    for foreign in checks:
        if foreign.blocks and (table := foreign.target.table) not in tables:
            message = f"check '{foreign.id.check}' of '{foreign.id.contract}' needs the table '{table}'"
            hint = f"Give --references {table}={sources.format(table=table)}, or give the check severity: warning."
            yield Problem(None, message, hint)


def foreign_keys_of(contract: Contract) -> list[ForeignKey]:
    return [ForeignKey(contract, check) for check in contract.quality if isinstance(check, ReferentialIntegrity)]
