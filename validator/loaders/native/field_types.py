"""Reads a field's `type` and `encoding` against the source schema, and the paths that refer to fields."""

from collections.abc import Callable, Collection

from validator.contract.shape import EACH, FieldType, Shape
from validator.contract.timestamps import NANOS_PER_UNIT, Encoding
from validator.files.documents.nodes import Node
from validator.loaders.native import values
from validator.loaders.native.section import Key, Section
from validator.loaders.native.values import InvalidValue, quoted

# The shape of whatever could not be read. Nothing is checked against it, so one mistake gives only one problem.
UNKNOWN = Shape(FieldType.ANY, nullable=True, opaque=True)

CONTENT_KEYS = {FieldType.OBJECT: "fields", FieldType.ARRAY: "items", FieldType.MAP: "values"}

_TYPE_SYNONYMS = {
    **dict.fromkeys(("str", "text", "varchar", "char", "enum", "email"), "string"),
    **dict.fromkeys(("int", "long", "bigint", "smallint", "int32", "int64"), "integer"),
    **dict.fromkeys(("float", "double", "real", "float32", "float64"), "number"),
    **dict.fromkeys(("numeric", "money"), "decimal"),
    **dict.fromkeys(("datetime", "timestamptz", "instant"), "timestamp"),
    **dict.fromkeys(("binary", "blob", "base64"), "bytes"),
    **dict.fromkeys(("list", "set"), "array"),
    **dict.fromkeys(("record", "struct"), "object"),
    **dict.fromkeys(("json", "jsonb", "variant"), "any"),
    "bool": "boolean",
    "guid": "uuid",
    "dict": "map",
}
_ENCODING_SYNONYMS = {
    **dict.fromkeys(("iso", "iso8601"), "rfc3339"),
    **dict.fromkeys(("s", "seconds", "unix"), "epoch_seconds"),
    **dict.fromkeys(("ms", "millis", "milliseconds", "epochms"), "epoch_millis"),
    **dict.fromkeys(("us", "micros", "microseconds"), "epoch_micros"),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), "epoch_nanos"),
}
TYPE = Key("The type. It may be left out over a schema file.", values.Choice(FieldType, _TYPE_SYNONYMS))
ENCODING = Key(
    "How a timestamp or a decimal is written. Default: rfc3339, or number.", values.Choice(Encoding, _ENCODING_SYNONYMS)
)
# The encodings of each type. The first is the default.
_ENCODINGS: dict[FieldType, tuple[Encoding, ...]] = {
    FieldType.TIMESTAMP: (Encoding.RFC3339, *NANOS_PER_UNIT),
    FieldType.DECIMAL: (Encoding.NUMBER, Encoding.STRING),
}
_IN_NUMBERS = {FieldType.TIMESTAMP: tuple(NANOS_PER_UNIT), FieldType.DECIMAL: (Encoding.NUMBER,)}
# For each type in a source schema: the types that a contract may narrow it to, and the encodings that those can have.
_NARROWER: dict[FieldType, dict[FieldType, tuple[Encoding, ...]]] = {
    FieldType.STRING: {
        FieldType.UUID: (),
        FieldType.DATE: (),
        FieldType.TIMESTAMP: (Encoding.RFC3339,),
        FieldType.DECIMAL: (Encoding.STRING,),
    },
    FieldType.INTEGER: _IN_NUMBERS,
    FieldType.NUMBER: {FieldType.INTEGER: (), **_IN_NUMBERS},
}
# A contract may state this wider type for a source schema's type. The schema's type still applies.
_WIDER = {FieldType.UUID: FieldType.STRING, FieldType.INTEGER: FieldType.NUMBER, FieldType.DECIMAL: FieldType.NUMBER}


def read_type(field: Section, base: Shape | None) -> FieldType | None:
    """Returns the field's type, or None after reporting a problem. `base` is the source schema's shape for it."""
    written: FieldType | None = field.read("type")
    if written is None and field.mentions("type"):
        return None
    if base is None or base.type is FieldType.ANY:
        return written or _implied_type(field, base)
    if written in (None, FieldType.ANY, base.type, _WIDER.get(base.type)):
        return base.type
    if written in _NARROWER.get(base.type, {}):
        return written
    hint = "Leave out 'type' to take the schema's."
    field.report("type", f"type {written} contradicts the schema, which has {base.type}", hint)
    return None


def _implied_type(field: Section, base: Shape | None) -> FieldType | None:
    implied = next((field_type for field_type, key in CONTENT_KEYS.items() if key in field), None)
    if implied is not None or base is UNKNOWN:
        return implied
    if base is not None:
        return FieldType.ANY
    field.report(None, "'type' is missing", f"Add one of: {', '.join(FieldType)}.")
    return None


def read_encoding(field: Section, field_type: FieldType, base: Shape | None) -> Encoding | None:
    """Returns the field's encoding. The default is filled in, so that stating it later does not count as a change."""
    fitting = _ENCODINGS.get(field_type, ())
    if not fitting:
        if "encoding" in field:
            hint = "Remove it, or change the type to timestamp or decimal."
            field.report("encoding", f"'encoding' does not apply to type {field_type}", hint)
        return None
    if base is not None and base.type is field_type:
        fitting = (base.encoding,) if base.encoding else fitting
    elif base is not None and base.type is not FieldType.ANY:
        fitting = _NARROWER[base.type][field_type]
    written: Encoding | None = field.read("encoding")
    choices = f"Use {'one of: ' if len(fitting) > 1 else ''}{', '.join(fitting)}."
    if written in fitting:
        return written
    if written is not None:
        what = f"the schema's {base.type}" if base and written in _ENCODINGS[field_type] else f"type {field_type}"
        field.report("encoding", f"encoding {written} does not fit {what}", choices)
    elif len(fitting) > 1 and fitting[0] in NANOS_PER_UNIT and not field.mentions("encoding"):
        field.report("type", "the schema has a number here, so the timestamp needs an 'encoding'", choices)
    return base.encoding if base is not None and base.type is field_type else fitting[0]


def path_in(shape: Shape, types: Collection[FieldType] = ()) -> Callable[[Node], str]:
    """Returns a reader of the dotted paths of `shape`. With `types`, the field must have one of them, or `any`."""

    def read(node: Node) -> str:
        path = values.exact_text(node)
        if path not in shape.paths:
            _reject_path(path, shape)
        elif types and (field := shape.at(shape.paths[path])) and field.type not in (*types, FieldType.ANY):
            raise InvalidValue(
                f"is {quoted(path)}, of type {field.type}", f"Name a field of type {' or '.join(types)}."
            )
        return path

    return read


def _reject_path(path: str, shape: Shape) -> None:
    """Raises for an unknown path, unless it leads into a field whose own problem is already reported."""
    parent_path = max((known for known in shape.paths if path.startswith((f"{known}.", f"{known}["))), default="")
    parent = shape.at(shape.paths.get(parent_path, ()))
    if parent is UNKNOWN or (parent is not None and parent.element is UNKNOWN):
        return
    hint = values.did_you_mean(path, shape.paths) if shape.paths else "Declare it under 'fields'."
    if parent_path and parent is not None and all(steps[-1] == EACH for steps, _ in parent.walk()):
        hint = f"Name {quoted(parent_path)} itself, or declare what it holds."
    elif "," in path:
        hint = "Write several fields as a list: [one, two]."
    elif path.removeprefix("event.") in shape.paths:
        hint = "Leave out 'event.', which only rules use."
    raise InvalidValue(f"is {quoted(path)}, which is not a field", hint)
