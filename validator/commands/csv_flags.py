"""The flags that say how to read a CSV file, for the cases in which the file itself does not show it."""

from typing import Annotated

import typer

from validator.errors import Place, Problem, UsageError
from validator.files.csv_file import CsvOptions
from validator.files.csv_values import date_layout

HeaderLine = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, max=10_000, help="The line with the columns' names.", rich_help_panel="CSV"),
]
DecimalSeparator = Annotated[
    str | None, typer.Option(metavar=",|.", help="What marks the decimals of a number.", rich_help_panel="CSV")
]
DateFormat = Annotated[
    str | None, typer.Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.", rich_help_panel="CSV")
]


def csv_options(header_line: int | None, decimal_separator: str | None, date_format: str | None) -> CsvOptions:
    if decimal_separator not in (None, ",", "."):
        raise UsageError(Problem(Place("--decimal-separator"), "this is no decimal separator", "Write ',' or '.'."))
    layout = None if date_format is None else date_layout(date_format)
    if date_format is not None and layout is None:
        hint = "Write %d for the day, %m or %b for the month and %Y or %y for the year, as in %d/%m/%Y."
        raise UsageError(Problem(Place("--date-format"), "this is no date format", hint))
    return CsvOptions(header_line, decimal_separator, layout)
