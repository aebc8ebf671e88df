"""Exports a contract as an Avro schema. Avro has little more than types, so most constraints are reported as lost."""

import re
from itertools import count
from typing import Any

from validator.contract.json_schema import JsonSchema
from validator.contract.model import Contract
from validator.contract.schemas import AvroSchema, ProtobufSchema
from validator.contract.shape import ANYTHING, EACH, AdditionalFields, FieldPath, FieldType, Shape
from validator.contract.timestamps import Encoding
from validator.export.output import Export, field_loss, json_text, non_schema_losses
from validator.verdict import Severity

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SCALARS = ["boolean", "long", "double", "string"]
_TYPES: dict[FieldType, Any] = {
    FieldType.STRING: "string",
    FieldType.INTEGER: "long",
    FieldType.NUMBER: "double",
    FieldType.BOOLEAN: "boolean",
    FieldType.BYTES: "bytes",
    FieldType.UUID: {"type": "string", "logicalType": "uuid"},
    FieldType.DATE: {"type": "int", "logicalType": "date"},
}
_TIME_UNITS: dict[Encoding | None, str] = {Encoding.EPOCH_MILLIS: "millis", Encoding.EPOCH_NANOS: "nanos"}


def as_avro(contract: Contract) -> Export:
    if isinstance(contract.schema, AvroSchema):
        declared = contract.declared.walk() if contract.declared else ()
        losses = [field_loss(path, _listed(lost)) for path, it in declared if (lost := _added(it))]
        return Export(json_text(contract.schema.definition), (*losses, *non_schema_losses(contract, keeps_source=True)))
    writer = _Writer(contract.name)
    schema = writer.type_of(contract.shape, ())
    if isinstance(schema, dict) and contract.description:
        schema = {"type": schema["type"], "name": schema.get("name"), "doc": contract.description} | schema
        schema = {key: value for key, value in schema.items() if value is not None}
    if isinstance(contract.schema, ProtobufSchema):
        writer.losses.append("the field numbers and number widths of the Protobuf schema")
    elif isinstance(contract.schema, JsonSchema) and contract.shape.type is FieldType.OBJECT:
        writer.losses.append("whatever the JSON Schema says of undeclared fields")
    return Export(json_text(schema), (*writer.losses, *non_schema_losses(contract)))


def _added(declared: Shape) -> list[str]:
    """Lists what the contract's own field requires beyond its Avro schema."""
    limits = _limits(declared)
    # Next to constraints, a type may only repeat the schema's. On its own, it was declared because it is narrower.
    narrows = declared.type not in (FieldType.ANY, FieldType.OBJECT, FieldType.ARRAY, FieldType.MAP)
    return [*(["required"] if declared.required else []), *(limits or (["type"] if narrows else []))]


def _limits(shape: Shape) -> list[str]:
    return [*shape.constraints.stated(), *(["allowed_values"] if shape.allowed_values else [])]


def _listed(keys: list[str]) -> str:
    return ", ".join(f"'{key}'" for key in keys)


def _legal(name: str) -> str:
    return re.sub(r"^(?=[0-9])|^$|[^A-Za-z0-9_]", "_", name)


def _unique(name: str, taken: set[str]) -> str:
    free = next(it for number in count(1) if (it := name if number == 1 else f"{name}_{number}") not in taken)
    taken.add(free)
    return free


class _Writer:
    def __init__(self, contract_name: str) -> None:
        self.losses: list[str] = []
        self._contract_name = contract_name
        self._type_names: set[str] = set()

    def type_of(self, shape: Shape, path: FieldPath) -> Any:
        lost = _limits(shape)
        held = self._plain_type(shape, path, lost)
        if lost:
            self._lose(path, _listed(lost))
        if shape.opaque and shape.type is not FieldType.ANY:
            self._lose(path, "the union, recursion or other detail that its source schema has here")
        if shape.nullable or _may_be_absent(shape, path):
            return ["null", *held] if isinstance(held, list) else ["null", held]
        return held

    def _lose(self, path: FieldPath, what: str) -> None:
        self.losses.append(field_loss(path, what))

    def _plain_type(self, shape: Shape, path: FieldPath, lost: list[str]) -> Any:
        """Returns the type without null, and removes from `lost` the constraints that it expresses."""
        is_closed = shape.additional_fields is AdditionalFields.REJECT
        if shape.type is FieldType.OBJECT and (shape.fields or is_closed or not path):
            return self._record(shape, path)
        if shape.type in (FieldType.OBJECT, FieldType.MAP):
            return {"type": "map", "values": self.type_of(shape.element or ANYTHING, (*path, EACH))}
        if shape.type is FieldType.ARRAY:
            return {"type": "array", "items": self.type_of(shape.element or ANYTHING, (*path, EACH))}
        if shape.type is FieldType.TIMESTAMP:
            if shape.encoding is Encoding.EPOCH_SECONDS:
                self._lose(path, "its unit: Avro has no timestamp in seconds, so it is a plain long")
                return "long"
            return {"type": "long", "logicalType": f"timestamp-{_TIME_UNITS.get(shape.encoding, 'micros')}"}
        if shape.type is FieldType.DECIMAL:
            return self._decimal(shape, path, lost)
        if shape.type is FieldType.ANY:
            self._lose(path, "arrays and objects: Avro has no type for any value, so it is a union of scalars")
            return _SCALARS
        if symbols := _symbols(shape):
            lost.remove("allowed_values")
            return {"type": "enum", "name": self._type_name(path), "symbols": symbols}
        return _TYPES[shape.type]

    def _decimal(self, shape: Shape, path: FieldPath, lost: list[str]) -> Any:
        precision, scale = shape.constraints.precision, shape.constraints.scale
        if precision is None or scale is None:
            self._lose(path, "its type: an Avro decimal needs 'precision' and 'scale', so it is a string")
            return "string"
        lost[:] = (key for key in lost if key not in ("precision", "scale"))
        return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}

    def _record(self, shape: Shape, path: FieldPath) -> dict[str, Any]:
        record = {"type": "record", "name": self._type_name(path)}
        taken = set(filter(_NAME.fullmatch, shape.fields))
        fields = []
        for name, child in shape.fields.items():
            below = (*path, name)
            field: dict[str, Any] = {"name": name}
            if not _NAME.fullmatch(name):
                field["name"] = _unique(_legal(name), taken)
                self._lose(below, f"its name, which Avro forbids: it is {field['name']}")
            field["type"] = self.type_of(child, below)
            field |= {"default": None} if _may_be_absent(child, below) else {}
            field |= {"doc": child.description} if child.description else {}
            fields.append(field)
        return {**record, "fields": fields}

    def _type_name(self, path: FieldPath) -> str:
        """Names a type after its path, so that the name stays the same as other fields come and go."""
        words = re.findall(r"[A-Za-z0-9]+", " ".join((self._contract_name, *path)))
        return _unique(_legal("".join(word[0].upper() + word[1:] for word in words)), self._type_names)


def _may_be_absent(shape: Shape, path: FieldPath) -> bool:
    return bool(path) and path[-1] != EACH and not (shape.required and shape.severity is Severity.ERROR)


def _symbols(shape: Shape) -> list[str]:
    listed = [str(value) for value in shape.allowed_values or ()]
    binding = shape.type is FieldType.STRING and shape.severity is Severity.ERROR
    return listed if binding and all(map(_NAME.fullmatch, listed)) else []
