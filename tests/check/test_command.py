"""`validator check` as a user runs it: every format of its report, and real traffic."""

import json
import re
import textwrap
from xml.etree import ElementTree

import pytest

from tests.support.revisions import Repo, orders, run_check
from tests.support.topics import Record
from validator.errors import UsageError

ODD = 'a|`<b>"]\x1b[2J\n::error::@team'
CONSUMERS = f"consumers: [{{name: {json.dumps(ODD.replace(chr(27), '').replace(chr(10), ' '))}, owner: finance}}]"
WIDE = "{name: total, type: integer, constraints: {maximum: 100}}, {name: note, type: string, required: true}"
NARROW = "{name: total, type: integer, constraints: {maximum: 10}}, {name: note, type: string}"
EVENTS = [b'{"total": 1, "note": "SECRET"}'] * 5 + [b'{"total": 77, "note": "SECRET"}'] * 2 + [b"{}", b"SECRET", b"[]"]
PAIR = ("1.yaml", "2.yaml")


@pytest.fixture(autouse=True)
def repo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    repo = Repo(tmp_path)
    repo.write({"1.yaml": orders(1, WIDE), "2.yaml": orders(2, NARROW), "events": b"\n".join(EVENTS).decode()})
    return repo


def entry(*arguments):
    return json.loads(run_check(*PAIR, *arguments, "--format", "json").stdout)["contracts"][0]


@pytest.mark.parametrize("form", ["text", "json", "markdown", "junit", "github"])
def test_every_format_gives_the_verdict_and_keeps_users_text_as_text(repo, form):
    odd = f"{{name: {json.dumps(ODD)}, type: string}}"
    repo.write({"1.yaml": orders(1, f"{WIDE}, {odd}", CONSUMERS), "2.yaml": orders(2, NARROW, CONSUMERS)})
    run = run_check(*PAIR, "--traffic", "events", "--format", form)
    assert run.exit_code == 1
    assert "field_removed" in run.stdout
    assert "finance" in run.stdout
    assert not re.search("\x1b|SECRET|^::error::", run.stdout, re.MULTILINE)
    if form == "junit":
        assert len(ElementTree.fromstring(run.stdout).findall(".//failure")) == 3
    if form == "markdown":
        assert "### Breaking contract changes" in run.stdout
        graph = re.search(r"```mermaid\nflowchart LR\n(.*?)```", run.stdout, re.DOTALL)[1]
        assert re.fullmatch(r'  n0\(\["orders"\]\)\n  n1\["[\w#; ]+"\]\n  n0 --> n1\n', graph)
        assert not re.search("<b>|@team", re.sub(r"```.*?```|`` .*? ``|` .*? `", "", run.stdout, flags=re.DOTALL))


def test_the_json_report_has_its_promised_keys():
    found = entry()
    assert (found["name"], found["status"], found["severity"]) == ("orders", "breaking", "medium")
    assert (found["backward"]["status"], found["forward"]["status"]) == ("incompatible", "incompatible")
    assert json.loads(found["backward"]["counterexample"])["total"] > 10
    assert [it["change"] for it in found["findings"]] == ["constraint_tightened", "required_removed"]
    assert (found["affected"], found["traffic"]) == ([], None)


def test_a_safe_change_passes_and_says_that_nothing_is_affected(repo):
    repo.write({"2.yaml": orders(2, WIDE + ", {name: tip, type: number}")})
    for form in ("text", "markdown"):
        run = run_check(*PAIR, "--format", form)
        assert (run.exit_code, "Nothing downstream is affected." in run.stdout) == (0, True)


def test_the_printed_entry_signs_the_break_off_once_it_has_a_reason(repo):
    printed = re.search(r"acknowledge:\n(  - .*\n)+", run_check(*PAIR).stdout)[0]
    for reason, code in (("WHY", 1), ("Agreed", 0)):
        repo.write({"2.yaml": orders(2, NARROW, printed.replace("WHY", reason))})
        assert run_check(*PAIR).exit_code == code


def test_traffic_from_a_file_is_counted_by_cause():
    traffic = entry("--traffic", "events")["traffic"]
    assert [traffic[key] for key in ("total", "newly_quarantined", "newly_accepted", "rejected_by_both")] == [
        10,
        2,
        1,
        2,
    ]
    assert traffic["quarantined_by"]["causes"] == [{"code": "range", "field": "total", "rule": None, "records": 2}]
    assert traffic["accepted_by"]["causes"] == [{"code": "required", "field": "note", "rule": None, "records": 1}]


