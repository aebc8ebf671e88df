"""Exports a contract as an ODCS 3.1 document that loads back as the same contract.

Whatever ODCS has a key for goes under that key and nowhere else, so that an edit there takes effect. The rest is copied
as written into the custom property that the ODCS loader reads. That also covers keys that contracts gain later.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from validator.contract import quality
from validator.contract.model import Contract, Owner
from validator.contract.odcs import OPTION_CONSTRAINTS, OWN_PROPERTY, answers_as_passed
from validator.contract.quality import QualityCheck
from validator.contract.shape import EACH, FieldPath, FieldType, Shape, dotted
from validator.contract.timestamps import NANOS_PER_UNIT, Encoding, format_duration
from validator.export.output import Export
from validator.files.documents.nodes import ListNode, MapNode, Node, is_null
from validator.files.yaml_writer import yaml_text
from validator.verdict import Severity

Element = dict[str, Any]


def entries(node: Node | None, but: Collection[str] = ()) -> Element:
    return {key: held for key, held in node.entries.items() if key not in but} if isinstance(node, MapNode) else {}


def items(node: Node | None) -> list[Node]:
    """Returns the items of a list. A single value counts as a list of one."""
    if node is None or is_null(node):
        return []
    return node.items if isinstance(node, ListNode) else [node]


def stated(**keys: object) -> Element:
    return {key: value for key, value in keys.items() if value}


def own_property(keys: Mapping[str, object]) -> Element:
    return {"customProperties": [{"property": OWN_PROPERTY, "value": keys}]} if keys else {}


_FROM_THE_MODEL = ("name", "dataset", "version", "description", "grain", "owner", "primary_key", "quality")


def as_odcs(contract: Contract, written: Node | None, schema_files: Mapping[str, str]) -> Export:
    """`written` is the contract's parsed file, in the native format. `schema_files` holds each file's text by path."""
    own = entries(written, but=_FROM_THE_MODEL)
    fields = None
    if contract.schema is None:
        fields = own.pop("schema") if isinstance(own.get("schema"), ListNode) else None
        fields = own.pop("fields", None) if fields is None else fields
    else:
        # The schema file is what validates, so the properties are only a view of it for other tools.
        files = [{"path": path, "text": text} for path, text in schema_files.items()]
        own.setdefault("fields", None)
        # A subject is named and not copied, so that the contract goes on following its versions.
        if contract.subject is None:
            own["embedded"] = stated(bare=contract.bare, unenforced=contract.unenforced, files=files)

    properties = Properties(contract.primary_key)
    listed = properties.listed(contract.shape, fields)
    quality = Quality(contract, properties)
    # The contract has no check for an entry that reads an encrypted field.
    places = {check.place for check in contract.quality}
    nodes = [node for node in items(entries(written).get("quality")) if node.place in places]
    for check, node in zip(contract.quality, nodes, strict=False):
        quality.add(check, node)

    table = {"name": contract.name, "logicalType": "object", "physicalType": "topic"} | stated(
        description=contract.description,
        dataGranularityDescription=contract.grain,
        properties=listed,
        quality=quality.rules,
    )
    document = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": contract.name,
        "name": contract.name,
        "version": contract.version,
        "status": "active",
        **_team(contract.owner),
        "schema": [table | own_property(own | stated(quality=quality.own))],
        **stated(slaProperties=quality.service_levels),
    }
    return Export(yaml_text(document))


def _team(owner: Owner | None) -> Element:
    if owner is None:
        return {}
    channels = {"email": owner.email, "slack": owner.slack}
    support = [{"channel": channel, "tool": tool} for tool, channel in channels.items() if channel]
    return {"team": {"name": owner.team}} | stated(support=support)


# For each type that ODCS 3.1 lacks: the nearest type, and the format that makes it exact, if there is one.
_NEAREST: dict[FieldType, tuple[str, str | None]] = {
    FieldType.UUID: ("string", "uuid"),
    FieldType.BYTES: ("string", "byte"),
    FieldType.DECIMAL: ("number", None),
    FieldType.MAP: ("object", None),
    # The standard's 3.2 schema refuses a property with no logical type.
    FieldType.ANY: ("object", None),
}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_OPTIONS: dict[FieldType, tuple[str, ...]] = {
    **dict.fromkeys((FieldType.STRING, FieldType.UUID), ("minLength", "maxLength", "pattern")),
    **dict.fromkeys((FieldType.INTEGER, FieldType.NUMBER, FieldType.DECIMAL), (*_BOUNDS, "multipleOf")),
    **dict.fromkeys((FieldType.DATE, FieldType.TIMESTAMP), _BOUNDS),
    **dict.fromkeys((FieldType.OBJECT, FieldType.MAP), ("minProperties", "maxProperties")),
    FieldType.ARRAY: ("minItems", "maxItems", "uniqueItems"),
}
_FROM_THE_SHAPE = (
    *("name", "type", "encoding", "description", "required", "nullable", "pii", "severity"),
    *("allowed_values", "constraints", "fields", "items"),
)


@dataclass
class Properties:
    """Converts fields to ODCS properties."""

    primary_key: tuple[str, ...]
    by_path: dict[str, Element] = field(default_factory=dict)

    def listed(self, parent: Shape, written: Node | None, path: FieldPath = ()) -> list[Element]:
        """`written` is the contract's own field list, or None if the fields come from a schema file."""
        nodes = {entries(node)["name"].text: node for node in items(written)}
        return [self._property(shape, nodes.get(name), (*path, name)) for name, shape in parent.fields.items()]

    def _property(self, shape: Shape, node: Node | None, path: FieldPath) -> Element:
        own: Element = {}
        is_element = path[-1] == EACH
        element: Element = {} if is_element else {"name": path[-1]}
        element |= _typed(shape, own) | stated(
            description=shape.description,
            required=not shape.nullable and (shape.required or is_element),
            classification=shape.pii and "pii",
        )
        if not is_element and shape.required == shape.nullable:
            own |= {"required": shape.required, "nullable": shape.nullable}
        if dotted(path) in self.primary_key:
            element |= {"primaryKey": True, "primaryKeyPosition": self.primary_key.index(dotted(path)) + 1}
        if shape.pii is False:
            own["pii"] = False
        if shape.severity is not Severity.ERROR:
            own["severity"] = shape.severity
        if shape.allowed_values:
            rule = {"metric": "invalidValues", "arguments": {"validValues": shape.allowed_values}, "mustBe": 0}
            element["quality"] = [rule | {"severity": shape.severity}]
        element |= own_property(own | entries(node, but=_FROM_THE_SHAPE))
        if shape.type is FieldType.OBJECT and shape.fields:
            element["properties"] = self.listed(shape, entries(node).get("fields"), path)
        elif shape.type is FieldType.ARRAY and shape.element:
            element["items"] = self._property(shape.element, entries(node).get("items"), (*path, EACH))
        self.by_path[dotted(path)] = element
        return element


