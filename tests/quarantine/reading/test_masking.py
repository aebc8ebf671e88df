import pytest

from tests.support.contracts import contract_from
from validator import load_contract
from validator.quarantine.reading.masking import masked, masked_at
from validator.transform.paths import ABSENT

SHAPE = contract_from("""
fields:
  - {name: city, type: string}
  - {name: sku, type: string, pii: false}
  - {name: email, type: string, pii: true}
  - {name: status, type: string, allowed_values: [paid, "n/a (yet)"]}
  - {name: total, type: decimal}
  - {name: day, type: date}
  - {name: id, type: uuid}
  - {name: extra, type: any}
  - {name: debug, type: any, pii: false}
  - {name: card, type: object, pii: true, fields: [{name: brand, type: string, pii: false}]}
  - {name: shop, type: object, pii: false, fields: [{name: url, type: string}, {name: boss, type: string, pii: true}]}
  - {name: people, type: array, items: {type: object, fields: [{name: age, type: integer}]}}
  - {name: scores, type: map, values: {type: integer}}
  - {name: labels, type: map, pii: false, values: {type: string}}
  - {name: tags, type: array, items: {type: string}}
""").shape
UUID = "6f9619ff-8b86-4011-b42d-00c04fc964ff"


@pytest.mark.parametrize(
    ("field", "value", "shown"),
    [
        ("city", "Ås-42@x.io ✓", "***(string Aa-99@a.aa ?)"),
        ("city", "x" * 41, f"***(string {'a' * 40}...)"),
        ("city", "", "***(empty string)"),
        ("city", 4711, "***(number 9999)"),
        ("city", None, None),
        ("sku", "A-1", "A-1"),
        ("email", "s", "***"),
        ("status", "n/a (yet)", "n/a (yet)"),
        ("status", "on hold", "on hold"),
        ("status", "s@x.io", "***(string a@a.aa)"),
        ("total", 43.5, 43.5),
        ("total", "43,50", "43,50"),
        ("total", "s@x.io", "***(string a@a.aa)"),
        ("day", "2026-03-01", "2026-03-01"),
        ("day", "1 May", "***(string 9 Aaa)"),
        ("id", UUID, UUID),
        ("id", "4711", "***(string 9999)"),
        ("extra", b"s", "***(bytes)"),
        ("extra", {"s": {"s": 1}}, {"***(a)": "***(object)"}),
        ("debug", {"a": ["b", {"c": "d"}]}, {"a": ["b", {"c": "d"}]}),
        ("card", {"brand": "s"}, "***"),
        ("shop", {"url": "u", "boss": "s", "s": "s"}, {"url": "u", "boss": "***", "***(a)": "***(string a)"}),
        ("people", [{"age": 3, "ss": True}, None], [{"age": 3, "***(aa)": "***(boolean)"}, None]),
        ("scores", {"s": 1, "t": 2}, {"***(a)": 1, "***(a)#2": 2}),
        ("labels", {"a": "b"}, {"a": "b"}),
        ("tags", ["s"], ["***(string a)"]),
        # Whatever has another form than the declared one could hold anything.
        ("shop", '{"boss": "s"}', '***(string {"aaaa": "a"})'),
        ("total", {"s": 1}, {"***(a)": "***(number 9)"}),
        ("scores", [1], ["***(number 9)"]),
    ],
)
def test_what_is_shown_of_a_value(field, value, shown):
    assert masked({field: value}, [SHAPE]) == {field: shown}


@pytest.mark.parametrize(
    ("versions", "shown"),
    [
        (["pii: true", "pii: false"], "***"),
        (["required: true", "pii: false"], "s"),
        (["pii: false", "required: true"], "***(string a)"),
        (["required: true", "allowed_values: [t]"], "***(string a)"),
    ],
)
def test_any_version_can_mask_a_field_and_only_the_newest_can_unmask_it(versions, shown):
    shapes = [contract_from(f"fields: [{{name: a, type: string, {keys}}}]").shape for keys in versions]
    assert masked({"a": "s"}, shapes) == {"a": shown}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["scores", "s"], ("/scores/***", 1)),
        (["scores", "4711"], ("/scores/***", ABSENT)),
        (["people", "0", "age"], ("/people/0/age", 3)),
        (["card", "brand"], ("/card/brand", "***")),
        (["s", "total"], ("/***/***", "***(number 9)")),
    ],
)
def test_one_value_and_its_path(steps, expected):
    event = {"scores": {"s": 1}, "people": [{"age": 3}], "card": {"brand": "s"}, "s": {"total": 1}}
    assert masked_at(event, steps, [SHAPE]) == expected


def test_a_bare_json_schema_is_masked_until_a_contract_over_it_says_otherwise(tmp_path):
    (tmp_path / "a.schema.json").write_text('{"properties": {"a": {"type": "string"}, "b": {"enum": ["x"]}}}')
    (tmp_path / "a.yaml").write_text("{name: a, version: 1, schema: a.schema.json, fields: [{name: a, pii: false}]}")

    shown = [masked({"a": "s", "b": "y"}, [load_contract(tmp_path / it).shape]) for it in ("a.schema.json", "a.yaml")]

    assert shown == [{"a": "***(string a)", "b": "y"}, {"a": "s", "b": "y"}]
