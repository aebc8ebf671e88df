"""The `rules` list."""

from validator.contract.model import Rule
from validator.contract.shape import Shape
from validator.errors import ContractError
from validator.loaders.native import values
from validator.loaders.native.fields import read_severity
from validator.loaders.native.section import Section, SectionSpec, UniqueNames, subject_of
from validator.verdict import Severity

_RULE = SectionSpec(
    ("name", "check", "message", "severity"),
    "{name: positive_total, check: event.total > 0}",
    {**dict.fromkeys(("expr", "expression", "cel", "rule", "condition"), "check"), "description": "message"},
)


def read_rules(contract: Section, shape: Shape) -> tuple[Rule, ...]:
    rules = []
    names = UniqueNames()
    for node in contract.items("rules"):
        rule = Section(node, subject_of("rule", node), _RULE, contract.problems)
        name = rule.require("name", values.label)
        check = rule.require("check", values.text)
        message = rule.get("message", values.prose)
        severity = rule.get("severity", read_severity) or Severity.ERROR
        if name is None or not names.claim(name, rule):
            # Its expression is still checked, under a name that is no other rule's.
            name = f"{name or 'unnamed'}, line {rule.place.line}"
        if check is not None and (written := rule.node("check")):
            rules.append(Rule(name, check, message, severity, written.place))
    if rules:
        # Imported here, since a contract with no rules should not wait for the CEL engine.
        from validator.validation.cel import RuleSet

        try:
            RuleSet(rules, shape)
        except ContractError as error:
            contract.problems.extend(error.problems)
    return tuple(rules)
