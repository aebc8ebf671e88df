"""The manual's stories, played step by step: each command prints what the page shows."""

import re
import shlex
import shutil

import pytest

from benchmarks.lineage_sweep import PROJECT, write_version_without
from tests.support.paths import ROOT
from tests.support.revisions import Repo, run_check

COMMIT = re.compile(r"\([0-9a-f]{7}\)")


def play(text, repo):
    """A block that starts with a file's name in a comment writes it. Gives each command's shown and real output."""
    for language, body in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if named := re.match(r"(?:#|--) (\S+\.(?:yaml|sql))\n", body):
            repo.write({named[1]: body})
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body * (language == "console"), re.MULTILINE):
            if command.startswith("git "):
                repo.commit()
            else:
                yield command, shown, run_check(*shlex.split(command, comments=True)[2:]).stdout


@pytest.mark.parametrize(("page", "section"), [("check", "Traffic"), ("impact", "Impact"), ("impact", "dbt models")])
def test_the_output_in_the_manual_is_real(tmp_path, monkeypatch, page, section):
    monkeypatch.chdir(tmp_path)
    if section == "Traffic":
        (tmp_path / "recent.jsonl").write_text('{"total": 12}\n' * 977 + '{"total": 0}\n' * 23)
    if section == "Impact":
        shutil.copytree(PROJECT, tmp_path, dirs_exist_ok=True)
        write_version_without(tmp_path, "email")
    if section == "dbt models":
        shutil.copytree(PROJECT, tmp_path, dirs_exist_ok=True)
        shutil.copytree(PROJECT / "target", tmp_path / "main")
        for file in (tmp_path / "target/manifest.json", tmp_path / "models/staging/stg_orders.sql"):
            file.write_text(file.read_text().replace("total as gross_amount", "total as gross"))
    text = (ROOT / f"docs/reference/{page}.md").read_text().split(f"# {section}")[1].split("\n## ")[0]
    [(_, shown, real)] = play(text, Repo(tmp_path))
    assert COMMIT.sub("", real) == COMMIT.sub("", shown)
