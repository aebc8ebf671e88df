"""Loads a policy: what an organisation requires of its contracts. Rules are CEL over the shape in `METADATA`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from validator.contract.shape import FieldType, Shape
from validator.errors import ContractError, Place
from validator.files.documents.nodes import ListNode, MapNode, Node
from validator.lint import bruin_policy
from validator.loaders.native import values
from validator.loaders.native.fields import read_severity
from validator.loaders.native.section import Section, SectionSpec, UniqueNames, subject_of, with_shorthand
from validator.loaders.sources import Sources, in_reading_order
from validator.validation.cel import Expression
from validator.validation.cel.signatures import require_bool
from validator.validation.cel.syntax import CompileError, Has, walk
from validator.validation.cel.type_check import check, type_of
from validator.verdict import Severity

FORMAT_VERSION = 1
CONTRACT = "contract"
_NEVER_NULL = "Metadata is never null or absent: compare text with '' and a list's size with 0."

_TEXT, _FLAG = Shape(FieldType.STRING), Shape(FieldType.BOOLEAN)
_OPEN_MAP = Shape(FieldType.MAP, element=Shape(FieldType.ANY))


def _record(texts: str, **others: Shape) -> Shape:
    return Shape(FieldType.OBJECT, fields=dict.fromkeys(texts.split(), _TEXT) | others)


def _list(element: Shape) -> Shape:
    return Shape(FieldType.ARRAY, element=element)


METADATA = _record(
    "name version description grain format framing envelope compatibility additional_fields path pipeline",
    tags=_list(_TEXT),
    owner=_record("team email slack"),
    fields=_list(
        _record(
            "name path type description unit",
            **dict.fromkeys(("required", "nullable", "pii", "deprecated"), _FLAG),
            extensions=_OPEN_MAP,
        )
    ),
    primary_key=_list(_TEXT),
    rules=_list(_record("name severity")),
    quality=_list(_record("name type severity")),
    consumers=_list(_record("name owner", reads=_list(_TEXT))),
    upstream=_list(_TEXT),
    unenforced=_list(_TEXT),
    extensions=_OPEN_MAP,
)

# Each built-in rule has a CEL check, a message for when that fails, and a hint.
BUILT_IN = {
    "has-owner": ("contract.owner.team != ''", "it has no owner", "Add 'owner' ('team' in ODCS)."),
    "has-description": ("contract.description != ''", "it has no description", "Add 'description'."),
    "has-fields": ("size(contract.fields) > 0", "it has no fields", "Add 'fields' or a 'schema'."),
    "has-primary-key": ("size(contract.primary_key) > 0", "it has no primary key", "Add 'primary_key'."),
    "has-checks": (
        f"{bruin_policy.IS_ASSET} ? contract.extensions['x-bruin']['checks'] > 0"
        " : size(contract.rules) + size(contract.quality) > 0",
        "it has no rule and no quality check",
        "Add 'rules' or 'quality'.",
    ),
    "has-consumers": ("size(contract.consumers) > 0", "it names no consumer", "Add 'consumers'."),
}

_SYNONYMS = {
    **dict.fromkeys(("select", "when", "where", "filter", "appliesto", "match"), "selector"),
    **dict.fromkeys(("expr", "expression", "cel", "condition"), "check"),
    **dict.fromkeys(("id", "rule"), "name"),
    "level": "severity",
}
_POLICY = SectionSpec(
    ("version", "rulesets", "custom_rules"),
    "{version: 1, rulesets: [{name: basics, rules: [has-owner]}]}",
    {"format": "version"},
    advice={"rules": "Put them in a ruleset: rulesets: [{name: basics, rules: [has-owner]}]."},
)
_RULESET = SectionSpec(
    ("name", "description", "selector", "severity", "rules"), "{name: basics, rules: [has-owner]}", _SYNONYMS
)
_RULE = SectionSpec(
    ("name", "check", "message", "selector", "severity"),
    "{name: has-grain, check: contract.grain != ''}",
    {**_SYNONYMS, "description": "message"},
)
_CUSTOM_RULE = SectionSpec(
    ("name", "description", "criteria", "target"),
    """{name: owned, description: It is owned, criteria: asset.Owner != ""}""",
)


class _Check(NamedTuple):
    # This is None for a rule that only Bruin can run.
    test: Expression | None
    message: str
    hint: str
    only_for_assets: bool = False


_LEFT_TO_BRUIN = _Check(None, "this rule is not checked here", "Run 'bruin validate' for it.", only_for_assets=True)


@dataclass(frozen=True)
class PolicyRule:
    ruleset: str
    name: str
    # The rule applies to the contracts for which all of these are true.
    selectors: tuple[Expression, ...]
    # This is None for a rule that only Bruin can run.
    check: Expression | None
    severity: Severity
    message: str
    hint: str
    place: Place


def load_policy(path: str, sources: Sources) -> tuple[PolicyRule, ...]:
    """Loads a policy's rules. Raises `ContractError`, which gives the line and a hint for every problem."""
    policy = Section(sources.read_nodes(path), "policy", _POLICY, [])
    if policy.get("version", values.count) not in (None, FORMAT_VERSION):
        policy.problems.clear()
        policy.report("version", f"this release reads only version {FORMAT_VERSION}", "Upgrade, or write 'version: 1'.")
        raise ContractError(*policy.problems)
    if not policy.problems:
        policy.require("rulesets", lambda node: node)
    names = UniqueNames()
    custom = dict(_custom_rules(policy))
    rules = []
    for node in policy.items("rulesets"):
        rules += _read_ruleset(Section(node, subject_of("ruleset", node), _RULESET, policy.problems), names, custom)
    if policy.problems:
        raise ContractError(*in_reading_order(policy.problems, path))
    return tuple(rules)


