"""Reads ODCS quality rules. One that tolerates no bad value becomes a constraint, and the others become checks."""

import math
from dataclasses import dataclass, field
from decimal import Decimal

from validator.contract.odcs import OWN_PROPERTY, answers_as_passed
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode, is_null
from validator.loaders.native import values
from validator.loaders.native.constraints import NUMERIC_TYPES
from validator.loaders.native.section import SectionSpec
from validator.loaders.native.values import normalized, quoted
from validator.loaders.odcs import sql
from validator.loaders.odcs.entry import DESCRIPTIVE, Draft, Entry, text_node
from validator.loaders.odcs.properties import CONTAINERS, Column, Properties
from validator.loaders.odcs.sql import Limit, Value

_OPERATORS = {
    "mustBe": "=",
    "mustNotBe": "<>",
    "mustBeGreaterThan": ">",
    "mustBeGreaterOrEqualTo": ">=",
    "mustBeLessThan": "<",
    "mustBeLessOrEqualTo": "<=",
    "mustBeBetween": "between",
    "mustNotBeBetween": "not between",
}
# ODCS 3.0 has these beside `rule`; later they are `arguments`.
_ARGUMENT_KEYS = ("validValues", "missingValues", "pattern", "properties")
_ARGUMENTS = SectionSpec(_ARGUMENT_KEYS, "{validValues: [kg, pounds]}")
_RULE = SectionSpec(
    (
        *(*DESCRIPTIVE, *_OPERATORS, *_ARGUMENT_KEYS, "type", "metric", "rule", "arguments", "unit", "severity"),
        *("query", "engine", "implementation", "schedule", "scheduler", "dimension", "method", "businessImpact"),
    ),
    "{metric: nullValues, mustBe: 0}",
)
_METRICS = {
    **dict.fromkeys(("nullvalues", "nullcount", "nullcheck", "notnull"), "nullValues"),
    **dict.fromkeys(("missingvalues", "missingcount"), "missingValues"),
    **dict.fromkeys(("invalidvalues", "invalidcount", "validvalues"), "invalidValues"),
    **dict.fromkeys(("duplicatevalues", "duplicatecount", "uniquecheck"), "duplicateValues"),
    **dict.fromkeys(("rowcount", "countcheck"), "rowCount"),
}
_STANDARD_METRICS = (*dict.fromkeys(_METRICS.values()), "duplicateCount", "validValues")
_SEVERITIES = {
    **dict.fromkeys(("", "error", "critical", "fatal", "blocker", "high", "major"), "error"),
    **dict.fromkeys(("warning", "warn", "medium", "minor"), "warning"),
    **dict.fromkeys(("info", "low"), "info"),
}
_NONE_BAD = Limit("=", (Decimal(0),))
# Thresholds are inclusive, so "less than" lowers one by this much.
_EPSILON = Decimal("1e-9")


class _Unenforceable(Exception):
    """A rule cannot be enforced. The arguments are the reason and the hint."""


@dataclass(frozen=True)
class _Rule:
    entry: Entry
    column: Column | None
    severity: str
    limits: tuple[Limit, ...]

    @property
    def percent(self) -> bool:
        return self.entry.text("unit").lower() in ("percent", "percentage", "%")

    @property
    def bad_share(self) -> Decimal | None:
        """The largest share of bad rows that passes, if the limits come down to that."""
        limit, *others = self.limits or (_NONE_BAD,)
        *start, most = limit.operands
        from_zero = limit.operator in ("<", "<=") or limit == _NONE_BAD or (limit.operator, start) == ("between", [0])
        if others or not from_zero or not isinstance(most, Decimal):
            return None
        if not self.percent:
            return Decimal(0) if (0 < most <= 1 if limit.operator == "<" else 0 <= most < 1) else None
        share = most / 100 - (_EPSILON if limit.operator == "<" else 0)
        return share if 0 <= share <= 1 else None


