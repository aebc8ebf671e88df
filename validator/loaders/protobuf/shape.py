"""Derives a shape from a Protobuf message."""

import re
from collections.abc import Mapping
from dataclasses import replace

from validator.contract.shape import ANYTHING, Deprecation, FieldType, Shape
from validator.contract.timestamps import Encoding
from validator.formats.protobuf.nodes import INTEGER_RANGES, Field, Label, Message, WellKnown
from validator.loaders.avro import MAX_FIELDS, MAX_LEVELS
from validator.loaders.protobuf.annotations import Annotation

_SCALARS = {
    **dict.fromkeys(INTEGER_RANGES, FieldType.INTEGER),
    "float": FieldType.NUMBER,
    "double": FieldType.NUMBER,
    "bool": FieldType.BOOLEAN,
    "string": FieldType.STRING,
    "bytes": FieldType.BYTES,
}
_WELL_KNOWN = {
    WellKnown.TIMESTAMP: Shape(FieldType.TIMESTAMP, encoding=Encoding.RFC3339),
    WellKnown.DECIMAL: Shape(FieldType.DECIMAL),
    WellKnown.STRUCT: Shape(FieldType.OBJECT),
    WellKnown.LIST: Shape(FieldType.ARRAY, element=ANYTHING),
    WellKnown.VALUE: ANYTHING,
}
_PII_TAG = re.compile(r"""["']pii["']""", re.IGNORECASE)


def shape_of(root: Message, annotations: Mapping[str, Annotation]) -> Shape:
    shape = _Shaper(annotations).message(root, ())
    return replace(shape, description=annotations[root.name].comment if root.name in annotations else None)


class _Shaper:
    def __init__(self, annotations: Mapping[str, Annotation]) -> None:
        self._annotations = annotations
        self._fields_left = MAX_FIELDS

    def message(self, message: Message, around: tuple[Message, ...]) -> Shape:
        if message.well_known:
            return _WELL_KNOWN.get(message.well_known) or self._item(message.fields[0], around)
        if message in around or len(around) > MAX_LEVELS or self._fields_left <= 0:
            return Shape(FieldType.OBJECT, opaque=True)
        self._fields_left -= len(message.fields)
        return Shape(FieldType.OBJECT, fields={it.name: self._field(it, (*around, message)) for it in message.fields})

    def _field(self, field: Field, around: tuple[Message, ...]) -> Shape:
        if field.label is Label.MAP:
            shape = Shape(FieldType.MAP, element=self._item(field.entry[1], around))
        elif field.label is Label.REPEATED:
            shape = Shape(FieldType.ARRAY, element=self._item(field, around))
        else:
            shape = self._item(field, around)
            if field.message and field.message.well_known is WellKnown.WRAPPER:
                shape = replace(shape, nullable=True)
        # A field without presence is not required of a writer: like an Avro field with a default, it is filled in.
        deprecated = Deprecation() if field.deprecated else None
        shape = replace(shape, required=field.label is Label.REQUIRED, deprecated=deprecated)
        annotation = self._annotations.get(field.full_name)
        if annotation is None:
            return shape
        pii = any(it.extension == "confluent.field_meta" and _PII_TAG.search(it.value) for it in annotation.options)
        return replace(shape, description=annotation.comment, pii=pii or None, place=annotation.place)

    def _item(self, field: Field, around: tuple[Message, ...]) -> Shape:
        if field.message is not None:
            return self.message(field.message, around)
        if field.enum is not None:
            return Shape(FieldType.STRING, allowed_values=tuple(field.enum.symbols.values()))
        return Shape(_SCALARS[field.kind])
