"""Reads a contract's `fields` into a shape."""

from dataclasses import dataclass, replace

from validator.contract.shape import EACH, AdditionalFields, Deprecation, FieldPath, FieldType, Shape, dotted
from validator.errors import Problem
from validator.files.documents.nodes import ListNode, MapNode, Node
from validator.loaders.native import values
from validator.loaders.native.constraints import CONSTRAINTS, contradictions, read_allowed_values, read_constraints
from validator.loaders.native.field_types import CONTENT_KEYS, ENCODING, TYPE, UNKNOWN, read_encoding, read_type
from validator.loaders.native.section import Key, Section, SectionSpec, UniqueNames, peek, with_shorthand
from validator.loaders.native.values import InvalidValue, normalized, quoted
from validator.loaders.overlay import tighter
from validator.verdict import Severity

read_severity = values.Choice(Severity, {"warn": "warning", "critical": "error", "fatal": "error"})
SEVERITY = Key(
    "error quarantines the record; warning and info forward it and count the violation.",
    read_severity,
    default=Severity.ERROR,
)
_ADDITIONAL_SYNONYMS = {
    **dict.fromkeys(("true", "yes", "ignore"), "allow"),
    **dict.fromkeys(("false", "no", "forbid", "deny", "error", "strict"), "reject"),
    "warning": "warn",
}
ADDITIONAL_FIELDS = Key(
    "What an undeclared field does. Nested objects inherit it. Default: allow.",
    values.Choice(AdditionalFields, _ADDITIONAL_SYNONYMS),
)
# Fields hold fields, so these two refer to FIELD and ELEMENT by their names in the JSON Schema for editors.
FIELDS = Key("The fields.", {"type": "array", "items": {"$ref": "#/definitions/field"}})
_TYPE_OR_ELEMENT = {"anyOf": [TYPE, {"$ref": "#/definitions/element"}]}

_DEPRECATION = SectionSpec(
    description="What follows it, and when it goes.",
    keys={
        "replaced_by": Key("The field to use in its place.", values.text),
        "remove_after": Key("The last day on which it must still be there, like 2026-01-31.", values.day),
    },
    example="{replaced_by: new_name, remove_after: 2026-01-31}",
)
ELEMENT = SectionSpec(
    description="A field with no name.",
    keys={
        "type": TYPE,
        "required": Key("Present and not null. Default: false.", values.flag, default=False),
        "nullable": Key("May be null. Default: true for a field that is not required.", values.flag),
        "allowed_values": Key("The only values that pass.", {"type": ["string", "number", "boolean"]}, many=True),
        "constraints": Key("", CONSTRAINTS),
        "encoding": ENCODING,
        "severity": SEVERITY,
        "fields": FIELDS,
        "items": Key("Each item of an array: a type, or a field with no name.", _TYPE_OR_ELEMENT),
        "values": Key("Each value of a map: a type, or a field with no name.", _TYPE_OR_ELEMENT),
        "additional_fields": ADDITIONAL_FIELDS,
        "description": Key("What the value means.", values.prose),
        "unit": Key("Its unit, such as cents. A change to it is breaking.", values.text),
        "pii": Key("True masks the field in reports. False shows free text, which is otherwise masked.", values.flag),
        "deprecated": Key("On its way out.", {"anyOf": [{"type": "boolean"}, _DEPRECATION]}),
    },
    example="{type: string}",
    synonyms={
        **dict.fromkeys(("enum", "choices", "symbols", "acceptedvalues", "validvalues"), "allowed_values"),
        **dict.fromkeys(("doc", "comment", "desc"), "description"),
        **dict.fromkeys(("properties", "columns"), "fields"),
        **dict.fromkeys(("notnull", "mandatory"), "required"),
        "additionalproperties": "additional_fields",
        "datatype": "type",
        "sensitive": "pii",
    },
    advice={
        **{
            normalized(written): f"Put it under 'constraints', as in constraints: {{{key}: ...}}."
            for written, key in (*zip(CONSTRAINTS.keys, CONSTRAINTS.keys, strict=True), *CONSTRAINTS.synonyms.items())
        },
        "optional": "A field is optional unless it has 'required: true'.",
        "primarykey": "List the field under the contract's 'primary_key'.",
        "unique": CONSTRAINTS.advice["unique"],
        "default": "Events are never changed, so a field has no default. Keep it as 'x-default'.",
    },
)
FIELD = replace(
    ELEMENT,
    description="One field of an object.",
    keys={"name": Key("Its key in the event.", values.field_name, required=True), **ELEMENT.declared},
    example="{name: order_id, type: string}",
)


@dataclass(frozen=True)
class Position:
    """Where a field is: its path, the source schema's shape there, and the `additional_fields` that it inherits."""

    path: FieldPath
    base: Shape | None
    additional_fields: AdditionalFields

    def below(self, step: str) -> "Position":
        base = self.base
        if base is not None and base is not UNKNOWN:
            base = base.at((step,))
        return Position((*self.path, step), base, self.additional_fields)


