import json
import os
import pty
import subprocess
from contextlib import suppress
from xml.etree import ElementTree

import pytest

from tests.support.processes import VALIDATOR, plain_environment, run_validator

CONTRACT = """\
name: payments
version: 1
additional_fields: reject
fields:
  - {name: id, type: integer, required: true}
  - {name: "odd|`<b>\\e[2J", type: integer}
"""
EVENTS = '{"id": 1}\n{"id": "SECRET", "SECRET": 1}\n{"id": 2, "odd|`<b>\\u001b[2J": "SECRET"}\n{"id": SECRET\n'


@pytest.fixture
def validate(tmp_path):
    (tmp_path / "contract.yaml").write_text(CONTRACT)
    (tmp_path / "events").write_text(EVENTS)
    return lambda *arguments, input="": run_validator(
        "validate", "contract.yaml", *arguments, input=input, cwd=tmp_path
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("report_format", "expected"),
    [
        ("text", "  1  type  id  line 2\n"),
        ("markdown", "| 1 | `type` | `` odd\\|`<b>\\x1b[2J `` |"),
        ("github", "::error file=events,line=2,title=type id::expected an integer"),
    ],
)
def test_a_report_shows_causes_and_no_payload(validate, report_format, expected):
    result = validate("events", "--format", report_format)
    assert (result.returncode, result.stderr) == (1, "")
    assert expected in result.stdout
    assert "4 records: 1 valid, 3 quarantined (75.0%)." in result.stdout
    assert "SECRET" not in result.stdout
    assert "\x1b" not in result.stdout


def test_the_json_report_of_standard_input(validate):
    report = json.loads(validate("--format", "json", input=EVENTS).stdout)
    assert (report["total"], report["valid"], report["quarantined"], report["file"]) == (4, 1, 3, "<stdin>")
    assert [(cause["code"], cause["first"]) for cause in report["causes"]] == [
        ("type", [2]),
        ("unknown_field", [2]),
        ("type", [3]),
        ("malformed", [4]),
    ]


def test_the_junit_report_has_a_failure_for_each_cause(validate):
    suite = ElementTree.fromstring(validate("events", "--format", "junit").stdout).find("testsuite")
    assert int(suite.get("failures")) == int(suite.get("tests")) == len(suite.findall("testcase/failure")) == 4


def test_valid_records_can_be_piped_on(validate):
    result = validate("-", "--valid", "-", input='[{"id": 1}]')
    assert (result.returncode, result.stdout) == (0, '{"id": 1}\n')
    assert "1 record: 1 valid, 0 quarantined." in result.stderr


def test_a_missing_file_is_bad_usage(validate):
    result = validate("nowhere")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "error: nowhere: there is no such file. Check the path.\n"


@pytest.mark.usefixtures("validate")
def test_a_terminal_gets_a_progress_bar_on_standard_error(tmp_path):
    ours, theirs = pty.openpty()
    command = [VALIDATOR, "validate", "contract.yaml", "events", "--format", "json"]
    environment = plain_environment({"TERM": "xterm"})
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, cwd=tmp_path, env=environment) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
        assert json.load(process.stdout)["total"] == 4
    assert b"Validating" in shown


@pytest.mark.parametrize("source", ["events", "-"])
def test_only_their_owner_can_read_the_outputs(validate, tmp_path, source):
    # The input's own mode proves nothing, since a folder above it may be what keeps it private.
    (tmp_path / "events").chmod(0o644)
    (tmp_path / "old").write_text("x" * 1000)
    (tmp_path / "old").chmod(0o644)
    umask = os.umask(0o022)
    try:
        validate(source, "--valid", "old", "--quarantine", "new.gz", input=EVENTS)
    finally:
        os.umask(umask)

    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("old", "new.gz")] == [0o600] * 2
    assert (tmp_path / "old").read_text() == '{"id": 1}\n'
