"""Ways of writing a contract that mean the same."""

import json
from decimal import Decimal

import pytest

from tests.support.contracts import ORDERS, contract_from, faults, parse_data
from validator import Validator, load_contract

ID = "fields: [{name: id, type: string}]\n"
TEXT = ORDERS.read_text()
SAVED = {
    "byte order mark": TEXT.encode("utf-8-sig"),
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR": TEXT.replace("\n", "\r").encode(),
    "UTF-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": f"\ufeff{TEXT}".encode("utf-16-be"),
    "blank lines": ("\n\n" + TEXT.replace("\n", "\n \t\n")).encode(),
    "trailing blanks": TEXT.replace("\n", " \t\n").encode(),
    "no last newline": TEXT.rstrip().encode(),
    "document marks": f"---\n{TEXT}\n---\n".encode(),
    "JSON": json.dumps(parse_data(TEXT, "f"), indent="\t").encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_equals_the_clean_one(tmp_path, way):
    (tmp_path / "orders").write_bytes(SAVED[way])
    assert load_contract(tmp_path / "orders") == load_contract(ORDERS)


@pytest.mark.parametrize(
    ("habit", "plain"),
    [
        ("compatibility: FULL-Transitive", "compatibility: full_transitive"),
        ("schema: [{name: id, type: string}]", ID),
        (ID + "primary_key: id", "fields: [{name: id, type: string, required: true}]\nprimary_key: [id]"),
        ("fields: [{name: a, type: STRING, required: yes}]", "fields: [{name: a, type: string, required: true}]"),
        ("fields: [{name: a, items: string}]", "fields: [{name: a, type: array, items: {type: string}}]"),
        ("fields: [{name: a, type: timestamp}]", "fields: [{name: a, type: timestamp, encoding: rfc3339}]"),
        ("fields: [{name: a, type: array, constraints: {unique_items: no}}]", "fields: [{name: a, type: array}]"),
        (
            "fields: [{name: a, type: integer, allowed_values: [1_000, '2', 2.0, 0x10]}]",
            "fields: [{name: a, type: integer, allowed_values: [1000, 2, 16]}]",
        ),
        (
            "fields: [&a {name: a, type: string, pii: true}, {<<: *a, name: b}]",
            "fields: [{name: a, type: string, pii: true}, {name: b, type: string, pii: true}]",
        ),
        ("owner: checkout", "owner: {team: checkout}"),
        ("effective_from: 2025-03-01", "effective_from: 2025-03-01 01:00:00+01:00"),
        ("rules:\nquality: []\ndescription:\nowner: null", ""),
        ("quality: {type: quarantine_rate, max: 0.7%}", "quality: [{type: quarantine_rate, max: 0.007}]"),
        ("upstream: orders\nconsumers: crm", "upstream: [{contract: orders}]\nconsumers: [{name: crm}]"),
    ],
)
def test_a_harmless_habit_equals_the_plain_form(habit, plain):
    assert contract_from(habit) == contract_from(plain)


def test_text_stays_as_written(tmp_path):
    (tmp_path / "c.yaml").write_text("""dataset: 007
version: 1.10
fields:
  - {name: on, type: string, allowed_values: [NO, on, 010, 12:30, 2025-03-01, 1.10, true]}
  - {name: 1.0, type: decimal, constraints: {maximum: 1234567890123456.789}}
  - {name: mixed, type: any, allowed_values: [1, true, '1']}
""")
    contract = load_contract(tmp_path / "c.yaml")
    fields = contract.shape.fields
    assert (contract.name, contract.version) == ("007", "1.10")
    assert fields["on"].allowed_values == ("NO", "on", "010", "12:30", "2025-03-01", "1.10", "true")
    assert fields["1.0"].constraints.maximum == Decimal("1234567890123456.789")
    assert [type(value) for value in fields["mixed"].allowed_values] == [Decimal, bool, str]
    assert faults(Validator(contract).validate({"on": "10"})) == [("allowed_values", "/on")]


def test_checks_with_no_name_get_distinct_ones():
    check = "type: row_count, min: 1"
    contract = contract_from(f"quality: [{{{check}}}, {{{check}, name: row_count}}, {{{check}}}]")
    assert [check.name for check in contract.quality] == ["row_count_2", "row_count", "row_count_3"]


def test_the_deepest_contract_that_a_file_can_hold_is_usable():
    contract = contract_from("fields: [{name: a, " + "items: {" * 125 + "type: string" + "}" * 125 + "}]")
    assert faults(Validator(contract).validate(b'{"a": ' + b"[" * 125 + b"1" + b"]" * 125 + b"}")) == [
        ("type", "/a" + "/0" * 125)
    ]
