"""Loads a policy: what an organisation requires of its contracts. Rules are CEL over the shape in `METADATA`."""

from dataclasses import dataclass

from validator.contract.shape import FieldType, Shape
from validator.errors import ContractError
from validator.files.documents.nodes import Node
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
    "name version description grain format framing envelope compatibility additional_fields",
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
        "size(contract.rules) + size(contract.quality) > 0",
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
    ("version", "rulesets"),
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


@dataclass(frozen=True)
class PolicyRule:
    ruleset: str
    name: str
    # The rule applies to the contracts for which all of these are true.
    selectors: tuple[Expression, ...]
    check: Expression
    severity: Severity
    message: str
    hint: str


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
    rules = []
    for node in policy.items("rulesets"):
        rules += _read_ruleset(Section(node, subject_of("ruleset", node), _RULESET, policy.problems), names)
    if policy.problems:
        raise ContractError(*in_reading_order(policy.problems, path))
    return tuple(rules)


def _read_ruleset(ruleset: Section, ruleset_names: UniqueNames) -> list[PolicyRule]:
    if title := ruleset.require("name", values.label):
        ruleset_names.claim(title, ruleset)
    ruleset.get("description", values.prose)
    selector = _expression(ruleset, "selector")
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
        selectors = tuple(filter(None, (selector, _expression(rule, "selector"))))
        own_severity, own_message = rule.get("severity", read_severity), rule.get("message", values.prose)
        if check_parts := _read_check(rule, name):
            test, message, hint = check_parts
            stated = (own_severity or severity, own_message or message, hint)
            rules.append(PolicyRule(title or "", name or "", selectors, test, *stated))
    return rules


def _read_check(rule: Section, name: str | None) -> tuple[Expression, str, str] | None:
    """Returns a rule's expression with its default message and hint, or None after reporting a problem."""
    if name in BUILT_IN:
        if "check" in rule:
            rule.report("check", "a built-in rule has this name", "Rename the rule, or remove 'check'.")
        text, message, hint = BUILT_IN[name]
        return Expression(text, [CONTRACT]), message, hint
    if name and not rule.mentions("check"):
        rule.report("name", "it is not built in, and has no 'check'", values.did_you_mean(name, BUILT_IN))
    test = _expression(rule, "check")
    if test is None:
        return None
    return test, f"expected {' '.join(test.text.split())}", f"See the rule in {rule.place}."


def _expression(section: Section, key: str) -> Expression | None:
    """Compiles and type-checks the CEL under `key`. Returns None if it is absent or has errors."""
    text = section.get(key, _cel)
    if text is None:
        return None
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


def _cel(node: Node) -> str:
    try:
        return values.text(node)
    except values.InvalidValue:
        raise values.expected("a CEL expression", node, "Write it like contract.owner.team == 'payments'.") from None
