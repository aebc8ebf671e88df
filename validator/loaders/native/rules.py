"""Reads a contract's `rules`, and checks their CEL expressions."""

from validator.contract.model import Rule
from validator.contract.shape import Shape
from validator.errors import ContractError
from validator.loaders.native import values
from validator.loaders.native.fields import SEVERITY
from validator.loaders.native.section import Key, Section, SectionSpec, UniqueNames, subject_of

RULE = SectionSpec(
    description="A condition across fields.",
    keys={
        "name": Key("Its name in verdicts and metrics.", values.label, required=True),
        "check": Key("CEL over event, such as event.discount <= event.total.", values.text, required=True),
        "message": Key("What a violation says.", values.prose),
        "severity": SEVERITY,
    },
    example="{name: positive_total, check: event.total > 0}",
    synonyms={**dict.fromkeys(("expr", "expression", "cel", "rule", "condition"), "check"), "description": "message"},
)


def read_rules(contract: Section, shape: Shape) -> tuple[Rule, ...]:
    rules = []
    names = UniqueNames()
    for node in contract.items("rules"):
        rule = Section(node, subject_of("rule", node), RULE, contract.problems)
        name, check, message, severity = rule.read_all("name", "check", "message", "severity").values()
        if name is None or not names.claim(name, rule):
            # The expression is still checked, under a name that no other rule has.
            name = f"{name or 'unnamed'}, line {rule.place.line}"
        if check is not None and (written := rule.node("check")):
            rules.append(Rule(name, check, message, severity, written.place))
    if rules:
        # The CEL library is slow to import, and a contract with no rules does not need it.
        from validator.validation.cel import RuleSet

        try:
            RuleSet(rules, shape)
        except ContractError as error:
            contract.problems.extend(error.problems)
    return tuple(rules)
