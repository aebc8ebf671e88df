"""The renderer keeps users' text as text, whichever command built the report."""

import json
from xml.etree import ElementTree

import pytest

from validator.commands.report import (
    Annotation,
    CiReportFormat,
    Columns,
    JUnitCase,
    Outcome,
    Paragraph,
    Report,
    Styled,
    code_span,
    markdown_table,
    print_report,
)
from validator.errors import Place
from validator.verdict import Severity

ODD = "a|`<b>[red]\x1b[2J\n::error::100%"
ESCAPED = r"a|`<b>[red]\x1b[2J\n::error::100%"
REPORT = Report(
    ODD,
    "Failed.",
    {"name": ODD},
    notes=[ODD],
    text=[ODD, [Styled(ODD, "bold"), "!"], Paragraph(ODD, 2), Columns([(ODD, "x"), ("y", "z")])],
    markdown=["### Title", markdown_table(["Name"], [[code_span(ODD)]])],
    cases=[JUnitCase(ODD, ODD, Outcome.FAILED, ODD, ODD, [ODD, "more"])],
    annotations=[Annotation(Severity.INFO, Place("a,b.yaml", 3), "x: y", ODD)],
)


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(report_format):
        print_report(REPORT, CiReportFormat(report_format))
        return capsys.readouterr().out

    return run


def test_text_escapes_every_kind_of_block_and_aligns_columns_afterwards(printed):
    columns = [f"{ESCAPED}  x", f"{'y':{len(ESCAPED)}}  z"]
    assert printed("text").splitlines() == [ESCAPED, f"{ESCAPED}!", f"  {ESCAPED}", *columns]


def test_json_holds_the_text_unchanged(printed):
    assert json.loads(printed("json")) == {"name": ODD}


def test_markdown_keeps_the_text_in_one_cell(printed):
    cell = ESCAPED.replace("|", "\\|")
    assert printed("markdown") == f"### Title\n\n| Name |\n|---|\n| `` {cell} `` |\n"


def test_junit_is_well_formed(printed):
    suite = ElementTree.fromstring(printed("junit")).find("testsuite")
    assert (suite.get("name"), suite.get("failures")) == (ESCAPED, "1")
    assert suite.findtext("testcase/failure") == f"{ESCAPED}\nmore"
    assert suite.findtext("system-out") == f"{ESCAPED} Failed."


def test_an_annotation_is_one_workflow_command(printed):
    assert printed("github") == f"::notice file=a%2Cb.yaml,line=3,title=x%3A y::{ESCAPED}25\nFailed.\n"
