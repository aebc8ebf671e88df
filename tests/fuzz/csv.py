"""Any bytes are refused as CSV with a message, or split into whole rows, wherever the chunks of the file end."""

from tests.fuzz.target import Target
from validator.errors import UsageError
from validator.files.csv_file import CsvOptions, read_csv
from validator.files.csv_values import likely_types, standardizer

_OPTIONS = (CsvOptions(), CsvOptions(names=("id", "total")), CsvOptions(2, ",", "%d/%m/%y"))


def run(data: bytes) -> bool:
    tables = [_read([data], options) for options in _OPTIONS]
    # Where the chunks of a file happen to end must make no difference.
    assert _read([data[:64], *(data[at : at + 3] for at in range(64, len(data), 3))], _OPTIONS[0]) == tables[0]
    return tables[0] is not None


def _read(chunks, options):
    try:
        table = read_csv(chunks, "fuzz.csv", options)
        rows = list(table.rows)
        standardize = standardizer(table, likely_types(rows, table.columns))
        cells = [standardize(row) for row in rows]
    except UsageError:
        return None
    lines = [row.line for row in (table.header, *rows)]
    assert lines == sorted(set(lines))
    assert all(row.fault or list(row.cells) == table.columns for row in rows)
    return rows, cells


TARGET = Target(
    run,
    [
        b'id,total,note\n1,1.5,"a ""b""\nc"\n2,"1,234.50",\n',
        b"\xef\xbb\xbfsep=;\r\nid;total;day\r\n1;1.234,5;31.01.2026\r\n2;0,5;1.2.2026\r\n",
        b"Orders\n\nid\tat\n007\t1/31/2026 1:05 PM\n8\t2026-01-31T08:00:00Z\n9\n",
        "id|day\n1|31 Jan 2026\n".encode("utf-16"),
    ],
    [b'"', b"\r", b"\0", b"\xff", b"sep=", b" UTC", b"e+", b"\xe2\x80\x99", b"\xc2\xb2", b"\xe2\x80\xa8", b"01/02/26"],
)
