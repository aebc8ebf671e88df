"""A field that a JSON Schema declares only in a branch is removed or retyped like any other."""

import pytest

from tests.support.revisions import findings_of, json_schema, revise

TEXT, WHOLE, NUMBER = ({"type": name} for name in ("string", "integer", "number"))


def having(**fields):
    return {"type": "object", "properties": fields}


def kind(name, **fields):
    return having(kind={"const": name}, **fields) | {"required": ["kind"]}


def payment(**bank):
    return {"oneOf": [kind("card", last4=TEXT), kind("bank", **bank)]}


def tree(**leaf):
    return {"anyOf": [kind("leaf", **leaf), kind("fork", children={"type": "array", "items": {"$ref": "#"}})]}


def if_bank(**fields):
    return having(kind=TEXT) | {"if": kind("bank"), "then": having(**fields)}


def either(*types):
    return having(a={"type": types})


def short_keys(**fields):
    return having(to=having(**fields) | {"propertyNames": {"maxLength": 9}})


@pytest.mark.parametrize(
    ("old", "new", "change", "field"),
    [
        (payment(iban=TEXT), payment(), "field_removed", "iban"),
        (payment(iban=having(bank=TEXT)), payment(), "field_removed", "iban"),
        (having(by=payment(iban=TEXT)), having(by=payment()), "field_removed", "by.iban"),
        (payment(fee=WHOLE), payment(fee=NUMBER), "type_changed", "fee"),
        (either("string", "integer"), either("string", "integer", "boolean"), "type_changed", "a"),
        (tree(label=TEXT), tree(), "field_removed", "label"),
        (if_bank(iban=TEXT), if_bank(), "field_removed", "iban"),
        (short_keys(zip=TEXT), short_keys(), "field_removed", "to.zip"),
        (payment() | having(note=TEXT), payment(), "field_removed", "note"),
    ],
)
def test_it_breaks_and_is_listed_once(old, new, change, field):
    report = revise(json_schema(1, old), json_schema(2, new))
    assert [it for it in findings_of(report) if it[2] != "compatible"] == [(change, field, "breaking")]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (payment(), payment(iban=TEXT)),
        (payment(iban=TEXT), {"oneOf": payment(iban=TEXT)["oneOf"][::-1]}),
        (payment(iban=TEXT), {"oneOf": [*payment(iban=TEXT)["oneOf"], kind("cash", iban=WHOLE)]}),
        (either("string", "number"), either("integer", "number", "null", "string")),
        (payment(last4=False, pin=False), payment()),
        (having(a=TEXT) | {"not": having(b=TEXT) | {"required": ["b"]}}, having(a=TEXT)),
    ],
    ids=["added", "reordered", "new branch", "same types", "no longer forbidden", "only asked about"],
)
def test_what_takes_no_field_away_is_no_removal(old, new):
    report = revise(json_schema(1, old), json_schema(2, new))
    assert not {finding.change for finding in report.findings} & {"field_removed", "type_changed"}
