"""With a key contract, event types or a version field, the hot path must route as the general one does."""

import json
from itertools import product
from random import Random

import pytest

from tests.support.gates import message
from tests.support.twins import RouterTwins
from validator.loaders.folder import load_histories
from validator.settings.model import StreamSettings
from validator.streams.validators import validator_for

MINIMUM = "fields: [{name: n, type: integer, constraints: {minimum: %d}}]\n"
FILES = {
    "a1.yaml": "name: a\nversion: 1\n" + MINIMUM % 0,
    "a2.yaml": "name: a\nversion: 2\neffective_from: 1970-01-01T00:00:02Z\n" + MINIMUM % 1,
    "b1.yaml": "name: b\nversion: 1\n" + MINIMUM % 2,
    "k1.yaml": "name: k\nversion: 1\n" + MINIMUM % 0,
    "k2.yaml": "name: k\nversion: 2\neffective_from: 1970-01-01T00:00:02Z\n" + MINIMUM % 1,
}
TYPES = {"a": "a", "b": "b", "7": "b", "True": "a", "/a/1": "a"}
NAMES = ['"a"', '"b"', '"\\u0062"', '"c"', "7", "7.0", "true", "null", "[]", '""', "1", '"2"', "2.0", "3", '"/a/1"']
ODD_VALUES = [
    *(None, b"", b"[]", b"null", b'{"t":"b","n":2', b'{"t":"b","m":5}', b'{"\\u0074":"b","m":{"\\u0076":1},"n":0}'),
    *(b'{"t":"a","t":"b","n":1}', b'{"t":"b","m":{"v":1},"n":2,"n":2}', b'{"t":"b","m":{"v":1},"x":"\xff"}'),
    *(b'{"t":"a","m":{"v":1},"m":{},"n":0}', b'{"t":"\xff"}', b'{"t":"a","m":{"v":"%b/1"}}' % (b"x" * 2000)),
    *(b'{"t":"b","m":{"v":1},"x":%b}' % (b"[" * depth + b"]" * depth) for depth in (300, 100_000)),
]
SETTINGS = [
    {"contract": "a", "key_contract": "k"},
    {"contract": "a", "version_field": "m.v"},
    {"contract": "a", "version_field": "m.v", "upgrade_to": "2", "reject_repeated_keys": False},
    {"types": TYPES, "type_header": "type"},
    {"types": TYPES, "type_header": "type", "contract": "a", "version_field": "m.v"},
    {"types": TYPES, "type_field": "t"},
    {"types": TYPES, "type_field": "t", "version_field": "t"},
    {"types": TYPES, "type_field": "t", "version_field": "m.v", "contract": "b", "key_contract": "k"},
    {"types": TYPES, "type_field": "t", "version_field": "m.v", "reject_repeated_keys": False},
]


def twins_for(folder, settings):
    for name, text in FILES.items():
        (folder / name).write_text(text)
    stream, histories = StreamSettings(source="raw", valid="good", quarantine="bad", **settings), load_histories(folder)
    return RouterTwins(lambda: validator_for(stream, histories))


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda it: ",".join(it))
def test_any_mix_of_names_is_routed_alike(settings, tmp_path):
    values = [f'{{"t":{t},"m":{{"v":{v}}},"n":{n}}}'.encode() for t, v, n in product(NAMES, NAMES, (0, 1, 2))]
    pick = (random := Random(1)).choice
    records = [
        message(
            value,
            key=pick([None, b"{", b'{"n":0}', *[b'{"n":1}'] * 5]),
            headers=random.sample([*product(["type"], (b"a", b"b", b"c", None)), ("contract-version", b"1")], 2),
            timestamp=pick([0, 1000, 1999, 2000, 3000]),
        )
        for value in values + ODD_VALUES * 10
    ]
    random.shuffle(records)

    assert twins_for(tmp_path, settings).agree_on(records) > 20


@pytest.mark.parametrize("kind", ["integer", "decimal"])
def test_a_version_that_is_a_number_keeps_its_digits_whatever_record_came_before(kind, tmp_path):
    (tmp_path / "c1.yaml").write_text("name: c\nversion: '1.1'\nfields: [{name: n, type: integer}]")
    (tmp_path / "c10.yaml").write_text(f"name: c\nversion: '1.10'\nfields: [{{name: n, type: {kind}}}]")
    twins = twins_for(tmp_path, {"contract": "c", "version_field": "v"})
    names = [name for pair in product([b'"1.1"', b'"1.10"'], [b"1.1", b"1.10"]) for name in pair]
    values = [b'{"v":%b,"price":1.10}' % name for name in names]

    assert twins.agree_on([message(value) for value in values]) == 4
    chosen = [twins.validator.validate(None, value, None, 1).version_validator.contract.version for value in values]
    assert chosen == [name.strip(b'"').decode() for name in names]
    for before in values:
        twins.validator.validate(None, before, None, 1)
        verdict = twins.validator.validate(None, b'{"v":1.0999999999999999999}', None, 1).verdict
        assert [violation.code for violation in verdict.violations] == ["unknown_version"]


@pytest.mark.parametrize("kind", ["integer", "number", "decimal", "any"])
def test_a_type_that_is_a_number_keeps_its_digits_whatever_record_came_before(kind, tmp_path):
    names = ["7", "7.0", "7.5", "7.50", "7.5000000000000000001"]
    for number, declared in enumerate([kind, "any", "any", "decimal", "any"]):
        text = f"name: c{number}\nversion: 1\nfields: [{{name: t, type: {declared}}}]"
        (tmp_path / f"c{number}.yaml").write_text(text)
    types = {name: f"c{number}" for number, name in enumerate(names)}
    twins = twins_for(tmp_path, {"types": types, "type_field": "t"})
    expected = types | {"7.500": types["7.5"], "7.00": types["7.0"]}
    written = [it for before, name in product(names, expected) for it in (f'"{before}"', name)]
    values = [f'{{"t":{it}}}'.encode() for it in written]

    chosen = [twins.validator.validate(None, value, None, 1).version_validator.contract.name for value in values]
    assert chosen == [expected[it.strip('"')] for it in written]
    assert twins.agree_on([message(value) for value in values]) >= len(values) / 2


@pytest.mark.parametrize("field", ['a"b', "a\\b"])
def test_a_field_that_cannot_be_read_first_leaves_the_records_to_the_general_path(field, tmp_path):
    records = [message(json.dumps({field: version, "n": 0}).encode()) for version in (1, 2)]
    assert twins_for(tmp_path, {"contract": "a", "version_field": field}).agree_on(records) == 0
