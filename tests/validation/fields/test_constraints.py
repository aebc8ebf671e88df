from decimal import Decimal

import pytest

from validator.validation.fields import constraints


@pytest.mark.parametrize("at_once", [1, 100], ids=["in groups", "at once"])
@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([1, "1", True, [1], ["1"], [[1]], {"1": 1}, [], {}, None], False),
        ([["a", "b"], ["a,b"], [["a"], "b"], {"a": "b"}], False),
        ([[1] * 200, [1] * 199 + [2], ["a" * 200], ["a" * 201]], False),
        ([[1] * 200, [1.0] * 200], True),
        ([0, 1, 2, Decimal("1.0")], True),
        ([{"a": 1, "b": [2]}, 5, {"b": [2.0], "a": 1}], True),
    ],
)
def test_items_repeat_if_json_holds_them_equal(monkeypatch, at_once, items, expected):
    monkeypatch.setattr(constraints, "_MAX_COMPARED_AT_ONCE", at_once)
    assert constraints.has_repeats(items) is expected
