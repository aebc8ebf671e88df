"""Rewrites a Bruin column, with its checks and its foreign key, as a field and quality checks."""

import re
from dataclasses import dataclass, field

from validator.contract.shape import FieldType
from validator.errors import Problem
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode
from validator.loaders.native import values
from validator.loaders.native.constraints import FITTING_TYPES
from validator.loaders.native.section import Section, SectionSpec, subject_of, with_shorthand
from validator.loaders.odcs import sql
from validator.loaders.odcs.entry import Draft
from validator.loaders.odcs.field_types import kind_of
from validator.loaders.tables import Column, field_type

_COLUMN = SectionSpec(
    (
        *("name", "type", "description", "primary_key", "foreign_key", "nullable", "checks"),
        *("precision", "scale", "length", "extends"),
    ),
    "{name: id, type: integer, checks: [{name: not_null}]}",
)
_CHECK = SectionSpec(("name", "value", "blocking"), "{name: not_null}")
_FOREIGN_KEY = SectionSpec(("table", "column"), "{table: mart.customers, column: id}")
# For each check of a limit: our constraint, its SQL operator, and the limit if the check has no `value`.
_LIMITS = {
    "positive": ("exclusive_minimum", ">", 0),
    "non_negative": ("minimum", ">=", 0),
    "negative": ("exclusive_maximum", "<", 0),
    "min": ("minimum", ">=", None),
    "max": ("maximum", "<=", None),
}
_CHECKS = (*_LIMITS, "not_null", "unique", "accepted_values", "pattern", "relationships")
_POSIX_CLASS = re.compile(r"\[:[a-z]+:\]")


class Part(Section):
    """One mapping of a definition. Bruin has many keys that check nothing, so only a near miss is refused."""

    def _report_unknown_key(self, key: str) -> None:
        hint = values.did_you_mean(key, self._spec.keys)
        meant = hint.removeprefix("Did you mean '").removesuffix("'?")
        if meant in ("columns", "checks", "custom_checks", "primary_key", "foreign_key") and meant not in self:
            self.report(key, f"unknown key {values.quoted(key)}", hint)

    def _left_empty(self, key: str) -> bool:
        return False

    def unenforced(self, key: str | None, message: str, hint: str) -> Problem:
        return self._problem(key, message, hint)