def read_fields(parent: Section, key: str, position: Position) -> dict[str, Shape] | None:
    """Reads the list of fields under `key`. Returns None if the value is not a list."""
    listed = parent.get(key, _field_list)
    if listed is None:
        return None if parent.mentions(key) else {}
    fields = {}
    names = UniqueNames()
    for node in listed:
        written = peek(node, "name")
        subject = f"field {quoted(dotted((*position.path, written)))}" if written else "a field"
        field = Section(node, subject, FIELD, parent.problems)
        name = field.read("name")
        below = position.below(name or "?")
        if position.base is not None and below.base is None and not _is_open(position.base):
            if name is not None:
                field.report("name", "the schema has no such field", values.did_you_mean(name, position.base.fields))
            below = replace(below, base=UNKNOWN)
        shape = _read_shape(field, below)
        if name is not None and names.claim(name, field):
            fields[name] = shape
    return fields


def _is_open(base: Shape) -> bool:
    return base.opaque or not base.fields


def _field_list(node: Node) -> list[Node]:
    if not isinstance(node, ListNode):
        raise values.expected("a list", node, "Start each field with a dash: - {name: order_id, type: string}.")
    return node.items


def _read_shape(field: Section, position: Position) -> Shape:
    field_type = read_type(field, position.base)
    required = field.read("required")
    nullable = field.read("nullable")
    is_element = position.path[-1] == EACH
    if nullable is None:
        # If there is a source schema, it decides whatever the contract does not state.
        nullable = not required and (not is_element or field_type is FieldType.ANY or position.base is not None)
    shape = Shape(
        field_type or FieldType.ANY,
        required=required and not is_element,
        nullable=nullable,
        **field.read_all("severity", "description", "unit", "pii"),
        deprecated=_read_deprecation(field),
        extensions=field.extensions(),
        place=field.place,
    )
    if field_type is None:
        _check_untyped(field, position)
        return UNKNOWN
    return _with_contents(field, _with_constraints(field, shape, position.base), position)


def _check_untyped(field: Section, position: Position) -> None:
    """Checks a field whose type could not be read, for the problems that do not depend on the type."""
    field.part("constraints", CONSTRAINTS)
    unknown = replace(position, base=position.base and UNKNOWN)
    read_fields(field, "fields", unknown)
    if "items" in field:
        _read_element(field, "items", unknown)


def _with_constraints(field: Section, shape: Shape, base: Shape | None) -> Shape:
    shape = replace(shape, encoding=read_encoding(field, shape.type, base))
    constraints = read_constraints(field, shape)
    if base is not None and not contradictions(constraints, shape.type):
        for _, message in contradictions(tighter(base.constraints, constraints), shape.type):
            field.report("constraints", f"with the schema's limits, {message}", "Correct the constraint.")
    allowed = read_allowed_values(field, replace(shape, allowed_values=base.allowed_values if base else None))
    return replace(shape, constraints=constraints, allowed_values=allowed)


def _with_contents(field: Section, shape: Shape, position: Position) -> Shape:
    for owner, key in CONTENT_KEYS.items():
        if owner is not shape.type and key in field:
            field.report(key, f"'{key}' does not apply to type {shape.type}", _contents_hint(key, shape.type, owner))
    if shape.type not in CONTENT_KEYS:
        if "additional_fields" in field:
            message = f"'additional_fields' does not apply to type {shape.type}"
            field.report("additional_fields", message, "Put it on an object.")
        return shape
    if own := field.read("additional_fields"):
        position = replace(position, additional_fields=own)
    if shape.type is not FieldType.OBJECT:
        return replace(shape, element=_read_element(field, CONTENT_KEYS[shape.type], position))
    fields = read_fields(field, "fields", position)
    return UNKNOWN if fields is None else replace(shape, fields=fields, additional_fields=position.additional_fields)


def _contents_hint(key: str, field_type: FieldType, owner: FieldType) -> str:
    if own_key := CONTENT_KEYS.get(field_type):
        nested = key == "fields"
        return f"Put it inside '{own_key}', with 'type: object'." if nested else f"Did you mean '{own_key}'?"
    return "Did you mean 'allowed_values'?" if key == "values" else f"Remove it, or change the type to {owner}."


def _read_element(field: Section, key: str, position: Position) -> Shape:
    below = position.below(EACH)
    node = field.get(key, lambda node: node)
    if node is None and field.mentions(*CONTENT_KEYS.values()):
        return UNKNOWN
    if node is None and below.base is None:
        return Shape(FieldType.ANY, nullable=True)
    node = node or MapNode(field.place)
    subject = f"field {quoted(dotted(below.path))}"
    return _read_shape(Section(with_shorthand(node, "type"), subject, ELEMENT, field.problems), below)


def _read_deprecation(field: Section) -> Deprecation | None:
    if not isinstance(field.node("deprecated"), MapNode):
        return Deprecation() if field.get("deprecated", _deprecation_flag) else None
    return Deprecation(**field.part("deprecated", _DEPRECATION).read_all())


def _deprecation_flag(node: Node) -> bool:
    try:
        return values.flag(node)
    except InvalidValue:
        raise values.expected("true or a mapping", node, f"Write true, or {_DEPRECATION.example}.") from None


def successor_problems(shape: Shape) -> list[Problem]:
    """Checks that each `replaced_by` names another field: a sibling by its name, or any field by its path."""
    problems = []
    for path, field in shape.walk():
        successor = field.deprecated.replaced_by if field.deprecated else None
        if successor is None:
            continue
        parent = shape.at(path[:-1]) or shape
        others = [name for name in parent.fields if name != path[-1]] + [p for p in shape.paths if p != dotted(path)]
        if successor not in others:
            message = f"field {quoted(dotted(path))}: 'replaced_by' is {quoted(successor)}, which is no other field"
            problems.append(Problem(field.place, message, values.did_you_mean(successor, others)))
    return problems
