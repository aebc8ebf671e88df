import gzip
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.contracts import faults
from tests.support.json_schemas import schema_contract
from validator import Validator
from validator.errors import UsageError
from validator.init.draft import contract_text
from validator.init.from_events import Sampled, draft_from_events
from validator.validate.validate import validate_file

UUID = "6f9619ff-8b86-4011-b42d-00c04fc964ff"
LINES = '{"id": 1, "note": "é"}\n{"id": 2}\n'


def saved(events):
    Path("orders.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    return "orders.jsonl"


@pytest.mark.parametrize(
    ("name", "values", "line"),
    [
        ("a", [1, 2], "type: integer, required: true"),
        ("a", [1, 2.5], "type: number, required: true"),
        ("price", [1, 2], "type: number, required: true"),
        ("a", [True, None], "type: boolean"),
        ("a", [1, "1"], "type: any, required: true"),
        ("a", [None], "type: any"),
        ("a", [UUID], "type: uuid, required: true"),
        ("a", [UUID, "7"], "type: string, required: true"),
        ("a", ["2025-03-01"], "type: date, required: true"),
        ("a", ["2025-03-01T08:00:00Z"], "type: timestamp, required: true"),
        ("a", ["2025-03-01T08:00:00"], "type: string, required: true"),
        ("a", ["0000-03-01T08:00:00Z"], "type: string, required: true"),
        ("createdAt", [1_740_000_000_000], "type: timestamp, encoding: epoch_millis, required: true"),
        ("order_id", [1_740_000_000_000], "type: integer, required: true"),
        ("a", ["a@example.com"], "type: string, required: true, pii: true, constraints: {format: email}"),
        ("lastName", ["x"], "type: string, required: true, pii: true"),
        ("email_status", ["x"], "type: string, required: true"),
    ],
)
def test_a_field_gets_the_type_that_all_its_values_have(init, name, values, line):
    assert f"  - {{name: {name}, {line}}}\n" in init(saved({name: value} for value in values))[1]


def test_personal_values_stay_out(init):
    events = [
        {
            "status": ("paid", "open")[number % 2],
            "name": ("Secreta", "Secreto")[number % 2],
            "contact": "secret@example.com",
            "passport": {"type": ("secretA", "secretB")[number % 2], "number": 31337},
            "seen_by": {"secret@example.com": 1, "192.0.2.77": 2},
            "kind": f"secret {number % 2}",
            "+33 631337000": True,
        }
        for number in range(20)
    ]
    assert re.findall(r"(?i)secret|31337|192\.0|paid", init(saved([*events, "secret"]))[1]) == []
    contract, text = init(saved([*events, "secret"]), "--suggest-values")
    assert re.findall(r"(?i)secret|31337|192\.0", text) == []
    assert "allowed_values: [open, paid]" in text
    assert contract.shape.fields["status"].allowed_values is None
    assert contract.shape.fields["seen_by"].type == "map"
    assert "Some keys are not listed" in text


@pytest.mark.parametrize(
    ("objects", "kind"),
    [
        ([{"alice": 1}, {"bob": 2.5, "carol": None}, {}], "map"),
        ([{"alice": {"n": 1}}, {"bob": {"n": 2, "m": 3}}], "map"),
        ([{"alice": {"bob": 1}}, {"alice": {"carol": 1}}, {"bob": {"dave": 1}}, {"bob": {"eve": 1}}], "map"),
        ([{"source": "a"}, {"source": "b", "medium": "c"}, {}], "object"),
        ([{"card": {"last4": "1"}}, {"bank": {"iban": "1"}}], "object"),
        ([{"count": 1}, {"label": "a"}], "object"),
    ],
)
def test_keys_that_come_and_go_are_data(init, objects, kind):
    assert init(saved({"held": each} for each in objects))[0].shape.fields["held"].type == kind


@pytest.mark.parametrize(
    "content",
    [
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        gzip.compress(LINES.encode(), mtime=0),
        json.dumps([{"id": 1, "note": "é"}, {"id": 2}], indent=2).encode(),
    ],
    ids=["windows", "utf-16", "gzip", "array"],
)
def test_a_file_gives_the_same_draft_however_it_was_saved(init, content):
    Path("orders.json").write_text(LINES)
    clean = init("orders.json")[1]
    Path("orders.json").write_bytes(content)
    assert init("orders.json")[1] == clean


def test_records_that_are_no_events_are_counted_and_left_out(init):
    contract, text = init("-", input=LINES + '{"id": secret\n[1]\n')
    assert (contract.name, list(contract.shape.fields)) == ("events", ["id", "note"])
    assert "Left out 2 records with no event. The first: line 3" in text
    assert "secret" not in text


def test_a_limit_and_a_name(init):
    contract, _ = init("-", "--limit", 1, "--name", "shop.orders", input=LINES)
    assert (contract.name, contract.shape.fields["note"].required) == ("shop.orders", True)


CONNECT_SCHEMA = {"fields": [{"field": "day", "type": "int32", "name": "org.apache.kafka.connect.data.Date"}]}
CHANGE = {"op": "c", "source": {}, "before": None, "after": {"day": "2025-03-01", "blob": "x"}}


@pytest.mark.parametrize(
    ("envelope", "events"),
    [
        ("connect", [{"schema": CONNECT_SCHEMA, "payload": {"day": 20000}}]),
        ("cloudevents", [{"specversion": "1.0", "id": "1", "source": "s", "type": "t", "data": CHANGE["after"]}]),
        (
            "debezium",
            [
                CHANGE | {"op": "d", "after": None},
                CHANGE,
                CHANGE | {"op": "u", "after": {"day": None, "blob": "__debezium_unavailable_value"}},
            ],
        ),
    ],
)
def test_an_envelope_is_recognised_and_its_event_described(init, envelope, events):
    contract, _ = init(saved(events))
    assert (contract.envelope, contract.shape.fields["day"].type) == (envelope, "date")
    assert validate_file("draft.yaml", "orders.jsonl").valid == len(events)


@pytest.mark.parametrize(
    ("content", "arguments", "complaint"),
    [
        ("", (), "there are no events"),
        ("{}\n{}", (), "no event has a field"),
        ("1\n2", (), "line 1, expected an object"),
        ("id,total\n1,2,3", (), "the row has 3 cells"),
        (LINES, ("--name", "../up"), "cannot have this name"),
        (LINES, ("--output", "events.json"), "exists already"),
        (LINES, ("--output", "."), "this is a folder"),
        (LINES, ("--output", "events.json/1.yaml"), "cannot be written"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_files_alone(init, content, arguments, complaint):
    Path("events.json").write_text(content)
    with pytest.raises(UsageError, match=complaint):
        init("events.json", *arguments)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"events.json": content}


NAMES = st.sampled_from(["a", "b", "a.b", "a[]", "[]", "", " a", "null", "1.10", "x: #y", "ts", "email", "status"])
SCALARS = st.sampled_from(
    [None, True, 1, 2.5, 2**70, 1_740_000_000, 1_740_000_000.5, "", "a", UUID, "a@example.com", "2016-12-31T23:59:60Z"]
)
KEYS = NAMES | st.text(max_size=4)
VALUES = st.recursive(SCALARS, lambda held: st.lists(held, max_size=3) | st.dictionaries(KEYS, held, max_size=3))


@pytest.mark.slow
@settings(max_examples=100)
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=4), min_size=1, max_size=4))
def test_a_draft_loads_and_accepts_its_sample(events):
    values = [json.dumps({"id": 1} | event).encode() for event in events]
    text = contract_text("sample", draft_from_events((Sampled("", value, None) for value in values), "a file"))
    validate = Validator(schema_contract(text)).validate
    assert [faults(validate(value)) for value in values] == [[]] * len(values), text


