"""docs/reference/cel.md says what the code does."""

import re
from pathlib import Path

from tests.support.contracts import contract_from
from validator import Validator
from validator.validation.budget import MAX_STEPS
from validator.validation.cel.library import FUNCTIONS

PAGE = (Path(__file__).parents[3] / "docs/reference/cel.md").read_text(encoding="utf-8")


def test_the_example_checks_events():
    validator = Validator(contract_from(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]))
    line = {"sku": "a", "qty": 2, "price": 5}
    event = {"total": 10, "status": "paid", "created_at": "2025-03-01T08:00:00Z", "items": [line]}

    def found(**changes):
        return [violation.rule or violation.code for violation in validator.validate(event | changes).violations]

    assert found() == []
    assert found(discount=11, status="shipped") == ["discount_within_total", "shipped_has_time"]
    assert found(shipped_at="2025-03-08T08:00:00.000000001Z") == ["shipped_within_a_week"]
    assert found(total=9, items=[line, line]) == ["no_line_above_total", "one_line_for_each_sku"]
    assert found(total="9", items=[line, line]) == ["type", "one_line_for_each_sku"]


def test_every_function_and_the_limit_are_listed():
    assert [name for name in FUNCTIONS if f"`{name.removeprefix('math.')}" not in PAGE] == []
    assert f"{MAX_STEPS:,} steps" in PAGE
