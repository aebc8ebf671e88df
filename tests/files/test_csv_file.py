import gzip

import pytest

from validator.errors import UsageError
from validator.files.csv_file import CsvOptions, open_csv

TEXT = 'id,city\r\n1,"Zürich\r\nWest"\r\n2,\r\n'


def read(tmp_path, data, **options):
    (tmp_path / "rows.csv").write_bytes(data)
    with open_csv(str(tmp_path / "rows.csv"), CsvOptions(**options)) as table:
        return [row.cells for row in table.whole_rows()]


@pytest.mark.parametrize("compress", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_supported_encoding_gives_the_same_rows(tmp_path, encoding, compress):
    rows = read(tmp_path, compress(TEXT.encode(encoding)))
    assert rows == [{"id": "1", "city": "Zürich\r\nWest"}, {"id": "2", "city": None}]


@pytest.mark.parametrize(
    "data",
    [TEXT.encode("cp1252"), TEXT.encode("utf-32"), "id\n1\n".encode("utf-16-le"), "\nid\n1\n".encode("utf-16-be")],
    ids=["Windows-1252", "UTF-32", "UTF-16-LE with no mark", "UTF-16-BE with no mark"],
)
def test_another_encoding_is_refused_with_that_cause(tmp_path, data):
    with pytest.raises(UsageError, match="in an encoding other than UTF-8"):
        read(tmp_path, data)


@pytest.mark.parametrize("names", [(), ("ID", "total")], ids=["no contract", "known names"])
@pytest.mark.parametrize(
    "text",
    [
        "Orders\nid;total\n1;2,5\n",
        "Orders, March 2026;;\n;;\nid;total;\n1;2,5;\n",
        'Orders\nPrinted 2026-03-01\n\nid,total,\n1,"2,5",\n',
        "sep=|\nOrders\nid|total\n1|2,5\n",
        "\n id  \t total \n 1  \t 2,5 \n",
    ],
    ids=["title", "padded title", "two lines", "after sep", "padded values"],
)
def test_a_title_and_padding_make_no_difference(tmp_path, text, names):
    assert read(tmp_path, text.encode(), names=names) == [{"id": "1", "total": "2,5"}]


def test_a_title_as_wide_as_the_table_needs_the_names_or_the_line(tmp_path):
    text = b"Report,Orders\nid,total\n1,2\n"
    assert read(tmp_path, text, names=["id"]) == read(tmp_path, text, header_line=2) == [{"id": "1", "total": "2"}]


def test_spaces_inside_quotes_are_kept(tmp_path):
    assert read(tmp_path, b'a,b\n" x ", y \n') == [{"a": " x ", "b": "y"}]


@pytest.mark.parametrize("text", ["id,city\na,b\nc,d,e\nf,g,h\ni,j,k\n", "total\n1,5\n2,5\n"])
def test_rows_that_are_wider_than_the_names_do_not_make_those_a_title(tmp_path, text):
    with pytest.raises(UsageError, match=r"cells?, and line 1 has"):
        read(tmp_path, text.encode())


def test_headings_over_groups_of_columns_are_a_title(tmp_path):
    assert read(tmp_path, b"Order,,Buyer,\na,b,c,d\n1,2,3,4\n") == [dict(zip("abcd", "1234", strict=True))]


def test_a_value_that_equals_a_name_does_not_make_its_row_the_names(tmp_path):
    assert len(read(tmp_path, b"n,kind\n1,fee\n2,total\n", names=["total"])) == 2
