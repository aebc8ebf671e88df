"""Rewrites a spreadsheet's numbers and dates, such as `1.234,5` and `31/01/2026`, as `1234.5` and `2026-01-31`.

`1,234` and `01/02/2026` each mean two things. The file's other values decide, or else a flag must: nothing is guessed.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial

from validator.contract.shape import NUMBERS, FieldType
from validator.errors import Place, Problem, UsageError
from validator.files.csv_file import Cell, CsvRow, CsvTable

# For each notation in which a text is valid, what it means there.
_Readings = dict[str, str]

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,37}")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,37})\.[0-9]{1,38}")
# Digits are grouped in threes, or in India in twos before the last three.
_NUMBERS = {
    separator: re.compile(
        rf"(?P<whole>[+-]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}'\u2019\s][0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:{other}[0-9]{{2}})+{other}[0-9]{{3}}))"
        rf"(?:[{separator}](?P<fraction>[0-9]+))?(?P<exponent>[eE][+-]?[0-9]+)?"
    )
    for separator, other in ((".", ","), (",", r"\."))
}
_DAY_FIRST, _MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
_UNAMBIGUOUS_DATES = ("%Y/%m/%d", "%d/%b/%Y", "%b/%d/%Y", "%d/%B/%Y", "%B/%d/%Y")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9:.]+(?:Z|[+-][0-9:]+| UTC)?)?")
_DATE_AND_TIME = re.compile(
    r"(?P<date>[^:]{6,30}?)"
    r"(?:,? +(?P<hour>[0-9]{1,2})(?P<rest>:[0-9:.]+)\s?(?P<half>[AP]M)?(?P<zone>Z|[+-][0-9:]+| ?UTC)?)?",
    re.IGNORECASE,
)
_DATE_SEPARATORS = re.compile(r"[-./, ]+")
_SHORT_YEAR = re.compile(r"[0-9]{1,2}/(?:[0-9]{1,2}|[A-Za-z]{3})/[0-9]{2}")
_TIMES = (FieldType.DATE, FieldType.TIMESTAMP)

_AMBIGUOUS_NUMBER = (
    "a number whose separator may mark decimals or thousands, as in 1,234 or 1.234",
    "Give --decimal-separator ',' or --decimal-separator '.'.",
)
_AMBIGUOUS_DATE = (
    "a date that may have the day or the month first",
    f"Give --date-format {_DAY_FIRST} or --date-format {_MONTH_FIRST}.",
)
_AMBIGUOUS_YEAR = ("a date with a year of two digits", "Give its layout, such as --date-format %d/%m/%y.")


class _Ambiguous(Exception):
    """Holds what the cell has, and the flag that settles it."""


class _Notation:
    """Learns which of two notations a file uses, from the values that are valid in only one."""

    def __init__(
        self, readings: Callable[[str], _Readings], stated: str | None, ambiguity: tuple[str, str], usual: str = ""
    ) -> None:
        """A text that is already standard in the `usual` notation needs no evidence, only none for the other one."""
        self._readings, self._stated, self._ambiguity, self._usual = readings, stated, ambiguity, usual
        self._seen = Counter[str]()

    def learn(self, text: str) -> _Readings:
        readings = self._readings(text)
        if len(readings) == 1:
            self._seen.update(readings.keys())
        return readings

    def standard(self, text: str) -> str:
        """Returns the text in the standard notation, or as it is if it is no value in the file's notation."""
        readings = self.learn(text)
        if self._stated or not readings:
            return readings.get(self._stated or "", text)
        if len(set(readings.values())) == 1:
            return readings.get(max(self._seen or readings, key=self._seen.__getitem__), text)
        possible = {*self._seen, self._usual} if readings.get(self._usual) == text else set(self._seen)
        if len(possible) != 1:
            raise _Ambiguous(*self._ambiguity)
        return readings[possible.pop()]


