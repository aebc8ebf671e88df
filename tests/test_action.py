"""The GitHub action's script, the pre-commit hook and the GitLab example, run as those systems would run them."""

import os
import re
import shlex
import subprocess

import pytest
from ruamel.yaml import YAML

from tests.support.manual import page
from tests.support.paths import ROOT
from tests.support.processes import VALIDATOR, plain_environment
from tests.support.revisions import Repo, orders, run_check

pytestmark = pytest.mark.slow

ACTION = YAML(typ="safe").load(ROOT / "action.yml")
STEP = ACTION["runs"]["steps"][-1]


@pytest.fixture
def repo(tmp_path):
    """A branch that removes a field."""
    repo = Repo(tmp_path / "repo")
    repo.commit({"contracts/1.yaml": orders(1, "{name: id, type: string}, {name: tip, type: number}")})
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.write({"contracts/2.yaml": orders(2)})
    return repo


def bash(script, repo, variables):
    command = ("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
    return subprocess.run(command, cwd=repo.root, env=plain_environment(variables), capture_output=True, text=True)


def act(repo, inputs, validator=VALIDATOR, target="main", before="", libraries="", **more):
    known = {f"inputs.{name}": inputs.get(name, it["default"]) for name, it in ACTION["inputs"].items()}
    known |= {"steps.install.outputs.validator": str(validator), "github.event.repository.default_branch": "trunk"}
    known["steps.install.outputs.libraries"] = libraries
    variables = {name: known.get(value.strip("${} "), before) for name, value in STEP["env"].items()}
    variables |= {"GITHUB_WORKSPACE": str(repo.root), **more}
    temporary = repo.root.parent
    files = {"GITHUB_STEP_SUMMARY": str(temporary / "summary"), "GITHUB_OUTPUT": str(temporary / "output")}
    return bash(STEP["run"], repo, {**variables, **files, "RUNNER_TEMP": str(temporary), "GITHUB_BASE_REF": target})


@pytest.fixture
def arguments_of(repo, tmp_path):
    """What the action passes to a stand-in for the command."""
    recorder = tmp_path / "recorder"
    recorder.write_text('#!/bin/sh\nprintf "%s\\0" "$@" > ../arguments\n')
    recorder.chmod(0o755)

    def run(inputs, **event):
        assert act(repo, inputs, recorder, **event).returncode == 0
        return (tmp_path / "arguments").read_text().split("\0")[:-1]

    return run


def test_a_break_fails_the_step_with_an_annotation_and_a_summary(repo, tmp_path):
    run = act(repo, {})
    assert (run.returncode, run.stderr) == (1, "")
    assert run.stdout.startswith("::error file=contracts/2.yaml")
    assert "### Breaking contract changes" in (tmp_path / "summary").read_text()
    assert (tmp_path / "output").read_text().startswith("report=")


@pytest.mark.parametrize(("severity", "code"), [("error", 1), ("warning", 0)])
def test_an_audit_blocks_on_an_error_and_only_annotates_a_warning(repo, severity, code):
    check = f"quality: [{{type: completeness, column: id, severity: {severity}}}]"
    repo.write({"audited.yaml": orders(1, more=check), "events.jsonl": '{"id": "a"}\n{}\n'})
    run = act(repo, {"command": "audit", "contract": "audited.yaml", "source": "events.jsonl"})
    assert (run.returncode, f"::{severity} " in run.stdout) == (code, True)


def test_a_breach_of_the_policy_fails_the_step(repo):
    policy = "rulesets: [{name: basics, rules: [has-owner]}]"
    repo.write({"contracts/2.yaml": None, "contracts/new.yaml": orders(1, name="refunds"), "rules.yaml": policy})
    run = act(repo, {"policy": "rules.yaml"})
    assert (run.returncode, "basics/has-owner" in run.stdout) == (1, True)


def test_a_checkout_that_another_user_owns_is_read(repo):
    assert act(repo, {}, GIT_TEST_ASSUME_DIFFERENT_OWNER="1").returncode == 1
    assert act(repo, {}, GIT_TEST_ASSUME_DIFFERENT_OWNER="1", GITHUB_WORKSPACE="/elsewhere").returncode == 2


def test_both_steps_give_python_its_shared_library(repo, tmp_path):
    """The stand-in for Python, pip and the command starts only if the library's folder is on the path."""
    python, libraries = tmp_path / "tool/bin/python", f"{tmp_path}/tool/lib:/own"
    python.parent.mkdir(parents=True)
    python.write_text(
        f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = {libraries} ] || exit 127\n'
        '[ "$2" != venv ] || { mkdir -p "$3/bin"; cp "$0" "$3/bin/pip"; cp "$0" "$3/bin/validator"; }\n'
    )
    python.chmod(0o755)
    output = tmp_path / "installed"
    variables = {"PYTHON": python, "RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": output, "LD_LIBRARY_PATH": "/own"}
    assert bash(ACTION["runs"]["steps"][1]["run"], repo, {k: str(v) for k, v in variables.items()}).returncode == 0
    assert act(repo, {}, **dict(line.split("=") for line in output.read_text().splitlines())).returncode == 0


def test_inputs_stay_text(arguments_of):
    odd = '-$(touch made) `x` "a b" *; \''
    inputs = dict.fromkeys(("path", "base", "depth", "traffic", "max-new-quarantine", "contract", "source"), odd)
    flags = [f"--{name}={odd}" for name in ("depth", "traffic", "max-new-quarantine")]
    assert arguments_of(inputs | {"strict": "true"})[3:] == [f"--base={odd}", "--strict", *flags, "--", odd]
    audit = arguments_of(inputs | {"command": "audit", "tables": f"a={odd}\r\n\n b=c \n"})
    assert audit == ["audit", "--format", "github", f"--table=a={odd}", "--table=b=c", "--", odd, odd]
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


@pytest.mark.parametrize(
    ("target", "before", "base"), [("next", "", "origin/next"), ("", "0a1b", "0a1b"), ("", "0000", "origin/trunk")]
)
def test_the_base_follows_the_event(arguments_of, target, before, base):
    assert arguments_of({}, target=target, before=before)[-1] == f"--base={base}"


@pytest.mark.parametrize("inputs", [{"strict": "yes"}, {"command": "run"}, {"command": "audit"}])
def test_a_wrong_input_is_refused(repo, inputs):
    run = act(repo, inputs)
    assert (run.returncode, run.stdout[:9]) == (2, "::error::")


def test_the_hook_refuses_a_break(repo, monkeypatch):
    [hook] = YAML(typ="safe").load(ROOT / ".pre-commit-hooks.yaml")
    monkeypatch.chdir(repo.root)
    assert shlex.split(hook["entry"]) == ["validator", "check"]
    assert run_check(*hook["args"]).exit_code == 1


def test_the_gitlab_example_fails_the_job_and_leaves_a_report(repo):
    example = re.search(r"```yaml\n# .gitlab-ci.yml\n(.*?)```", page("reference/ci.md"), re.DOTALL)[1]
    job = YAML(typ="safe").load(example)["contracts"]
    path = f"{VALIDATOR.parent}{os.pathsep}{os.environ['PATH']}"
    run = bash("\n".join(job["script"]), repo, {"PATH": path, "CI_MERGE_REQUEST_DIFF_BASE_SHA": "origin/main"})
    assert (run.returncode, run.stderr) == (1, "")
    assert "<failure" in (repo.root / job["artifacts"]["reports"]["junit"]).read_text()