@pytest.mark.parametrize(("limit", "code"), [("0.2", 0), ("20%", 0), ("0.19", 1), ("0", 1)])
def test_too_much_new_quarantine_fails_even_a_change_that_was_signed_off(repo, limit, code):
    signed = """acknowledge:
      - {change: constraint_tightened, field: total, reason: Agreed}
      - {change: required_removed, field: note, reason: Agreed}"""
    repo.write({"2.yaml": orders(2, NARROW, signed)})
    run = run_check(*PAIR, "--traffic", "events", "--max-new-quarantine", limit)
    assert (run.exit_code, "traffic_quarantined" in run.stdout) == (code, bool(code))


def test_traffic_may_be_csv_from_a_spreadsheet(repo):
    repo.write({"events.csv": "Orders;\n\ntotal;note\n1;a\n77 ;b\n1.000;c\n2;\n"})
    traffic = entry("--traffic", "events.csv", "--decimal-separator", ",")["traffic"]
    counts = [traffic[key] for key in ("total", "newly_quarantined", "newly_accepted", "rejected_by_both")]
    assert counts == [4, 1, 1, 1]


def test_traffic_from_a_topic_is_counted_by_producer_and_commits_nothing(kafka):
    topic = kafka.topic()
    producers = [b"web"] * 6 + [b"app"] * 4
    records = [Record(value=value, headers=[("producer", name)]) for value, name in zip(EVENTS, producers, strict=True)]
    kafka.produce(topic, [*records, None])
    arguments = ("--traffic", f"kafka:{topic}", "--bootstrap-servers", kafka.bootstrap_servers)
    traffic = entry(*arguments)["traffic"]
    assert (traffic["total"], traffic["newly_quarantined"], traffic["newly_accepted"]) == (10, 2, 1)
    assert {it["producer"]: it["records"] for it in traffic["quarantined_by"]["producers"]} == {"web": 1, "app": 1}
    latest = entry(*arguments, "--traffic-records", "5")["traffic"]
    assert (latest["total"], latest["newly_quarantined"]) == (4, 1)
    assert kafka.committed("validator.scan", topic) == {}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["1.yaml"], "compares two files"),
        ([*PAIR, "--now", "soon"], "not a date"),
        ([*PAIR, "--max-new-quarantine", "0.1"], "Add --traffic"),
        ([*PAIR, "--traffic", "events", "--max-new-quarantine", "5"], "no share"),
        ([*PAIR, "--traffic", "events", "--max-new-quarantine", "nan"], "no share"),
        ([*PAIR, "--traffic", "empty", "--max-new-quarantine", "0"], "no records"),
        ([*PAIR, "--traffic", "other", "--max-new-quarantine", "0"], "reject every record"),
        ([*PAIR, "--traffic", "nowhere"], "no such file"),
        ([*PAIR, "--traffic", "kafka:orders"], "--bootstrap-servers"),
        (["--base", "main", "--traffic", "events"], "2 changed: orders, refunds"),
    ],
)
def test_a_request_that_cannot_be_met_says_what_to_do(repo, arguments, said):
    repo.commit({"2.yaml": None, "r1.yaml": orders(1, name="refunds"), "empty": "", "other": '{"total": "x"}'})
    repo.write({"2.yaml": orders(2, NARROW), "r2.yaml": orders(2, name="refunds")})
    with pytest.raises(UsageError, match=said):
        run_check(*arguments)


def test_the_entry_printed_for_odcs_signs_off_once_pasted(repo):
    odcs = "apiVersion: v3.1.0\nkind: DataContract\nid: x\nversion: {}\nschema:\n- name: orders\n  properties: [{}]\n"
    second = odcs.format("2.0.0", "{name: id}")
    repo.write({"1.yaml": odcs.format("1.0.0", "{name: id}, {name: note}"), "2.yaml": second})
    report = run_check(*PAIR).stdout
    assert "in the table 'orders' of '2.yaml'" in report
    printed = re.search(r"customProperties:\n(  .*\n)+", report)[0]
    repo.write({"2.yaml": second + textwrap.indent(printed.replace("WHY", "Unused"), "  ")})
    assert run_check(*PAIR).exit_code == 0


def test_a_bare_schema_is_told_how_to_sign_off(repo):
    repo.write({"1.yaml": "{type: object, properties: {a: {}}}", "2.yaml": "{type: object, properties: {}}"})
    assert "name it under 'schema' in a contract" in run_check(*PAIR).stdout


@pytest.mark.slow
def test_markdown_for_a_huge_revision_still_fits_in_a_comment(repo):
    many = ", ".join(f"{{name: field_{n}, type: string}}" for n in range(600))
    repo.write({"1.yaml": orders(1, f"{NARROW}, {many}")})
    report = run_check(*PAIR, "--format", "markdown").stdout
    assert "And 550 more." in report
    assert len(report) < 65_536