def standardizer(table: CsvTable, types: Mapping[str, FieldType]) -> Callable[[CsvRow], dict[str, Cell | None]]:
    """Returns a function that gives a row's cells, with those of the number and time columns in standard notation.

    It raises `UsageError` at a cell that is ambiguous. One in the table's sample is reported at once.
    """
    options = table.options
    # Where the comma marks decimals, spreadsheets write `;` between cells. In other files 1.234 is what it seems.
    usual = "" if table.delimiter == ";" else "."
    numbers = _Notation(_number_readings, options.decimal_separator, _AMBIGUOUS_NUMBER, usual)
    dates = _Notation(partial(_date_readings, stated=options.date_format), options.date_format, _AMBIGUOUS_DATE)
    notations = {it: dates if kind in _TIMES else numbers for it, kind in types.items() if kind in (*NUMBERS, *_TIMES)}

    def standardize(row: CsvRow) -> dict[str, Cell | None]:
        cells = dict(row.cells)
        for column, notation in notations.items():
            try:
                if (cell := cells.get(column)) and not cell.isdigit():
                    cells[column] = Cell(notation.standard(cell.strip()))
            except _Ambiguous as ambiguous:
                what, hint = ambiguous.args
                raise UsageError(Problem(Place(table.name, row.line), f"column '{column}' has {what}", hint)) from None
        return cells

    for column, notation in notations.items():
        for cell in _texts(table.sample, column):
            with suppress(_Ambiguous):
                notation.learn(cell)
    for row in table.sample:
        standardize(row)
    return standardize


def likely_types(rows: list[CsvRow], columns: Iterable[str]) -> dict[str, FieldType]:
    """Finds the columns that hold only numbers or only dates, in any notation, for a table that has no contract."""
    types = {}
    for column in columns:
        texts = set(_texts(rows, column))
        # Digits that are only ever grouped may be a phone number or an IP address, and 007 is a code.
        is_code = all(re.fullmatch(r"[0-9]+([ .][0-9]{3}){2,}", it) for it in texts)
        if not is_code and all(_number_readings(it) and not re.match(r"-?0[0-9]|\+", it) for it in texts):
            types[column] = FieldType.DECIMAL
        elif texts and all(map(_may_be_date, texts)):
            types[column] = FieldType.TIMESTAMP if any(":" in it for it in texts) else FieldType.DATE
    return types


def type_of_cell(text: str) -> FieldType:
    """Infers the type of a cell in standard notation. Only a number in its plain form is one, so `007` stays text."""
    if _INTEGER.fullmatch(text):
        return FieldType.INTEGER
    if _DECIMAL.fullmatch(text):
        return FieldType.DECIMAL
    return FieldType.BOOLEAN if text.lower() in ("true", "false") else FieldType.STRING


def date_layout(date_format: str) -> str | None:
    """Returns the date part of a `strptime` format as it is used here, or None if it lacks a day, month or year."""
    layout = _DATE_SEPARATORS.sub("/", re.split(r"[ T,]*%[HI]", date_format)[0])
    parts = layout.split("/")
    kinds = ({"%d"}, {"%m", "%b", "%B"}, {"%y", "%Y"})
    return layout if len(parts) == len(kinds) and all(kind.intersection(parts) for kind in kinds) else None


def _texts(rows: Iterable[CsvRow], column: str) -> Iterable[str]:
    return (cell.strip() for row in rows if (cell := row.cells.get(column)))


def _number_readings(text: str) -> _Readings:
    readings = {}
    for separator, syntax in _NUMBERS.items():
        if match := syntax.fullmatch(text):
            fraction = f".{match['fraction']}" if match["fraction"] else ""
            readings[separator] = re.sub(r"[^0-9+-]", "", match["whole"]) + fraction + (match["exponent"] or "")
    return readings


def _may_be_date(text: str) -> bool:
    try:
        return bool(_ISO_DATE.fullmatch(text) or _date_readings(text, None))
    except _Ambiguous:
        # With dots, such a text is as likely to be a version number.
        return "." not in text.partition(" ")[0]


def _date_readings(text: str, stated: str | None) -> _Readings:
    match = None if _ISO_DATE.fullmatch(text) else _DATE_AND_TIME.fullmatch(text)
    if match is None:
        return {}
    time = ""
    if match["hour"]:
        hour, half = int(match["hour"]), (match["half"] or "").upper()
        hour = hour % 12 + 12 * (half == "PM") if half and hour <= 12 else hour
        time = f" {hour:02}{match['rest']}{(match['zone'] or '').upper().strip().replace('UTC', 'Z')}"
    return {layout: day + time for layout, day in _days(_DATE_SEPARATORS.sub("/", match["date"]), stated).items()}


@lru_cache(maxsize=4096)
def _days(text: str, stated: str | None) -> _Readings:
    if not stated and _SHORT_YEAR.fullmatch(text):
        raise _Ambiguous(*_AMBIGUOUS_YEAR)
    readings = {}
    for notation in (stated,) if stated else (_DAY_FIRST, _MONTH_FIRST):
        for layout in (*_UNAMBIGUOUS_DATES, notation):
            with suppress(ValueError):
                readings[notation] = datetime.strptime(text, layout).date().isoformat()  # noqa: DTZ007 - no time is used
    return readings
