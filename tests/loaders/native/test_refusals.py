"""Each mistake gives exactly one problem, which says what to do."""

import re

import pytest

from tests.support.contracts import contract_from
from validator import ContractError, load_contract

FIELDS = """fields:
  - {name: id, type: string}
  - {name: total, type: number}
  - {name: status, type: string, allowed_values: [paid, open]}
  - {name: at, type: timestamp}
  - {name: extra, type: any}
  - {name: items, type: array, items: {type: object, fields: [{name: sku, type: string}]}}
"""

BAD_FIELDS = {
    "type: string, requird: true": "unknown key 'requird'. Did you mean 'required'?",
    "typ: string": "Did you mean 'type'?",
    "type:string": "Put a space after the colon",
    "pii: true": "'type' is missing",
    "type: int, constraints: {minimum: 1}": "Did you mean 'integer'?",
    "type: [string, 'null']": "must be one word, not a list",
    "type: string, severity: eror": "Did you mean 'error'?",
    "type: string, required: maybe": "must be true or false",
    "type: string, enum: [a]": "Did you mean 'allowed_values'?",
    "type: string, values: [a]": "Did you mean 'allowed_values'?",
    "type: string, description: one, two": "Quote text that holds a comma",
    "type: string, maxLength: 3": "constraints: {max_length: ...}",
    "type: number, min: 3": "constraints: {minimum: ...}",
    "type: number, constraints: {min: 3}": "Did you mean 'minimum'?",
    "type: number, constraints: {enum: [3]}": "beside 'constraints'",
    "type: number, constraints: [minimum: 3]": "'constraints' must be a mapping",
    "type: number, constraints: {minimum: }": "'minimum' has no value",
    "type: number, constraints: {minimum: 5, maximum: 3}": "'minimum' 5 is above 'maximum' 3",
    "type: number, constraints: {exclusive_minimum: 3, maximum: 3}": "nothing lies between",
    "type: integer, constraints: {exclusive_minimum: 1, exclusive_maximum: 2}": "no integer lies between",
    "type: number, constraints: {exclusive_minimum: true}": "must be the bound itself",
    "type: number, constraints: {maximum: .inf}": "must be a number",
    "type: number, constraints: {maximum: '1,000'}": "no unit or comma",
    "type: number, constraints: {multiple_of: 0}": "must be above 0",
    "type: decimal, constraints: {precision: 2, scale: 3}": "'scale' 3 is above 'precision' 2",
    "type: string, constraints: {min_length: 3, max_length: 2}": "'min_length' 3 is above",
    "type: string, constraints: {min_length: -1}": "whole number",
    "type: string, constraints: {minimum: 1}": "does not apply to type string. Did you mean 'min_length'?",
    "type: array, constraints: {max_length: 1}": "Did you mean 'max_items'?",
    "type: integer, constraints: {pattern: a}": "change the type to string",
    "type: string, constraints: {pattern: '([0-9]'}": "not a valid ECMA-262",
    'type: string, constraints: {pattern: "\\bx"}': "Use single quotes",
    "type: string, constraints: {pattern: [A-Z]}": "in quotes",
    "type: string, constraints: {format: url}": "Did you mean 'uri'?",
    "type: date, constraints: {minimum: 2025-02-30}": "must be a date",
    "type: timestamp, constraints: {minimum: '2025-03-01T08:00:00'}": "has no time zone",
    "type: timestamp, constraints: {minimum: 2026-01-01, maximum: 2025-01-01}": "is above 'maximum'",
    "type: timestamp, encoding: epoch_seconds, constraints: {minimum: 1e15}": "years 1 to 9999",
    "type: timestamp, encoding: string": "does not fit type timestamp",
    "type: timestamp, encoding: millis": "Did you mean 'epoch_millis'?",
    "type: integer, encoding: epoch_millis": "change the type to timestamp",
    "type: integer, allowed_values: [1, 2.5]": "must be of type integer, not '2.5'",
    "type: boolean, allowed_values: [1]": "true or false",
    "type: uuid, allowed_values: [abc]": "expected a UUID",
    "type: string, allowed_values: [a, null]": "quote it if it is text",
    "type: string, allowed_values: []": "no value could pass",
    "type: array, allowed_values: [a]": "Put it on the 'items'",
    "type: array, fields: []": "Put it inside 'items'",
    "type: map, items: string": "Did you mean 'values'?",
    "type: object, fields: {a: string}": "Start each field with a dash",
    "type: object, additional_fields: false": "Did you mean 'reject'?",
    "type: string, additional_fields: warn": "Put it on an object",
    "type: string, deprecated: soon": "true or a mapping",
    "type: string, deprecated: {replaced_by: idd}": "Did you mean 'id'?",
    "type: string, deprecated: {replaced_by: x}": "which is no other field",
}

