import pytest

from validator.commands.csv_flags import csv_options
from validator.contract.shape import FieldType
from validator.errors import UsageError
from validator.files.csv_file import read_csv
from validator.files.csv_values import likely_types, standardizer

NUMBER, TIME = FieldType.NUMBER, FieldType.TIMESTAMP


def table_of(cells, delimiter=";", decimal=None, date=None):
    text = "".join(f'{name}{delimiter}"{cell}"\n' for name, cell in [("id", "v"), *enumerate(cells)])
    return read_csv([text.encode()], "t.csv", csv_options(None, decimal, date))


def read(kind, cells, **options):
    table = table_of(cells, **options)
    return [row["v"] for row in map(standardizer(table, {"v": kind}), table.rows)]


@pytest.mark.parametrize(
    ("kind", "cells", "options", "expected"),
    [
        (NUMBER, ["1.234", "-1.234,50", "7"], {}, ["1234", "-1234.50", "7"]),
        (NUMBER, ["1,234", "0,125", "1,5E+03"], {}, ["1.234", "0.125", "1.5E+03"]),
        (NUMBER, ["1,234", "12,34,567.5", "1'000"], {}, ["1234", "1234567.5", "1000"]),
        (NUMBER, ["1\u202f234,5", "n/a"], {}, ["1234.5", "n/a"]),
        (NUMBER, ["1.234"], {"delimiter": ","}, ["1.234"]),
        (NUMBER, ["1.234", "1,234"], {"decimal": ","}, ["1234", "1.234"]),
        (NUMBER, ["1.5", "2.5", "3,5"], {}, ["1.5", "2.5", "3,5"]),
        (TIME, ["01/02/2026", "13/02/2026 9:05"], {}, ["2026-02-01", "2026-02-13 09:05"]),
        (TIME, ["1/2/2026 12:30 AM", "2/13/2026 1:00:07 pm"], {}, ["2026-01-02 00:30", "2026-02-13 13:00:07"]),
        (TIME, ["2026/2/1", "March 3, 2026", "04.04.2026"], {}, ["2026-02-01", "2026-03-03", "2026-04-04"]),
        (TIME, ["01.02.26", "2026-03-01", "31.31.26"], {"date": "%d.%m.%y"}, ["2026-02-01", "2026-03-01", "31.31.26"]),
        (FieldType.STRING, ["1,5", "01/02/2026"], {}, ["1,5", "01/02/2026"]),
    ],
)
def test_the_other_values_or_a_flag_decide_what_a_cell_means(kind, cells, options, expected):
    assert read(kind, cells, **options) == expected


@pytest.mark.parametrize(
    ("kind", "cells", "delimiter", "flag"),
    [
        (NUMBER, ["1,234", "7"], ",", "--decimal-separator"),
        (NUMBER, ["1.234"], ";", "--decimal-separator"),
        (NUMBER, ["1,234", "1,5", "1.5"], ";", "--decimal-separator"),
        (NUMBER, ["1.234", "2,5"], ",", "--decimal-separator"),
        (TIME, ["01/02/2026"], ",", "--date-format %d/%m/%Y"),
        (TIME, ["01/02/2026", "13/01/2026", "01/13/2026"], ",", "--date-format %d/%m/%Y"),
        (TIME, ["26/01/31"], ",", "--date-format %d/%m/%y"),
    ],
)
def test_an_ambiguous_cell_is_refused_with_its_line_and_the_flag(kind, cells, delimiter, flag):
    with pytest.raises(UsageError, match=f"t.csv:2: column 'v' .*{flag}") as refusal:
        read(kind, cells, delimiter=delimiter)
    assert cells[0] not in str(refusal.value).replace("1,234 or 1.234", "")


@pytest.mark.parametrize("cells", [["007", "12"], ["192.168.100.200"], ["555 123 456"], ["1.2.10"], ["1,5", "x"]])
def test_a_column_of_codes_is_taken_for_neither_numbers_nor_dates(cells):
    assert likely_types(table_of(cells).sample, ["v"]) == {}


@pytest.mark.parametrize(("decimal", "date"), [("x", None), (None, "dd/mm/yyyy"), (None, "%d/%d/%Y"), (None, "")])
def test_a_flag_that_makes_no_sense_is_refused(decimal, date):
    with pytest.raises(UsageError, match="this is no"):
        csv_options(None, decimal, date)
