"""The rules that come with a source schema or its subject: Confluent's, and protovalidate's."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from validator.contract.shape import FieldPath, dotted
from validator.verdict import Severity

# Avro and JSON Schema hold Confluent's inline rules and tags under these keys.
INLINE_RULES = "confluent:rules"
INLINE_TAGS = "confluent:tags"

_WILDCARDS = {"**.*": ".*", "**": ".*", "*": "[^.]*", "?": "[^.]"}


class RuleKind(StrEnum):
    # These are the two types of condition in a subject's `ruleSet`, under Confluent's names.
    CEL = "CEL"
    CEL_FIELD = "CEL_FIELD"
    # This is an expression over `this` and `now`, which gives a boolean or the text of an error.
    INLINE = "inline"
    # This is a whole protovalidate annotation, which the protovalidate package runs.
    ANNOTATION = "annotation"
    # This is a subject's rule that the gate does not run, such as a transform. It is kept so that a change is seen.
    NOT_RUN = "not run"


@dataclass(frozen=True)
class SchemaRule:
    kind: RuleKind
    name: str
    # CEL, or for the last two kinds a text that changes whenever the rule does.
    expr: str
    doc: str = ""
    severity: Severity = Severity.ERROR
    # A `CEL_FIELD` rule applies to the fields that have one of these tags, or to all if it has none.
    tags: frozenset[str] = frozenset()
    # Whether the rule passes a zero or empty value, as protovalidate's `IGNORE_IF_ZERO_VALUE` asks.
    skips_zero: bool = False

    @property
    def is_cel(self) -> bool:
        return self.kind not in (RuleKind.ANNOTATION, RuleKind.NOT_RUN)


@dataclass(frozen=True)
class SubjectRules:
    """What a subject version's `ruleSet` and `metadata` add to its schema."""

    conditions: tuple[SchemaRule, ...] = ()
    # Each pattern of `metadata.tags`, with its tags.
    tags: tuple[tuple[str, frozenset[str]], ...] = ()
    # The tags of each rule that encrypts fields.
    encryptions: tuple[frozenset[str], ...] = ()

    def tags_of(self, full_name: str) -> frozenset[str]:
        """Returns the tags that `metadata` gives a field. `*` stays within a dotted segment, and `**` does not."""
        return frozenset(tag for pattern, tags in self.tags if _wildcard(pattern).fullmatch(full_name) for tag in tags)

    def encrypts(self, field_tags: frozenset[str]) -> bool:
        return any(applies_to(rule_tags, field_tags) for rule_tags in self.encryptions)


def label_of(name: str, path: FieldPath) -> str:
    """Names a rule together with its field, since many fields can have a rule of one name."""
    return f"{name} on {dotted(path)}" if path else name


def applies_to(rule_tags: frozenset[str], field_tags: frozenset[str]) -> bool:
    return not rule_tags or not rule_tags.isdisjoint(field_tags)


@lru_cache(maxsize=1024)
def _wildcard(pattern: str) -> re.Pattern[str]:
    # RE2 takes linear time however many wildcards there are. Few subjects have tags, so it is imported late.
    import re2  # type: ignore[import-untyped]

    parts = re.findall(r"\*\*\.\*|\*\*|.", pattern, re.DOTALL)
    compiled: re.Pattern[str] = re2.compile("".join(_WILDCARDS.get(part) or re2.escape(part) for part in parts))
    return compiled