def _read_ruleset(ruleset: Section, ruleset_names: UniqueNames, custom: Mapping[str, _Check]) -> list[PolicyRule]:
    if title := ruleset.require("name", values.label):
        ruleset_names.claim(title, ruleset)
    ruleset.get("description", values.prose)
    shared = _selectors(ruleset)
    severity = ruleset.get("severity", read_severity) or Severity.ERROR
    listed = ruleset.items("rules")
    if not listed and ("rules" in ruleset or not ruleset.mentions("rules")):
        ruleset.report("rules", "it has no rules", "Add some, as in 'rules: [has-owner]'.")
    names = UniqueNames()
    rules = []
    for node in (with_shorthand(node, "name") for node in listed):
        rule = Section(node, subject_of("rule", node), _RULE, ruleset.problems)
        if name := rule.require("name", values.label):
            names.claim(name, rule)
        selectors = (*shared, *_selectors(rule))
        own_severity, own_message = rule.get("severity", read_severity), rule.get("message", values.prose)
        if found := _bruin_check(rule, name or "", custom) or _read_check(rule, name):
            if found.only_for_assets:
                selectors = (Expression(bruin_policy.IS_ASSET, [CONTRACT]), *selectors)
            stated = (own_severity or severity, own_message or found.message, found.hint, rule.place)
            rules.append(PolicyRule(title or "", name or "", selectors, found.test, *stated))
    return rules


def _read_check(rule: Section, name: str | None) -> _Check | None:
    """Returns a rule's expression with its default message and hint, or None after reporting a problem."""
    if name in BUILT_IN:
        if "check" in rule:
            rule.report("check", "a built-in rule has this name", "Rename the rule, or remove 'check'.")
        text, message, hint = BUILT_IN[name]
        return _Check(Expression(text, [CONTRACT]), message, hint)
    if name and not rule.mentions("check"):
        of_bruin = (*bruin_policy.SAME_AS, *bruin_policy.FOR_ASSETS, *bruin_policy.LEFT_TO_BRUIN)
        known = of_bruin if name.startswith(("asset-", "column-", "pipeline-")) else BUILT_IN
        rule.report("name", "it is not built in, and has no 'check'", values.did_you_mean(name, known))
    test = _expression(rule, "check")
    if test is None:
        return None
    return _Check(test, f"expected {' '.join(test.text.split())}", f"See the rule in {rule.place}.")


