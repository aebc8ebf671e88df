"""Rewrites the rules of a schema or subject as a contract's own, to guide the search for events.

A rewritten rule is only close to its original, and some have none. So they are hints, and never a part of a proof.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from json import dumps

from validator.compatibility.prover.translation.rules import TranslatedRule, translate_rules
from validator.contract.model import Contract, Rule
from validator.contract.schema_rules import RuleKind, SchemaRule, label_of
from validator.contract.schemas import ProtobufSchema
from validator.contract.shape import EACH, FieldPath
from validator.errors import ContractError
from validator.validation.cel import RuleSet
from validator.validation.schema_rules import graph_of, may_have_rules
from validator.validation.schema_rules.graph import Graph, Member, Part

_MAX_HINTS = 500
# This expression requires the field itself, which no rule on its value can do.
IS_SET = "has(this)"
_TEXT_OR_VARIABLE = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?<![\w.])(this|message|value|name)\b""")
# The solver cannot make text for a function, but it can for a pattern whose matches pass that function.
TEXT_PATTERNS = {
    "email": r"^[a-z]{3,8}@example\.com$",
    "hostname": r"^[a-z]{3,8}\.example\.com$",
    "uri": r"^https://example\.com/[a-z]{1,8}$",
    "uuid": r"^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}$",
    "ipv4": r"^192\.0\.2\.[1-9]$",
    "ipv6": r"^2001:db8::[1-9]$",
}
_TEXT_TEST = re.compile(r"\.is(Email|Hostname|Uri|Uuid|Ipv4|Ipv6)\(\)")


def hints_for(contract: Contract, *, warnings: bool = False) -> list[TranslatedRule]:
    """Returns the rewritten rules. Each is named with `label_of`, like the violations of its original."""
    if contract.schema is None or not may_have_rules(contract.schema, contract.subject_rules):
        return []
    hints: dict[str, Rule] = {}
    for path, rule in _stated(contract, graph_of(contract.schema, contract.subject_rules)):
        for check in _rewritten(path, rule):
            with suppress(ContractError):
                hint = Rule(label_of(rule.name, path), check, severity=rule.severity)
                RuleSet([hint], contract.shape)
                hints[hint.name] = hint
                break
        if len(hints) >= _MAX_HINTS:
            break
    return translate_rules(replace(contract, rules=tuple(hints.values())), warnings=warnings)


def _stated(contract: Contract, graph: Graph) -> Iterator[tuple[FieldPath, SchemaRule]]:
    """Yields each rule at every path of the contract's shape that it applies to, with annotations turned into CEL."""
    for path, _ in (((), None), *contract.shape.walk()):
        members = [] if not path or path[-1] == EACH else graph.members_at(path)
        holders: list[Member | Part] = [*members, *graph.parts_at(path)]
        rules = [rule for holder in holders for rule in holder.rules]
        yield from ((path, rule) for rule in rules if rule.is_cel)
    if isinstance(contract.schema, ProtobufSchema):
        # The protobuf library is slow to import, and only Protobuf contracts need it.
        from validator.compatibility.prover.translation.annotations import annotations_as_cel

        yield from annotations_as_cel(contract.schema, contract.shape)


def _rewritten(path: FieldPath, rule: SchemaRule) -> list[str]:
    """Returns the checks that may stand for a rule. Which one compiles depends on whether it gives text."""
    if path and rule.expr == IS_SET:
        return _rewritten(path[:-1], replace(rule, expr=f"has(this.{path[-1]})"))
    values, loops = ["event"], list[str]()
    for step in path:
        if step == EACH:
            loops.append(f"{values[-1]}.all(item{len(loops)}, ")
        values.append(f"item{len(loops) - 1}" if step == EACH else f"{values[-1]}[{dumps(step)}]")
    variables = {"this": values[-1], "message": values[-1]}
    if rule.kind is RuleKind.CEL_FIELD:
        variables = {"value": values[-1], "message": values[-2], "name": dumps(path[-1])}
    text = _TEXT_OR_VARIABLE.sub(lambda found: variables.get(found[1], found[0]), rule.expr)
    text = _TEXT_TEST.sub(lambda found: f".matches({dumps(TEXT_PATTERNS[found[1].lower()])})", text)
    if rule.kind is not RuleKind.INLINE and ";" in text:
        guard, body = text.split(";", 1)
        text = f"!({guard.strip() or 'true'}) || ({body})"
    # In `condition ? '' : 'error'` and its mirror image, the condition says it all.
    if found := re.fullmatch(r"""([^?]+)\?\s*(?:(''|"")\s*:.+|.+:\s*(?:''|""))\s*""", text, re.DOTALL):
        text = found[1] if found[2] else f"!({found[1]})"
    return [f"{''.join(loops)}{check}{')' * len(loops)}" for check in (text, f"({text}) == ''")]
