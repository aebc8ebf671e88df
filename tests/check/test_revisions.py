"""What a branch does to a contract's files: raising a version in place, sharing schemas, moving and deleting."""

import json

import pytest

from tests.support.revisions import NOW, Repo, orders
from validator.check import RevisionChecker, describe
from validator.check.check import check_against
from validator.clock import present
from validator.contract.history import History
from validator.errors import ContractError
from validator.loaders.contract_file import load_contract

FILE = "contracts/orders.yaml"
WITH_TIP = "{name: id, type: string}, {name: tip, type: number}"
BROKEN = orders(1, WITH_TIP.replace("number", "nubmer"))


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Repo(tmp_path)


def checked(repo, before, after, path=None):
    repo.commit(before)
    repo.write(after)
    return check_against("HEAD", path, RevisionChecker(strict=False, now=present(NOW)))


def findings(result):
    return [finding for revision in result.revisions for finding in revision.findings]


def outcome(result):
    return result.status, [finding.change for finding in findings(result)]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ({FILE: orders("1.1.0", WITH_TIP + ", {name: note, type: string}")}, ("compatible", ["field_added"])),
        ({FILE: orders("1.1.0")}, ("breaking", ["field_removed"])),
        (
            {FILE: orders(2, more="acknowledge: [{change: field_removed, field: tip, reason: Unused}]")},
            ("compatible", ["field_removed"]),
        ),
        ({FILE: orders("0.9.0", WITH_TIP)}, ("breaking", ["version_lowered"])),
        ({FILE: None, "contracts/2.yaml": orders(2, WITH_TIP)}, ("breaking", ["version_removed"])),
        (
            {FILE: orders(2, WITH_TIP, "effective_from: 2999-01-01")},
            ("review", ["no_version_in_effect", "effective_from_changed"]),
        ),
    ],
    ids=["safe", "breaking", "signed off", "lowered", "another file", "not yet in effect"],
)
def test_a_file_with_a_new_number_is_compared_with_its_former_self(repo, after, expected):
    assert outcome(checked(repo, {FILE: orders("1.0.0", WITH_TIP)}, after)) == expected


def test_the_report_says_what_happens_to_records_that_name_the_replaced_version(repo):
    later = "effective_from: 2999-01-01\nacknowledge: [{change: no_version_in_effect, reason: We use a registry}]"
    result = checked(repo, {FILE: orders("1.0.0")}, {FILE: orders("1.1.0", more=later)})
    [note] = result.revisions[0].notes
    assert "quarantine records that still name 1.0.0, as 'unknown_version'" in note
    assert result.status == "compatible"


def test_a_retired_version_can_be_deleted_and_old_records_keep_their_version(repo):
    second = orders(2, more="min_version: 2\neffective_from: 2020-01-01")
    result = checked(repo, {"contracts/1.yaml": orders(1), FILE: second}, {"contracts/1.yaml": None})
    assert outcome(result) == ("compatible", ["retired_version_removed"])
    assert History([load_contract(FILE)]).choose(None, None, 1).version == "2"


PROTO = {
    FILE: "name: orders\nversion: 1\nschema: ../schemas/order.proto",
    "schemas/order.proto": 'syntax = "proto3"; import "common.proto"; message Order { Money total = 1; }',
    "schemas/common.proto": (
        'syntax = "proto3"; enum Unit { EUR = 0; } enum Colour { RED = 0; }'
        " message Money { int64 cents = 1; Unit unit = 2; } message Address { string city = 1; }"
    ),
}
DEFINITIONS = {"money": {"properties": {"cents": {"type": "integer"}}}, "address": {"properties": {"city": {}}}}
JSON = {
    FILE: "name: orders\nversion: 1\nschema: ../schemas/order.json",
    "schemas/order.json": '{"type": "object", "properties": {"total": {"$ref": "common.json#/$defs/money"}}}',
    "schemas/common.json": json.dumps({"$defs": DEFINITIONS}),
}


def with_shared_edit(repo, files, old, new):
    _, own, shared = files
    assert old in files[shared]
    return checked(repo, files, {shared: files[shared].replace(old, new), own: files[own] + "\n"}), shared


@pytest.mark.parametrize(
    ("files", "old", "new"),
    [
        (PROTO, "city = 1;", "city = 1; string zip = 2;"),
        (PROTO, "RED = 0; }", 'RED = 0; BLUE = 1; } message New {} option java_package = "shop";'),
        (JSON, '"city": {}', '"city": {}, "zip": {"type": "string"}'),
    ],
    ids=["protobuf field", "protobuf types", "json"],
)
def test_an_edit_to_an_unused_part_of_a_shared_file_is_no_finding(repo, files, old, new):
    assert with_shared_edit(repo, files, old, new)[0].revisions == ()