def _typed(shape: Shape, own: Element) -> Element:
    """Returns the ODCS type and its options, and adds to `own` what those cannot express."""
    constraints = shape.constraints.stated()
    logical, implied = _NEAREST.get(shape.type, (str(shape.type), None))
    in_text = shape.encoding is Encoding.STRING
    options = {
        option: value if isinstance(value := constraints.pop(name), int | Decimal) else str(value)
        for option in (() if in_text else _OPTIONS.get(shape.type, ()))
        if (name := OPTION_CONSTRAINTS[option]) in constraints
    }
    # The ODCS loader would read the format `uuid` as the type `uuid`.
    if shape.type is FieldType.STRING and constraints.get("format") not in (None, "uuid"):
        options["format"] = str(constraints.pop("format"))
    physical: str | None = None
    if shape.type in _NEAREST and not implied:
        physical = own["type"] = shape.type
    if shape.encoding in NANOS_PER_UNIT and shape.encoding is not Encoding.EPOCH_SECONDS:
        physical = shape.encoding.replace("epoch_", "timestamp-")
    elif shape.encoding in (Encoding.EPOCH_SECONDS, Encoding.STRING):
        own["encoding"] = shape.encoding
    own |= stated(
        constraints={name: it if isinstance(it, int | Decimal) else str(it) for name, it in constraints.items()}
    )
    return stated(
        logicalType="string" if in_text else logical,
        physicalType=physical,
        logicalTypeOptions=options | stated(format=implied),
    )


# What the standard allows in each step of a reference, and in an id.
_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,189}")
_OF_ANY_RULE = ("name", "type", "description", "severity")


@dataclass
class Quality:
    """Converts quality checks to ODCS rules, relationships and service levels, wherever one of those is exact."""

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
        """Adds the check as a service level or a relationship, if it can. Returns the keys that this expresses."""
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
        elif isinstance(check, quality.Completeness) and self._is_exact(check):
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

    def _is_exact(self, check: quality.Completeness) -> bool:
        """Guards against a stricter result: in ODCS, a rule that allows no null also makes its property required."""
        return self._is_single(check.column) and (
            check.threshold < 1 or "required" in self.properties.by_path[check.column]
        )


def _is_literal(query: str) -> bool:
    """Tells whether the ODCS loader, which fills in placeholders and drops a last semicolon, keeps the query."""
    return "{" not in query and ";" not in query


def _between(least: int | None, most: int | None) -> Element:
    if least is None or most is None:
        return {"mustBeLessOrEqualTo": most} if least is None else {"mustBeGreaterOrEqualTo": least}
    return {"mustBe": least} if least == most else {"mustBeBetween": [least, most]}


def _at_least(threshold: float) -> Element:
    bad = (1 - Decimal(repr(threshold))) * 100
    return {"mustBeLessOrEqualTo": bad.normalize(), "unit": "percent"} if bad else {"mustBe": 0}
