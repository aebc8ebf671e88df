"""Splits a CSV file into rows, as programs and spreadsheets save it: with any usual delimiter, a title and padding.

Every command reads CSV through this module. csv_values.py then reads the numbers and dates in the cells.

DuckDB's reader does not do this work, because it changes data without saying so. Unless it is told the delimiter and
the header's line, it skips the rows above a longer one. It takes 01/02/2026 as day first, and once it is given types,
it rounds 1.6 to the integer 2 and reads 1.5 as 15 among decimal commas.
"""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple, cast

from validator.errors import Place, Problem, UsageError, counted
from validator.files.text import GZIP_MAGIC, OTHER_ENCODING, decode_lines, preview, read_chunks
from validator.formats.codec import MAX_RECORD_BYTES

SUFFIX = re.compile(r"\.(csv|tsv)(\.gz)?$", re.IGNORECASE)
_DELIMITERS = ",;\t|"
# The row of names is sought among this many lines.
_HEAD_LINES = 50
# The first rows are held in memory, up to these limits, to learn how the file writes numbers and dates.
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 10_000, 2**22
_SHAPE_HINT = (
    "Put a value that holds the delimiter in double quotes. If the columns' names are on another line, give "
    "--header-line, or remove the lines above them."
)


class Cell(str):
    """The text of a CSV cell. CSV has no types, so the text may stand for a value of any type."""


@dataclass(frozen=True)
class CsvOptions:
    """What the user or the contract says about a file. Whatever is not said is learnt from the file."""

    header_line: int | None = None
    decimal_separator: str | None = None
    date_format: str | None = None
    # The columns that the caller expects. They tell the row of names from a title.
    names: Collection[str] = ()


class CsvRow(NamedTuple):
    # The line on which the row starts, and the row as it was written.
    line: int
    text: str
    # An empty cell is None.
    cells: dict[str, Cell | None]
    # Set if the row has too few or too many cells.
    fault: str | None = None


@dataclass(frozen=True)
class CsvTable:
    name: str
    options: CsvOptions
    delimiter: str
    header: CsvRow
    columns: list[str]
    # The first rows. `rows` yields them too.
    sample: list[CsvRow]
    rows: Iterator[CsvRow]

    def whole_rows(self) -> Iterator[CsvRow]:
        """Yields the rows, and raises `UsageError` at one that has too few or too many cells."""
        return map(self.require_whole, self.rows)

    def require_whole(self, row: CsvRow) -> CsvRow:
        if row.fault:
            raise UsageError(Problem(Place(self.name, row.line), row.fault, _SHAPE_HINT))
        return row


def is_csv(path: str, start: bytes) -> bool:
    """Recognises CSV by the file's name, or by a first line that has a delimiter and does not begin like JSON."""
    line = preview(start).lstrip("\ufeff \r\n").splitlines()[:1]
    header = line and re.fullmatch(r"[\w\"][^{\0-\x08]*[,;\t|][^{\0-\x08]*", line[0]) and ".json" not in path.lower()
    return bool(SUFFIX.search(path) or header)


@contextmanager
def open_csv(path: str, options: CsvOptions) -> Iterator[CsvTable]:
    with Path(path).open("rb") as file:
        is_gzipped = file.peek().startswith(GZIP_MAGIC)
        yield read_csv(read_chunks(cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzipped else file), path, options)


