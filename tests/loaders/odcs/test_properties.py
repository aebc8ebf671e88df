"""What a property's type and options let through."""

import json

import pytest
from open_data_contract_standard.model import OpenDataContractStandard

from tests.support.framed import known, record, to_avro
from tests.support.odcs import document, loaded, objections
from tests.support.schema_registry import frame
from validator import Validator
from validator.formats.codec import ReadOptions
from validator.validation.checker import Checker

UUID = "0b0e7a52-5a9c-4c7e-9f0e-3d1c2b4a5f60"


def typed(kind, options=""):
    return f"logicalType: {kind}, logicalTypeOptions: {{{options}}}"


# The ODCS version, the property, the values that pass, and the code of each value that does not.
CASES = [
    ("3.0.2", typed("number", "minimum: 0, exclusiveMinimum: true"), [0.1], [(0, "range")]),
    ("3.0.2", typed("number", "minimum: 0, exclusiveMinimum: false"), [0], [(-1, "range")]),
    ("3.0.2", typed("integer", "maximum: 5, exclusiveMaximum: true"), [4], [(5, "range")]),
    ("3.1.0", typed("number", "exclusiveMinimum: 0"), [0.1], [(0, "range")]),
    ("3.1.0", typed("number", "multipleOf: 0.01"), [19.99, 0.07], [(19.995, "multiple_of")]),
    ("3.1.0", typed("integer", "format: u8, minimum: 1"), [1, 255], [(0, "range"), (256, "range"), (1.5, "type")]),
    ("3.1.0", typed("string"), ["", None], [(1, "type")]),
    ("3.1.0", typed("string") + ", required: true", ["a"], [(None, "required")]),
    ("3.1.0", typed("string") + ", primaryKey: true", ["a"], [(None, "required")]),
    ("3.1.0", typed("string", "minLength: 2, maxLength: 3"), ["ab"], [("a", "length"), ("abcd", "length")]),
    ("3.1.0", typed("string", "pattern: '^[A-Z]{3}$'"), ["EUR"], [("EUR\n", "pattern")]),
    ("3.1.0", typed("string", "format: email"), ["a@example.com"], [("a", "format")]),
    ("3.1.0", typed("string", "format: uuid"), [UUID], [("order-7", "format")]),
    ("3.1.0", typed("string", "format: byte"), ["B88="], [("B88", "format")]),
    ("3.1.0", typed("boolean"), [True], [("true", "type")]),
    ("3.1.0", typed("date", "minimum: 2020-01-01"), ["2020-01-01"], [("2019-12-31", "range"), ("1.1.20", "format")]),
    (
        "3.1.0",
        typed("date", "format: dd.MM.yyyy"),
        ["29.02.2024"],
        [("29.02.2025", "format"), ("2025-03-01", "format")],
    ),
    ("3.1.0", typed("date", "format: dd.MM.yyyy, minimum: 02.01.2020"), ["01.02.2020"], [("03.01.2019", "range")]),
    ("3.1.0", typed("date"), ["2025-03-01"], [("2025-03-01T08:00:00Z", "format")]),
    ("3.0.2", typed("date"), ["2025-03-01", "2025-03-01T08:00:00Z"], [("March", "format")]),
    ("3.0.2", "logicalType: date, physicalType: timestamptz", ["2025-03-01T08:00:00Z"], [("2025-03-01", "format")]),
    ("3.1.0", typed("timestamp"), ["2025-03-01T08:00:00Z"], [("2025-03-01T08:00:00", "format")]),
    ("3.1.0", typed("timestamp", "timezone: false"), ["2025-03-01T08:00:00.5"], [("2025-03-01T08:00:00Z", "format")]),
    (
        "3.1.0",
        typed("timestamp", "defaultTimezone: Europe/Berlin, timezone: false, minimum: '2025-01-01T00:00:00Z'"),
        ["2025-01-01T01:00:00"],
        [("2025-01-01T00:59:59", "range")],
    ),
    ("3.1.0", "logicalType: timestamp, physicalType: timestamp-millis", [1740816000000], [("2025", "type")]),
    ("3.1.0", typed("time", "maximum: '18:00:00'"), ["08:00:00"], [("18:00:01", "range"), ("25:00:00", "format")]),
    (
        "3.1.0",
        typed("array", "maxItems: 2, uniqueItems: true") + ", items: {logicalType: integer}",
        [[1, None]],
        [([1, 2, 3], "length"), ([1, 1], "schema"), (["a"], "type")],
    ),
    (
        "3.1.0",
        typed("object", "required: [zip], maxProperties: 2") + ", properties: [{name: zip, logicalType: string}]",
        [{"zip": "1", "more": 1}],
        [({}, "required"), ({"zip": "1", "a": 1, "b": 2}, "length")],
    ),
    ("3.1.0", "physicalType: varchar(3)", ["abc"], [("abcd", "length"), (1, "type")]),
    ("3.1.0", "physicalType: 'decimal(4,2)'", [19.99], [(19.995, "multiple_of"), (100, "range")]),
    ("3.1.0", "required: true", [1, "a", {}], [(None, "required")]),
    ("3.1.0", "logicalType: string, maxLength: 1, enum: [NO, a]", ["a"], [("b", "allowed_values")]),
    ("3.2.0", "logicalType: string, enum: [{value: 'NO'}, {value: SE}]", ["NO", None], [("DK", "allowed_values")]),
    (
        "3.2.0",
        "logicalType: map, map: {key: {logicalType: string}, value: {logicalType: integer, required: true}}",
        [{"a": 1}],
        [({"a": "b"}, "type"), ({"a": None}, "type")],
    ),
    ("3.2.0", typed("vector", "dimensions: 2, elementType: int8"), [[1, -128]], [([1], "length"), ([1, 128], "range")]),
]


