"""Quality checks as library rules, SQL rules, relationships and service levels, wherever one of those is exact."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from validator.contract import quality
from validator.contract.model import Contract
from validator.contract.odcs import OWN_PROPERTY, answers_as_passed
from validator.contract.quality import QualityCheck
from validator.contract.shape import EACH, FieldType
from validator.contract.timestamps import format_duration
from validator.export.odcs.properties import Properties
from validator.export.odcs.written import Element, entries, own_property, stated
from validator.files.documents.nodes import Node

# What the standard allows in each step of a reference, and in an id.
_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,189}")
_OF_ANY_RULE = ("name", "type", "description", "severity")


@dataclass
class Quality:
    contract: Contract
    properties: Properties
    rules: list[Element] = field(default_factory=list)
    service_levels: list[Element] = field(default_factory=list)
    # Each check's name, in their order, with the keys that its ODCS form lacks.
    own: list[Element] = field(default_factory=list)

    def add(self, check: QualityCheck, written: Node) -> None:
        carried = self._as_link(check) or self._as_rule(check)
        if not carried:
            implementation = {"name": check.name} | entries(written, but=("name",))
            self.rules.append({"type": "custom", "engine": OWN_PROPERTY, "implementation": implementation})
        self.own.append({"name": check.name} | (entries(written, but=carried) if carried else {}))

    def _as_link(self, check: QualityCheck) -> tuple[str, ...]:
        """The keys that were carried, or none if the check has no such form."""
        if isinstance(check, quality.Freshness) and self._is_single(check.column, FieldType.TIMESTAMP, FieldType.DATE):
            steps = (self.contract.name, *self.contract.shape.paths[check.column])
            if all(map(_WORD.fullmatch, (check.name, *steps))):
                age = format_duration(check.max_age)
                level = {"id": check.name, "property": "latency", "value": int(age[:-1]), "unit": age[-1]}
                self.service_levels.append(level | stated(element=".".join(steps), description=check.description))
                return "name", "type", "description", "column", "max_age"
        if isinstance(check, quality.ReferentialIntegrity) and self._is_single(check.column):
            target = f"{check.table}.{check.table_column}"
            if all(map(_WORD.fullmatch, target.split("."))):
                link = {"to": target} | own_property({"name": check.name})
                self.properties.by_path[check.column].setdefault("relationships", []).append(link)
                return "name", "type", "column", "ref"
        return ()

    def _as_rule(self, check: QualityCheck) -> tuple[str, ...]:
        rules = self.rules
        rule: Element
        carried: tuple[str, ...]
        if check.name != " ".join(check.name.split())[:190]:
            return ()
        if isinstance(check, quality.RowCount) and (check.min, check.max) != (None, None):
            rule, carried = {"metric": "rowCount"} | _between(check.min, check.max), ("min", "max")
        elif isinstance(check, quality.Uniqueness) and all(map(self._is_single, check.columns)):
            rule = {"metric": "duplicateValues", "arguments": {"properties": check.columns}}
            rule, carried = rule | _at_least(check.threshold), ("column", "threshold")
        elif isinstance(check, quality.Completeness) and self._demands_no_more(check):
            rules = self.properties.by_path[check.column].setdefault("quality", [])
            rule, carried = {"metric": "nullValues"} | _at_least(check.threshold), ("column", "threshold")
        elif isinstance(check, quality.CustomSql) and answers_as_passed(check.query) and _is_literal(check.query):
            rule, carried = {"type": "sql", "query": check.query, "mustBe": True}, ("query",)
        else:
            return ()
        rules.append({"name": check.name} | rule | stated(severity=check.severity, description=check.description))
        return *_OF_ANY_RULE, *carried

    def _is_single(self, column: str, *types: FieldType) -> bool:
        path = self.contract.shape.paths[column]
        shape = self.contract.shape.at(path)
        fits = shape is not None and shape.type in (types or FieldType)
        return fits and EACH not in path and column in self.properties.by_path

    def _demands_no_more(self, check: quality.Completeness) -> bool:
        """In ODCS a rule that tolerates no null also makes its property required."""
        return self._is_single(check.column) and (
            check.threshold < 1 or "required" in self.properties.by_path[check.column]
        )


def _is_literal(query: str) -> bool:
    """The reader fills in placeholders, and drops a last semicolon."""
    return "{" not in query and ";" not in query


def _between(least: int | None, most: int | None) -> Element:
    if least is None or most is None:
        return {"mustBeLessOrEqualTo": most} if least is None else {"mustBeGreaterOrEqualTo": least}
    return {"mustBe": least} if least == most else {"mustBeBetween": [least, most]}


def _at_least(threshold: float) -> Element:
    bad = (1 - Decimal(repr(threshold))) * 100
    return {"mustBeLessOrEqualTo": bad.normalize(), "unit": "percent"} if bad else {"mustBe": 0}