@dataclass
class Quality:
    table: Entry
    properties: Properties
    checks: list[Draft] = field(default_factory=list)
    scheduled: list[Entry] = field(default_factory=list)

    def read(self, owner: Entry, column: Column | None) -> None:
        rules = [_rule(owner.child(node, _RULE), column) for node in owner.items("quality")]
        # A field has only one severity, so rules of severity error are applied first.
        for rule in sorted(rules, key=lambda rule: column is not None and rule.severity != "error"):
            try:
                self._apply(rule)
            except _Unenforceable as why:
                title = rule.entry.text("name") or rule.entry.text("id") or rule.entry.text("description")
                named = f"the quality rule {quoted(title)}" if title else "a quality rule"
                rule.entry.skip(None, f"{named} is not checked: {why.args[0]}", why.args[1])

    def add(self, source: Entry, check: Draft, stem: str = "") -> None:
        """Adds a check under a unique name. `stem` is the name if the source gives none."""
        if name := check.get("name") or stem:
            taken = {getattr(other.get("name"), "text", None) for other in self.checks}
            numbered = (name if n == 1 else f"{name}_{n}" for n in range(1, len(taken) + 2))
            check["name"] = text_node(next(name for name in numbered if name not in taken), source.place)
        self.checks.append({**check, "type": text_node(check["type"], source.place)})

    def _apply(self, rule: _Rule) -> None:
        entry = rule.entry
        kind = entry.text("type").lower() or ("sql" if "query" in entry else "library")
        implementation = entry.node("implementation")
        if kind == "custom" and entry.text("engine") == OWN_PROPERTY and isinstance(implementation, MapNode):
            self.checks.append(dict(implementation.entries))
        elif kind == "sql":
            self._add(rule, "sql", {"type": "custom_sql", "query": self._query(rule)})
        elif kind == "library" and entry.mentions("metric", "rule"):
            self._apply_metric(rule)
        else:
            why = f"it is for the engine {quoted(entry.text('engine'))}" if kind == "custom" else "it is only text"
            entry.report_typo("type", kind, ("library", "sql", "custom", "text"))
            entry.report_typo("engine", entry.text("engine"), [OWN_PROPERTY])
            raise _Unenforceable(why, "Say it with a library metric or with SQL.")
        if "schedule" in entry:
            self.scheduled.append(entry)

    def _add(self, rule: _Rule, metric: str, check: Draft) -> None:
        entry = rule.entry
        name = " ".join((entry.text("name") or entry.text("id")).split())[:190]
        about = {"name": name, "severity": rule.severity, "description": entry.text("description") or None}
        self.add(entry, check | about, f"{metric}_{rule.column.name}" if rule.column else metric)
        self.checks[-1] |= entry.own_keys()

    def _query(self, rule: _Rule) -> str:
        table, column = self.table.text("name"), rule.column
        path = column.path if column and column.is_single else None
        query = sql.resolved(rule.entry.require("query", values.text, "Add the SQL.") or "", table, path)
        if query is None:
            raise _Unenforceable("its query has a placeholder for a property, and there is none", "Name the column.")
        must_be_true = [(it.operator, it.operands[0] is True) for it in rule.limits] in ([], [("=", True)])
        if must_be_true and answers_as_passed(query):
            return query
        if not rule.limits:
            raise _Unenforceable("nothing says what the query must give", "Add an operator such as 'mustBe: 0'.")
        return sql.with_alias(sql.as_passed(query, rule.limits), table, self.table.text("physicalName"))

    def _apply_metric(self, rule: _Rule) -> None:
        written = rule.entry.text("metric") or rule.entry.text("rule")
        metric = _METRICS.get(normalized(written))
        if metric is None:
            rule.entry.report_typo("metric" if "metric" in rule.entry else "rule", written, _STANDARD_METRICS)
            hint = values.did_you_mean(written, dict.fromkeys(_METRICS.values()))
            raise _Unenforceable(f"the metric {quoted(written)} is not known", hint)
        if not rule.percent and rule.entry.text("unit").lower() not in ("", "row", "rows", "count", "records"):
            rule.entry.report_typo("unit", rule.entry.text("unit"), ("percent", "rows"))
            raise _Unenforceable(f"the unit {quoted(rule.entry.text('unit'))} is not known", "Use rows or percent.")
        arguments = rule.entry.child(rule.entry.node("arguments"), _ARGUMENTS)
        given = {key: node for key in _ARGUMENT_KEYS if (node := arguments.node(key) or rule.entry.node(key))}
        check: Draft | None
        if metric == "rowCount":
            check = self._row_count(rule)
        elif metric == "duplicateValues":
            check = self._duplicates(rule, given)
        elif rule.column is None:
            raise _Unenforceable(f"{metric} is a metric of one property", "Move the rule to that property.")
        elif metric == "invalidValues":
            check = self._invalid(rule, rule.column, given)
        else:
            check = self._missing(rule, rule.column, _listed(given.get("missingValues")))
        if check:
            self._add(rule, metric, check)

    def _counted(self, rule: _Rule, count: str) -> Draft:
        query = sql.measure(count, self.table.text("name"), percent=rule.percent)
        return {"type": "custom_sql", "query": sql.as_passed(query, rule.limits or (_NONE_BAD,))}

    def _row_count(self, rule: _Rule) -> Draft:
        if not rule.limits or rule.percent:
            raise _Unenforceable("it states no number of rows", "Add an operator such as 'mustBeGreaterThan: 0'.")
        limit, *others = rule.limits
        first, last = limit.operands[0], limit.operands[-1]
        if others or not isinstance(first, Decimal) or not isinstance(last, Decimal):
            return self._counted(rule, "count(*)")
        least = {">": math.floor(first) + 1, **dict.fromkeys((">=", "=", "between"), math.ceil(first))}
        most = {"<": math.ceil(last) - 1, **dict.fromkeys(("<=", "=", "between"), math.floor(last))}
        if limit.operator not in least | most or first < 0:
            return self._counted(rule, "count(*)")
        return {"type": "row_count", "min": least.get(limit.operator), "max": most.get(limit.operator)}

    def _duplicates(self, rule: _Rule, given: dict[str, Node]) -> Draft:
        names = [getattr(node, "text", "") for node in _listed(given.get("properties"))]
        found = [self.properties.find(name) for name in names] or [rule.column]
        columns = [_single(column) for column in found if column]
        if len(columns) < len(found):
            raise _Unenforceable("it does not name properties of this table", "List them in 'arguments.properties'.")
        if (share := rule.bad_share) is not None:
            return {"type": "uniqueness", "column": [column.name for column in columns], "threshold": 1 - share}
        key = f"({', '.join(sql.identifier(*column.path) for column in columns)})"
        return self._counted(rule, f"count({key}) - count(distinct {key})")

    def _missing(self, rule: _Rule, column: Column, listed: list[Node]) -> Draft | None:
        words = [node for node in listed if not is_null(node)]
        counts_null = not words or len(words) < len(listed)
        if counts_null and rule.bad_share == 0 and rule.severity == "error" and _takes_constraint(column, "error"):
            column.draft.update(required=True, nullable=None)
        if not words and (share := rule.bad_share) is not None:
            return {"type": "completeness", "column": column.name, "threshold": 1 - share}
        tests = [f"{sql.identifier(*_single(column).path)} is null"] if counts_null else []
        tests += [sql.is_among(column.path, _operands(words, _single(column)))] if words else []
        return self._counted(rule, f"count(*) filter (where {' or '.join(tests)})")

    def _invalid(self, rule: _Rule, column: Column, given: dict[str, Node]) -> Draft | None:
        """Applies the metric `invalidValues`. A null counts as missing, not as invalid."""
        allowed = [node for node in _listed(given.get("validValues")) if not is_null(node)]
        pattern = given.get("pattern")
        if column.type in CONTAINERS or not (allowed or pattern):
            raise _Unenforceable("it says of no single value what is valid", "Give it 'validValues' or a 'pattern'.")
        draft = column.draft
        taken = (allowed and draft.get("allowed_values")) or (pattern and "pattern" in draft["constraints"])
        fits = not pattern or column.type in ("string", "uuid", "any")
        if rule.bad_share == 0 and fits and not taken and _takes_constraint(column, rule.severity):
            draft |= {"severity": rule.severity, **({"allowed_values": allowed} if allowed else {})}
            draft["constraints"] |= {"pattern": pattern} if pattern else {}
            return None
        name = sql.identifier(*_single(column).path)
        tests = [sql.is_among(column.path, _operands(allowed, column))] if allowed else []
        if isinstance(pattern, ScalarNode):
            tests.append(f"regexp_matches(cast({name} as varchar), {sql.literal(pattern.text)})")
        return self._counted(rule, f"count(*) filter (where not ({' and '.join(tests) or 'true'}))")


