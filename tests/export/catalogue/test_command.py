"""`validator export docs`, and the index that it writes."""

import json
import re
import shlex
import shutil
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from tests.support.catalogues import EXAMPLE
from tests.support.paths import ROOT
from validator.contract.model import Owner
from validator.export.catalogue import index as format_1

MANUAL = (ROOT / "docs/reference/export.md").read_text().split("\n## Catalogue")[1]


def write(name, body="", version=1):
    Path("contracts").mkdir(exist_ok=True)
    Path(f"contracts/{name}-{version}.yaml").write_text(f"name: {name}\nversion: {version}\n{body}")


def exported(validator, path="contracts"):
    done = validator("export", "docs", path, "--output", "site")
    assert done.code == 0, done.err
    return {entry["name"]: entry for entry in json.loads(Path("site/index.json").read_text())["contracts"]}


def test_the_manuals_example_writes_the_files_that_it_lists(validator):
    shutil.copytree(EXAMPLE, "docs/example")
    done = validator(*shlex.split(re.search(r"```sh\nvalidator (.*)", MANUAL)[1]))
    assert done == (0, "", "Wrote the catalogue. Open site/index.html\n")
    listed = re.findall(r"`([\w/]+\.(?:html|md|svg|json))`", MANUAL)
    assert len(listed) == 8
    assert all(Path("site", name).is_file() for name in listed)


def test_the_manual_lists_every_key_of_the_index():
    rows = re.findall(r"^\| (?:The|An?) .*", MANUAL.split("## The index")[1], re.MULTILINE)
    documented = [re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", row)) for row in rows]
    it = format_1
    kinds = (it.Index, it.Entry, Owner, it.Field, it.Deprecated, it.Guarantee, it.Reader, it.DbtNode, it.Release)
    assert documented == [[field.name for field in fields(kind)] for kind in (*kinds, it.Change)]


def test_format_1_keeps_every_key_and_value(site):
    def holds(now, frozen):
        if isinstance(frozen, dict):
            # A summary is prose, which may be reworded.
            return all(key in now and (key == "summary" or holds(now[key], it)) for key, it in frozen.items())
        if isinstance(frozen, list):
            return len(now) == len(frozen) and all(map(holds, now, frozen))
        return now == frozen

    index = json.loads((site / "index.json").read_text())
    index["contracts"] = [it for it in index["contracts"] if it["name"] == "orders"]
    assert holds(index, json.loads(Path(__file__).with_name("index_format_1.json").read_text()))


def test_a_title_that_is_not_utf_8_is_escaped(validator):
    assert validator("export", "docs", EXAMPLE / "baskets", "--output", "site", "--title", "caf\udce9").code == 0
    assert json.loads(Path("site/index.json").read_text())["title"] == r"caf\udce9"


def test_without_a_folder_it_prints_markdown(validator):
    done = validator("export", "docs", EXAMPLE)
    assert re.findall("^# (.*)", done.out, re.MULTILINE) == sorted(it.name for it in EXAMPLE.iterdir())
    assert "](" not in done.out


def test_a_second_run_removes_only_its_own_stale_pages(validator):
    for name in ("kept", "gone"):
        write(name, "fields: [{name: a, type: string}]")
    exported(validator)
    Path("site/contracts/notes.md").write_text("ours")
    Path("contracts/gone-1.yaml").unlink()
    exported(validator)
    assert {it.name for it in Path("site/contracts").iterdir()} == {"kept.html", "kept.md", "kept.svg", "notes.md"}

    write("notes", "fields: [{name: a, type: string}]")
    assert validator("export", "docs", "contracts", "--output", "site").code == 2
    assert Path("site/contracts/notes.md").read_text() == "ours"


def test_an_edited_index_cannot_have_other_files_deleted(validator):
    Path("site/contracts").mkdir(parents=True)
    Path("notes.md").write_text("ours")
    pages = [{"page": "../notes"}, {"page": "contracts/../../notes"}]
    Path("site/index.json").write_text(json.dumps({"generator": format_1.GENERATOR, "contracts": pages}))
    exported(validator, EXAMPLE / "baskets")
    assert Path("notes.md").exists()


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (".", "README.md: the catalogue would write over"),
        *((it, "is no folder") for it in ("a.html", "", "README.md/a")),
    ],
)
def test_a_wrong_output_is_refused_before_anything_is_written(validator, output, message):
    Path("README.md").write_text("ours")
    done = validator("export", "docs", EXAMPLE / "baskets", "--output", output)
    assert (done.code, message in done.err) == (2, True)
    assert [(it.name, it.read_text()) for it in Path().iterdir()] == [("README.md", "ours")]


