"""The SQL that computes each quality check's numbers, over all records in a span of time."""

from bisect import bisect, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from validator.audit.warehouse.columns import Column, Repeated, Struct, quoted
from validator.audit.warehouse.database import QueryFailed, Records, Warehouse
from validator.audit.warehouse.qualified_names import with_plain_table_names
from validator.audit.warehouse.query_fields import fields_read
from validator.contract.shape import EACH, FieldPath, FieldType
from validator.errors import suggest

_NUMERIC = ("BIGINT", "HUGEINT", "DECIMAL", "DOUBLE")


@dataclass(frozen=True)
class Span:
    """A span of time in epoch microseconds: later than `after`, up to and including `until`."""

    # None stands for the Kafka timestamp.
    time_column: str | None
    after: int
    until: int


class Reference(NamedTuple):
    column: str
    table: str
    table_column: str


class Unique(NamedTuple):
    columns: Sequence[str]
    # None stands for the Kafka timestamp. A record with no time is within the window of every other.
    time_column: str | None
    window_micros: int


class QuarantineCounts(NamedTuple):
    """What a gate would quarantine. Each record counts once, for the first reason that the gate would find."""

    invalid: int
    orphans: int
    repeats: int
    total: int


class RequiredFields(NamedTuple):
    """The fields, by dotted path, without which a check cannot count a record."""

    # These must have the declared type, if they have a value.
    readable: frozenset[str]
    # These must also have a value, if the contract requires one.
    present: frozenset[str]


class Coverage(NamedTuple):
    """Counts of records. A tombstone is in none of them."""

    left_out: int
    valid: int
    total: int


class Statistics(NamedTuple):
    size: int
    mean: float
    deviation: float
    least: float
    most: float


