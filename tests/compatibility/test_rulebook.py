"""Each rule has a before and an after, and the manual lists what the code holds."""

import re
from dataclasses import replace

import pytest

from tests.support.odcs import document, loaded
from tests.support.paths import ROOT
from tests.support.revisions import NOW, avro, field, findings_of, json_schema, proto, revise, version
from validator.check import RevisionChecker
from validator.clock import present
from validator.compatibility.rulebook import RULEBOOK, ChangeId

TEXT, COUNT = "type: string", "type: integer"
OK, REVIEW, BREAKING = "compatible", "review", "breaking"
ID_ONLY = "fields: [{name: id, type: string, required: true}]"
READS_ID = "consumers: [{name: c, reads: [id]}]"
A, B = ({"name": name, "type": "int"} for name in "ab")


def top(more):
    return field(COUNT, more)


def rule(check="event.a > 0", more=""):
    return top(f"rules: [{{name: r, check: '{check}', {more}}}]")


def completeness(more=""):
    return top(f"quality: [{{type: completeness, column: a, {more}}}]")


def consumer(more):
    return top(f"consumers: [{{name: c, {more}}}]")


def limits(constraints, kind=COUNT):
    return field(f"{kind}, constraints: {{{constraints}}}")


def enum(values):
    return field(f"{TEXT}, allowed_values: [{values}]")


def until(day):
    return field(f"{TEXT}, deprecated: {{remove_after: {day}}}")


def schemas(old, new):
    return lambda: revise(json_schema(1, old), json_schema(2, new))


def records(old, new, **options):
    return lambda: revise(avro(1, *old, **options), avro(2, *new, **options))


def messages(old, new):
    return lambda: revise(proto(1, old), proto(2, new))


def zones(old, new):
    def table(number, options):
        column = f"{{name: a, logicalType: timestamp, logicalTypeOptions: {{{options}}}}}"
        return loaded(document(column).replace("1.0.0", f"{number}.0.0"))

    return lambda: revise(table(1, old), table(2, new))


def colours(values):
    return f"enum Colour {{ NONE = 0; {values} }} Colour a = 1;"


def folder(before, after):
    def check():
        sides = ({it.number: it for it in (version(n, ID_ONLY) for n in side)} for side in (before, after))
        [revision] = RevisionChecker(strict=False, now=present(NOW)).check_versions(*sides)
        return revision

    return check


