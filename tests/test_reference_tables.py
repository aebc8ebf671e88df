import gzip
import io

import fastavro
import pytest

from validator.contract.shape import FieldType, Shape
from validator.errors import InfrastructureError, UsageError
from validator.formats.codec import ReadOptions
from validator.quality.columns import canonicalizer
from validator.quality.references import Target
from validator.reference_tables import ReferenceTables

TARGET = Target("users", "id", canonicalizer(Shape(FieldType.INTEGER)))


@pytest.fixture(autouse=True)
def _no_quiet_period(monkeypatch):
    monkeypatch.setattr("validator.registry.finished_files.QUIET_SECONDS", 0)
    monkeypatch.setattr("validator.registry.finished_files.UNENDED_LINE_SECONDS", 0)


def container():
    file, schema = io.BytesIO(), {"type": "record", "name": "r", "fields": [{"name": "id", "type": "long"}]}
    fastavro.writer(file, schema, [{"id": 1}, {"id": 2}])
    return file.getvalue()


def tables_of(path, content):
    if content is not None:
        path.write_bytes(content)
    return ReferenceTables({"users": str(path)}, None, dict, ReadOptions(), max_read_seconds=0)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b'name,id\n"Doe, J",1\nx,2.0\ny,\n\n'),
        ("a.CSV", b"\xef\xbb\xbfID;name\r\n1;x\r\n 2 ;y"),
        ("a.csv", b"sep=;\r\nid;name\r\n1;x\r\n2;y"),
        ("a.tsv", "id\tname\r\n1\tx\r\n2\ty\r\n".encode("utf-16")),
        ("a.jsonl", b'{"id": 1}\n{"id": "2"}\n{"id": null}\n'),
        ("a.json.gz", gzip.compress(b'[{"id": 1}, {"id": 2e0}]', mtime=0)),
        ("a.avro", container()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_gives_its_column_however_it_was_saved(tmp_path, name, content):
    assert tables_of(tmp_path / name, content).values(TARGET, fresh=False) == {"1", "2"}


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("a.csv", None, "a.csv"),
        ("a.csv", b"ids,name\n1,x\n", "Did you mean 'ids'?"),
        ("a.csv", b'id\n"1\n', "not CSV"),
        ("a.csv", b"id\n", "no row has a value"),
        ("a.csv", b"id;name\n1;x\n1 234;y\n", "value 2 of 'id' is no number"),
        ("a.jsonl", b'{"id": 1}\n{"id"\n{"id": 2}\n', "a.jsonl:2"),
    ],
)
def test_a_bad_file_is_a_usage_error_at_the_start_and_an_outage_later(tmp_path, name, content, told):
    tables = tables_of(tmp_path / name, content)

    with pytest.raises(UsageError) as refusal:
        tables.prepare(TARGET)
    assert told in str(refusal.value)
    with pytest.raises(InfrastructureError):
        tables.values(TARGET, fresh=False)
    (tmp_path / name).write_bytes(b"id\n3\n" if name.endswith("csv") else b'{"id": 3}')
    assert tables.values(TARGET, fresh=False) == {"3"}


@pytest.mark.parametrize("content", [b"secret,1\n", b"secret,secret\n"])
def test_the_first_row_of_a_file_without_a_heading_is_not_quoted(tmp_path, content):
    with pytest.raises(UsageError, match="columns' names") as refusal:
        tables_of(tmp_path / "a.csv", content).prepare(TARGET)
    assert "secret" not in str(refusal.value).replace(str(tmp_path), "")


@pytest.mark.parametrize("half", [b"", b"id\n", b"id\n1\n", b"id\n1\n2"])
def test_a_file_that_is_being_written_makes_no_orphans(tmp_path, monkeypatch, half):
    tables = tables_of(tmp_path / "a.csv", b"id\n1\n23\n")
    tables.prepare(TARGET)
    monkeypatch.setattr("validator.reference_tables._RETRY_SECONDS", 0)

    with monkeypatch.context() as patch:
        patch.setattr("validator.registry.finished_files.QUIET_SECONDS", 1000)
        (tmp_path / "a.csv").write_bytes(half)
        assert tables.values(TARGET, fresh=False) == {"1", "23"}
        with pytest.raises(InfrastructureError, match="still being written"):
            tables.values(TARGET, fresh=True)
        (tmp_path / "a.csv").write_bytes(b"id\n23\n4\n")
    assert tables.values(TARGET, fresh=True) == {"23", "4"}


def test_a_file_that_never_stops_growing_still_gives_an_answer(tmp_path, monkeypatch):
    monkeypatch.setattr("validator.registry.finished_files.QUIET_SECONDS", 1000)
    monkeypatch.setattr("validator.reference_tables._GROWING_SECONDS", -1)
    tables = tables_of(tmp_path / "a.csv", b"id\n1\n")
    tables.prepare(TARGET)

    (tmp_path / "a.csv").write_bytes(b"id\n1\n2\n")

    assert tables.values(TARGET, fresh=True) == {"1", "2"}
