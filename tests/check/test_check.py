"""Finding the revisions in a git repository."""

import json
import shutil
import subprocess

import pytest

from tests.support.paths import CONTRACTS, ROOT
from tests.support.revisions import NOW, Repo, orders
from validator.check import RevisionChecker
from validator.check.check import check_against, check_files
from validator.clock import present
from validator.errors import ContractError, UsageError

CHECKER = RevisionChecker(strict=False, now=present(NOW))
FIRST = "contracts/orders/1.yaml"
WITH_TIP = "{name: id, type: string}, {name: tip, type: number}"
EDITED = ("orders", "1", "1", "breaking")


def record(*names):
    return json.dumps({"type": "record", "name": "Order", "fields": [{"name": n, "type": "int"} for n in names]})


@pytest.fixture
def repo(tmp_path, monkeypatch):
    repo = Repo(tmp_path / "repo")
    repo.commit({FIRST: orders(1)})
    repo.git("switch", "--quiet", "--create", "topic")
    monkeypatch.chdir(repo.root)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    return repo


def steps(ref="main", path=None):
    return [
        (it.contract.name, it.old and it.old.version, it.new and it.new.version, it.status)
        for it in check_against(ref, path, CHECKER).revisions
    ]


def changes(ref="main"):
    return [finding.change for it in check_against(ref, None, CHECKER).revisions for finding in it.findings]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, []),
        (
            {FIRST: "\ufeff# A note\r\nversion: '1.0'\r\nname: orders\r\nfields:\r\n- type: string\r\n  name: id\r\n"},
            [],
        ),
        ({FIRST: None, "contracts/moved é/first.yml": orders(1)}, []),
        ({FIRST: orders(1, WITH_TIP)}, [EDITED]),
        ({FIRST: orders(1, more="description: New")}, [EDITED]),
        ({"contracts/orders/2.yaml": orders(2, WITH_TIP)}, [("orders", "1", "2", "compatible")]),
        (
            {"contracts/a.yaml": orders("1.10"), "contracts/b.yaml": orders("1.9", WITH_TIP)},
            [("orders", "1", "1.9", "compatible"), ("orders", "1.9", "1.10", "breaking")],
        ),
        ({FIRST: orders(2)}, [("orders", "1", "2", "compatible")]),
        ({"contracts/refunds.yaml": orders(1, name="refunds")}, [("refunds", None, "1", "compatible")]),
        ({FIRST: None}, [("orders", "1", None, "breaking")]),
    ],
    ids=["same", "reformatted", "moved", "edited", "reworded", "added", "chained", "bumped", "new", "deleted"],
)
def test_what_a_branch_did_is_found_committed_or_not(repo, files, expected):
    repo.write(files)
    assert steps() == expected
    repo.commit()
    assert steps() == expected


def test_deleting_the_whole_folder_is_high(repo):
    shutil.rmtree(repo.root / "contracts")
    for path in (None, "contracts", "contracts/orders", FIRST):
        [revision] = check_against("main", path, CHECKER).revisions
        assert (revision.findings[0].change, revision.severity) == ("contract_removed", "high")


@pytest.mark.parametrize(
    ("name", "before", "reformatted", "edited"),
    [
        ("s.avsc", record("a", "b"), "// A note\n" + record("a", "b").replace(", ", ",\n"), record("b", "a")),
        (
            "s.json",
            '{"type": "string"}',
            '{\n"$comment": "x", "type": "string"}',
            '{"type": "string", "format": "uri"}',
        ),
        (
            "s.proto",
            'syntax = "proto3"; message M { int32 a = 1; }',
            'syntax = "proto3";\n// A note\nmessage M {\n  // Another\n  int32 a = 1;\n}',
            'syntax = "proto3"; message M { int32 a = 2; }',
        ),
    ],
    ids=["avro", "json", "protobuf"],
)
def test_a_schema_file_is_part_of_its_version_wherever_it_lies(repo, name, before, reformatted, edited):
    repo.commit({FIRST: f"name: orders\nversion: 1\nschema: ../../schemas/{name}", f"schemas/{name}": before})
    repo.write({f"schemas/{name}": reformatted})
    assert steps("HEAD") == []
    repo.write({f"schemas/{name}": edited})
    assert "version_edited" in changes("HEAD")


def test_a_bare_schema_is_revised_in_place(repo):
    repo.commit({"contracts/order.avsc": record("a")})
    repo.write({"contracts/order.avsc": record("a", "b")})
    assert changes("HEAD") == ["field_added"]


def test_what_the_base_gained_since_is_not_this_branchs_removal(repo):
    repo.git("switch", "--quiet", "main")
    repo.commit({"contracts/orders/2.yaml": orders(2)})
    repo.git("switch", "--quiet", "topic")
    assert steps() == []


def test_a_transitive_mode_sees_the_earlier_versions(repo):
    mode = "compatibility: backward_transitive"
    repo.commit({FIRST: orders(1, WITH_TIP, mode), "contracts/orders/2.yaml": orders(2, more=mode)})
    repo.write({"contracts/orders/3.yaml": orders(3, WITH_TIP.replace("number", "string"), mode)})
    assert "history_broken" in changes("HEAD")
    assert check_files("contracts/orders/2.yaml", "contracts/orders/3.yaml", CHECKER).status == "breaking"


def test_links_are_followed_in_the_commit_too(repo):
    (repo.root / "contracts/orders/latest.yaml").symlink_to("1.yaml")
    (repo.root / "contracts/shared").symlink_to("../elsewhere")
    repo.commit({"elsewhere/1.yaml": orders(1, name="refunds")})
    assert steps("HEAD") == []
    repo.write({"elsewhere/1.yaml": orders(1, WITH_TIP, name="refunds")})
    assert steps("HEAD") == [("refunds", "1", "1", "breaking")]