# (id, before, after, field, status), or with a function that gives the report in place of before and after.
CASES = [
    ("field_added", ID_ONLY, field(TEXT), "a", OK),
    ("field_added", ID_ONLY, field(f"{TEXT}, required: true"), "a", BREAKING),
    ("field_removed", field(TEXT), ID_ONLY, "a", BREAKING),
    ("type_changed", field(COUNT), field("type: number"), "a", BREAKING),
    ("type_changed", field("type: array, items: string"), field("type: array, items: integer"), "a[]", BREAKING),
    ("required_added", field(TEXT), field(f"{TEXT}, required: true"), "a", BREAKING),
    ("required_removed", field(f"{TEXT}, required: true"), field(TEXT), "a", REVIEW),
    ("required_removed", field(f"{TEXT}, required: true", READS_ID), field(TEXT, READS_ID), "a", OK),
    ("nullable_added", field(f"{TEXT}, nullable: false"), field(TEXT), "a", REVIEW),
    ("nullable_added", field(f"{TEXT}, nullable: false", READS_ID), field(TEXT, READS_ID), "a", OK),
    ("nullable_removed", field(TEXT), field(f"{TEXT}, nullable: false"), "a", BREAKING),
    ("enum_added", field(TEXT), enum("x"), "a", BREAKING),
    ("enum_removed", enum("x"), field(TEXT), "a", REVIEW),
    ("enum_value_added", enum("x"), enum("x, y"), "a", REVIEW),
    ("enum_value_removed", enum("x, y"), enum("x"), "a", BREAKING),
    ("constraint_tightened", limits("minimum: 0"), limits("minimum: 1"), "a", BREAKING),
    ("constraint_tightened", limits("maximum: 9"), limits("maximum: 8"), "a", BREAKING),
    ("constraint_tightened", field(TEXT), limits("max_length: 8", f"{TEXT}, severity: error"), "a", BREAKING),
    ("constraint_loosened", limits("maximum: 8"), limits("maximum: 9"), "a", OK),
    ("constraint_loosened", limits("minimum: 0"), field(COUNT), "a", OK),
    ("constraint_changed", limits("multiple_of: 4"), limits("multiple_of: 2"), "a", OK),
    ("constraint_changed", limits("multiple_of: 2"), limits("multiple_of: 4"), "a", BREAKING),
    ("additional_fields_rejected", top(""), top("additional_fields: reject"), "", REVIEW),
    ("additional_fields_changed", top("additional_fields: reject"), top(""), "", OK),
    ("schema_narrowed", schemas({"not": {"const": 1}}, {"not": {"enum": [1, 2]}}), None, "", BREAKING),
    ("schema_widened", schemas({"not": {"enum": [1, 2]}}, {"not": {"const": 1}}), None, "", OK),
    (
        "schema_changed",
        schemas({"not": {"pattern": r"^(a+)b\1$"}}, {"not": {"pattern": r"^(aa*)b\1$"}}),
        None,
        "",
        REVIEW,
    ),
    (
        "history_broken",
        lambda: revise(
            version(2, field(COUNT, "compatibility: backward_transitive")),
            version(3, field(COUNT, "compatibility: backward_transitive")),
            history=[version(1, field(TEXT))],
        ),
        None,
        "a",
        BREAKING,
    ),
    ("field_renamed", lambda: revise(proto(1, "string a = 1;"), proto(2, "string b = 1;")), None, "a", BREAKING),
    ("scale_changed", limits("scale: 2", "type: decimal"), limits("scale: 3", "type: decimal"), "a", BREAKING),
    ("encoding_changed", field("type: decimal"), field("type: decimal, encoding: string"), "a", BREAKING),
    ("unit_added", field(COUNT), field(f"{COUNT}, unit: cents"), "a", OK),
    ("unit_removed", field(f"{COUNT}, unit: cents"), field(COUNT), "a", REVIEW),
    ("unit_changed", field(f"{COUNT}, unit: cents"), field(f"{COUNT}, unit: dollars"), "a", BREAKING),
    ("timezone_changed", zones("defaultTimezone: UTC", "defaultTimezone: Europe/Oslo"), None, "a", BREAKING),
    ("timezone_changed", zones("timezone: false", "timezone: false, defaultTimezone: Asia/Tokyo"), None, "a", BREAKING),
    ("masking_changed", field(TEXT), field(f"{TEXT}, pii: false"), "a", OK),
    ("pii_added", field(TEXT), field(f"{TEXT}, pii: true"), "a", OK),
    ("pii_removed", field(f"{TEXT}, pii: true"), field(TEXT), "a", REVIEW),
    ("deprecation_added", field(TEXT), until("2027-01-01"), "a", OK),
    ("deprecation_removed", until("2027-01-01"), field(TEXT), "a", OK),
    ("deprecation_shortened", until("2027-01-01"), until("2026-12-01"), "a", REVIEW),
    ("deprecation_changed", until("2027-01-01"), until("2027-02-01"), "a", OK),
    ("description_changed", field(TEXT), field(f"{TEXT}, description: New"), "a", OK),
    ("description_changed", top("description: Old"), top("description: New"), "", OK),
    ("grain_added", top(""), top("grain: An order"), "", OK),
    ("grain_removed", top("grain: An order"), top(""), "", REVIEW),
    ("grain_changed", top("grain: An order"), top("grain: An order line"), "", BREAKING),
    ("primary_key_added", top(""), top("primary_key: id"), "", REVIEW),
    ("primary_key_removed", top("primary_key: id"), top(""), "", BREAKING),
    (
        "primary_key_changed",
        field(f"{TEXT}, required: true", "primary_key: id"),
        field(TEXT, "primary_key: [id, a]"),
        "",
        BREAKING,
    ),
    (
        "format_changed",
        lambda: revise(ID_ONLY, avro(2, {"name": "id", "type": "string"}, framing="none")),
        None,
        "",
        BREAKING,
    ),
    ("framing_changed", top(""), top("framing: confluent"), "", BREAKING),
    ("envelope_changed", top(""), top("envelope: connect"), "", BREAKING),
    ("layout_changed", records([A, B], [B, A], framing="none"), None, "", BREAKING),
    ("default_changed", records([A | {"default": 0}], [A | {"default": 1}]), None, "a", REVIEW),
    ("type_changed", records([A], [A | {"type": "long"}]), None, "a", BREAKING),
    ("namespace_changed", lambda: revise(avro(1, A), avro(2, A, namespace="shop")), None, "", OK),
    ("type_renamed", messages("message X {} X a = 1;", "message Y {} Y a = 1;"), None, "a", OK),
    ("field_renumbered", messages("int32 a = 1;", "int32 a = 2; reserved 1;"), None, "a", BREAKING),
    ("enum_value_renamed", messages(colours("RED = 1;"), colours("ROSE = 1;")), None, "a", BREAKING),
    (
        "enum_value_renumbered",
        messages(colours("RED = 1; TAN = 2;"), colours("RED = 2; TAN = 1;")),
        None,
        "a",
        BREAKING,
    ),
    ("number_reused", messages(colours("RED = 1; reserved 2;"), colours("RED = 1; TAN = 2;")), None, "a", BREAKING),
    ("number_freed", messages("int32 a = 1; reserved 2;", "int32 a = 1;"), None, "", REVIEW),
    ("oneof_changed", messages("optional int32 a = 1;", "oneof x { int32 a = 1; }"), None, "a", REVIEW),
    ("presence_changed", messages("int32 a = 1;", "optional int32 a = 1;"), None, "a", REVIEW),
    ("rule_added", top(""), rule(), "", BREAKING),
    ("rule_added", top(""), rule(more="severity: warning"), "", OK),
    ("rule_removed", rule(), top(""), "", REVIEW),
    ("rule_renamed", rule(), rule("( event.a>0 )").replace("name: r,", "name: s,"), "", OK),
    ("rule_changed", rule(), rule("event.a > 1"), "", BREAKING),
    ("check_added", top(""), completeness(), "a", OK),
    ("check_enforced", top(""), top("quality: [{type: uniqueness, column: a}]"), "a", REVIEW),
    ("check_removed", completeness(), top(""), "a", REVIEW),
    ("check_renamed", completeness("name: x"), completeness("name: y"), "a", OK),
    ("check_tightened", completeness("threshold: 0.9"), completeness("threshold: 0.95"), "a", OK),
    ("check_changed", completeness("threshold: 0.95"), completeness("threshold: 0.9"), "a", REVIEW),
    ("severity_raised", rule(more="severity: warning"), rule(), "", BREAKING),
    ("severity_raised", limits("minimum: 0", f"{COUNT}, severity: warning"), limits("minimum: 0"), "a", BREAKING),
    ("severity_raised", completeness("severity: info"), completeness(), "a", OK),
    ("severity_lowered", rule(), rule(more="severity: warning"), "", REVIEW),
    ("severity_lowered", limits("minimum: 0"), limits("minimum: 0", f"{COUNT}, severity: warning"), "a", REVIEW),
    ("schedule_removed", completeness() + "\nschedule: {cron: '0 5 * * *'}", completeness(), "", REVIEW),
    ("schedule_changed", completeness(), completeness() + "\nschedule: {cron: '0 5 * * *'}", "", OK),
    ("owner_added", top(""), top("owner: a"), "", OK),
    ("owner_changed", top("owner: a"), top("owner: b"), "", REVIEW),
    ("consumer_added", top(""), consumer(""), "", OK),
    ("consumer_removed", consumer(""), top(""), "", REVIEW),
    ("consumer_narrowed", consumer(""), consumer("reads: [id]"), "", REVIEW),
    ("consumer_narrowed", consumer("sql: [a.sql, b.sql]"), consumer("sql: a.sql"), "", REVIEW),
    ("consumer_changed", consumer("owner: a"), consumer("owner: b"), "", OK),
    ("consumer_changed", consumer("reads: [id]"), consumer(""), "", OK),
    ("read_added", consumer("reads: [id]"), consumer("reads: [id, a]"), "a", OK),
    ("read_removed", consumer("reads: [id, a]"), consumer("reads: [id]"), "a", REVIEW),
    ("upstream_added", top(""), top("upstream: baskets"), "", OK),
    ("upstream_removed", top("upstream: baskets"), top(""), "", REVIEW),
    ("upstream_changed", top("upstream: baskets"), top("upstream: {contract: baskets, fields: [x]}"), "", OK),
    ("compatibility_changed", top(""), top("compatibility: none"), "", REVIEW),
    ("effective_from_changed", top(""), top("effective_from: 2027-01-01"), "", OK),
    (
        "min_version_raised",
        lambda: revise(ID_ONLY, replace(new := version(2, ID_ONLY), min_version=new.number)),
        None,
        "",
        BREAKING,
    ),
    (
        "min_version_lowered",
        lambda: revise(replace(old := version(2, ID_ONLY), min_version=old.number), ID_ONLY, to=3),
        None,
        "",
        REVIEW,
    ),
    ("version_edited", lambda: revise(top(""), top("x-note: new"), to="1.0"), None, "", BREAKING),
    ("version_lowered", lambda: revise(version("1.10", ID_ONLY), ID_ONLY, to="1.9"), None, "", BREAKING),
    ("version_removed", folder([1, 2], [2]), None, "", BREAKING),
    ("version_inserted", folder([1, 3], [1, 2, 3]), None, "", BREAKING),
    ("contract_added", folder([], [1]), None, "", OK),
    ("contract_removed", folder([1, 2], []), None, "", BREAKING),
    ("contract_renamed", lambda: revise(ID_ONLY, replace(version(2, ID_ONLY), name="other")), None, "", BREAKING),
]
ALONGSIDE = {
    "number_reused": [("enum_value_added", "a", REVIEW)],
    "enum_value_renamed": [("enum_value_added", "a", REVIEW), ("enum_value_removed", "a", OK)],
}