def _bruin_check(rule: Section, name: str, custom: Mapping[str, _Check]) -> _Check | None:
    """Returns the check for one of Bruin's built-in or custom rules, or None if the rule is not one of those."""
    if rule.mentions("check"):
        return None
    if name in custom:
        return custom[name]
    if name in bruin_policy.LEFT_TO_BRUIN:
        return _LEFT_TO_BRUIN
    if name in bruin_policy.SAME_AS:
        ours, hint = bruin_policy.SAME_AS[name]
        text, message, _ = BUILT_IN[ours]
        return _Check(Expression(text, [CONTRACT]), message, hint)
    if name in bruin_policy.FOR_ASSETS:
        text, message, hint = bruin_policy.FOR_ASSETS[name]
        return _Check(Expression(text, [CONTRACT]), message, hint, only_for_assets=True)
    return None


def _custom_rules(policy: Section) -> Iterator[tuple[str, _Check]]:
    for node in policy.items("custom_rules"):
        rule = Section(node, subject_of("rule", node), _CUSTOM_RULE, policy.problems)
        name, criteria = rule.require("name", values.label), rule.require("criteria", values.text)
        text = bruin_policy.criteria_in_cel(criteria or "")
        if _errors_in(text) or rule.text("target") == "pipeline":
            yield name or "", _LEFT_TO_BRUIN
        else:
            message, hint = rule.text("description") or f"expected {criteria}", f"See the rule in {rule.place}."
            yield name or "", _Check(Expression(text, [CONTRACT]), message, hint, only_for_assets=True)


def _selectors(section: Section) -> tuple[Expression, ...]:
    """Reads `selector`: one CEL expression, or Bruin's list of patterns."""
    listed = section.node("selector")
    if not isinstance(listed, ListNode) or not all(isinstance(it, MapNode) for it in listed.items):
        return tuple(filter(None, [_expression(section, "selector")]))
    found = []
    for node in listed.items:
        selector = Section(node, "selector", SectionSpec(bruin_policy.SELECTORS, "{tag: critical}"), section.problems)
        for key in (it for it in bruin_policy.SELECTORS if it in selector):
            text = bruin_policy.selector_in_cel(key, selector.get(key, values.text) or "")
            if _errors_in(text):
                selector.report(key, f"'{key}' is not a regular expression", "Write it like .*/marts/.* or orders_.*")
            else:
                found.append(Expression(text, [CONTRACT]))
    return tuple(found)


def _expression(section: Section, key: str) -> Expression | None:
    """Compiles and type-checks the CEL under `key`. Returns None if it is absent or has errors."""
    text = section.get(key, _cel)
    if text is None:
        return None
    errors = _errors_in(text)
    for found in errors:
        # The type checker's messages speak of events, so they are reworded for a contract's metadata.
        message = found.message.replace("the contract declares no field", "a contract's metadata has no")
        hint = found.hint.replace("event.", f"{CONTRACT}.")
        if "null" in message:
            hint = _NEVER_NULL
        elif CONTRACT not in text:
            hint = f"Write CEL over '{CONTRACT}', such as contract.name.startsWith('orders')."
        section.report(key, f"in '{key}', {message}", hint)
    return None if errors else Expression(text, [CONTRACT])


def _errors_in(text: str) -> list[CompileError]:
    tree, errors = check(text, {CONTRACT: type_of(METADATA)})
    try:
        require_bool(tree, "its result")
    except CompileError as error:
        errors.append(error)
    errors += (
        CompileError(f"has() is always true of '{node.field}'", _NEVER_NULL)
        for node in walk(tree)
        if isinstance(node, Has) and (shape := node.operand.type.shape) and node.field in shape.fields
    )
    return errors


def _cel(node: Node) -> str:
    try:
        return values.text(node)
    except values.InvalidValue:
        raise values.expected("a CEL expression", node, "Write it like contract.owner.team == 'payments'.") from None
