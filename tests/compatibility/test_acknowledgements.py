import json

import pytest

from tests.support.revisions import field, revise, version

TEXT = "type: string"
ID_ONLY = "fields: [{name: id, type: string, required: true}]\n"
REMOVAL = "acknowledge: [{change: field_removed, field: a, reason: Agreed}]"


def pasted(report, reason="Agreed", approver="finance"):
    entries = ", ".join(finding.entry for finding in report.findings if finding.entry)
    return f"\nacknowledge: [{entries}]".replace("WHY", reason).replace("WHO", approver)


@pytest.mark.parametrize(("to", "status"), [(2, "compatible"), ("3.1", "compatible"), ("1.1", "breaking")])
def test_a_break_takes_an_entry_and_a_major_version(to, status):
    report = revise(field(TEXT), ID_ONLY + REMOVAL, to=to)
    [finding] = report.findings
    assert (report.status, finding.status, finding.acknowledged) == (status, "breaking", status == "compatible")
    assert ("major version, 2" in finding.message) == (status == "breaking")


def test_a_review_takes_the_entry_alone():
    entry = "acknowledge: [{change: pii_removed, field: a, reason: It is a hash}]"
    assert revise(field(f"{TEXT}, pii: true"), field(TEXT, entry), to="1.0.1").status == "compatible"


@pytest.mark.parametrize(
    ("reason", "approver", "status"),
    [("Agreed", "finance", "compatible"), ("Agreed", "WHO", "breaking"), ("WHY", "finance", "breaking")],
)
def test_a_high_finding_takes_an_approver_and_placeholders_do_not_count(reason, approver, status):
    old, new = field(TEXT, "grain: An order"), field(TEXT, "grain: A line")
    assert revise(old, new + pasted(revise(old, new), reason, approver)).status == status
    unapproved = revise(old, new + "\nacknowledge: [{change: grain_changed, reason: Agreed}]")
    assert (unapproved.status, "approved_by" in unapproved.findings[0].message) == ("breaking", True)


@pytest.mark.parametrize("name", ["null", "a, b: {c}", "#1", "größe", 'it\'s "x"', "010", " a", "line\nbreak", "😀"])
def test_the_printed_entry_works_whatever_the_field_is_called(name):
    old = ID_ONLY.replace("}]", f"}}, {{name: {json.dumps(name, ensure_ascii=False)}, type: string}}]")
    assert revise(old, ID_ONLY + pasted(revise(old, ID_ONLY))).status == "compatible"


@pytest.mark.parametrize(
    ("subjects", "signed"),
    [(["y"], [False, True]), ([""], [True, False]), (["", "x"], [True, True]), (["", ""], [True, True])],
)
def test_one_entry_signs_off_one_finding(subjects, signed):
    entries = json.dumps([{"change": "consumer_removed", "field": it, "reason": "Gone"} for it in subjects])
    report = revise(ID_ONLY + "consumers: [x, y]", f"{ID_ONLY}acknowledge: {entries}")
    assert [finding.acknowledged for finding in sorted(report.findings, key=lambda it: it.name)] == signed


def test_only_the_new_versions_entries_count():
    assert revise(field(TEXT, REMOVAL), ID_ONLY).status == "breaking"


@pytest.mark.parametrize(
    ("entries", "status"),
    [
        (["reason: Ids are short, approved_by: finance"], "breaking"),
        (["reason: ids  are short., approved_by: finance"], "breaking"),
        (["reason: Ids are short, approved_by: growth"], "breaking"),
        (["reason: Ids are short, approved_by: finance"] * 2, "breaking"),
        (["reason: Ids are now codes, approved_by: finance"], "compatible"),
        (["reason: Ids are short, approved_by: finance", "reason: Now codes, approved_by: finance"], "compatible"),
    ],
)
def test_an_entry_carried_over_from_the_old_version_signs_off_nothing(entries, status):
    def keyed(number, length, entries):
        listed = ", ".join(f"{{change: constraint_tightened, field: a, {entry}}}" for entry in entries)
        keys = f"{TEXT}, constraints: {{max_length: {length}}}"
        return version(number, field(keys, f"primary_key: a\nacknowledge: [{listed}]"))

    report = revise(keyed(2, 40, ["reason: Ids are short, approved_by: finance"]), keyed(3, 4, entries))
    assert report.status == status
    assert any("carried over from version 2" in note for note in report.notes) == ("short" in entries[0])


@pytest.mark.parametrize(("change", "hint"), [("type_changed", "Remove it."), ("field_remove", "'field_removed'?")])
def test_an_entry_that_fits_nothing_is_noted(change, hint):
    report = revise(field(TEXT), ID_ONLY + REMOVAL.replace("field_removed", change))
    assert report.status == "breaking"
    assert report.notes[0].endswith(hint)


def test_an_edit_cannot_be_signed_off():
    assert revise(ID_ONLY, ID_ONLY + "acknowledge: [{change: version_edited, reason: No}]", to=1).status == "breaking"


def test_a_change_that_the_proof_never_reached_needs_an_entry_of_its_own(monkeypatch):
    monkeypatch.setattr("validator.compatibility.prover.proof.MAX_GAPS", 1)
    old, new = (
        f"fields: [{', '.join(f'{{name: {name}, {TEXT}{more}}}' for name in 'abc')}]"
        for more in ("", ", constraints: {max_length: 3}")
    )
    statuses = {finding.field: finding.status for finding in revise(old, new).findings if finding.field}
    assert statuses == {"a": "breaking", "b": "review", "c": "review"}