def _rule(entry: Entry, column: Column | None) -> _Rule:
    severity = _SEVERITIES.get(entry.text("severity").lower())
    if severity is None:
        message = f"the severity {quoted(entry.text('severity'))} is not known, so it counts as error"
        entry.skip("severity", message, "Use error, warning or info.")
    limits = [
        Limit(operator, operands)
        for key, operator in _OPERATORS.items()
        if (operands := entry.get(key, _range if "between" in operator else _one_operand))
    ]
    return _Rule(entry, column, severity or "error", tuple(limits))


def _one_operand(node: Node) -> tuple[Value, ...]:
    if isinstance(node, ScalarNode) and isinstance(node.value, bool):
        return (node.value,)
    try:
        return (values.number(node),)
    except values.InvalidValue:
        return (values.exact_text(node),)


def _range(node: Node) -> tuple[Value, ...]:
    if not isinstance(node, ListNode) or len(node.items) != 2:
        raise values.InvalidValue("must be a list of two numbers", "Write it like [100, 120].")
    return tuple(sorted(map(values.number, node.items)))


def _operands(nodes: list[Node], column: Column) -> list[Value]:
    scalars = [node for node in nodes if isinstance(node, ScalarNode)]
    return [_one_operand(node)[0] if column.type in NUMERIC_TYPES else node.text for node in scalars]


def _listed(node: Node | None) -> list[Node]:
    return node.items if isinstance(node, ListNode) else [node] if node else []


def _single(column: Column) -> Column:
    if not column.is_single:
        raise _Unenforceable("it counts values inside a list", "Say it with SQL on the table.")
    return column


def _takes_constraint(column: Column, severity: str) -> bool:
    """Returns whether the field can take a constraint of this severity. All its constraints share one."""
    draft = column.draft
    if (stated := draft.get("severity")) is not None:
        return bool(getattr(stated, "text", stated) == severity)
    constraints = (
        draft["required"],
        draft["constraints"],
        draft.get("allowed_values"),
        column.entry.node("primaryKey"),
    )
    return severity == "error" or not any(constraints)
