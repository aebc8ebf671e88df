"""A file of MessagePack records, one after another."""

import gzip
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.msgpack import encode

from tests.support.commands import validator  # noqa: F401
from validator.files.events.msgpack_records import holds_msgpack
from validator.files.events.opening import open_events

RECORDS = [
    encode({"n": 1, "note": "a\nb", "at": datetime(2026, 1, 1, tzinfo=UTC), "parts": [1.5, None, b"\n", {}, 2**40]}),
    encode({"n": -1}),
    # This one is longer than a chunk of the file.
    encode({"n": 10, "note": "x" * 70_000}),
]


@pytest.mark.parametrize(
    "content",
    [b"".join(RECORDS), b"\n".join([*RECORDS, b""]), gzip.compress(b"".join(RECORDS))],
    ids=["plain", "kcat", "gzip"],
)
def test_validate_splits_the_file(validator, content):  # noqa: F811
    Path("events").write_bytes(content)
    Path("c.yaml").write_text(
        "name: c\nversion: 1\nformat: msgpack\nfields: [{name: n, type: integer, constraints: {minimum: 0}}]"
    )
    assert validator("validate", "c.yaml", "events", "--valid", "good", "--quarantine", "bad").code == 1
    assert Path("good").read_bytes() == RECORDS[0] + RECORDS[2]
    assert '"record": 2' in Path("bad").read_text()
    assert "format: msgpack" in validator("init", "events").out


@pytest.mark.parametrize(
    "damaged", [RECORDS[0][:-3], b"\xdd\xff\xff\xff\xff\x01", b"\x81\xdb\xff\xff\xff\xff", b"\xde"]
)
def test_a_record_with_no_end_is_kept_as_damaged(tmp_path, damaged):
    (path := tmp_path / "events").write_bytes(RECORDS[1] + RECORDS[1] + damaged)
    with open_events(str(path)) as file:
        found = [(it.value, it.damage and it.damage.code) for it in file.records]
    assert found == [(RECORDS[1], None), (RECORDS[1], None), (damaged, "malformed")]


@pytest.mark.parametrize(
    "text", ["€,price\n1,2\n", "“name”,age\na,1\n", "Šifra;naziv;cena;kolicina;datum\n1;a;2;3;4\n", "ßx,y\n1,2\n"]
)
def test_csv_in_a_windows_code_page_is_not_taken_for_it(text):
    assert not holds_msgpack(text.encode("cp1252"))