BAD_KEYS = {
    "compatability: full": "Did you mean 'compatibility'?",
    "compatibility: backwards": "Did you mean 'backward'?",
    "dataset: other": "mean the same, but differ",
    "min_version: 1.1": "above this contract's version",
    "effective_from: 01/02/2025": "must be a time",
    "format: avro": "cannot be read without the schema",
    "framing: confluence": "Did you mean 'confluent'?",
    "schema: []": "both 'fields' and 'schema'",
    "schema: https://example.com/a.avsc": "nothing is ever fetched",
    "schema: a.xsd": "no known kind of schema file",
    "schema: missing.avsc": "missing.avsc: there is no such file",
    "owner: #checkout": "in quotes if it starts with #",
    "owner: {email: a@example.com}": "'team' is missing",
    "primary_key: idd": "Did you mean 'id'?",
    "primary_key: id, total": "as a list",
    "primary_key: [id, id]": "repeats 'id'",
    "primary_key: items[].sku": "not one value",
    "rules: [{name: r, check: event.totl > 0}]": "Did you mean 'total'?",
    "rules: [{name: r, expr: event.total > 0}]": "Did you mean 'check'?",
    "rules: [event.total > 0]": "must be a mapping",
    "rules: [{name: r, check: 'true'}, {name: r, check: 'true'}]": "already used",
    "quality: {type: unique}": "Did you mean 'uniqueness'?",
    "quality: {type: uniqueness}": "nothing says what must be unique",
    "quality: {type: completeness, column: totl}": "Did you mean 'total'?",
    "quality: {type: completeness, column: event.total}": "Leave out 'event.'",
    "quality: {type: completeness, column: total, threshold: 99}": "For 99%, write 0.99",
    "quality: {type: completeness, column: total, max_age: 1h}": "unknown key 'max_age'",
    "quality: {type: freshness, column: total, max_age: 1h}": "timestamp or date",
    "quality: {type: freshness, column: at, max_age: 60}": "90s, 15m",
    "quality: {type: freshness, column: at}": "'max_age' is missing",
    "quality: {type: row_count}": "no limit to check",
    "quality: {type: row_count, min: 2, max: 1}": "'min' 2 is above 'max' 1",
    "quality: {type: row_count, min: 2, baseline: 7d}": "no use without 'tolerance'",
    "quality: {type: distribution, column: status, z_score: 3}": "of type string",
    "quality: {type: distribution, column: status, shares: {payd: {min: 0.1}}}": "Did you mean 'paid'?",
    "quality: {type: distribution, column: status, shares: {paid: {min: 0.6}, open: {min: 0.6}}}": "more than 1",
    "quality: {type: referential_integrity, column: id, ref: customers}": "table.column",
    "quality: [{name: q, type: row_count, min: 1}, {name: q, type: row_count, min: 2}]": "already used",
    "schedule: {cron: 0 24 * * *}": "'24' as its hour",
    "schedule: {cron: 0 0 5 * * *}": "five cron fields",
    "schedule: {cron: '@daily', notify: {webhook: 'https://u:secret@example.com'}}": "holds a credential",
    "consumers: {name: c, reads: items.sku}": "Did you mean 'items[].sku'?",
    "consumers: {name: c, reads: extra.colour}": "Name 'extra' itself",
    "consumers: {name: c, reads: '*'}": "Leave out 'reads'",
    "consumers: [c, c]": "already used",
    "consumers: {name: c, dbt: {manifest: m.json, source: orders}}": "source.table",
    "consumers: {name: c, sql: SELECT id FROM sample}": "Save it in a file",
    "upstream: {contract: b, relies_on: [id]}": "Did you mean 'fields'?",
    "upstream: {contract: b, version: 1}": "the newest version",
    "upstream: {contract: ../b/1.yaml}": "Give the 'name'",
    "upstream: {contract: b, fields: [{name: id, type: string}]}": "List paths alone",
    "upstream: sample": "cannot derive from itself",
    "acknowledge: {change: field_removed, field: gone}": "'reason' is missing",
}


def problems_of(body):
    with pytest.raises(ContractError) as raised:
        contract_from(body)
    return raised.value.problems


@pytest.mark.parametrize(
    ("last_line", "advice"),
    [*((f"  - {{name: x, {field}}}", advice) for field, advice in BAD_FIELDS.items()), *BAD_KEYS.items()],
)
def test_one_mistake_gives_one_problem_on_its_line(last_line, advice):
    [problem] = problems_of(FIELDS + last_line)
    assert advice in str(problem)
    assert "secret@" not in str(problem)
    assert problem.place.line == 10


def test_all_problems_come_at_once_in_the_order_of_their_lines():
    problems = problems_of("""rules:
  - {name: r, check: event.totl > 0}
fields:
  - {name: total, type: number, constraints: {minimum: 5, maximum: 3}}
  - name: code
    type: string
    requird: true
    severity: eror
    constraints: {pattern: "(a"}
  - {name: total, type: string}
quality:
  - {type: completeness, column: cod}
""")
    assert [problem.place.line for problem in problems] == [4, 6, 9, 10, 11, 12, 14]


@pytest.mark.parametrize(
    "broken",
    [
        "fields: [{name: a, type: objct, fields: [{name: b, type: integer}]}]",
        "fields: [{name: a, type: object, feilds: [{name: b, type: integer}]}]",
        "feilds: [{name: a, type: object, fields: [{name: b, type: integer}]}]",
        "schema: missing.avsc\nfields: [{name: a, required: true}]",
    ],
)
def test_what_refers_to_a_broken_field_is_not_blamed(broken):
    uses = "primary_key: a.b\nrules: {name: r, check: event.a.b > 0}\nconsumers: {name: c, reads: a.b}\n"
    assert [problem.place.line for problem in problems_of(uses + broken)] == [6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("- a", "the file is not a contract"),
        ("services: {}", "the file is not a contract"),
        ("name: a", "'version' is missing. Add 'version: 1'"),
        ("version: 1", "'name' is missing"),
        ("name: a\nversion: v2", "Did you mean '2'?"),
        ("name: ../a\nversion: 1", "cannot hold a slash"),
        ("name: a\nversion: 1\nversion: 2", "c.yaml:3: the key 'version' is repeated"),
        ('name: a\nversion: 1\n"\\e[2J": 1', "unknown key '\\x1b[2J'"),
    ],
)
def test_a_file_that_lacks_the_basics(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(ContractError, match=re.escape(message)) as raised:
        load_contract(tmp_path / "c.yaml")
    assert len(raised.value.problems) == 1
