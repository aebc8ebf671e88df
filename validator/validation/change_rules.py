"""Adds the verdict of a Debezium subject's `CEL` conditions, which read the whole change event, to that on its row."""

from collections.abc import Mapping

from validator.contract.model import Contract
from validator.contract.schema_rules import RuleKind, SchemaRule
from validator.verdict import MAX_VIOLATIONS, Severity, Verdict


def change_conditions(contract: Contract) -> list[SchemaRule]:
    """Returns the conditions to run on `contract.whole_change`. Most contracts have none."""
    rules = contract.whole_change and contract.whole_change.subject_rules
    return [rule for rule in rules.conditions if rule.kind is RuleKind.CEL] if rules else []


def has_row(change: Mapping[str, object]) -> bool:
    # Envelopes are imported on first use, for a quick start.
    from validator.formats.envelopes.debezium import ROW_FIELD

    return change.get(ROW_FIELD) is not None


def with_change_conditions(on_row: Verdict, on_change: Verdict) -> Verdict:
    """Takes only the rules on the event as a whole. The row has been checked already, and `before` never is."""
    broken = [it for it in on_change.violations if it.rule and not it.path]
    if not broken:
        return on_row
    errors_first = sorted((*on_row.violations, *broken), key=lambda it: it.severity is not Severity.ERROR)
    return Verdict(tuple(errors_first[:MAX_VIOLATIONS]), on_row.total + len(broken))
