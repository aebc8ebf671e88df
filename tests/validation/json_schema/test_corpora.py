"""The JSON Schema Test Suite and Wikimedia's event schemas, through the public API."""

import re
from collections import Counter

import pytest
from ruamel.yaml import YAML

from tests.support.json_schemas import SUITE_DRAFTS, encode, suite_groups
from tests.support.paths import ROOT
from validator import Validator, load_contract

PAGE = (ROOT / "docs/reference/testing.md").read_text()


def documented(draft):
    """The draft's row in the manual: required cases, optional cases, and those with another verdict."""
    row = re.search(rf"^\| {draft.removeprefix('draft')} \|([\d,| ]+)$", PAGE, re.MULTILINE)
    return [int(cell.replace(",", "")) for cell in row[1].split("|")[:-1]]


@pytest.mark.parametrize("draft", SUITE_DRAFTS)
@pytest.mark.slow
def test_the_suite_passes_but_for_formats_that_it_takes_as_annotations(corpora, tmp_path, draft):
    refs = {"http://localhost:1234/": corpora / "json-schema-test-suite" / "remotes"}
    counts, wrong = Counter(), []
    for file, group in suite_groups(corpora, draft):
        (tmp_path / "schema.json").write_bytes(encode(group["schema"]))
        validator = Validator(load_contract(tmp_path / "schema.json", refs=refs, draft=draft))
        for case in group["tests"]:
            verdict = validator.validate(encode(case["data"]))
            counts["optional" if file.startswith("optional/") else "required"] += 1
            if file == "format.json" and "only an annotation" in case["description"]:
                counts["asserted"] += 1
                assert [violation.code for violation in verdict.violations] == ["format"]
            elif verdict.valid != case["valid"] or any("fits the schema," in it.message for it in verdict.violations):
                wrong.append((file, group["description"], case["description"]))
    assert wrong == []
    assert [counts["required"], counts["optional"], counts["asserted"]] == documented(draft)


@pytest.mark.slow
def test_every_wikimedia_example_is_valid(corpora):
    schemas = examples = 0
    for path in sorted((corpora / "wikimedia-event-schemas" / "primary").rglob("[0-9]*.yaml")):
        validator = Validator(load_contract(path))
        schemas += 1
        for example in YAML(typ="safe").load(path).get("examples", ()):
            examples += 1
            assert validator.validate(example).violations == (), path
            assert not validator.validate(example | {"$schema": 1}).valid or "fragment" in path.parts, path
    assert f"{examples} examples in Wikimedia's {schemas} released" in " ".join(PAGE.split())


def test_wikimedias_source_schemas_load_with_their_references_mapped(corpora):
    primary = corpora / "wikimedia-event-schemas" / "primary"
    contract = load_contract(primary / "mediawiki/revision/create/current.yaml", refs={"/": primary})
    assert contract.shape.fields["meta"].fields["stream"].required