@pytest.mark.parametrize(
    ("files", "old", "new", "change"),
    [
        (PROTO, "unit = 2;", "unit = 2; string note = 3;", "field_added"),
        (PROTO, "EUR = 0;", "EUR = 0; USD = 1;", "enum_value_added"),
        (JSON, '"cents":', '"note": {"type": "string"}, "cents":', "field_added"),
    ],
    ids=["protobuf field", "protobuf enum", "json"],
)
def test_an_edit_to_a_used_part_names_the_file_and_the_change_and_a_higher_version_passes(
    repo, files, old, new, change
):
    result, shared = with_shared_edit(repo, files, old, new)
    assert outcome(result) == ("breaking", ["version_edited", change])
    edited = findings(result)[0]
    assert edited.summary == f"Version 1 already exists, and an edit to '{shared}' changes its schema."
    assert edited.place.file == shared
    assert outcome(checked(repo, files, {shared: files[shared].replace(old, new), FILE: bumped(files)}))[1] == [change]


def bumped(files):
    return files[FILE].replace("version: 1", "version: 1.1")


def reader(path, number=1):
    return orders(number, more=f"consumers: [{{name: report, sql: [{path}]}}]")


QUERY = "SELECT id FROM orders"
MOVED = "contracts/shop/orders.yaml"
PASSED, LEFT_BROKEN = ("compatible", []), ("review", ["consumer_path_broken"])


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ({FILE: None, MOVED: reader("../sql/a.sql")}, LEFT_BROKEN),
        ({FILE: None, MOVED: reader("../../sql/a.sql")}, PASSED),
        ({"sql/a.sql": None, "reports/a.sql": QUERY}, LEFT_BROKEN),
        ({"sql/a.sql": None, "reports/b.sql": QUERY, FILE: reader("../reports/b.sql")}, PASSED),
        ({MOVED: reader("../sql/a.sql", 2)}, LEFT_BROKEN),
        ({MOVED: reader("../../sql/a.sql", 2)}, PASSED),
    ],
    ids=["contract moved", "and corrected", "query moved", "and corrected too", "new version", "and right"],
)
def test_a_move_fails_until_the_consumers_paths_are_corrected(repo, after, expected):
    assert outcome(checked(repo, {FILE: reader("../sql/a.sql"), "sql/a.sql": QUERY}, after)) == expected


def test_a_query_that_was_never_in_the_repository_is_no_finding(repo):
    assert outcome(checked(repo, {FILE: reader("../elsewhere/a.sql")}, {})) == PASSED


@pytest.mark.parametrize(
    ("before", "after", "path"),
    [
        ({FILE: BROKEN}, {FILE: orders(1)}, None),
        ({FILE: BROKEN}, {FILE: orders(2)}, FILE),
        ({FILE: "fields: ["}, {FILE: orders(1)}, None),
        ({FILE: BROKEN}, {FILE: None, MOVED: orders(1)}, None),
        ({FILE: BROKEN}, {"contracts/2.yaml": orders(2)}, "contracts/2.yaml"),
        ({**JSON, "schemas/common.json": "{"}, JSON, None),
    ],
    ids=["corrected", "bumped", "not YAML", "moved", "beside it", "its schema"],
)
def test_a_contract_that_did_not_load_at_the_base_is_not_taken_for_new(repo, before, after, path):
    assert outcome(checked(repo, before, after, path)) == ("review", ["base_unreadable"])


def record(*names):
    return json.dumps({"type": "record", "name": "A", "fields": [{"name": it, "type": "int"} for it in names]})


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        ([], ("compatible", ["contract_added"])),
        ([record("a")], PASSED),
        ([record("a"), record("a", "b"), "["], ("breaking", ["field_removed"])),
    ],
    ids=["never loaded", "restored", "changed while it was broken"],
)
def test_a_bare_schema_that_was_broken_is_compared_with_its_last_copy_that_loaded(repo, earlier, expected):
    for text in earlier:
        repo.commit({"contracts/a.avsc": text})
    assert outcome(checked(repo, {"contracts/a.avsc": "{"}, {"contracts/a.avsc": record("a")})) == expected


def test_only_a_fresh_entry_signs_a_broken_base_off(repo):
    entry = "acknowledge: [{change: base_unreadable, reason: Only a typo was corrected}]"
    assert checked(repo, {FILE: BROKEN}, {FILE: orders(1, more=entry)}).status == "compatible"
    assert checked(repo, {FILE: BROKEN + entry}, {FILE: orders(1, more=entry)}).status == "review"


def test_a_broken_contract_cannot_be_deleted_unnoticed_but_a_stray_file_can(repo):
    kept = {"contracts/refunds.yaml": orders(1, name="refunds")}
    assert outcome(checked(repo, {**kept, "contracts/a.yaml": "jobs: {}"}, {"contracts/a.yaml": None})) == PASSED
    with pytest.raises(ContractError, match="was deleted, and does not load in HEAD"):
        checked(repo, {FILE: BROKEN}, {FILE: None})


@pytest.mark.parametrize("texts", ["['none', 'n/a']", '["none", "n/a"]', """['none', "n/a"]"""])
def test_markdown_shows_a_rule_as_one_code_span(repo, texts):
    rule = f"!(event.id in {texts}) && event.tip >= 0.0"
    stricter = orders(2, WITH_TIP, f"rules: [{{name: sane, check: {json.dumps(rule)}}}]")
    markdown = "\n".join(describe(checked(repo, {FILE: orders(1, WITH_TIP)}, {FILE: stricter})).markdown)
    assert f"was added: ` {rule} `." in markdown
    assert f"expected ` {rule} `." in markdown