@pytest.mark.parametrize(("api", "keys", "good", "bad"), CASES, ids=[f"{it[0]} {it[1]}" for it in CASES])
def test_a_property_is_enforced(api, keys, good, bad):
    contract = loaded(document(f"{{name: x, {keys}}}", api=api))

    def codes(value):
        return [violation.code for violation in Validator(contract).validate(json.dumps({"x": value})).violations]

    assert contract.unenforced == ()
    assert [codes(value) for value in good] == [[]] * len(good)
    assert [(value, *codes(value)) for value, _ in bad] == bad


@pytest.mark.parametrize("keys", [keys for api, keys, *_ in CASES if api == "3.2.0"])
def test_the_cases_for_3_2_are_what_the_standards_package_reads_and_writes(keys):
    text = document(f"{{name: x, {keys}}}", api="3.2.0")
    rewritten = OpenDataContractStandard.from_string(text).to_yaml()
    assert objections(text) == []
    assert loaded(rewritten) == loaded(text)


def test_the_physical_name_is_the_key_in_the_event():
    contract = loaded(document("{name: Order ID, physicalName: order_id, logicalType: string, primaryKey: true}"))
    assert (list(contract.shape.fields), contract.primary_key) == (["order_id"], ("order_id",))


def test_the_primary_key_is_in_the_order_of_its_positions():
    keyed = "{name: %s, logicalType: string, primaryKey: true, primaryKeyPosition: %d}"
    assert loaded(document(f"{keyed % ('a', 2)}, {keyed % ('b', 1)}")).primary_key == ("b", "a")


@pytest.mark.parametrize(
    ("keys", "pii"),
    [
        ("classification: restricted", True),
        ("classification: level-4", True),
        ("tags: [PII]", True),
        ("classification: Public", False),
        ("classification: internal", None),
        ("classification: internal, pii: false", False),
        ("classification: public, pii: true", True),
        ("tags: [finance]", None),
    ],
)
def test_a_class_that_is_not_open_is_masked(keys, pii):
    assert loaded(document(f"{{name: x, logicalType: string, {keys}}}")).shape.fields["x"].pii is pii


@pytest.mark.parametrize(
    ("imported", "avro_type", "value"),
    [
        ("logicalType: date, physicalType: long", {"type": "long", "logicalType": "timestamp-micros"}, 1),
        ("logicalType: date, physicalType: long", "long", 1),
        ("logicalType: date, physicalType: int", {"type": "int", "logicalType": "date"}, 1),
        ("logicalType: string, physicalType: int", {"type": "int", "logicalType": "time-millis"}, 1),
        ("logicalType: array, physicalType: bytes", "bytes", b"a"),
        (
            "logicalType: array, items: {name: items, logicalType: integer, physicalType: long}",
            {"type": "array", "items": {"type": "long", "logicalType": "timestamp-millis"}},
            [1],
        ),
    ],
)
def test_a_document_that_was_imported_from_avro_passes_that_schemas_records(imported, avro_type, value):
    own = "customProperties: [{property: validator, value: {format: avro, framing: confluent}}]"
    contract, writer = loaded(document(f"{{name: x, {imported}, required: true}}", own)), record("R", x=avro_type)
    check = Checker(contract, ReadOptions(schemas=known(writer, record("R")))).check
    assert check(frame(1, to_avro(writer, {"x": value}))).valid
    assert not check(frame(2, b"")).valid


@pytest.mark.parametrize(
    ("imported", "avro_type", "good", "bad", "path"),
    [
        ("logicalType: date, physicalType: long", ["null", "string"], None, "today", "/x"),
        ("logicalType: timestamp, physicalType: int", ["long", "double"], 1, 1.5, "/x"),
        (
            "logicalType: array, items: {name: items, logicalType: integer, physicalType: long}",
            "string",
            [],
            [""],
            "/x/0",
        ),
        (
            "logicalType: array, items: {name: items, logicalType: array, physicalType: bytes}",
            "string",
            [],
            [""],
            "/x/0",
        ),
    ],
)
def test_an_imported_field_keeps_the_avro_type_beneath_its_logical_one(imported, avro_type, good, bad, path):
    own = "customProperties: [{property: validator, value: {format: avro, framing: confluent}}]"
    writer = record("R", x={"type": "array", "items": avro_type} if "items" in imported else avro_type)
    check = Checker(loaded(document(f"{{name: x, {imported}}}", own)), ReadOptions(schemas=known(writer))).check

    assert check(frame(1, to_avro(writer, {"x": good}))).valid
    [violation] = check(frame(1, to_avro(writer, {"x": bad}))).violations
    assert (violation.code, violation.path) == ("type", path)
