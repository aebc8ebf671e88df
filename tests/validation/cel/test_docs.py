"""docs/reference/cel.md says what the code does."""

import re
from pathlib import Path

from tests.support.contracts import contract_from
from validator import Validator
from validator.validation.budget import MAX_STEPS
from validator.validation.cel.library import FUNCTIONS

PAGE = (Path(__file__).parents[3] / "docs/reference/cel.md").read_text(encoding="utf-8")
FIELDS = """\
fields:
  - {name: total, type: decimal, required: true}
  - {name: discount, type: decimal}
  - {name: created_at, type: timestamp, required: true}
  - {name: shipped_at, type: timestamp}
  - {name: items, type: array, items: {type: object, fields: [{name: sku, type: string, required: true}]}}
"""


def test_the_example_checks_events():
    validator = Validator(contract_from(FIELDS + re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]))
    line = {"sku": "a"}
    event = {"total": 10, "created_at": "2025-03-01T08:00:00Z", "items": [line]}

    def found(**changes):
        return [violation.rule or violation.code for violation in validator.validate(event | changes).violations]

    assert found() == []
    assert found(discount=11) == ["discount_within_total"]
    assert found(shipped_at="2025-03-08T08:00:00.000000001Z") == ["shipped_within_a_week"]
    assert found(items=[line, line]) == ["one_line_for_each_sku"]
    assert found(total="9", discount=11, items=[line, line]) == ["type", "one_line_for_each_sku"]


def test_every_function_and_the_limit_are_listed():
    assert [name for name in FUNCTIONS if f"`{name.removeprefix('math.')}" not in PAGE] == []
    assert f"{MAX_STEPS:,} steps" in PAGE
