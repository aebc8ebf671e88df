"""Adds the `ruleSet` of a subject version to its contract, and finds the tags that its `metadata` gives each field."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from validator.contract.model import Contract
from validator.contract.schema_rules import RuleKind, SchemaRule, SubjectRules, applies_to
from validator.contract.shape import EACH, FieldPath
from validator.errors import Problem
from validator.loaders.encrypted_fields import without_checks_on_ciphertext
from validator.validation.schema_rules import graph_of
from validator.validation.schema_rules.graph import Graph, Member
from validator.validation.schema_rules.programs import compile_problem
from validator.verdict import Severity

# A part of the registry's answer, as JSON.
_Json = Mapping[str, Any]

_WRITE_MODES = ("WRITE", "WRITEREAD")
_FIELD_ENCRYPTION, _PAYLOAD_ENCRYPTION = "ENCRYPT", "ENCRYPT_PAYLOAD"


def with_subject_rules(contract: Contract, rule_set: _Json | None, metadata: _Json | None) -> Contract:
    """Returns the contract with the subject's conditions. Each rule that cannot be run is listed in `unenforced`.

    Call it on the finished contract, because it takes the contract's own checks off the fields that are encrypted.
    """
    domain, encoding, migration = (_active(rule_set, f"{phase}Rules") for phase in ("domain", "encoding", "migration"))
    if contract.schema is None or not (domain or encoding or migration):
        return contract
    # A field may be encrypted by a gateway as well as by its producer, so `enableAt` does not count here.
    encryptions = tuple(_tags(rule) for rule in domain if _type(rule) == _FIELD_ENCRYPTION and _runs_on_write(rule))
    subject = SubjectRules((), _tag_patterns(metadata), encryptions)
    graph = graph_of(contract.schema, subject)
    enabled_at = (rule_set or {}).get("enableAt") or "ALL"

    conditions, reasons = [], []
    for index, rule in enumerate(domain):
        reason = _why_not_run(rule, enabled_at) or _changed_later(rule, domain[index + 1 :], graph)
        if reason:
            reasons.append((rule, reason))
        else:
            conditions.append(_condition(rule))
    reasons += ((rule, "it changes the bytes of the whole value") for rule in encoding)
    reasons += ((rule, "it migrates an event between versions") for rule in migration)

    sentences = (f"rule '{_name(rule)}' of the subject is not enforced: {reason}." for rule, reason in reasons)
    subject = replace(subject, conditions=(*conditions, *(_not_run(rule) for rule, _ in reasons)))
    contract = replace(contract, subject_rules=subject, unenforced=(*contract.unenforced, *sentences))
    for rule in filter(_runs_on_write, (*domain, *encoding)):
        if _type(rule) == _PAYLOAD_ENCRYPTION:
            message = f"rule '{_name(rule)}' encrypts each whole value, so no record of the subject can be read"
            problem = Problem(contract.place, message, "Encrypt single fields, or validate before you serialise.")
            contract = replace(contract, topic_problem=problem)
    return without_checks_on_ciphertext(contract, graph) if encryptions else contract


def tags_by_field(contract: Contract, metadata: _Json | None) -> dict[FieldPath, frozenset[str]]:
    """Returns the tags of each field of the contract's shape that has any, from its schema and from `metadata`."""
    if contract.schema is None:
        return {}
    graph = graph_of(contract.schema, SubjectRules(tags=_tag_patterns(metadata)))
    paths = (path for path, _ in contract.shape.walk() if path[-1] != EACH)
    tags = {path: frozenset(tag for member in graph.members_at(path) for tag in member.tags) for path in paths}
    return {path: found for path, found in tags.items() if found}


def _active(rule_set: _Json | None, key: str) -> list[_Json]:
    return [rule for rule in (rule_set or {}).get(key) or () if not rule.get("disabled")]


def _tag_patterns(metadata: _Json | None) -> tuple[tuple[str, frozenset[str]], ...]:
    return tuple((pattern, frozenset(tags or ())) for pattern, tags in ((metadata or {}).get("tags") or {}).items())


def _name(rule: _Json) -> str:
    return rule.get("name") or "unnamed"


def _type(rule: _Json) -> str:
    return (rule.get("type") or "").upper()


def _tags(rule: _Json) -> frozenset[str]:
    return frozenset(rule.get("tags") or ())


def _runs_on_write(rule: _Json) -> bool:
    return (rule.get("mode") or "WRITE") in _WRITE_MODES


def _condition(rule: _Json) -> SchemaRule:
    # "A,B" names the action on a write, and then the one on a read. Under NONE a failure does not stop the record.
    on_failure = (rule.get("onFailure") or "ERROR").partition(",")[0]
    severity = Severity.WARNING if on_failure == "NONE" else Severity.ERROR
    return SchemaRule(
        RuleKind(_type(rule)), _name(rule), rule.get("expr") or "", rule.get("doc") or "", severity, _tags(rule)
    )


def _not_run(rule: _Json) -> SchemaRule:
    stated = (rule.get("kind"), _type(rule), rule.get("mode"), *sorted(_tags(rule)), rule.get("expr"))
    # Only a condition can refuse an event, so no other rule stands in the way of a proof.
    severity = Severity.ERROR if rule.get("kind") == "CONDITION" else Severity.INFO
    return SchemaRule(RuleKind.NOT_RUN, _name(rule), " ".join(filter(None, stated)), severity=severity)


def _why_not_run(rule: _Json, enabled_at: str) -> str | None:
    if _type(rule) in (_FIELD_ENCRYPTION, _PAYLOAD_ENCRYPTION):
        return "it is for encryption, and the gate neither encrypts nor decrypts"
    if rule.get("kind") != "CONDITION":
        return "it is a transform, and the gate never changes a record"
    if _type(rule) not in (RuleKind.CEL, RuleKind.CEL_FIELD):
        return f"its type is '{_type(rule)}', and only CEL and CEL_FIELD can be run"
    if not _runs_on_write(rule):
        return f"its mode is {rule['mode']}, and the gate checks what producers write"
    if enabled_at not in ("ALL", "CLIENT"):
        return f"'enableAt' is {enabled_at}, so Confluent's clients do not run it either"
    return compile_problem(_condition(rule))


def _changed_later(condition: _Json, later: Sequence[_Json], graph: Graph) -> str | None:
    """Finds a later transform that may change what a condition read. The gate sees only the changed event."""
    for transform in later:
        if transform.get("kind") == "CONDITION" or _type(transform) == _FIELD_ENCRYPTION:
            continue
        if _runs_on_write(transform) and (
            _type(transform) != RuleKind.CEL_FIELD or any(_read_and_changed(condition, transform, graph))
        ):
            return f"the transform '{_name(transform)}' runs after it, and may change what it reads"
    return None


def _read_and_changed(condition: _Json, transform: _Json, graph: Graph) -> Iterator[Member]:
    words = set(re.findall(r"\w+", condition["expr"]))
    for _, part in graph.parts():
        for name, member in part.fields.items():
            is_its_value = _type(condition) == RuleKind.CEL_FIELD and applies_to(_tags(condition), member.tags)
            if applies_to(_tags(transform), member.tags) and (
                is_its_value or words.issuperset(re.findall(r"\w+", name))
            ):
                yield member
