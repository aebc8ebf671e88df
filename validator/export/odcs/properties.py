"""Fields as ODCS properties."""

from dataclasses import dataclass, field
from decimal import Decimal

from validator.contract.odcs import OPTION_CONSTRAINTS
from validator.contract.shape import EACH, FieldPath, FieldType, Shape, dotted
from validator.contract.timestamps import NANOS_PER_UNIT, Encoding
from validator.export.odcs.written import Element, entries, items, own_property, stated
from validator.files.documents.nodes import Node
from validator.verdict import Severity

# Where ODCS 3.1 has no type of the same name: the nearest, and the format that says the rest, if one does.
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
    primary_key: tuple[str, ...]
    by_path: dict[str, Element] = field(default_factory=dict)

    def listed(self, parent: Shape, written: Node | None, path: FieldPath = ()) -> list[Element]:
        """`written` is the field list, where the fields are the contract's own."""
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
    """Adds to `own` what the type and options cannot say."""
    constraints = shape.constraints.stated()
    logical, implied = _NEAREST.get(shape.type, (str(shape.type), None))
    in_text = shape.encoding is Encoding.STRING
    options = {
        option: value if isinstance(value := constraints.pop(name), int | Decimal) else str(value)
        for option in (() if in_text else _OPTIONS.get(shape.type, ()))
        if (name := OPTION_CONSTRAINTS[option]) in constraints
    }
    # The reader takes the format uuid for the type.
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