def test_a_site_inside_the_contracts_folder_is_not_taken_for_a_contract(validator):
    write("orders", "fields: [{name: a, type: string}]")
    assert validator("export", "docs", "contracts", "--output", "contracts/site").code == 0
    assert list(exported(validator)) == ["orders"]


def test_a_registry_shows_what_was_withdrawn(validator):
    for version in (1, 2):
        write("orders", "fields: [{name: a, type: string}]", version)
    assert validator("register", "contracts", "--registry", "registry").code == 0
    assert validator("withdraw", "orders", "2", "--reason", "too soon", "--registry", "registry").code == 0
    versions = exported(validator, "registry")["orders"]["versions"]
    assert [(it["version"], it["state"]) for it in versions] == [("2.0.0", "withdrawn"), ("1", "newest")]


def test_a_step_is_checked_as_of_the_day_that_it_took_effect(validator):
    for name, day in (("early", "2020-01-01"), ("late", "2020-03-01")):
        write(
            name, "fields: [{name: a, type: string}, {name: b, type: string, deprecated: {remove_after: 2020-02-01}}]"
        )
        write(name, f"effective_from: {day}T00:00:00Z\nfields: [{{name: a, type: string}}]", 2)
    removals = {
        name: [it["status"] for it in entry["versions"][0]["changes"] if it["field"] == "b"]
        for name, entry in exported(validator).items()
    }
    assert removals == {"early": ["breaking"], "late": ["compatible"]}


def test_sql_is_traced_and_a_missing_file_may_read_anything(validator):
    consumers = "consumers: [{name: report, sql: report.sql}, {name: lost, sql: lost.sql}]"
    write("orders", f"fields: [{{name: a, type: string}}, {{name: b, type: string}}]\n{consumers}")
    Path("contracts/report.sql").write_text("select b from orders")
    assert [it["read_by"] for it in exported(validator)["orders"]["fields"]] == [["lost"], ["report", "lost"]]
    assert validator("export", "docs", "contracts").err.startswith("not traced: contracts/lost.sql")


def test_dbt_models_are_listed_and_drawn(validator):
    (consumer,) = exported(validator, ROOT / "tests/lineage/shop/contracts")["orders"]["consumers"]
    assert [it["kind"] for it in consumer["dbt"]].count("model") == 15
    assert "mailing_list" in Path("site/contracts/orders.svg").read_text()


@pytest.mark.parametrize(
    ("name", "text", "paths"),
    [
        ("Any Thing.json", '{"$schema": "https://json-schema.org/draft/2020-12/schema"}', []),
        ("list.json", '{"type": "array", "items": {"type": "string", "enum": ["a"]}}', ["[]"]),
        (
            "a.json",
            r'{"type": "object", "properties": {"": {}, "\u0000": {"description": "\ud83d\ude00"}}}',
            ["", "\0"],
        ),
        ("a.proto", 'syntax = "proto3"; message A { A next = 1; map<string, int32> m = 2; }', ["next", "m", "m[]"]),
    ],
)
def test_a_bare_schema_has_a_page(validator, name, text, paths):
    Path(name).write_text(text)
    (entry,) = exported(validator, name).values()
    assert [it["path"] for it in entry["fields"]] == paths


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_schema_whose_file_name_is_not_utf_8_has_a_page(validator):
    Path("caf\udce9.json").write_text('{"type": "object"}')
    assert list(exported(validator, "caf\udce9.json")) == ["caf?"]
