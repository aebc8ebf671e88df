"""CSV in `validate`, and in the draft that `init` makes of the same file."""

import json
from pathlib import Path

import pytest

from tests.support.avro import logical, record

HEADER = "id;total;day;at;address.zip;gift;note"
GOOD = ['1;1.234,50;31.01.2026;31.01.2026 09:30;007;TRUE;"two\nlines"', "2;7;01.02.2026;01.02.2026 10:00;012;FALSE;"]
SHEET = "\n".join(["Orders;;;;;;", HEADER, *GOOD, ""])


def test_a_draft_has_the_columns_types_and_accepts_its_own_sample(validator):
    Path("orders.csv").write_text(SHEET)
    assert validator("init", "orders.csv", "--output", "orders.yaml").code == 0
    draft = Path("orders.yaml").read_text()
    types = {"id": "integer", "total": "number", "day": "date", "at": "timestamp", "zip": "string", "gift": "boolean"}
    assert [name for name, kind in types.items() if f"{{name: {name}, type: {kind}, required" not in draft] == []
    assert ("name: orders\n" in draft, "{name: note, type: string}" in draft, "from line 2" in draft) == (True,) * 3
    assert validator("validate", "orders.yaml", "orders.csv", "--format", "json").json()["valid"] == 2


def test_valid_rows_stay_csv_and_the_others_get_a_verdict_with_their_line(validator):
    fields = "[{name: id, type: integer}, {name: total, type: decimal, constraints: {maximum: 1234.5}}]"
    Path("c.yaml").write_text(f"name: c\nversion: 1\nfields: {fields}\nquality: [{{type: uniqueness, column: id}}]")
    Path("export").write_text(SHEET + "3;1.234,51;;;;;\n4;1\nx;1;;;;;\n2;1;;;;;\n")
    assert validator("validate", "c.yaml", "export", "--valid", "good.csv", "--quarantine", "bad").code == 1
    assert Path("good.csv").read_text() == "\n".join([HEADER, *GOOD, ""])
    bad = list(map(json.loads, Path("bad").read_text().splitlines()))
    assert [(it["line"], it["violations"][0]["code"]) for it in bad] == [
        (6, "range"),
        (7, "malformed"),
        (8, "type"),
        (9, "duplicate"),
    ]
    assert bad[1]["value"] == "4;1"


def test_rows_are_checked_against_an_avro_schema(validator):
    Path("s.avsc").write_text(json.dumps(record(id="int", day=logical("int", "date"))))
    Path("a.csv").write_text("id,day\n1,31/01/2026\n9999999999,2026-01-31\n")
    report = validator("validate", "s.avsc", "a.csv", "--format", "json").json()
    assert (report["valid"], report["total"]) == (1, 2)


@pytest.mark.parametrize("command", [("validate", "c.yaml", "a.csv", "--valid", "out"), ("init", "a.csv", "-o", "out")])
def test_an_ambiguous_file_is_refused_before_anything_is_written_and_the_flag_settles_it(validator, command):
    Path("c.yaml").write_text("name: c\nversion: 1\nfields: [{name: day, type: date}]")
    Path("a.csv").write_text("id,day\n1,01/02/2026\n")
    run = validator(*command)
    assert (run.code, "--date-format" in run.err, Path("out").exists()) == (2, True, False)
    assert validator(*command, "--date-format", "%m/%d/%Y").code == 0
