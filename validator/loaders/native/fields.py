"""The field list, read into the shape of what the contract itself demands."""

from dataclasses import dataclass, replace

from validator.contract.shape import EACH, AdditionalFields, Deprecation, FieldPath, FieldType, Shape, dotted
from validator.errors import Problem
from validator.files.documents.nodes import ListNode, MapNode, Node
from validator.loaders.native import values
from validator.loaders.native.constraints import CONSTRAINTS, contradictions, read_allowed_values, read_constraints
from validator.loaders.native.field_types import CONTENT_KEYS, UNKNOWN, read_encoding, read_type
from validator.loaders.native.section import Section, SectionSpec, UniqueNames, peek, with_shorthand
from validator.loaders.native.values import InvalidValue, normalized, quoted
from validator.loaders.overlay import tighter
from validator.verdict import Severity

read_severity = values.member(Severity, {"warn": "warning", "critical": "error", "fatal": "error"})
read_additional_fields = values.member(
    AdditionalFields,
    {
        **dict.fromkeys(("true", "yes", "ignore"), "allow"),
        **dict.fromkeys(("false", "no", "forbid", "deny", "error", "strict"), "reject"),
        "warning": "warn",
    },
)

_ELEMENT = SectionSpec(
    (
        *("type", "required", "nullable", "allowed_values", "constraints", "encoding", "severity"),
        *("fields", "items", "values", "additional_fields", "description", "unit", "pii", "deprecated"),
    ),
    "{type: string}",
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
FIELD = replace(_ELEMENT, keys=("name", *_ELEMENT.keys), example="{name: order_id, type: string}")
_DEPRECATION = SectionSpec(("replaced_by", "remove_after"), "{replaced_by: new_name, remove_after: 2026-01-31}")


@dataclass(frozen=True)
class Position:
    """Where a field stands: its path, the schema's shape there, and the `additional_fields` that it inherits."""

    path: FieldPath
    base: Shape | None
    additional_fields: AdditionalFields

    def below(self, step: str) -> "Position":
        base = self.base
        if base is not None and base is not UNKNOWN:
            base = base.at((step,))
        return Position((*self.path, step), base, self.additional_fields)


def read_fields(parent: Section, key: str, position: Position) -> dict[str, Shape] | None:
    """None if what stands under `key` is no list of fields."""
    listed = parent.get(key, _field_list)
    if listed is None:
        return None if parent.mentions(key) else {}
    fields = {}
    names = UniqueNames()
    for node in listed:
        written = peek(node, "name")
        subject = f"field {quoted(dotted((*position.path, written)))}" if written else "a field"
        field = Section(node, subject, FIELD, parent.problems)
        name = field.require("name", _field_name)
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


def _field_name(node: Node) -> str:
    name = values.exact_text(node)
    if name in ("", EACH):
        raise InvalidValue(f"cannot be {quoted(name)}", "Give the field's key in the event.")
    return name


def _read_shape(field: Section, position: Position) -> Shape:
    field_type = read_type(field, position.base)
    required = bool(field.get("required", values.flag))
    nullable = field.get("nullable", values.flag)
    is_element = position.path[-1] == EACH
    if nullable is None:
        # Over a schema, what the contract leaves unsaid is the schema's to decide.
        nullable = not required and (not is_element or field_type is FieldType.ANY or position.base is not None)
    shape = Shape(
        field_type or FieldType.ANY,
        required=required and not is_element,
        nullable=nullable,
        severity=field.get("severity", read_severity) or Severity.ERROR,
        description=field.get("description", values.prose),
        unit=field.get("unit", values.text),
        pii=field.get("pii", values.flag),
        deprecated=_read_deprecation(field),
        extensions=field.extensions(),
        place=field.place,
    )
    if field_type is None:
        _check_untyped(field, position)
        return UNKNOWN
    return _with_contents(field, _with_demands(field, shape, position.base), position)


def _check_untyped(field: Section, position: Position) -> None:
    """Finds those mistakes in a field of no usable type that would be mistakes under any type."""
    field.part("constraints", CONSTRAINTS)
    unknown = replace(position, base=position.base and UNKNOWN)
    read_fields(field, "fields", unknown)
    if "items" in field:
        _read_element(field, "items", unknown)


def _with_demands(field: Section, shape: Shape, base: Shape | None) -> Shape:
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
            field.report(key, f"'{key}' does not apply to type {shape.type}", _contents_remedy(key, shape.type, owner))
    if shape.type not in CONTENT_KEYS:
        if "additional_fields" in field:
            message = f"'additional_fields' does not apply to type {shape.type}"
            field.report("additional_fields", message, "Put it on an object.")
        return shape
    if own := field.get("additional_fields", read_additional_fields):
        position = replace(position, additional_fields=own)
    if shape.type is not FieldType.OBJECT:
        return replace(shape, element=_read_element(field, CONTENT_KEYS[shape.type], position))
    fields = read_fields(field, "fields", position)
    return UNKNOWN if fields is None else replace(shape, fields=fields, additional_fields=position.additional_fields)


def _contents_remedy(key: str, field_type: FieldType, owner: FieldType) -> str:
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
    return _read_shape(Section(with_shorthand(node, "type"), subject, _ELEMENT, field.problems), below)


def _read_deprecation(field: Section) -> Deprecation | None:
    if not isinstance(field.node("deprecated"), MapNode):
        return Deprecation() if field.get("deprecated", _deprecation_flag) else None
    section = field.part("deprecated", _DEPRECATION)
    return Deprecation(section.get("replaced_by", values.text), section.get("remove_after", values.day))


def _deprecation_flag(node: Node) -> bool:
    try:
        return values.flag(node)
    except InvalidValue:
        raise values.expected("true or a mapping", node, f"Write true, or {_DEPRECATION.example}.") from None


def successor_problems(shape: Shape) -> list[Problem]:
    """`replaced_by` names another field: one beside the deprecated field, or any by its path."""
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
