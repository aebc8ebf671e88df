"""Converts the CEL conditions of a Schema Registry `ruleSet` to a contract's rules."""

import re
from collections.abc import Iterable

from validator.contract.model import Rule
from validator.contract.shape import Shape
from validator.errors import ContractError
from validator.init.draft import Draft
from validator.registry.schema_registry.client import RegistryRule
from validator.validation.cel import RuleSet
from validator.verdict import Severity

_QUOTES = r"(?P<quote>'''|\"\"\"|'|\")"
_LITERAL = rf"(?<!\w)[bB]?[rR](?P<raw>'''|\"\"\"|'|\").*?(?P=raw)|{_QUOTES}(?:\\.|.)*?(?P=quote)|//[^\n]*"
# A null test counts only as a whole operand: in `a + message.b == null` it is not the field that is compared.
_NULL_TEST = r"(?:^|(?<=[(&|;?:,]))(?P<space>\s*)message(?P<field>(?:\.\w+)+)\s*(?P<sign>[=!])=\s*null\b"
_PIECE = re.compile(rf"(?P<literal>{_LITERAL})|{_NULL_TEST}|(?<![\w.])message\b|;", re.DOTALL)
_SEPARATOR = "\0"


class _NotCarried(Exception):
    pass


def carry_conditions(conditions: Iterable[RegistryRule], shape: Shape, draft: Draft) -> None:
    """Adds to the draft a rule for each condition that compiles against `shape`, and a note for each other."""
    for number, condition in enumerate(conditions, 1):
        name = " ".join((condition.name or "").split())[:100]
        if not name or not name.isprintable() or any(rule.name == name for rule in draft.rules):
            name = f"rule_{number}"
        try:
            draft.rules.append(_rule(name, condition, shape))
        except _NotCarried as reason:
            draft.notes.append(f"Rule '{name}' is not carried over: {str(reason).rstrip('.')}.")


def _rule(name: str, condition: RegistryRule, shape: Shape) -> Rule:
    if condition.disabled:
        raise _NotCarried("it is disabled")
    if (condition.kind or "CONDITION").upper() != "CONDITION":
        raise _NotCarried("it is a transform, and the gate never changes a record")
    if (condition.type or "").upper() != "CEL" or not condition.expr:
        raise _NotCarried(f"its type is {condition.type}, and only CEL conditions on the whole event can be")
    # On failure, NONE lets the record through. The first of two actions is the one for writing.
    only_warns = (condition.on_failure or "").upper().partition(",")[0] == "NONE"
    message = " ".join((condition.doc or "").split()) or None
    rule = Rule(name, _check(condition.expr), message, Severity.WARNING if only_warns else Severity.ERROR)
    try:
        RuleSet([rule], shape)
    except ContractError as error:
        problem = error.problems[0]
        cause = problem.message.removeprefix(f"rule '{name}': ").rstrip(".")
        raise _NotCarried(f"in `{rule.check}`, {cause}. {problem.hint}") from None
    return rule


def _check(expression: str) -> str:
    """Translates a condition. In `guard ; condition`, the condition applies only where the guard is true."""
    *guards, condition = (part.strip() for part in _PIECE.sub(_translated, expression).split(_SEPARATOR))
    return " || ".join([*(f"!({guard})" for guard in guards if guard), f"({condition})"]) if any(guards) else condition


def _translated(piece: re.Match[str]) -> str:
    if piece["literal"]:
        return "" if piece[0].startswith("//") else piece[0]
    if piece["field"]:
        return f"{piece['space']}{'!' if piece['sign'] == '=' else ''}has(event{piece['field']})"
    return _SEPARATOR if piece[0] == ";" else "event"
