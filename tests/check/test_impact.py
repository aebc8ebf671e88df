"""Who a revision affects, through `reads`, SQL files and `upstream`."""

import pytest

from tests.support.revisions import NOW, Repo, findings_of, orders
from validator import compare, load_contract
from validator.check import RevisionChecker
from validator.check.check import check_against, check_files
from validator.clock import present
from validator.errors import UsageError
from validator.lineage import consumers
from validator.lineage.consumers import resolved_reads

CHECKER = RevisionChecker(strict=False, now=present(NOW))
ID, TIP = "{name: id, type: string}", "{name: tip, type: integer}"
DUE = "{name: tip, type: integer, deprecated: {remove_after: 2026-01-31}}"
OLD, NEW = "contracts/orders/1.yaml", "contracts/orders/2.yaml"
BY_SQL = "consumers: [{name: report, owner: finance, sql: report.sql}]"
SQL = "contracts/orders/report.sql"


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Repo(tmp_path)


def checked():
    [revision] = check_files(OLD, NEW, CHECKER).revisions
    return revision


def names(revision):
    return [(it.asset.name, it.certain) for it in revision.impact.affected]


def test_only_those_who_read_a_changed_field_are_affected(repo):
    more = "consumers: [{name: tips, reads: [tip]}, {name: ids, reads: [id]}, {name: idle, reads: []}, anything]"
    repo.write(
        {OLD: orders(1, f"{ID}, {TIP}", more), NEW: orders(2, f"{ID}, {TIP.replace('integer', 'string')}", more)}
    )
    assert names(checked()) == [("anything", True), ("tips", True)]
    repo.write({OLD: orders(1, ID, "consumers: [anything]"), NEW: orders(2, f"{ID}, {TIP}", "consumers: [anything]")})
    assert names(checked()) == []


def test_a_change_to_the_whole_contract_reaches_every_reader(repo):
    old, new = (orders(number, more=f"grain: {grain}\n{BY_SQL}") for number, grain in ((1, "Order"), (2, "Line")))
    repo.write({OLD: old, NEW: new, SQL: "select count(*) from orders"})
    assert names(checked()) == [("report", True)]


@pytest.mark.parametrize(
    ("sql", "status", "affected"),
    [
        ("select id from orders", "compatible", []),
        ("\ufeffselect id\r\nfrom orders", "compatible", []),
        ("select id from orders where tip > 0", "breaking", [("report", True)]),
        ("select id from", "breaking", [("report", False)]),
        (None, "breaking", [("report", False)]),
    ],
)
def test_a_deprecation_completes_only_once_the_sql_is_known_not_to_read_it(repo, sql, status, affected):
    repo.write({OLD: orders(1, f"{ID}, {DUE}", BY_SQL), NEW: orders(2, ID, BY_SQL)} | ({SQL: sql} if sql else {}))
    assert (checked().status, names(checked())) == (status, affected)
    assert compare(load_contract(OLD), load_contract(NEW), now=NOW).status == status


def test_the_sql_of_the_base_counts_too(repo):
    repo.commit({OLD: orders(1, f"{ID}, {DUE}", BY_SQL), SQL: "select tip from orders"})
    repo.write({NEW: orders(2, ID, BY_SQL), SQL: "select id from orders"})
    assert check_against("main", None, CHECKER).status == "breaking"


def test_a_registered_version_keeps_what_its_consumers_read(repo):
    repo.write({OLD: orders(1, f"{ID}, {DUE}", BY_SQL), NEW: orders(2, ID), SQL: "select tip from orders"})
    old, new = load_contract(OLD), load_contract(NEW)
    assert resolved_reads(old) == {"report": ("tip",)}
    repo.write({SQL: None})
    assert resolved_reads(old) == {"report": ("",)}
    for reads, status in ((["tip"], "breaking"), (["id"], "compatible"), ([""], "breaking")):
        checker = RevisionChecker(False, present(NOW), stored_reads={("orders", old.number): {"report": reads}})
        assert ("field_removed", "tip", status) in findings_of(checker.check_pair(old, new))


