"""`validate` applies the quality checks that block in the gate."""

import json

import fastavro
import pytest

from tests.support.changes import ROW_CASES, ROWS, change
from tests.support.gates import COUNTS
from validator.errors import UsageError
from validator.validate.validate import validate_file

REFERRING = f"{COUNTS}quality: [{{type: referential_integrity, column: n, ref: users.id}}]"


@pytest.fixture
def validate(tmp_path, monkeypatch):
    def run(body, events, **options):
        (tmp_path / "contract.yaml").write_text(f"name: c\nversion: 1\n{body}\n")
        (tmp_path / "users.csv").write_text("id\n1\n2\n")
        if events is not None:
            (tmp_path / "events").write_text("\n".join(map(json.dumps, events)))
        report = validate_file("contract.yaml", "events", **options)
        return {(cause.code, position) for cause in report.causes for position in cause.positions}

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize(("more", "found"), [("", {("duplicate", 3)}), (", severity: warning", set())])
def test_a_repeat_is_quarantined_if_the_check_blocks(validate, more, found):
    events = [{"n": 1}, {"n": 2}, {"n": 1.0}]

    assert validate(f"{COUNTS}quality: [{{type: uniqueness, column: n{more}}}]", events) == found


@pytest.mark.parametrize(("column", "changes", "passed"), ROW_CASES.values(), ids=ROW_CASES)
def test_debezium_changes_get_the_gates_verdicts(validate, column, changes, passed):
    found = validate(f"{ROWS}quality: [{{type: uniqueness, column: {column}}}]", changes)

    assert found == {("duplicate", line) for line, is_valid in enumerate(passed, 1) if not is_valid}


def test_debezium_changes_in_an_avro_container_get_the_gates_verdicts(validate, tmp_path):
    row = {"type": "record", "name": "Row", "fields": [{"name": "id", "type": "long"}]}
    sides = [{"name": "before", "type": ["null", row]}, {"name": "after", "type": ["null", "Row"]}]
    schema = {"type": "record", "name": "Change", "fields": [*sides, {"name": "op", "type": "string"}]}
    with (tmp_path / "events").open("wb") as file:
        fastavro.writer(file, schema, [change(op, 1) for op in "cudcc"])

    assert validate(f"{ROWS}quality: [{{type: uniqueness}}]", None) == {("duplicate", 5)}


@pytest.mark.parametrize("table", ["users", "mart.users"])
def test_an_orphan_is_quarantined(validate, table):
    found = validate(REFERRING.replace("users", table), [{"n": 1}, {"n": 3}], references=[f"{table}=users.csv"])
    assert found == {("missing_reference", 2)}


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({}, "Give --references users=FILE"),
        ({"references": ["users=kafka:users"]}, "Write TABLE=FILE"),
        ({"references": ["users=absent.csv"]}, "cannot be read"),
        ({"references": ["users=users.csv"], "valid_path": "users.csv"}, "would overwrite a table"),
    ],
)
def test_a_blocking_check_is_never_skipped(validate, options, told):
    with pytest.raises(UsageError, match=told):
        validate(REFERRING, [{"n": 1}], **options)
