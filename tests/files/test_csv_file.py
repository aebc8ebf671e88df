import gzip

import pytest

from validator.errors import UsageError
from validator.files.csv_file import open_csv

TEXT = 'id,city\r\n1,"Zürich\r\nWest"\r\n2,\r\n'


def read(tmp_path, data):
    (tmp_path / "rows.csv").write_bytes(data)
    with open_csv(str(tmp_path / "rows.csv")) as table:
        return list(table.rows)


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