def test_a_deprecated_field_shows_who_still_reads_it(repo):
    repo.write({OLD: orders(1, f"{ID}, {DUE}", BY_SQL), NEW: orders(2, f"{ID}, {DUE}", BY_SQL)})
    for sql, readers in (("select tip from orders", ("report",)), ("select id from orders", ())):
        repo.write({SQL: sql})
        assert checked().impact.deprecated == {"tip": readers}


def test_a_consumer_that_this_version_moves_no_longer_reads_it(repo):
    old, new = (f"consumers: [{{name: crm, reads: [{field}]}}]" for field in ("tip", "id"))
    repo.write({OLD: orders(1, f"{ID}, {DUE}", old), NEW: orders(2, f"{ID}, {DUE}", new)})
    assert checked().impact.deprecated == {"tip": ()}


def test_a_contracts_own_checks_are_orphaned_unless_rewritten(repo):
    query = "{type: custom_sql, name: sane, query: 'select max(tip) < 9 as passed from orders'}"
    old = f"quality: [{{type: completeness, name: full, column: tip}}, {query}]\n"
    old += "rules: [{name: r, check: event.tip > 0}]"
    new = f"quality: [{query}]\nrules: [{{name: r, check: event.id != ''}}]"
    repo.write({OLD: orders(1, f"{ID}, {TIP}", old), NEW: orders(2, ID, new)})
    assert {(it.kind, it.name) for it in checked().impact.orphans} == {("check", "full"), ("check", "sane")}


def test_without_sqlglot_the_extra_is_named(repo, monkeypatch):
    repo.write({OLD: orders(1, more=BY_SQL), NEW: orders(2, more=BY_SQL)})
    monkeypatch.setattr(consumers, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"kafka-contract-validator\[lineage\]"):
        checked()


class TestUpstream:
    @pytest.mark.parametrize(
        ("offered", "status"),
        [
            (TIP, "compatible"),
            (TIP.replace("integer", "number"), "compatible"),
            (TIP.replace("integer", "string"), "breaking"),
            (ID, "breaking"),
        ],
    )
    def test_it_must_offer_each_field_with_a_type_that_fits(self, repo, offered, status):
        own, more = "{name: tip, type: number}", "upstream: {contract: baskets, fields: [tip]}"
        repo.commit({"contracts/baskets/1.yaml": orders(1, TIP, name="baskets")})
        repo.commit({"contracts/baskets/2.yaml": orders(2, offered, name="baskets")})
        repo.write({OLD: orders(1, own, more), NEW: orders(2, own, more)})
        assert findings_of(checked()) == ([("upstream_broken", "tip", "breaking")] if status == "breaking" else [])
        for path in (None, "contracts/orders"):
            assert [it.status for it in check_against("main", path, CHECKER).revisions] == [status, status]

    def test_one_that_is_not_found_is_said_to_be_unchecked(self, repo):
        repo.write({OLD: orders(1), NEW: orders(2, more="upstream: baskets")})
        assert "not checked" in checked().notes[0]

    def test_a_change_lists_the_contracts_that_rely_on_the_field(self, repo):
        for name, version, fields in (("tips", 1, "tip"), ("ids", 1, "tip"), ("ids", 2, "id")):
            more = f"owner: growth\nupstream: {{contract: orders, fields: [{fields}]}}"
            repo.write({f"contracts/{name}/{version}.yaml": orders(version, more=more, name=name)})
        repo.commit({OLD: orders(1, f"{ID}, {DUE}")})
        repo.write({NEW: orders(2, ID)})
        for revision in (checked(), *check_against("main", None, CHECKER).revisions):
            [affected] = revision.impact.affected
            assert (affected.asset.name, affected.asset.owner, revision.status) == ("tips", "growth", "breaking")
