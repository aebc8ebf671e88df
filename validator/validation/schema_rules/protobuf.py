"""Builds the graph of a Protobuf message."""

from decimal import Decimal
from functools import partial
from typing import Any

from validator.contract.schema_rules import SchemaRule, SubjectRules
from validator.contract.schemas import ProtobufSchema
from validator.contract.timestamps import NANOS_PER_SECOND, Instant
from validator.formats.protobuf.descriptors import root_of
from validator.formats.protobuf.from_python import key_from_python, zero_of
from validator.formats.protobuf.nodes import Field, Label, Message, WellKnown
from validator.validation.cel.values import NO_SUCH_KEY, Duration, ProtobufFields, UInt, is_zero
from validator.validation.schema_rules.graph import Graph, Member, Part, always, inline_rule
from validator.validation.schema_rules.options import Options
from validator.validation.schema_rules.protovalidate import Annotations

_TYPE_NAMES = {
    **dict.fromkeys(("int32", "sint32", "uint32", "fixed32", "sfixed32"), "INT"),
    **dict.fromkeys(("int64", "sint64", "uint64", "fixed64", "sfixed64"), "LONG"),
    "bool": "BOOLEAN",
}
_UNSIGNED = frozenset({"uint32", "uint64", "fixed32", "fixed64"})
_WELL_KNOWN_TYPE_NAMES = {WellKnown.TIMESTAMP: "LONG", WellKnown.DECIMAL: "BYTES"}
_WELL_KNOWN_DEFAULTS: dict[WellKnown, object] = {
    WellKnown.TIMESTAMP: Instant(0),
    WellKnown.DECIMAL: Decimal(0),
    WellKnown.STRUCT: {},
    WellKnown.LIST: [],
}
_DURATION = "google.protobuf.Duration"


def protobuf_graph(schema: ProtobufSchema, subject: SubjectRules) -> Graph:
    return _Builder(schema, subject).build()


class _Builder:
    def __init__(self, schema: ProtobufSchema, subject: SubjectRules) -> None:
        self._root = root_of(schema)
        self._options = Options(schema)
        fields = [field for message in self._root.reachable() for field in message.fields]
        encrypted = [it for it in fields if _holds_text(it) and subject.encrypts(self._tags(it, subject))]
        self._annotations = Annotations(schema, self._options, self._root, encrypted)
        # A message is built twice if it also lies in a field for which protovalidate is switched off.
        self._parts: dict[tuple[Message, bool], Part] = {}
        self._waiting: list[tuple[Message, bool]] = []

    def build(self) -> Graph:
        root = self._message(self._root, annotated=True)
        for message, annotated in self._waiting:
            part = self._parts[message, annotated]
            part.rules = self._rules(message.name, "confluent.message_meta", annotated)
            part.fields = {field.name: self._member(field, annotated) for field in message.fields}
        return Graph(root, annotations=self._annotations, unenforced=self._annotations.unenforced)

    def _tags(self, field: Field, subject: SubjectRules) -> frozenset[str]:
        meta = self._options.of(field.full_name, "confluent.field_meta")
        return subject.tags_of(field.full_name).union(getattr(meta, "tags", ()))

    def _rules(self, full_name: str, extension: str, annotated: bool) -> list[SchemaRule]:
        stated = getattr(self._options.of(full_name, extension), "rules", ())
        rules = [inline_rule({"name": it.name, "expr": it.expr, "doc": it.doc}) for it in stated]
        return rules + (self._annotations.rules.get(full_name, []) if annotated else [])

    def _member(self, field: Field, annotated: bool) -> Member:
        item = field.entry[1] if field.label is Label.MAP else field
        part = self._item(item, annotated and field.full_name not in self._annotations.ignored)
        if item_rules := annotated and self._annotations.item_rules.get(field.full_name):
            part = Part("COMBINED", item_rules, branches=[(part, always)])
        if field.label is Label.MAP:
            part = Part("MAP", element=part, convert=partial(_with_typed_keys, field.entry[0]), signature=str(field))
        elif field.label is Label.REPEATED:
            part = Part("ARRAY", element=part)
        rules = self._rules(field.full_name, "confluent.field_meta", annotated)
        is_optional = field.label is Label.OPTIONAL and field.full_name not in self._annotations.required
        signature = field.number, field.label, field.oneof, field.default
        return Member(
            field.full_name, part, self._tags(field, SubjectRules()), rules, (field.number,), is_optional, signature
        )

    def _item(self, field: Field, annotated: bool) -> Part:
        if field.message is not None:
            return self._message(field.message, annotated)
        convert = partial(_scalar, field) if field.enum or field.kind in _UNSIGNED else None
        return Part(_TYPE_NAMES.get(field.kind, field.kind.upper()), convert=convert, signature=field.kind)

    def _message(self, message: Message, annotated: bool) -> Part:
        if message.well_known:
            convert = partial(_scalar, message.fields[0]) if message.well_known is WellKnown.WRAPPER else None
            type_name = _WELL_KNOWN_TYPE_NAMES.get(message.well_known, "RECORD")
            return Part(type_name, convert=convert, signature=message.name)
        if message.name == _DURATION:
            return Part("RECORD", convert=_duration, signature=message.name)
        if (message, annotated) not in self._parts:
            self._parts[message, annotated] = Part("RECORD", convert=partial(_set_fields, message))
            self._waiting.append((message, annotated))
        return self._parts[message, annotated]


def _holds_text(field: Field) -> bool:
    return (field.entry[1] if field.label is Label.MAP else field).kind in ("string", "bytes")


def _scalar(field: Field, value: Any) -> Any:
    if field.enum is not None:
        return field.enum.numbers.get(value, value)
    return UInt(value) if field.kind in _UNSIGNED and type(value) is int else value


def _duration(fields: dict[str, int]) -> Duration:
    return Duration(fields.get("seconds", 0) * NANOS_PER_SECOND + fields.get("nanos", 0))


def _with_typed_keys(key: Field, entries: dict[str, Any]) -> dict[Any, Any]:
    """Gives a map's keys their Protobuf type. An event holds them as text."""
    if key.kind == "string":
        return entries
    return {_scalar(key, key_from_python(key, text)): value for text, value in entries.items()}


def _set_fields(message: Message, values: dict[str, Any]) -> ProtobufFields:
    """Keeps the fields that `has()` is true for. A field without presence counts as unset while it is zero or empty."""
    fields = ProtobufFields(partial(_default, message))
    for name, value in values.items():
        field = message.by_name.get(name)
        if field and value is not None and (field.label in (Label.OPTIONAL, Label.REQUIRED) or not is_zero(value)):
            fields[name] = value
    return fields


def _default(message: Message, name: str) -> Any:
    """Returns what a rule reads from a field that is not set."""
    if (field := message.by_name.get(name)) is None:
        return NO_SUCH_KEY
    if field.is_repeated or field.message is None:
        value = zero_of(field) if field.default is None else field.default
        return value if field.is_repeated else _scalar(field, value)
    if field.message.well_known:
        return _WELL_KNOWN_DEFAULTS.get(field.message.well_known)
    return Duration(0) if field.message.name == _DURATION else _set_fields(field.message, {})
