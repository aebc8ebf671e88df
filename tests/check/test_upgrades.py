"""What `check` says of a version's `upgrade`."""

import json

import pytest

from tests.support.gates import write_contracts
from tests.support.revisions import avro, proto, revise, run_check, version

ONE = """
fields:
  - {name: cents, type: integer, required: true, constraints: {minimum: 0}}
  - {name: email, type: string, pii: true}
"""
TWO = ONE.replace("cents, type: integer", "total, type: decimal")
UPGRADE = "upgrade: {set: {total: decimal(event.cents) / 100}, drop: [cents]}\n"


def of_upgrade(report):
    return [it for it in report.findings if it.change.startswith("upgrade")]


def test_an_upgrade_that_works_is_compatible():
    (finding,) = of_upgrade(revise(ONE, TWO + UPGRADE))
    assert (finding.change, finding.status) == ("upgrade_added", "compatible")
    assert "passes on" in finding.message


COPY = "upgrade: {set: {total: event.cents}, drop: [cents]}"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            avro(1, {"name": "cents", "type": "long"}, framing="none"),
            avro(2, {"name": "total", "type": "long"}, framing="none", more=COPY.replace("cents}", "cents * 2}")),
        ),
        (proto(1, "int64 cents = 1;"), proto(2, "int32 total = 2;", COPY)),
        (version(1, ONE.replace(", constraints: {minimum: 0}", "")), version(2, TWO + UPGRADE)),
        (version(1, ONE.replace("required: true, ", "")), version(2, TWO + UPGRADE)),
    ],
    ids=["overflow", "narrower type", "negative", "absent"],
)
def test_an_event_that_cannot_be_upgraded_is_shown(old, new):
    (finding,) = of_upgrade(revise(old, new))
    assert (finding.change, finding.status) == ("upgrade_fails", "breaking")
    cents = json.loads(finding.evidence[0].counterexample).get("cents")
    assert cents is None or not 0 <= cents < 2**31


def test_a_failure_can_be_signed_off():
    entry = "acknowledge: [{change: upgrade_fails, field: total, reason: refunds have their own topic}]"
    (finding,) = of_upgrade(revise(ONE.replace(", constraints: {minimum: 0}", ""), TWO + UPGRADE + entry))
    assert finding.acknowledged


def test_an_upgrade_is_type_checked_against_the_old_version():
    (finding,) = of_upgrade(revise(ONE, TWO + UPGRADE.replace("event.cents", "event.cent")))
    assert (finding.change, finding.status, finding.entry) == ("upgrade_invalid", "breaking", None)
    assert "Did you mean 'cents'?" in finding.message


def test_an_upgrade_that_was_copied_with_the_file_needs_review():
    body = TWO + "upgrade: {set: {total: event.total / 100}}"
    assert ("upgrade_repeated", "review") in [(it.change, it.status) for it in of_upgrade(revise(body, body))]


@pytest.mark.parametrize(
    "body",
    [
        "fields: [{name: NAME, type: string}]",
        "fields: [{name: at, type: object, fields: [{name: NAME, type: string}]}]",
        "fields: [{name: items, type: array, items: {type: object, fields: [{name: NAME, type: string}]}}]",
        "fields: [{name: my-NAME, type: string}]",
    ],
)
def test_the_block_that_is_suggested_for_a_rename_works(body):
    old, new = body.replace("NAME", "coupon"), body.replace("NAME", "coupon_code")
    (block,) = (note.partition("add: ")[2] for note in revise(old, new).notes if "upgrade:" in note)
    assert [it.change for it in of_upgrade(revise(old, f"{new}\n{block}"))] == ["upgrade_added"]


def test_traffic_is_upgraded_and_a_failing_record_is_shown_masked(tmp_path):
    rule = "rules: [{name: odd, check: event.total != 77.77}]\n"
    folder = write_contracts(tmp_path / "counts", ONE, TWO + UPGRADE + rule)
    (tmp_path / "recent.jsonl").write_text('{"cents": 5}\n{"cents": 7777, "email": "ann@example.com"}\n')

    run = run_check(
        str(folder / "1.yaml"), str(folder / "2.yaml"), "--traffic", str(tmp_path / "recent.jsonl"), "--format", "json"
    )

    (revision,) = json.loads(run.stdout)["contracts"]
    (finding,) = (it for it in revision["findings"] if it["change"] == "upgrade_fails")
    assert json.loads(finding["evidence"][0]["counterexample"]) == {"cents": 7777, "email": "***"}
    assert (revision["traffic"]["total"], revision["traffic"]["newly_quarantined"]) == (2, 1)
    assert "ann@" not in run.stdout


def test_one_entry_is_printed_for_a_field_that_fails_on_generated_and_real_events(tmp_path):
    folder = write_contracts(tmp_path / "counts", ONE, TWO.replace("minimum: 0", "minimum: 1") + UPGRADE)
    (tmp_path / "recent.jsonl").write_text('{"cents": 5}\n')

    run = run_check(str(folder / "1.yaml"), str(folder / "2.yaml"), "--traffic", str(tmp_path / "recent.jsonl"))

    assert (run.stdout.count("[upgrade_fails"), run.stdout.count("change: upgrade_fails")) == (2, 1)
    assert "The upgrade sets it." in run.stdout