@pytest.mark.slow
@pytest.mark.parametrize(
    "event",
    [
        json.loads('{"a":' * 150 + "1" + "}" * 150),
        {"a": json.loads("[" * 150 + "]" * 150)},
        {f"k{a:x}": {f"k{b}": b for b in range(5)} for a in range(1100)},
    ],
    ids=["objects", "arrays", "wide"],
)
def test_a_draft_of_a_vast_event_still_loads(init, event):
    assert Validator(init(saved([event]))[0]).validate(event).valid


def test_a_whole_draft(init):
    events = [
        {"email": "a@example.com", "created_at": 1767254400000, "items": [{"sku": "A-1", "price": 10}]},
        {"email": None, "created_at": 1767258000000, "items": [], "gift": True},
    ]
    assert init(saved(events))[1].partition("fields:\n")[2].splitlines() == [
        "  - {name: email, type: string, pii: true, constraints: {format: email}}",
        "  - {name: created_at, type: timestamp, encoding: epoch_millis, required: true}",
        "  - name: items",
        "    type: array",
        "    required: true",
        "    items:",
        "      type: object",
        "      fields:",
        "        - {name: sku, type: string, required: true}",
        "        - {name: price, type: number, required: true}",
        "  - {name: gift, type: boolean}",
    ]
