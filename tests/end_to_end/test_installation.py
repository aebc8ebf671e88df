"""What a user installs must run without the checkout, from the versions that the lock file pins."""

import re
import subprocess
import sys
import tomllib
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.paths import ROOT
from tests.support.processes import plain_environment
from tests.support.tools import Missing, need_program, run_tool
from tests.support.twins import need_compiled_code

pytestmark = pytest.mark.slow

LOCK = ROOT / "requirements.lock"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def wheel(folder):
    # `build` makes the wheel from the source archive, so this covers both.
    run_tool(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    (built,) = folder.glob("*.whl")
    return built


def git_url(_):
    need_program("git", "install Git")
    if not (ROOT / ".git").exists():
        raise Missing("the project's history", "run the tests in a git clone")
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The bin folder of a new environment. The tests share it so that dependencies are installed once."""
    folder = tmp_path_factory.mktemp("environment")
    run_tool(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize(("package", "has_compiler"), [(wheel, True), (git_url, False)])
def test_an_installed_copy_runs_the_demo(package, has_compiler, programs, tmp_path, monkeypatch):
    if has_compiler:
        need_compiled_code()
    else:
        monkeypatch.setenv("CC", "no-such-compiler")
    pip = (programs / "python", "-m", "pip", "--disable-pip-version-check")
    run_tool(*pip, "uninstall", "--yes", PROJECT["name"])
    assert not (programs / "validator").exists()
    run_tool(*pip, "install", "--no-compile", "--constraint", LOCK, package(tmp_path))

    command = [programs / "validator", "demo"]
    demo = subprocess.run(command, cwd=tmp_path, env=plain_environment(), capture_output=True, text=True, timeout=120)

    assert demo.returncode == 0, demo.stderr
    assert "quarantined" in demo.stdout.lower()
    asking = "from validator import _speedups; print(bool(_speedups.load('checks')))"
    assert run_tool(programs / "python", "-I", "-c", asking).strip() == str(has_compiler)


def locked():
    pins = [Requirement(line) for line in LOCK.read_text().splitlines()]
    return [pin for pin in pins if pin.marker is None or pin.marker.evaluate()]


def test_the_lock_holds_exact_versions_and_no_address():
    pin = re.compile(r"[a-z0-9-]+==[0-9][0-9a-z.]*( ; [^/@#]+)?")
    assert [line for line in LOCK.read_text().splitlines() if not pin.fullmatch(line)] == []


def test_the_lock_covers_every_dependency_and_theirs():
    versions = {pin.name: next(iter(pin.specifier)).version for pin in locked()}
    extras = PROJECT["optional-dependencies"].values()
    due = [(text, "") for group in (PROJECT["dependencies"], *extras) for text in group]
    seen = set()
    while due:
        text, extra = due.pop()
        needed = Requirement(text)
        name = canonicalize_name(needed.name)
        if name == PROJECT["name"] or (needed.marker and not needed.marker.evaluate({"extra": extra})):
            continue
        assert name in versions, f"{name} is not locked: run `make lock`"
        assert needed.specifier.contains(versions[name], prereleases=True), f"{text} is not met: run `make lock`"
        for wanted in {(name, extra) for extra in ("", *needed.extras)} - seen:
            seen.add(wanted)
            due += [(text, wanted[1]) for text in requires(name) or ()]
