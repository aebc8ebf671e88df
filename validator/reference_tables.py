"""Reads the tables that referential checks look in, from files and compacted topics, and keeps them current.

The checks themselves are in `quality.references`, which does no I/O.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from validator.contract.history import History
from validator.contract.shape import FieldType, Shape
from validator.errors import InfrastructureError, Place, Problem, UsageError, suggest
from validator.files.csv_file import CsvOptions, is_csv, open_csv
from validator.files.events.opening import open_events
from validator.formats.avro.decoder import AvroDecoder
from validator.formats.codec import DecodeError, ReadOptions, despite_mismatches
from validator.formats.codecs import codec_for, require_readable
from validator.formats.json.codec import JsonCodec
from validator.formats.msgpack.codec import MessagePackCodec
from validator.kafka.changelog import KafkaChangelog
from validator.kafka.scan import MissingTopic, Scanner
from validator.quality.columns import Column, suits
from validator.quality.references import MAX_ROWS, Target
from validator.records import HEADER_FAULTS, TOPIC_PREFIX, Record, read_headers
from validator.registry.finished_files import OPEN_FILE_SECONDS, WriteWatch, ends_mid_line, file_fingerprints

_ANY_ROW = Shape(FieldType.OBJECT)
_HEAD_BYTES = 4096
_RETRY_SECONDS = 0.25
# A file that has been changing for this long, and has only gained values, is one that rows are appended to.
_GROWING_SECONDS = 10.0
_SETTLE_SECONDS = 3.0


class ReferenceTables:
    """Implements `quality.references.Tables` for one stream. A table is read when a record first needs it."""

    def __init__(
        self,
        sources: Mapping[str, str],
        scanner: Callable[[], Scanner],
        histories: Callable[[], Mapping[str, History]],
        options: ReadOptions,
        max_read_seconds: float = math.inf,
    ) -> None:
        self._sources = sources
        self._scanner = scanner
        self._histories = histories
        self._options = options
        self._max_read_seconds = max_read_seconds
        self._tables: dict[Target, ReferenceFile | ReferenceTopic] = {}

    def __contains__(self, table: str) -> bool:
        return table in self._sources

    def prepare(self, target: Target) -> None:
        """Reads a table's file at start-up. A file that cannot be used is then a `UsageError`, and not an outage."""
        source = self._sources.get(target.table)
        if source is not None and not source.startswith(TOPIC_PREFIX) and target not in self._tables:
            file = ReferenceFile(source, target, self._max_read_seconds)
            file.check()
            self._tables[target] = file

    def values(self, target: Target, *, fresh: bool) -> Container[str]:
        try:
            return self._table(target).current(fresh=fresh)
        except UsageError as error:
            raise InfrastructureError(str(error)) from None

    def close(self) -> None:
        for table in self._tables.values():
            if isinstance(table, ReferenceTopic):
                table.close()

    def _table(self, target: Target) -> "ReferenceFile | ReferenceTopic":
        if target not in self._tables:
            source = self._sources[target.table]
            if source.startswith(TOPIC_PREFIX):
                name = source.removeprefix(TOPIC_PREFIX)
                topic = ReferenceTopic(self._scanner(), name, self._row_reader(target, name), self._max_read_seconds)
                self._tables[target] = topic
            else:
                self._tables[target] = ReferenceFile(source, target, self._max_read_seconds)
        return self._tables[target]

    def _row_reader(self, target: Target, topic: str) -> Callable[[Record], Sequence[str]]:
        """Returns the function that decodes a row: by the contract that is named like the table, or else as JSON."""
        # Losing a row over a repeated key would quarantine the good events that refer to it.
        options = replace(self._options, reject_repeated_keys=False, topic=topic)
        decode, shape = JsonCodec(options, exact_numbers=True).decode, _ANY_ROW
        if history := self._histories().get(target.table):
            require_readable(history.newest, options)
            decode, shape = codec_for(history.newest, options).decode, history.newest.shape  # type: ignore[assignment]
        column = Column(shape, target.column)

        def texts_in(record: Record) -> Sequence[str]:
            try:
                values = column.present([despite_mismatches(decode, record.value(), read_headers(record))[0]])
            except (DecodeError, *HEADER_FAULTS):
                values = []
            if not values and (key := _as_text(record.key())) and suits(target.canonical_text, key):
                values = [key]
            return tuple(map(target.canonical_text, values))

        return texts_in