@dataclass
class Columns:
    """The columns of one asset, as the keys of a contract."""

    table: str
    # SQL Server's `pattern` checks are LIKE patterns, and not regular expressions.
    has_like_patterns: bool
    checks: int = 0
    declared: list[Column] = field(default_factory=list)
    fields: list[Draft] = field(default_factory=list)
    primary_key: list[str] = field(default_factory=list)
    # The tables that its foreign keys name.
    referenced: set[str] = field(default_factory=set)
    quality: list[Draft] = field(default_factory=list)
    unenforced: list[Problem] = field(default_factory=list)

    def add(self, node: Node, problems: list[Problem]) -> None:
        column = Part(node, subject_of("column", node), _COLUMN, problems)
        if "extends" in column:
            message = "what it takes from the glossary is not read"
            self.unenforced.append(column.unenforced("extends", message, "State its name and type here."))
        name = column.text("name") or column.text("extends").rpartition(".")[2]
        if not name:
            column.require("name", values.text)
            return
        self.declared.append(Column(name, column.text("type"), column.text("description"), column.place))
        kind, layout = field_type(column.text("type"))
        if "type" in column and kind is FieldType.ANY and kind_of(column.text("type")) is None:
            message = f"the type {values.quoted(column.text('type'))} is not known, so any value passes"
            self.unenforced.append(column.unenforced("type", message, "Use a plain SQL type, such as integer."))
        sizes = {"precision": "precision", "scale": "scale", "max_length": "length"}
        constraints = {ours: column.node(key) for ours, key in sizes.items() if kind in FITTING_TYPES[ours]}
        draft: Draft = {"name": ScalarNode(column.place, name, plain=False), "type": kind}
        draft |= {"description": column.node("description"), "constraints": {**constraints, "format": layout}}
        if column.get("nullable", values.flag) is False:
            draft["required"] = True
        if column.get("primary_key", values.flag):
            self.primary_key.append(name)
        checks = [
            Part(with_shorthand(it, "name"), f"column '{name}'", _CHECK, problems) for it in column.items("checks")
        ]
        self.checks += len(checks)
        for check in checks:
            self._add_check(check, name, draft)
        if "foreign_key" in column:
            key = Part(column.node("foreign_key") or MapNode(column.place), f"column '{name}'", _FOREIGN_KEY, problems)
            target = ".".join(key.require(it, values.text) or it for it in ("table", "column"))
            self.referenced.add(key.text("table"))
            stated = next((it for it in checks if it.text("name") == "relationships"), None)
            self._add_quality("referential_integrity", key, severity_of(stated), column=name, ref=target)
        self.fields.append(draft)

    def _add_check(self, check: Part, name: str, draft: Draft) -> None:
        kind, severity = check.require("name", values.text), severity_of(check)
        if kind == "unique":
            self._add_quality("uniqueness", check, severity, column=name)
        elif kind == "not_null" and severity:
            self._add_quality("completeness", check, severity, column=name)
        elif kind == "not_null":
            draft["required"] = True
        elif kind in (*_LIMITS, "accepted_values", "pattern"):
            self._add_value_check(check, kind, name, draft)
        elif kind and kind != "relationships":
            message = f"the check {values.quoted(kind)} is not known"
            self.unenforced.append(check.unenforced("name", message, values.did_you_mean(kind, _CHECKS)))

    def _add_value_check(self, check: Part, kind: str, name: str, draft: Draft) -> None:
        key, operator, limit = _LIMITS.get(kind, (kind, "", None))
        value = check.require("value", lambda node: node) if limit is None else ScalarNode(check.place, "0", plain=True)
        if value is None:
            return
        texts = [
            it.text for it in (value.items if isinstance(value, ListNode) else [value]) if isinstance(it, ScalarNode)
        ]
        if obstacle := self._obstacle(key, texts, draft["type"]):
            message = f"the check '{kind}' is not enforced, because {obstacle}"
            self.unenforced.append(check.unenforced(None, message, "Bruin still runs it."))
        elif severity_of(check) or draft["constraints"].get(key) is not None:
            # A field has one severity and one limit of each kind, so such a check becomes a query.
            column, literals = sql.identifier(name), ", ".join(map(sql.literal, texts))
            test = (
                f"regexp_matches({column}, {literals})"
                if kind == "pattern"
                else f"{column} {operator or 'in'} ({literals})"
            )
            query = f"select count(*) = 0 as passed from {sql.identifier(self.table)} where not ({test})"
            self._add_quality("custom_sql", check, severity_of(check), name=f"{name}_{kind}", query=query)
        elif kind == "accepted_values":
            draft["allowed_values"] = value
        else:
            draft["constraints"][key] = value

    def _obstacle(self, key: str, texts: list[str], kind: FieldType) -> str | None:
        """Says why a check cannot become a constraint, or returns None if it can."""
        if any("{{" in text for text in texts):
            return "its value is a template"
        if key == "pattern" and (self.has_like_patterns or _POSIX_CLASS.search("".join(texts))):
            return "only the warehouse can read its pattern"
        if key in FITTING_TYPES and kind not in (*FITTING_TYPES[key], FieldType.ANY):
            return f"it does not apply to type {kind}"
        return None

    def _add_quality(self, kind: str, at: Section, severity: str | None, **keys: str) -> None:
        self.quality.append({"type": ScalarNode(at.place, kind, plain=False), "severity": severity, **keys})


def severity_of(check: Section | None) -> str | None:
    """Returns "warning" for a check that does not block, and None for the default."""
    return "warning" if check and check.get("blocking", values.flag) is False else None
