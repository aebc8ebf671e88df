import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.commands import validator as validator
from tests.support.paths import ROOT

SOUND = "name: orders\nversion: 1\nfields: [{name: a, type: string}]\n"
ODD_POLICY = """rulesets: {name: s, rules: {name: r, check: 'false', message: "a|`<b>\\e[2J\\n::error::100%"}}"""


@pytest.fixture
def lint(validator):
    def lint(files, *arguments):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        return validator("lint", *arguments)

    return lint


@pytest.mark.parametrize(
    ("files", "arguments", "code", "words"),
    [
        ({"c.yaml": SOUND}, ["c.yaml", "."], 0, "1 contract loaded: no problems."),
        ({"c.yaml": "name: a\nversion: 1"}, ["."], 1, "1 error, 0 warnings."),
        ({"c.schema.json": "{}"}, ["."], 0, "0 errors, 1 warning"),
        ({"c.yaml": SOUND, "policy.yaml": ODD_POLICY}, ["."], 1, "1 error, 0 warnings. Policy: policy.yaml."),
        ({"a.yaml": SOUND + "ownr: x", "b.yaml": "{", "c.yaml": SOUND}, ["."], 2, "1 contract loaded: 2 errors"),
        ({"a.yaml": SOUND, "b.yaml": SOUND}, ["."], 2, "version 1 of 'orders' is also in a.yaml"),
        ({"c.yaml": SOUND}, ["c.yaml", "--policy", "gone.yaml"], 2, "gone.yaml: error: there is no such file"),
        ({"c.yaml": SOUND}, ["c.yml"], 2, "Did you mean 'c.yaml'?"),
        ({}, ["."], 2, "the folder holds no contract"),
    ],
)
def test_the_exit_code_tells_a_broken_file_from_a_broken_policy_rule(lint, files, arguments, code, words):
    outcome = lint(files, *arguments)
    assert outcome.code == code
    assert words in outcome.out


@pytest.mark.parametrize(
    ("report_format", "expected"),
    [
        ("text", "c.yaml:1: error: contract 'orders': a|`<b>\\x1b[2J\\n::error::100%."),
        ("markdown", "| error | ` c.yaml:1 ` | ` s/r ` | `` contract 'orders': a\\|`<b>\\x1b[2J\\n::error::100%."),
        ("github", "::error file=c.yaml,line=1,title=s/r::contract 'orders': a|`<b>\\x1b[2J\\n::error::100%25."),
    ],
)
def test_users_text_stays_text(lint, report_format, expected):
    assert expected in lint({"c.yaml": SOUND, "policy.yaml": ODD_POLICY}, ".", "--format", report_format).out


def test_the_json_report(lint):
    files = {"c.yaml": SOUND, "policy.yaml": "rulesets: {name: s, severity: warning, rules: has-checks}"}
    message = "contract 'orders': it has no rule and no quality check. Add 'rules' or 'quality'."
    problem = {"file": "c.yaml", "line": 1, "severity": "warning", "source": "policy", "rule": "s/has-checks"}
    assert json.loads(lint(files, ".", "--format", "json").out) == {
        "contracts": 1,
        "errors": 0,
        "warnings": 1,
        "policies": ["policy.yaml"],
        "problems": [problem | {"contract": "orders", "message": message}],
    }


def test_junit_has_a_case_for_each_correct_file_and_each_error(lint):
    report = lint({"a.yaml": SOUND, "b.yaml": SOUND + "ownr: x"}, ".", "--format", "junit").out
    cases = ElementTree.fromstring(report).iter("testcase")
    assert {it.get("classname"): it.find("failure") is not None for it in cases} == {"a.yaml": False, "b.yaml": True}


def test_the_manuals_policy_reports_each_breach(lint):
    policy = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/reference/lint.md").read_text(), re.DOTALL)[1]
    contract = "name: signups\nversion: 1\nowner: growth\nfields: [{name: email, type: string, pii: true}]\n"
    outcome = lint({"contracts/policy.yaml": policy, "contracts/signups/1.yaml": contract}, "contracts")
    assert outcome.code == 1
    assert outcome.out.splitlines() == [
        "contracts/signups/1.yaml:1: warning: contract 'signups': it has no description. Add 'description'. "
        "[basics/has-description]",
        "contracts/signups/1.yaml:1: error: contract 'signups': events with personal data must not carry undeclared "
        "fields. See the rule in contracts/policy.yaml:8. [personal-data/closed]",
        "",
        "1 contract loaded: 1 error, 1 warning. Policy: contracts/policy.yaml.",
    ]