def test_it_works_from_any_folder(repo, monkeypatch, tmp_path):
    repo.write({FIRST: orders(1, WITH_TIP)})
    (tmp_path / "link").symlink_to(repo.root)
    monkeypatch.chdir(repo.root / "contracts/orders")
    assert steps() == steps(path="..") == steps(path="1.yaml") == steps(path="../..") == [EDITED]
    monkeypatch.chdir(tmp_path)
    assert steps(path="repo/contracts") == steps(path=str(tmp_path / "link/contracts")) == [EDITED]


def test_in_a_whole_repository_other_files_are_ignored(repo):
    others = {"compose.yaml": "name: shop\nversion: '3'\nservices: {}", "package.json": '{"name": "x", "version": "1"}'}
    repo.commit({FIRST: None, "billing/orders.yaml": orders(1), ".gitignore": "build/", **others})
    shutil.rmtree(repo.root / "contracts")
    repo.write({"billing/orders2.yaml": orders(2), "build/copy.yaml": orders(1)})
    assert steps("HEAD") == [("orders", "1", "2", "compatible")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.json", '{"type": "object", "properties": {"id": {"type": "string"}}}'),
        ("s.yaml", "{name: s, version: 1, fields: [{name: id, type: string}]}"),
        ("s.json", '{\n\t"name": "s",\n\t"version": 1,\n\t"fields": [{"name": "id", "type": "string"}]\n}'),
    ],
    ids=["schema", "flow", "tabs"],
)
def test_in_a_whole_repository_a_contract_is_found_however_it_is_laid_out(repo, name, text):
    repo.commit({name: text, "api.yaml": "openapi: 3.0.0\ncomponents: {a: {properties: {}}}"})
    repo.write({name: text.replace("string", "integer")})
    assert steps("HEAD", ".") == [("s", "1", "1", "breaking")]


@pytest.mark.parametrize("folder", ["contracts/refunds/", ""])
def test_a_named_file_is_checked_against_the_versions_beside_it(repo, folder):
    repo.commit({f"{folder}1.yaml": orders(1, WITH_TIP, name="refunds")})
    repo.write({f"{folder}2.yaml": orders(2, name="refunds"), f"{folder}other.yaml": orders(1, name="other")})
    assert steps("HEAD", f"{folder}2.yaml") == [("refunds", "1", "2", "breaking")]


def test_with_no_path_a_contract_outside_the_usual_folder_is_checked_too(repo):
    repo.commit({"billing/1.yaml": orders(1, WITH_TIP, name="refunds")})
    repo.write(
        {"billing/2.yaml": orders(2, name="refunds"), "tests/copy.yaml": orders(1), "tests/bad.yaml": "fields: ["}
    )
    assert steps("HEAD") == [("refunds", "1", "2", "breaking")]
    repo.commit()
    assert steps("HEAD~") == [("refunds", "1", "2", "breaking")]
    assert steps("HEAD~", "contracts") == []


def test_a_file_that_was_broken_can_be_fixed(repo):
    repo.commit({"contracts/orders/2.yaml": orders(2, "{name: id, type: strnig}")})
    with pytest.raises(ContractError, match="strnig"):
        steps()
    repo.write({"contracts/orders/2.yaml": orders(2)})
    assert steps("HEAD") == [("orders", "1", "2", "review")]
    assert "strnig" in check_against("HEAD", None, CHECKER).notes[0]


def test_the_first_commit_has_an_empty_base(tmp_path):
    Repo(tmp_path).write({FIRST: orders(1)})
    assert steps("HEAD", str(tmp_path / "contracts")) == [("orders", None, "1", "compatible")]


def test_two_files_with_one_version_are_refused(repo):
    repo.write({"contracts/orders/2.yaml": orders(1, WITH_TIP)})
    with pytest.raises(ContractError, match="is also in"):
        steps()


def test_a_mistyped_path_does_not_pass(repo):
    with pytest.raises(UsageError, match="no contract here"):
        steps(path="contracst")


@pytest.mark.parametrize("ref", ["nope", "", "--output=made", "main; touch made", "$(touch made)", "main:contracts"])
def test_an_unknown_ref_is_named_and_stays_text(repo, ref):
    with pytest.raises(UsageError, match="no branch, tag or commit"):
        steps(ref)
    assert repo.git("status", "--short") == ""


@pytest.mark.parametrize(
    ("options", "ref", "hint"),
    [
        (["--depth=1"], "origin/main", "fetch-depth: 0"),
        (["--depth=1", "--no-single-branch"], "origin/main", "fetch-depth: 0"),
        ([], "main", "Did you mean 'origin/main'"),
    ],
)
def test_a_clone_that_lacks_the_base_says_how_to_get_it(repo, tmp_path, options, ref, hint):
    repo.commit()
    repo.git("clone", "--quiet", *options, repo.root.as_uri(), tmp_path / "clone")
    with pytest.raises(UsageError, match=hint):
        steps(ref, str(tmp_path / "clone/contracts"))


def test_without_a_repository_or_git_it_says_so(repo, monkeypatch, tmp_path):
    (tmp_path / "plain").mkdir()
    with pytest.raises(UsageError, match="name two files"):
        steps(path=str(tmp_path / "plain"))
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UsageError, match="not installed"):
        steps()


def test_our_own_contracts_pass_against_their_first_commit():
    log = subprocess.run(("git", "log", "--format=%H", "--", "contracts"), cwd=ROOT, capture_output=True, text=True)
    if not (commits := log.stdout.split()):
        pytest.skip("for want of the git history: run the tests in a clone")
    assert (
        check_against(commits[-1], str(CONTRACTS), RevisionChecker(strict=False, now=present(None))).status
        == "compatible"
    )