def read_csv(chunks: Iterable[bytes], name: str, options: CsvOptions) -> CsvTable:
    """Reads the row of names and the sample. The other rows are read as they are asked for."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    lines = _lines(chunks, name)
    head = list(islice(lines, _HEAD_LINES + (options.header_line or 0)))
    if any("\0" in line for line in head[:2]):
        raise _encoding_error(name)
    skipped, delimiter = _layout(head, options)
    parsed = _parse(chain(head[skipped:], lines), skipped, delimiter, name)
    line, text, columns = next(parsed, (1, "", list[str]()))
    if not columns:
        what = "the file is empty" if not any(map(str.strip, head)) else "there is no row at or after --header-line"
        raise UsageError(Problem(Place(name), what, "A CSV file begins with its columns' names."))
    columns = [column.strip() for column in columns]
    if repeated := next((column for column, count in Counter(columns).items() if column and count > 1), None):
        # The message does not quote the name, because in a file without a header row it is a value.
        first, second, *_ = (number for number, column in enumerate(columns, 1) if column == repeated)
        hint = "Rename or remove one. A CSV file begins with its columns' names."
        raise UsageError(Problem(Place(name, line), f"columns {first} and {second} have the same name", hint))
    rows, sample, size = _rows(parsed, columns, line), list[CsvRow](), 0
    while len(sample) < _SAMPLE_ROWS and size < _SAMPLE_CHARACTERS and (row := next(rows, None)):
        sample.append(row)
        size += len(row.text)
    named = list(filter(None, columns))
    return CsvTable(name, options, delimiter, CsvRow(line, text, {}), named, sample, chain(sample, rows))


def _lines(chunks: Iterable[bytes], name: str) -> Iterator[str]:
    try:
        lines = decode_lines(chunks)
        yield next(lines, "").lstrip("\ufeff")
        yield from lines
    except UnicodeDecodeError:
        raise _encoding_error(name) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UsageError(Problem(Place(name), "the gzip data is damaged", "Write or copy it again.")) from None


def _layout(head: list[str], options: CsvOptions) -> tuple[int, str]:
    """Returns the number of lines above the row of names, and the delimiter."""
    start = next((index for index, line in enumerate(head) if line.strip()), 0)
    delimiters = _DELIMITERS
    # Excel can name the delimiter on a line of its own.
    if named := re.fullmatch(r"sep=(.)\s*", head[start]):
        start, delimiters = start + 1, named[1]
    indexes = range(start, len(head))
    if options.header_line:
        start, indexes = options.header_line - 1, indexes[max(options.header_line - 1 - start, 0) :][:1]
    split = {it: [_split(line, it) for line in head] for it in delimiters}
    expected = {name.casefold() for name in options.names}

    def known_names(at: tuple[int, str]) -> int:
        cells = split[at[1]][at[0]]
        # A value may happen to equal a name, and taking its row for the names would skip the data above it.
        return len(expected.intersection(map(str.casefold, cells))) if at[0] == start or _may_be_names(cells) else 0

    best = max(((index, it) for index in indexes for it in delimiters), key=known_names, default=None)
    if best and known_names(best):
        return best
    if not options.header_line:
        delimiter = max(delimiters, key=lambda it: _regularity(split[it][start:]))
        if title := _title_rows(split[delimiter][start:]):
            return start + title, delimiter
    return start, max(delimiters, key=lambda it: len(split[it][start]) if start < len(head) else 0)


def _split(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    return []


def _regularity(rows: list[list[str]]) -> int:
    """Returns how many rows have the commonest number of cells. A row that the delimiter does not split is left out."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _title_rows(rows: list[list[str]]) -> int:
    """Counts the rows above the first full one, if that can be the row of names and they can only be a title.

    A title row has one cell, is half empty, or has an empty row below it. Any other row is kept, so that no data is
    skipped unseen.
    """
    filled = [sum(map(bool, row)) for row in rows]
    if not filled:
        return 0
    first = filled.index(max(filled))
    last_empty = max((index for index in range(first) if not filled[index]), default=0)
    are_titles = all(filled[at] <= 1 or 2 * filled[at] <= len(rows[at]) for at in range(last_empty, first))
    return first if are_titles and _may_be_names(rows[first]) else 0


def _may_be_names(cells: list[str]) -> bool:
    return not any(re.fullmatch(r"[+-]?[0-9][0-9.,:/ -]*", cell) for cell in cells)


def _parse(lines: Iterator[str], skipped: int, delimiter: str, name: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yields the first line's number, the text and the cells of each row that is not blank."""
    taken: list[str] = []

    def recorded() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    number = skipped + 1
    try:
        for cells in csv.reader(recorded(), delimiter=delimiter, skipinitialspace=True, strict=True):
            if any(map(str.strip, cells)):
                yield number, "".join(taken).rstrip("\r\n"), cells
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        hint = "Close each quoted value, and double a quote within one."
        raise UsageError(Problem(Place(name, number), f"the row is not CSV ({error})", hint)) from None


def _rows(parsed: Iterator[tuple[int, str, list[str]]], columns: list[str], header_line: int) -> Iterator[CsvRow]:
    last_named = max((index + 1 for index, name in enumerate(columns) if name), default=0)
    for line, text, cells in parsed:
        if len(cells) < last_named or any(map(str.strip, cells[len(columns) :])):
            fault = f"the row has {counted(len(cells), 'cell')}, and line {header_line} has {len(columns)}"
            yield CsvRow(line, text, {}, fault)
        else:
            named = zip(columns, cells, strict=False)
            yield CsvRow(line, text, {name: _unpadded(cell, text) for name, cell in named if name})


def _unpadded(cell: str, row: str) -> Cell | None:
    """Drops the spaces around a value, unless they are inside its quotes."""
    bare = cell.strip()
    if bare != cell and '"' in row and '"{}"'.format(cell.replace('"', '""')) in row:
        return Cell(cell)
    return Cell(bare) if bare else None


def _encoding_error(path: str) -> UsageError:
    message = f"the file is {OTHER_ENCODING}: it may be in a legacy encoding such as Windows-1252"
    return UsageError(Problem(Place(path), message, "Save it as CSV in UTF-8."))