@pytest.mark.parametrize(("change", "old", "new", "path", "status"), CASES, ids=[case[0] for case in CASES])
def test_a_change_gives_its_finding_and_no_other(change, old, new, path, status):
    report = old() if callable(old) else revise(old, new)
    assert findings_of(report) == [(change, path, status), *ALONGSIDE.get(change, ())]
    assert report.status == status
    finding = report.findings[0]
    assert bool(finding.advice) == (status != OK)


def test_another_name_for_utc_is_no_change():
    assert findings_of(zones("defaultTimezone: UTC", "defaultTimezone: Etc/UTC")()) == []


def test_every_id_has_a_classification_and_a_case():
    assert list(RULEBOOK) == list(ChangeId)
    # These take more than a pair of contracts, and are tested with `check`.
    elsewhere = "upstream_broken traffic_quarantined policy_violated"
    elsewhere += " consumer_path_broken retired_version_removed no_version_in_effect base_unreadable"
    elsewhere += " expression_changed table_added table_removed table_renamed rows_changed grain_may_change"
    elsewhere += " upgrade_added upgrade_invalid upgrade_fails upgrade_repeated"
    assert set(ChangeId) - {case[0] for case in CASES} == set(elsewhere.split())


def test_the_manual_lists_every_rule_as_the_code_has_it():
    rows = re.findall(r"^\| `(\w+)` \| `(\w+)` \| (.*)", (ROOT / "docs/reference/codes.md").read_text(), re.MULTILINE)
    listed = {change: (status, severity) for status, severity, ids in rows for change in re.findall(r"`(\w+)`", ids)}
    assert listed == {change: (row.status, row.severity) for change, row in RULEBOOK.items()}
