import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.audits import outcomes, sql, write_contract, write_lines
from tests.support.paths import CONTRACTS
from tests.support.waiting import wait_until

CHECKS = (
    "{type: row_count, min: 1, name: fine}",
    '{type: row_count, min: 5, name: "odd|`<b>"}',
    "{type: row_count, min: 5, name: soft, severity: warning}",
    "{type: row_count, min: 1, name: timeless, window: 1h, severity: info}",
)


@pytest.fixture
def report(validator):
    files = write_contract(*CHECKS), write_lines("events.jsonl", [{"id": 1}])
    return lambda report_format: validator("audit", *files, "--format", report_format).out


def test_errors_block_and_warnings_annotate(report):
    *annotations, verdict = report("github").splitlines()
    assert [line.partition(" ")[0] for line in annotations] == ["::error", "::warning", "::notice"]
    assert annotations[1] == "::warning file=orders.yaml,line=18,title=soft failed::1 event; at least 5 are promised"
    assert verdict == "Failed: 4 checks (1 passed, 2 failed, 1 not run)."


def test_junit_fails_only_what_blocks(report):
    cases = ElementTree.fromstring(report("junit")).iter("testcase")
    assert [case[0].tag for case in cases] == ["system-out", "failure", "system-out", "skipped"]


def test_markdown_keeps_text_as_text(report):
    assert "| **failed** | error | `` odd\\|`<b> `` |" in report("markdown")


def test_the_version_in_effect_gives_the_checks(validator):
    write_contract(CHECKS[0], path="all/1.yaml")
    write_contract(CHECKS[1], path="all/2.yaml", version=2, more="effective_from: 2026-06-01T00:00:00Z")
    command = ("audit", "orders", write_lines("events.jsonl", [{"id": 1}]), "--contracts", "all", "--now")
    assert [validator(*command, now).code for now in ("2026-05-31", "2026-06-01")] == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("orders.yaml missing.jsonl", "no such file"),
        ("orders.yaml kafka:orders", "Give --bootstrap-servers"),
        ("orders.yaml events.jsonl --since 1h", "a file has none"),
        ("orders.yaml events.jsonl --table customers", "NAME=SOURCE"),
        ("orders.yaml events.jsonl --sql-timeout soon", "1s to 1d"),
        ("ordres events.jsonl --contracts orders.yaml", "Did you mean 'orders'?"),
        ("bare.yaml events.jsonl", "has no quality checks"),
    ],
)
@pytest.mark.usefixtures("report")
def test_a_mistake_is_named(validator, arguments, said):
    write_contract(path="bare.yaml")
    run = validator("audit", *arguments.split())
    assert (run.code, said in run.err) == (2, True), run.err


@pytest.mark.usefixtures("report")
def test_a_missing_extra_names_its_install_command(validator, monkeypatch):
    monkeypatch.setattr("validator.commands.terminal.find_spec", lambda _: None)
    assert "pip install 'kafka-contract-validator[audit]'" in validator("audit", "orders.yaml", "events.jsonl").err


def test_a_files_quarantine_rate_counts_repeats_and_says_what_it_could_not_count(audit):
    checks = ["{type: quarantine_rate, max: 0.2}", "{type: uniqueness}"]
    checks.append("{type: referential_integrity, column: customer, ref: customers.id}")
    run = audit(checks, [{"id": 1, "status": "lost"}, {"id": 1}, {"id": 1}, {"id": 2, "customer": 7}])
    assert outcomes(run)[0] == ("failed", 0.5)
    assert "Orphans are not counted without table 'customers'" in run.out


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_an_audit_that_is_stopped_leaves_no_payload_behind(tmp_path, monkeypatch, number):
    monkeypatch.chdir(tmp_path)
    Path("staging").mkdir()
    files = write_contract(sql("select count(*) > 0 as passed from range(10000000000000)")), "events.jsonl"
    write_lines("events.jsonl", [{"id": 1}])
    command = [Path(sys.executable).with_name("validator"), "audit", *files]
    # Under nohup the signal would be inherited as ignored.
    options = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL), "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": "staging"}, **options) as process:
        wait_until(lambda: list(Path("staging").glob("*/data.duckdb")), "the staged data")
        process.send_signal(number)
        assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 128 + number)
    assert list(Path("staging").iterdir()) == []


def test_the_manuals_example(validator):
    page = (CONTRACTS.parent / "docs/reference/audit.md").read_text()
    contract, command, output = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:3]
    Path("orders.yaml").write_text(contract)
    Path("orders.csv").write_text("id,customer_id,total\n1,7,10\n2,8,\n3,7,20\n4,7,5\n")
    Path("customers.csv").write_text("id\n7\n")
    assert validator(*shlex.split(command.splitlines()[-1])[1:]).out == output