def _as_text(key: bytes | None) -> str | None:
    """Returns a key as text, or None if it is binary, as a framed one is."""
    with suppress(UnicodeDecodeError):
        if key is not None and (text := key.decode()).isprintable():
            return text
    return None


class ReferenceFile:
    """One column of a file, which is read again when the file changes.

    While the file is being written, the values that it had before still count, and no other value is an orphan.
    """

    def __init__(self, path: str, target: Target, wait_seconds: float = 0) -> None:
        self._path = path
        self._target = target
        self._wait_seconds = min(wait_seconds, OPEN_FILE_SECONDS) + _RETRY_SECONDS
        self._writes = WriteWatch()
        self._unfinished_since = math.inf
        self._fingerprints: object = None
        self._values: set[str] = set()

    def check(self) -> None:
        """Reads the file as it is now, so that a mistake in it is reported at once."""
        latest, values = file_fingerprints([self._path]), self.read()
        # The last value may be cut short, and would then pass for another.
        if not (self._writes.unfinished([self._path]) and ends_mid_line(self._path)):
            self._values, self._fingerprints = values, latest

    def current(self, *, fresh: bool) -> Container[str]:
        """Returns the values. With `fresh` it waits until the file has been written to its end."""
        deadline = time.monotonic() + self._wait_seconds
        while not self._refresh() and (fresh or not self._values):
            if time.monotonic() > deadline:
                raise self._error(None, "it is still being written", "Write it under another name, then rename it.")
            time.sleep(_RETRY_SECONDS)
        return self._values

    def _refresh(self) -> bool:
        """Reads the file if it has changed, and says whether the values are now those of the whole file."""
        latest = file_fingerprints([self._path])
        if self._writes.unfinished([self._path]):
            self._unfinished_since = min(self._unfinished_since, time.monotonic())
            return time.monotonic() - self._unfinished_since > _GROWING_SECONDS and self._take_appended_rows(latest)
        self._unfinished_since = math.inf
        if latest != self._fingerprints:
            values = self.read()
            if file_fingerprints([self._path]) != latest:
                return False
            self._values, self._fingerprints = values, latest
        return True

    def _take_appended_rows(self, latest: object) -> bool:
        with suppress(UsageError):
            if (
                latest != self._fingerprints
                and (values := self.read()) > self._values
                and not ends_mid_line(self._path)
            ):
                self._values, self._fingerprints = values, latest
                return True
        return False

    def read(self) -> set[str]:
        try:
            return self._read_values()
        except OSError as error:
            raise self._error(None, f"it cannot be read ({error.strerror})", "Check the path.") from None

    def _read_values(self) -> set[str]:
        with Path(self._path).open("rb") as file:
            has_columns = is_csv(self._path, file.read(_HEAD_BYTES))
        canonical_text, name, values = self._target.canonical_text, self._target.column, set()
        for row, value in enumerate(self._csv() if has_columns else self._events(), 1):
            if not suits(canonical_text, value):
                hint = "Write numbers as 1234.5, with no other separator or sign of a unit."
                raise self._error(None, f"value {row:,} of '{name}' is no number, and so can match nothing", hint)
            values.add(canonical_text(value))
            if len(values) > MAX_ROWS:
                raise self._error(None, f"it has more than the limit of {MAX_ROWS:,} values", "Use fewer.")
        # It is more likely being written than meant to make every record an orphan.
        if not values:
            hint = "Check the file, and the column's name in the check's `ref`."
            raise self._error(None, f"no row has a value in '{name}'", hint)
        return values

    def _csv(self) -> Iterator[str]:
        name = self._target.column
        with open_csv(self._path, CsvOptions(names=[name])) as table:
            if len(alike := [column for column in table.columns if column.casefold() == name.casefold()]) == 1:
                name = alike[0]
            if name not in table.columns:
                hint = suggest(name, table.columns, otherwise="Check the name in the check's `ref`.")
                hint = f"The first row must hold the columns' names. {hint}"
                raise self._error(None, f"there is no column '{name}'", hint)
            yield from filter(None, ((row.cells.get(name) or "").strip() for row in table.whole_rows()))

    def _events(self) -> Iterator[Any]:
        column, options = Column(_ANY_ROW, self._target.column), ReadOptions()
        with open_events(self._path) as file:
            read: Callable[[bytes], Any] = JsonCodec(options, exact_numbers=True).decode
            if file.container:
                read = AvroDecoder(file.container.schema, options).decode
            elif file.is_msgpack:
                read = MessagePackCodec(options).decode
            for record in file.records:
                try:
                    if record.damage is not None:
                        raise DecodeError(record.damage.code, record.damage.message)
                    yield from column.present([despite_mismatches(read, record.value)[0]])
                except DecodeError as fault:
                    raise self._error(record.position, str(fault), "Fix or remove that row.") from None

    def _error(self, line: int | None, message: str, hint: str) -> UsageError:
        return UsageError(Problem(Place(self._path, line), message, hint))


