"""Reads the values of a referential check's table from a file, and again when the file changes."""

import math
import time
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from validator.contract.shape import FieldType, Shape
from validator.errors import Place, Problem, UsageError, suggest
from validator.files.csv_file import is_csv, open_csv
from validator.files.events.opening import open_events
from validator.formats.avro.decoder import AvroDecoder
from validator.formats.codec import DecodeError, ReadOptions, despite_mismatches
from validator.formats.json.codec import JsonCodec
from validator.quality.canonical_text import suits
from validator.quality.columns import Column
from validator.quality.references import MAX_ROWS, Target
from validator.registry.finished_files import OPEN_FILE_SECONDS, WriteWatch, ends_mid_line
from validator.registry.folder_store import file_marks

ANY_ROW = Shape(FieldType.OBJECT)
_HEAD_BYTES = 4096
_RETRY_SECONDS = 0.25
# A file that has been changing for this long, and has only gained values, is one that rows are appended to.
_GROWING_SECONDS = 10.0


class ReferenceFile:
    """While the file is being written, the values that it had before still count, and no other value is an orphan."""

    def __init__(self, path: str, target: Target, wait_seconds: float = 0) -> None:
        self._path = path
        self._target = target
        self._wait_seconds = min(wait_seconds, OPEN_FILE_SECONDS) + _RETRY_SECONDS
        self._writes = WriteWatch()
        self._unfinished_since = math.inf
        self._marks: object = None
        self._values: set[str] = set()

    def check(self) -> None:
        """Reads the file as it is now, so that a mistake in it is reported at once."""
        marks, values = file_marks([self._path]), self.read()
        # The last value may be cut short, and would then pass for another.
        if not (self._writes.unfinished([self._path]) and ends_mid_line(self._path)):
            self._values, self._marks = values, marks

    def current(self, complete: bool) -> Container[str]:
        deadline = time.monotonic() + self._wait_seconds
        while not self._refresh() and (complete or not self._values):
            if time.monotonic() > deadline:
                raise self._mistake(None, "it is still being written", "Write it under another name, then rename it.")
            time.sleep(_RETRY_SECONDS)
        return self._values

    def _refresh(self) -> bool:
        """Says whether the values are now those of the whole file."""
        marks = file_marks([self._path])
        if self._writes.unfinished([self._path]):
            self._unfinished_since = min(self._unfinished_since, time.monotonic())
            return time.monotonic() - self._unfinished_since > _GROWING_SECONDS and self._take_appended_rows(marks)
        self._unfinished_since = math.inf
        if marks != self._marks:
            values = self.read()
            if file_marks([self._path]) != marks:
                return False
            self._values, self._marks = values, marks
        return True

    def _take_appended_rows(self, marks: object) -> bool:
        with suppress(UsageError):
            if marks != self._marks and (values := self.read()) > self._values and not ends_mid_line(self._path):
                self._values, self._marks = values, marks
                return True
        return False

    def read(self) -> set[str]:
        try:
            return self._read_values()
        except OSError as error:
            raise self._mistake(None, f"it cannot be read ({error.strerror})", "Check the path.") from None

    def _read_values(self) -> set[str]:
        with Path(self._path).open("rb") as file:
            has_columns = is_csv(self._path, file.read(_HEAD_BYTES))
        canonical_text, name, values = self._target.canonical_text, self._target.column, set()
        for row, value in enumerate(self._csv() if has_columns else self._events(), 1):
            if not suits(canonical_text, value):
                hint = "Write numbers as 1234.5, with no other separator or sign of a unit."
                raise self._mistake(None, f"value {row:,} of '{name}' is no number, and so can match nothing", hint)
            values.add(canonical_text(value))
            if len(values) > MAX_ROWS:
                raise self._mistake(None, f"it has more than the limit of {MAX_ROWS:,} values", "Use fewer.")
        # It is more likely being written than meant to make every record an orphan.
        if not values:
            hint = "Check the file, and the column's name in the check's `ref`."
            raise self._mistake(None, f"no row has a value in '{name}'", hint)
        return values

    def _csv(self) -> Iterator[str]:
        name = self._target.column
        with open_csv(self._path) as table:
            if len(alike := [column for column in table.columns if column.casefold() == name.casefold()]) == 1:
                name = alike[0]
            if name not in table.columns:
                hint = suggest(name, table.columns, otherwise="Check the name in the check's `ref`.")
                hint = f"The first row must hold the columns' names. {hint}"
                raise self._mistake(None, f"there is no column '{name}'", hint)
            yield from filter(None, ((row.get(name) or "").strip() for row in table.rows))

    def _events(self) -> Iterator[Any]:
        column, options = Column(ANY_ROW, self._target.column), ReadOptions()
        with open_events(self._path) as file:
            read: Callable[[bytes], Any] = JsonCodec(options, exact_numbers=True).decode
            if file.container:
                read = AvroDecoder(file.container.schema, options).decode
            for record in file.records:
                try:
                    if record.damage is not None:
                        raise DecodeError(record.damage.code, record.damage.message)
                    yield from column.present([despite_mismatches(read, record.value)[0]])
                except DecodeError as fault:
                    raise self._mistake(record.position, str(fault), "Mend or remove that row.") from None

    def _mistake(self, line: int | None, message: str, hint: str) -> UsageError:
        return UsageError(Problem(Place(self._path, line), message, hint))
