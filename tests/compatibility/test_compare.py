"""What `compare` says of the revisions that people make, in each dialect and mode."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from tests.support.contracts import ORDERS
from tests.support.revisions import avro, field, findings_of, json_schema, proto, revise, version
from validator import Validator, compare, load_contract

TEXT, COUNT = "type: string", "type: integer"
ID_ONLY = "fields: [{name: id, type: string, required: true}]\n"
READER = "consumers: [{name: billing, reads: [a]}]"
MODES = ["backward", "forward", "full", "backward_transitive", "forward_transitive", "full_transitive", "none"]


def directions(report):
    return report.backward.status, report.forward.status


def assert_shown_to_break(old, new, **options):
    report = revise(old, new, **options)
    assert (report.status, report.backward.status) == ("breaking", "incompatible")
    assert Validator(old).validate(report.backward.counterexample).valid
    assert not Validator(new).validate(report.backward.counterexample).valid
    return report


def test_an_optional_field_is_safe_unless_producers_may_already_send_it():
    old, new = version(1, ID_ONLY), version(2, ID_ONLY.replace("}]", "}, {name: tip, type: number}]"))
    report = revise(old, new)
    assert (report.status, report.backward.status) == ("compatible", "compatible")
    assert "only declared fields" in report.notes[0]
    strictly = assert_shown_to_break(old, new, strict=True)
    assert "tip" in json.loads(strictly.backward.counterexample)
    assert findings_of(strictly) == [("field_added", "tip", "breaking")]


def test_the_assumption_names_no_field_when_it_is_about_all_of_them():
    report = revise(ID_ONLY, f"{ID_ONLY}additional_fields: reject")
    assert report.notes == ("This assumes that producers send only declared fields.",)


ADDRESS = {"type": "object", "properties": {"zip": {"type": "string"}}}
SAME = {
    "itself": lambda: (load_contract(ORDERS), load_contract(ORDERS)),
    "fields reordered": lambda: (
        "fields: [{name: a, type: string}, {name: b, type: integer}]",
        "fields: [{name: b, type: integer}, {name: a, type: string}]",
    ),
    "values reordered": lambda: (field(f"{TEXT}, allowed_values: [x, y]"), field(f"{TEXT}, allowed_values: [y, x]")),
    "text wrapped": lambda: (field(TEXT, "grain: One order."), field(TEXT, "grain: |\n  one\n  order")),
    "default spelled out": lambda: (field("type: timestamp"), field("type: timestamp, encoding: rfc3339")),
    "behind a reference": lambda: (
        json_schema(1, {"type": "object", "properties": {"to": ADDRESS}}),
        json_schema(2, {"type": "object", "properties": {"to": {"$ref": "#/$defs/a"}}, "$defs": {"a": ADDRESS}}),
    ),
}


@pytest.mark.parametrize("pair", SAME.values(), ids=SAME)
@pytest.mark.parametrize("strict", [False, True])
def test_another_way_to_say_the_same_is_no_change(pair, strict):
    report = revise(*pair(), strict=strict)
    assert (report.status, directions(report), report.findings) == ("compatible", ("compatible",) * 2, ())


def test_an_overlapping_branch_of_one_of_breaks():
    number, integer = {"type": "number"}, {"type": "integer"}
    assert_shown_to_break(json_schema(1, {"oneOf": [number]}), json_schema(2, {"oneOf": [number, integer]}))


PAIR = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "string"}}}
CONDITION = {"if": {"properties": {"a": {"const": "x"}}, "required": ["a"]}, "then": {"required": ["b"]}}
TIGHTENED = {
    "format": lambda: (version(1, field(TEXT)), version(2, field(f"{TEXT}, constraints: {{format: email}}"))),
    "if and then": lambda: (json_schema(1, PAIR), json_schema(2, PAIR | CONDITION)),
    "rule added": lambda: (
        version(1, field(COUNT)),
        version(2, field(COUNT, "rules: [{name: r, check: event.a < 500}]")),
    ),
    "rule tightened": lambda: (
        version(1, field(COUNT, "rules: [{name: r, check: event.a <= 500}]")),
        version(2, field(COUNT, "rules: [{name: r, check: event.a < 500}]")),
    ),
}


@pytest.mark.parametrize("pair", TIGHTENED.values(), ids=TIGHTENED)
def test_a_new_constraint_breaks_with_an_event_to_show(pair):
    [finding] = assert_shown_to_break(*pair()).findings
    assert finding.evidence[0].counterexample


@pytest.mark.parametrize("looser", [TEXT, f"{TEXT}, required: true, nullable: true"])
@pytest.mark.parametrize(
    ("consumers", "status"),
    [
        (READER, "breaking"),
        ("consumers: [anything]", "breaking"),
        ("consumers: [{name: billing, reads: [id]}]", "compatible"),
    ],
)
def test_a_value_that_may_now_be_missing_breaks_only_those_who_read_it(looser, consumers, status):
    report = revise(field(f"{TEXT}, required: true", consumers), field(looser, consumers))
    assert (report.status, report.backward.status) == (status, "compatible")


def test_reading_a_parent_or_a_child_counts_but_a_longer_name_does_not():
    def body(unit):
        inner = f"{{name: b, type: array, unit: {unit}, items: {{type: object, fields: [{{name: c, {TEXT}}}]}}}}"
        reads = {"parent": "a", "child": "a.b[].c", "namesake": "a.bb"}
        consumers = json.dumps([{"name": name, "reads": [path]} for name, path in reads.items()])
        return field(f"type: object, fields: [{inner}, {{name: bb, {TEXT}}}]", f"consumers: {consumers}")

    [finding] = revise(body("x"), body("y")).findings
    assert (finding.field, finding.readers) == ("a.b", ("parent", "child"))


def test_a_new_enum_value_needs_review():
    report = revise(field(f"{TEXT}, allowed_values: [x]"), field(f"{TEXT}, allowed_values: [x, y]"))
    assert (report.status, directions(report)) == ("review", ("compatible", "incompatible"))


def test_millis_to_micros_breaks_in_any_mode():
    old, new = (field(f"type: timestamp, encoding: epoch_{it}", "compatibility: none") for it in ("millis", "micros"))
    assert findings_of(revise(old, new)) == [("encoding_changed", "a", "breaking")]


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        (
            {"type": "long", "logicalType": "timestamp-millis"},
            {"type": "long", "logicalType": "timestamp-micros"},
            "encoding_changed",
        ),
        (
            {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
            {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 3},
            "scale_changed",
        ),
    ],
)
def test_an_avro_number_that_means_something_else_breaks(before, after, change):
    report = revise(avro(1, {"name": "a", "type": before}), avro(2, {"name": "a", "type": after}))
    assert findings_of(report) == [(change, "a", "breaking")]


@pytest.mark.parametrize("mode", MODES)
def test_a_mode_requires_its_own_directions(mode):
    narrow, wide = (field(f"{COUNT}, constraints: {{maximum: {n}}}", f"compatibility: {mode}") for n in (5, 9))
    assert (revise(wide, narrow).status == "breaking") == mode.startswith(("backward", "full"))
    assert (revise(narrow, wide).status == "breaking") == mode.startswith(("forward", "full"))
    assert revise(wide, f"{ID_ONLY}compatibility: {mode}").status == "breaking"


def test_a_revision_cannot_loosen_its_own_check():
    report = revise(field(TEXT), field(f"{TEXT}, required: true", "compatibility: none"))
    assert findings_of(report) == [("required_added", "a", "breaking"), ("compatibility_changed", "", "review")]


def test_only_the_change_that_breaks_is_blamed():
    def body(a, b):
        return f"fields: [{{name: a, {COUNT}, constraints: {{{a}}}}}, {{name: b, {COUNT}, constraints: {{{b}}}}}]"

    assert findings_of(
        revise(body("minimum: 0, maximum: 5", "maximum: 5"), body("minimum: 1, maximum: 6", "maximum: 4"))
    ) == [
        ("constraint_tightened", "a", "breaking"),
        ("constraint_tightened", "b", "breaking"),
        ("constraint_loosened", "a", "compatible"),
    ]


def test_a_likely_rename_gets_the_overlap_steps():
    report = revise(field(TEXT).replace("name: a,", "name: zip,"), field(TEXT).replace("name: a,", "name: zip_code,"))
    assert findings_of(report) == [("field_removed", "zip", "breaking"), ("field_added", "zip_code", "compatible")]
    assert "add 'zip_code' and send both" in report.findings[0].message


def test_a_closed_object_is_not_blamed_for_the_fields_that_it_rejects():
    more = "compatibility: full\nadditional_fields: reject"
    for old, new, change in ((ID_ONLY, field(TEXT), "field_added"), (field(TEXT), ID_ONLY, "field_removed")):
        report = revise(old + more, new + more)
        assert findings_of(report) == [(change, "a", "breaking")]
        assert "a" in json.loads(report.findings[0].evidence[0].counterexample)


def test_a_nested_object_that_inherits_additional_fields_is_not_listed_again():
    nested = f"type: object, fields: [{{name: b, {TEXT}}}]"
    report = revise(field(nested), field(nested, "additional_fields: reject"), strict=True)
    assert findings_of(report) == [("additional_fields_rejected", "", "breaking")]


@pytest.mark.parametrize(
    ("old", "new", "severity"),
    [
        (ID_ONLY, field(TEXT), "low"),
        (field(TEXT), field(COUNT), "medium"),
        (field(TEXT, "primary_key: a"), field(COUNT, "primary_key: a"), "high"),
        (field(TEXT, "primary_key: a"), field(f"{TEXT}, description: New", "primary_key: a"), "low"),
        (field(TEXT, "primary_key: a\nquality: [{type: uniqueness}]"), field(TEXT, "primary_key: a"), "high"),
        (
            field(COUNT, "primary_key: a\nrules: [{name: r, check: event.a > 0}]"),
            field(COUNT, "primary_key: a"),
            "high",
        ),
        (
            field(COUNT, "primary_key: id\nrules: [{name: r, check: event.a > 0}]"),
            field(COUNT, "primary_key: id"),
            "medium",
        ),
    ],
)
def test_severity_is_high_for_a_key_and_its_checks(old, new, severity):
    assert [finding.severity for finding in revise(old, new).findings] == [severity]


class TestDeprecation:
    DUE = f"{TEXT}, required: true, deprecated: {{remove_after: 2026-01-31}}"

    @pytest.mark.parametrize("mode", MODES)
    def test_a_completed_one_is_compatible_in_any_mode(self, mode):
        more = f"compatibility: {mode}\nadditional_fields: reject"
        assert findings_of(revise(field(self.DUE, more), ID_ONLY + more)) == [("field_removed", "a", "compatible")]

    @pytest.mark.parametrize(
        ("now", "status"),
        [
            ("2026-01-31", "breaking"),
            ("2026-02-01", "compatible"),
            ("2026-02-01T00:30:00+01:00", "breaking"),
            ("2026-02-01t00:00:00z", "compatible"),
            (date(2026, 1, 31), "breaking"),
            (date(2026, 2, 1), "compatible"),
            (datetime(2026, 2, 1, tzinfo=UTC), "compatible"),
            (datetime.fromisoformat("2026-01-31T23:59:59"), "breaking"),
        ],
    )
    def test_it_completes_the_day_after_its_date(self, now, status):
        assert revise(field(self.DUE), ID_ONLY, now=now).status == status

    @pytest.mark.parametrize(("year", "status"), [(2001, "compatible"), (2999, "breaking")])
    def test_the_clock_is_the_default(self, year, status):
        assert revise(field(self.DUE.replace("2026", str(year))), ID_ONLY, now=None).status == status

    @pytest.mark.parametrize(
        ("old", "new"),
        [
            (field(DUE, READER), ID_ONLY + READER.replace("[a]", "[id]")),
            (field(DUE), ID_ONLY + "consumers: [anything]"),
            (field(f"{TEXT}, deprecated: true"), ID_ONLY),
        ],
    )
    def test_a_reader_or_a_missing_date_keeps_it_open(self, old, new):
        assert findings_of(revise(old, new))[0] == ("field_removed", "a", "breaking")

    def test_a_finished_one_does_not_haunt_a_transitive_history(self):
        more = "compatibility: full_transitive\nadditional_fields: reject"
        line = [version(1, field(f"{TEXT}, required: true", more)), version(2, field(self.DUE, more))]
        line += [version(number, ID_ONLY + more) for number in (3, 4)]
        assert revise(line[1], line[2], history=line[:1]).status == "compatible"
        assert revise(line[2], line[3], history=line[:2]).status == "compatible"


class TestHistory:
    def line(self, mode, more=""):
        bodies = (field(TEXT), ID_ONLY, field(COUNT))
        return [version(n, f"{body}compatibility: {mode}\n{more}") for n, body in enumerate(bodies, 1)]

    @pytest.mark.parametrize("mode", MODES)
    def test_only_a_transitive_mode_looks_back(self, mode):
        first, second, third = self.line(mode)
        report = revise(second, third, history=[first, second, third])
        assert (report.status == "breaking") == mode.endswith("transitive")
        assert (directions(report) != ("compatible",) * 2) == mode.endswith("transitive")

    def test_a_retired_version_is_left_out(self):
        first, second, third = self.line("backward_transitive")
        second, third = (replace(it, min_version=second.number) for it in (second, third))
        assert revise(second, third, history=[first]).status == "compatible"

    def test_a_break_that_was_signed_off_stays_settled_but_hides_no_new_one(self):
        mode = "compatibility: backward_transitive\n"
        first = version(1, field(TEXT, mode))
        second = version(2, field(COUNT, mode + "acknowledge: [{change: type_changed, field: a, reason: Agreed}]"))
        assert revise(second, version(3, field(COUNT, mode)), history=[first]).status == "compatible"
        second = version(2, ID_ONLY + mode + "acknowledge: [{change: field_removed, field: a, reason: Agreed}]")
        assert revise(second, version(3, field(COUNT, mode)), history=[first]).status == "breaking"


class TestAvro:
    @staticmethod
    def colour(number, symbols, enum=None, **its_field):
        kind = {"type": "enum", "name": "Colour", "symbols": symbols, **(enum or {})}
        return avro(number, {"name": "a", "type": kind, **its_field})

    def test_a_symbol_may_go_only_if_the_enum_itself_has_a_default(self):
        old = self.colour(1, ["RED", "BLUE"])
        covered = revise(old, self.colour(2, ["RED"], {"default": "RED"}))
        assert (covered.status, covered.backward.status) == ("compatible", "compatible")
        uncovered = revise(old, self.colour(2, ["RED"], default="RED"))
        assert (uncovered.status, uncovered.backward.status) == ("breaking", "incompatible")

    def test_an_alias_works_backward_only_and_does_not_chain(self):
        mode = "compatibility: backward_transitive"
        a, b, c = (
            avro(number, {"name": name, "type": "string", "aliases": aliases}, more=mode)
            for number, name, aliases in ((1, "a", []), (2, "b", ["a"]), (3, "c", ["b"]))
        )
        assert directions(revise(a, b)) == directions(revise(b, c)) == ("compatible", "incompatible")
        assert findings_of(revise(a, b)) == [("field_renamed", "a", "breaking")]
        assert revise(b, c, history=[a]).backward.status == "incompatible"

    def test_a_field_with_no_default_breaks_even_inside_a_nullable_record(self):
        def outer(number, *fields):
            return avro(number, {"name": "a", "type": ["null", {"type": "record", "name": "In", "fields": fields}]})

        x, y = {"name": "x", "type": "int"}, {"name": "y", "type": "int"}
        report = revise(outer(1, x), outer(2, x, y))
        assert (report.backward.status, findings_of(report)) == ("incompatible", [("field_added", "a.y", "breaking")])

    @pytest.mark.parametrize(("default", "status"), [({}, "incompatible"), ({"default": None}, "compatible")])
    def test_nullable_is_not_a_default(self, default, status):
        x = {"name": "x", "type": "int"}
        report = revise(avro(1, x), avro(2, x, {"name": "y", "type": ["null", "string"], **default}))
        assert report.backward.status == status

    def test_a_new_namespace_is_compatible_with_a_warning(self):
        x = {"name": "x", "type": "int"}
        report = revise(avro(1, x, namespace="shop"), avro(2, x, namespace="store"))
        assert (directions(report), findings_of(report)) == (
            ("compatible",) * 2,
            [("namespace_changed", "", "compatible")],
        )
        assert report.notes[0].startswith("Warning")

    def test_gaining_a_default_does_not_break_a_reader(self):
        old, new = (
            avro(n, {"name": "a", "type": "int", **it}, more=READER) for n, it in ((1, {}), (2, {"default": 0}))
        )
        assert revise(old, new).status == "compatible"


class TestProtobuf:
    OLD = "string id = 1; string note = 2;"

    @pytest.mark.parametrize(
        ("members", "wire_safe", "findings"),
        [
            (f"{OLD} int32 tip = 3;", True, [("field_added", "tip", "compatible")]),
            ('string id = 1; reserved 2; reserved "note";', True, [("field_removed", "note", "breaking")]),
            ("string id = 1; string note = 3;", False, [("field_renumbered", "note", "breaking")]),
            ("string id = 1; string remark = 2;", True, [("field_renamed", "note", "breaking")]),
        ],
    )
    def test_numbers_decide_the_wire_and_names_the_people(self, members, wire_safe, findings):
        report = revise(proto(1, self.OLD), proto(2, members))
        assert (directions(report) == ("compatible",) * 2, findings_of(report)) == (wire_safe, findings)

    def test_a_rename_names_the_consumers_of_the_old_name(self):
        old = proto(1, self.OLD, "consumers: [{name: billing, reads: [note]}]")
        assert revise(old, proto(2, "string id = 1; string remark = 2;")).findings[0].readers == ("billing",)


def test_bare_schemas_are_exempt_from_version_numbers(tmp_path):
    for name, extra in (("old", {}), ("new", {"maxLength": 9})):
        (tmp_path / f"{name}.json").write_text(json.dumps({"type": "string", "minLength": 1, **extra}))
    old, new = load_contract(tmp_path / "old.json"), load_contract(tmp_path / "new.json")
    assert findings_of(compare(new, old)) == [("constraint_loosened", "", "compatible")]
    assert compare(old, new).findings[0].entry is None


def test_wrong_arguments_are_named():
    with pytest.raises(TypeError, match="refs maps each address"):
        load_contract(ORDERS, refs="schemas")
    with pytest.raises(TypeError, match="load_contract"):
        compare("old.yaml", "new.yaml")
    with pytest.raises(ValueError, match="2026-01-31"):
        revise(ID_ONLY, ID_ONLY, now="tomorrow")
