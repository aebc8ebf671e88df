"""The manual's stories, played step by step: each command prints what the page shows."""

import shutil

import pytest

from benchmarks.lineage_sweep import PROJECT, write_version_without
from tests.support.manual import Reader, page


@pytest.mark.parametrize(("name", "section"), [("check", "Traffic"), ("impact", "Impact"), ("impact", "dbt models")])
def test_the_output_in_the_manual_is_real(tmp_path, monkeypatch, name, section):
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
    text = page(f"reference/{name}.md").split(f"# {section}")[1].split("\n## ")[0]
    assert Reader(tmp_path).follow(text) == 1