class Measures:
    """Queries one table of records. A span of None is all of them, and `items[].sku` has a value for each item."""

    def __init__(self, warehouse: Warehouse, records: Records) -> None:
        self._warehouse = warehouse
        self.records = records

    def count(self, span: Span | None) -> int:
        return int(self._row("count(*)", self._values([], span))[0])

    def newest(self, column: str, span: Span | None, not_after: int) -> int | None:
        micros = _micros("v0")
        found = self._row(f"max({micros}) filter ({micros} <= {not_after})", self._values([column], span))[0]
        return None if found is None else int(found)

    def filled(self, column: str, span: Span | None) -> tuple[int, int]:
        """Returns the number of values that are not null, and the number of all values."""
        return self._pair("count(v0), count(*)", self._values([column], span))

    def distinct(self, columns: Sequence[str], span: Span | None) -> tuple[int, int]:
        """Returns the number of distinct keys, and of all keys. As in SQL, a key with a null part is not counted."""
        whole = " and ".join(f"v{index} is not null" for index in range(len(columns)))
        values = self._values(columns, span, "r.rowid as id")
        groups = f"select count(*) as n from ({values}) where {whole} and id not in ({self._replaced()}) group by "
        groups += ", ".join(f"v{index}" for index in range(len(columns)))
        return self._pair("count(*), coalesce(sum(n), 0)", groups)

    def statistics(self, column: str, span: Span | None) -> Statistics | None:
        numbers = f"select try_cast(v0 as double) as x from ({self._values([column], span)}) where isfinite(x)"
        statistics = Statistics(*self._row("count(x), favg(x), stddev_pop(x), min(x), max(x)", numbers))
        return statistics if statistics.size else None

    def matching(self, column: str, listed: Sequence[str], span: Span | None) -> tuple[list[int], int]:
        """Returns how often each listed value occurs, and the number of values that are not null."""
        value, sql_type = self._comparable(column, "v0")
        counts = [
            f"count(*) filter ({value} = {self._as_type(column, f'${n + 1}', sql_type)})" for n in range(len(listed))
        ]
        *found, total = self._row(", ".join([*counts, "count(v0)"]), self._values([column], span), *listed)
        return found, total

    def orphans(self, reference: Reference, span: Span | None) -> tuple[int, int]:
        """Returns the number of values that the table lacks, and the number of values that are not null."""
        return self._pair("count(*) - count(k), count(*)", self._looked_up(reference, span))

    def quarantined(
        self, span: Span | None, references: Sequence[Reference], uniques: Sequence[Unique]
    ) -> QuarantineCounts:
        """Counts what a gate with these checks would quarantine. An invalid record without a time is in every span."""
        within = "true" if span is None else f"coalesce({self._within(span)}, not r.valid)"
        orphaned = (f"r.rowid in (select id from ({self._looked_up(it, None)}) where k is null)" for it in references)
        classified = (
            f"select r.rowid as id, r.valid, ({' or '.join(orphaned) or 'false'}) as orphan, {within} as counts"
        )
        classified += f" from {self.records.table} r"
        counts = "count(*) filter (not valid), count(*) filter (valid and orphan), count(*)"
        invalid, orphans, total = self._row(counts, f"from ({classified}) where counts")
        return QuarantineCounts(invalid, orphans, sum(self._repeats(classified, uniques)), total)

    def view(self, name: str, span: Span | None) -> str:
        """Returns the statement that makes the events available as the table `name`."""
        return (
            f"create temp view {quoted(name)} as select unnest(r.event) from {self.records.table} r {self._where(span)}"
        )

    def runnable(self, query: str, own_table: str) -> str:
        """Returns a contract's query as it must be run, if it gives a table a qualified name."""
        return with_plain_table_names(self._warehouse, query, {own_table.lower(), *self._warehouse.table_names()})

    def coverage(self, needs: RequiredFields, span: Span | None) -> Coverage:
        """Counts the records that a check had to leave out. One whose time cannot be read is in every span."""
        lacking = "list_has_any(r.unreadable, $1::varchar[]) or list_has_any(r.missing, $2::varchar[])"
        left_out = f"coalesce(r.undecoded or {lacking}, false)"
        within = "true" if span is None else f"coalesce({self._within(span)}, {left_out})"
        rows = f"select {left_out} as left_out, r.valid from {self.records.table} r"
        rows += f" where (r.event is not null or r.undecoded) and {within}"
        counts = "count(*) filter (left_out), count(*) filter (valid), count(*)"
        return Coverage(*self._row(counts, rows, list(needs.readable), list(needs.present)))

    def has_column(self, path: FieldPath) -> bool:
        """Whether any record has the field, if only as null."""
        parent = self.records.event.at(path[:-1])
        return not isinstance(parent, Struct) or path[-1] not in parent.unseen

    def fields_read(self, query: str, table: str) -> dict[FieldPath, bool] | None:
        """Finds the fields that a contract's query reads, among those that have a column of their own."""
        read = fields_read(self._warehouse, self.runnable(query, table), table, self.records.shape)
        return read and {path: needs_value for path, needs_value in read.items() if self.records.event.at(path)}

    def _looked_up(self, reference: Reference, span: Span | None) -> str:
        """Returns SQL with a row for each value that is not null. Its `k` is null if the table lacks the value."""
        column, table, table_column = reference
        value, sql_type = self._comparable(column, "v0")
        known = f"select {self._as_type(column, self._reference(table, table_column), sql_type)} as k"
        keys = f"select distinct k from ({known} from main.{quoted(table)})"
        values = self._values([column], span, "r.rowid as id")
        return f"select id, k from ({values}) left join ({keys}) on {value} = k where v0 is not null"

    def _repeats(self, classified: str, uniques: Sequence[Unique]) -> Iterator[bool]:
        """Yields for each duplicate whether it is in the span.

        Only a forwarded record uses up its keys, so the records are followed one by one, in order.
        """
        if not uniques:
            return
        shared = " union all ".join(self._shared_keys(number, unique) for number, unique in enumerate(uniques))
        query = f"select id, counts, rule, key, at_micros from ({shared}) join ({classified}) using (id)"
        rows = self._warehouse.rows(f"{query} where valid and not orphan order by id")
        # For each check and key, the times of its deliveries in ascending order.
        delivered: dict[tuple[int, int], list[int | None]] = {}
        for (_, counts), of_record in groupby(rows, lambda row: row[:2]):
            keys = [((rule, key), time) for _, _, rule, key, time in of_record]
            recent = (_near(delivered[it], time, uniques[it[0]]) for it, time in keys if it in delivered)
            if len(dict(keys)) < len(keys) or any(recent):
                yield bool(counts)
            else:
                for it, time in keys:
                    insort(delivered.setdefault(it, []), time, key=_time_order)

    def _shared_keys(self, number: int, unique: Unique) -> str:
        """Returns SQL for the records whose key occurs more than once, with a number for each such key."""
        names = [f"v{index}" for index in range(len(unique.columns))]
        more = "r.rowid as id", f"{self._time(unique.time_column)} as at_micros"
        key = ", ".join(names)
        whole = " and ".join(f"{name} is not null" for name in names)
        return (
            f"(select id, {number} as rule, dense_rank() over (order by {key}) as key, at_micros"
            f" from ({self._values(unique.columns, None, *more)}) where {whole} and id not in ({self._replaced()})"
            f" qualify count(*) over (partition by {key}) > 1)"
        )

    def _replaced(self) -> str:
        """Returns SQL for the Debezium changes whose row was later updated, read again, deleted or truncated."""
        table, position = self.records.table, "(coalesce(stamp, 0), rowid)"
        followed = "lead(op) over (partition by row_id order by rowid) <> 'c'"
        last_truncate = f"select max({position}) from {table} where op = 't'"
        return (
            f"(select rowid from {table} where row_id is not null qualify {followed})"
            f" union all select rowid from {table} where op is not null and {position} < ({last_truncate})"
        )

    def _row(self, selection: str, rows: str, *parameters: object) -> tuple[Any, ...]:
        return self._warehouse.row(f"select {selection} from ({rows})", *parameters)

    def _pair(self, selection: str, rows: str) -> tuple[int, int]:
        part, whole = self._row(selection, rows)
        return int(part), int(whole)

    def _values(self, columns: Sequence[str], span: Span | None, *more: str) -> str:
        """Returns SQL that selects the fields as v0, v1 and so on, followed by `more`."""
        joins: dict[FieldPath, str] = {}
        values = [f"{self._locate(column, joins)[0]} as v{index}" for index, column in enumerate(columns)]
        sources = ", ".join([f"{self.records.table} r", *joins.values()])
        return f"select {', '.join([*values, *more]) or '1'} from {sources} {self._where(span)}"

    def _where(self, span: Span | None) -> str:
        return "where r.event is not null" + (f" and {self._within(span)}" if span else "")

    def _within(self, span: Span) -> str:
        micros = self._time(span.time_column)
        return f"({micros} > {span.after} and {micros} <= {span.until})"

    def _time(self, column: str | None) -> str:
        joins: dict[FieldPath, str] = {}
        micros = _micros(self._locate(column, joins)[0]) if column else "r.stamp::hugeint * 1000"
        if joins:
            raise QueryFailed(f"time_column '{column}' can have several values in one event")
        return micros

    def _locate(self, dotted: str, joins: dict[FieldPath, str]) -> tuple[str, Column]:
        """Returns a field's SQL and column. Each array on its path is added to `joins`, once for all its fields."""
        path = self.records.shape.paths.get(dotted, (dotted,))
        sql: str = "r.event"
        column: Column = self.records.event
        for depth, step in enumerate(path):
            if isinstance(column, Struct) and step in column.fields:
                sql, column = f"{sql}.{quoted(column.sql_names[step])}", column.fields[step]
            elif isinstance(column, Repeated) and step == EACH:
                items = f"map_values({sql})" if column.is_map else sql
                joins.setdefault(path[:depth], f"unnest({items}) u{len(joins)}(item)")
                sql, column = f"u{list(joins).index(path[:depth])}.item", column.element
            else:
                raise QueryFailed(f"'{dotted}' lies within a field that has no one type")
        return sql, column

    def _comparable(self, column: str, sql: str) -> tuple[str, str]:
        sql_type = self._locate(column, {})[1].sql_type
        return (f"({sql} ->> '$')", "VARCHAR") if sql_type == "JSON" else (sql, sql_type)

    def _as_type(self, column: str, sql: str, sql_type: str) -> str:
        """Returns SQL that casts a value from a table or a contract to the field's type, or to null if it cannot."""
        text = f"cast({sql} as varchar)"
        field = self.records.shape.at(self.records.shape.paths.get(column, ()))
        if field is not None and field.type is FieldType.UUID:
            return f"lower({text})"
        converted = f"try_cast({text} as {sql_type})"
        if sql_type.startswith(_NUMERIC):
            # A cast would round 1.5 to a 2 that the table does not hold.
            rounded = f"cast({converted} as varchar)::double <> try_cast({text} as double)"
            return f"case when not ({rounded}) then {converted} end"
        return converted

    def _reference(self, table: str, wanted: str) -> str:
        columns = self._warehouse.columns_of(table)
        if columns == ["_"]:
            # With no rows, a table of JSON has no columns to go by.
            return "null"
        by_case = {column.lower(): column for column in columns} | {column: column for column in columns}
        for first, *rest in ([wanted], wanted.split(".")):
            if found := by_case.get(first) or by_case.get(first.lower()):
                pointer = "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in rest).replace("'", "''")
                json_type = f"typeof({quoted(found)}) = 'JSON'"
                inner = f"to_json({quoted(found)}) ->> '{pointer or '$'}'"
                return f"({inner})" if rest else f"if({json_type}, {inner}, cast({quoted(found)} as varchar))"
        # In a CSV file without a heading, the names of the columns are the values of its first row.
        hint = suggest(wanted, columns, otherwise="Check the name. A CSV file must begin with its columns' names.")
        raise QueryFailed(f"table '{table}' has no column '{wanted}'. {hint}")


def _near(times: list[int | None], time: int | None, unique: Unique) -> bool:
    """Whether any of the sorted `times` is within the window of `time`. Partitions are not read in order of time."""
    at = bisect(times, _time_order(time), key=_time_order)
    neighbours = times[max(at - 1, 0) : at + 1]
    return any(it is None or time is None or abs(it - time) < unique.window_micros for it in neighbours)


def _time_order(time: int | None) -> int:
    return time or 0


def _micros(sql: str) -> str:
    """Returns SQL for a time in epoch microseconds. A date stands for its start, and text is parsed."""
    return f"epoch_us(try_cast({sql} as timestamptz))"
