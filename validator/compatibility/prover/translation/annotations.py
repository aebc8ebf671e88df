"""Writes the common protovalidate rules as CEL over `this`, each under its rule id. They serve only as hints."""

from collections.abc import Iterator
from json import dumps
from typing import Any

from validator.compatibility.prover.translation.schema_rules import IS_SET, TEXT_PATTERNS
from validator.contract.schema_rules import RuleKind, SchemaRule
from validator.contract.schemas import ProtobufSchema
from validator.contract.shape import EACH, FieldPath, Shape
from validator.formats.protobuf.descriptors import root_of
from validator.formats.protobuf.nodes import Field, Label, Message
from validator.validation.schema_rules.options import Options
from validator.validation.schema_rules.protovalidate import FIELD, IGNORE_ALWAYS, MESSAGE, ONEOF

_BOUNDS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_TEMPLATES = {
    "const": "this == {}",
    "in": "this in {}",
    "not_in": "!(this in {})",
    "len": "size(this) == {}",
    **dict.fromkeys(("min_len", "min_bytes", "min_items", "min_pairs"), "size(this) >= {}"),
    **dict.fromkeys(("max_len", "max_bytes", "max_items", "max_pairs"), "size(this) <= {}"),
    "pattern": "this.matches({})",
    "prefix": "this.startsWith({})",
    "suffix": "this.endsWith({})",
    "contains": "this.contains({})",
}
_SAME_PATTERN = {"ip": "ipv4", "address": "hostname", "uri_ref": "uri"}

_Rules = Iterator[tuple[FieldPath, str, str]]


def annotations_as_cel(schema: ProtobufSchema, shape: Shape) -> Iterator[tuple[FieldPath, SchemaRule]]:
    for path, name, text in _Writer(Options(schema), shape).of_message((), root_of(schema)):
        yield path, SchemaRule(RuleKind.INLINE, name, text)


class _Writer:
    def __init__(self, options: Options, shape: Shape) -> None:
        self._options, self._shape = options, shape

    def of_message(self, path: FieldPath, message: Message) -> _Rules:
        if (stated := self._options.of(message.name, MESSAGE)) is not None:
            yield from _custom(path, stated)
        for oneof in dict.fromkeys(field.oneof for field in message.fields if field.oneof):
            if getattr(self._options.of(f"{message.name}.{oneof}", ONEOF), "required", False):
                yield (
                    path,
                    "required",
                    " || ".join(f"has(this.{it.name})" for it in message.fields if it.oneof == oneof),
                )
        # The shape ends where the message holds itself.
        for field in (it for it in message.fields if self._shape.at((*path, it.name))):
            stated = self._options.of(field.full_name, FIELD)
            if getattr(stated, "ignore", 0) == IGNORE_ALWAYS:
                continue
            own = (*path, field.name)
            if stated is not None:
                yield from self._of_field(own, field, stated)
            if (inner := (field.entry[1] if field.label is Label.MAP else field).message) and not inner.well_known:
                yield from self.of_message((*own, EACH) if field.is_repeated else own, inner)

    def _of_field(self, path: FieldPath, field: Field, stated: Any) -> _Rules:
        if stated.required and field.label is Label.OPTIONAL:
            yield path, "required", IS_SET
        elif stated.required and (field.is_repeated or field.kind in ("string", "bytes")):
            yield path, "required", "size(this) > 0"
        elif stated.required:
            yield path, "required", "this" if field.kind == "bool" else f"this != {_literal(field, 0)}"
        yield from self._of_value(path, field, stated)
        if stated.HasField("repeated"):
            yield from self._of_value((*path, EACH), field, stated.repeated.items)

    def _of_value(self, path: FieldPath, field: Field, stated: Any) -> _Rules:
        yield from _custom(path, stated)
        kind = stated.WhichOneof("type")
        rules = {held.name: (held, value) for held, value in getattr(stated, kind).ListFields()} if kind else {}
        # A lower and an upper bound are one rule, with an id such as `int32.gt_lte`.
        if bounds := [name for name in _BOUNDS if name in rules]:
            text = " && ".join(f"this {_BOUNDS[name]} {_literal(field, rules[name][1])}" for name in bounds)
            yield path, f"{kind}.{'_'.join(bounds)}", text
        for name, (held, value) in rules.items():
            if name in _TEMPLATES:
                items = [
                    _literal(field if kind == "enum" else None, it) for it in (value if held.is_repeated else [value])
                ]
                yield (
                    path,
                    f"{kind}.{name}",
                    _TEMPLATES[name].format(f"[{', '.join(items)}]" if held.is_repeated else items[0]),
                )
            elif value is True and (pattern := TEXT_PATTERNS.get(_SAME_PATTERN.get(name, name))):
                yield path, f"{kind}.{name}", f"this.matches({dumps(pattern)})"


def _custom(path: FieldPath, stated: Any) -> _Rules:
    yield from ((path, rule.id, rule.expression) for rule in stated.cel)
    yield from ((path, text, text) for text in getattr(stated, "cel_expression", ()))


def _literal(field: Field | None, value: Any) -> str:
    if field is not None and field.enum is not None:
        return dumps(field.enum.symbols.get(value, ""))
    if hasattr(value, "ToJsonString"):
        return f"{value.DESCRIPTOR.name.lower()}('{value.ToJsonString()}')"
    return repr(value) if type(value) is bytes else dumps(value, ensure_ascii=False)
