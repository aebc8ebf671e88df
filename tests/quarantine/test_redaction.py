import pytest

from validator.contract.shape import FieldType, Shape
from validator.quarantine import Filters
from validator.quarantine.redaction import Redactor, RepairTexts

TEXT = Shape(FieldType.STRING)
SHAPE = Shape(
    FieldType.OBJECT,
    fields={
        "quantity": Shape(FieldType.INTEGER),
        "email": TEXT,
        "status": Shape(FieldType.STRING, allowed_values=("paid", "open")),
        "faith": Shape(FieldType.STRING, allowed_values=("quaker",), pii=True),
        "health": Shape(
            FieldType.OBJECT, fields={"diet": Shape(FieldType.STRING, allowed_values=("halal",))}, pii=True
        ),
        "accounts": Shape(FieldType.MAP, element=Shape(FieldType.OBJECT, fields={"iban": TEXT})),
        "items": Shape(FieldType.ARRAY, element=Shape(FieldType.OBJECT, fields={"qty": TEXT})),
    },
)


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("quantity=int(value)", None),
        ("quantity=0", None),
        ("quantity=raw.cents / 100", None),
        ("status='paid'", None),
        ("items[0].qty=raw['quantity']", None),
        ("email=value == null ? '' : value.trim()", None),
        ("quantity=4711", "quantity=<number>"),
        ("quantity=-47.5e+3 * 4711 + 0x1F + .25", "quantity=-<number> * <number> + <number> + <number>"),
        ("faith='quaker'", "faith=<string>"),
        ("health.diet='halal'", "health.diet=<string>"),
        ("email='ann@x.io'", "email=<string>"),
        (r"""email='ann\'s' + "b\"ob" + b'cy'""", "email=<string> + <string> + <string>"),
        (r"email=r'ann\' + 'bob'", "email=<string> + <string>"),
        ("email='''ann's\n// bob''' + R\"\"\"c\"y\"\"\"", "email=<string> + <string>"),
        ("email=value // for Ann's account", "email=value"),
        ("email=raw.accounts. // of\n ann.iban", "email=raw.accounts. ***.iban"),
        ("email=raw.accounts.?ann.iban + raw.`ann-lee`", "email=raw.accounts.?***.iban + raw.***"),
        ("email=raw.accounts['ann'].iban", "email=raw.accounts[<string>].iban"),
        ("accounts.ann.iban=value", "accounts.***.iban=value"),
        ("accounts[4711].iban=value", "accounts[].iban=value"),
        ("/accounts/47/iban=value", "/accounts/***/iban=value"),
        ("/ann@x.io=value", "/***=value"),
    ],
)
def test_a_repair_keeps_its_form_and_loses_its_values(given, stored):
    assert Redactor([SHAPE]).repairs(RepairTexts([given]), with_expressions=True) == (f"set {stored or given}",)


def test_filters_lose_their_values_and_so_does_a_reason_that_repeats_them():
    given = {"code": ["type"], "field": ["accounts.ann"], "key": ["c-4711"], "where": "raw.email == 'Ann Lee'"}
    redactor = Redactor([SHAPE])

    filters = redactor.filters(Filters(given).load())

    assert filters == ("code type", "field accounts.***", "key ***", "where raw.email == <string>")
    assert redactor.reason("INC-42: erase ann lee (c-4711, a.lee@x.io)") == "INC-42: erase *** (***, ***)"