class ReferenceTopic:
    """One column of a compacted topic, which is kept current by reading on."""

    def __init__(
        self, scanner: Scanner, topic: str, texts_in: Callable[[Record], Sequence[str]], max_read_seconds: float
    ) -> None:
        """`texts_in` gives a record's values of the column. No call reads for longer than `max_read_seconds`."""
        self._scanner = scanner
        self._topic = topic
        self._changelog = KafkaChangelog(lambda: scanner, topic)
        self._texts_in = texts_in
        self._max_read_seconds = max_read_seconds
        self._read_to: dict[int, int] = {}
        self._rows: dict[bytes | tuple[int, int], Sequence[str]] = {}
        # Several rows may hold one value, which stays until the last of them is deleted.
        self._counts: Counter[str] = Counter()

    def current(self, *, fresh: bool) -> Container[str]:
        """Returns the values. With `fresh` it raises if an open transaction may hide a row."""
        try:
            extent = self._scanner.extent(self._topic, settle_seconds=_SETTLE_SECONDS if fresh else 0)
        except MissingTopic as missing:
            raise InfrastructureError(str(missing)) from None
        if any(extent.offsets.get(number, range(0)).stop < offset for number, offset in self._read_to.items()):
            # The topic was re-created.
            self._read_to, self._rows, self._counts = {}, {}, Counter()
            self._changelog.close()
        self._read({at: range(self._read_to.get(at, held.start), held.stop) for at, held in extent.offsets.items()})
        if fresh and extent.unsettled:
            raise InfrastructureError(f"a transaction in '{self._topic}' is still open, and may hide rows")
        # Rows in a format that nobody named would otherwise make every record an orphan.
        if self._rows and not self._counts:
            hint = "Check the column in `ref`, and describe rows that are not JSON in a contract named like the table"
            raise InfrastructureError(f"no row of '{self._topic}' has a value that can be read. {hint}")
        return self._counts

    def close(self) -> None:
        self._changelog.close()

    def _read(self, unread: dict[int, range]) -> None:
        deadline = time.monotonic() + self._max_read_seconds
        with closing(self._changelog.read(unread, committed=True)) as runs:
            for partition, records, reached in runs:
                for record in records:
                    self._apply(partition, record)
                if len(self._rows) > MAX_ROWS:
                    hint = "Leave the table out of --references, and check it with `validator audit`"
                    raise InfrastructureError(f"'{self._topic}' has more than the limit of {MAX_ROWS:,} rows. {hint}")
                self._read_to[partition] = reached
                if time.monotonic() > deadline:
                    raise InfrastructureError(f"'{self._topic}' has not yet been read to its end")

    def _apply(self, partition: int, record: Record) -> None:
        key = record.key()
        row = (partition, record.offset()) if key is None else key
        texts = None if record.value() is None else self._texts_in(record)
        for text in self._rows.pop(row, ()):
            self._counts[text] -= 1
            if not self._counts[text]:
                del self._counts[text]
        if texts is not None:
            self._rows[row] = texts
            self._counts.update(texts)
