"""The draft of a contract, and its YAML text."""

import textwrap
from dataclasses import dataclass, field

from validator.commands.terminal import printable
from validator.contract.model import Rule
from validator.contract.shape import EACH, AdditionalFields, FieldPath, FieldType, Shape
from validator.contract.timestamps import Encoding
from validator.files.yaml_writer import Inline, yaml_text
from validator.verdict import Severity


@dataclass(frozen=True)
class Request:
    name: str
    # Where the contract will be saved. None means standard output, and then no schema file can be saved.
    output: str | None
    limit: int | None


@dataclass
class Draft:
    # The end of the sentence "Drafted from ...".
    origin: str
    shape: Shape
    # Top-level keys other than the name, the version and those below.
    settings: dict[str, str | dict[str, str]] = field(default_factory=dict)
    # The name that the sample gives its table, if it is not the file's.
    name: str | None = None
    primary_key: list[str] = field(default_factory=list)
    quality: list[dict[str, object]] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    # Candidates for `allowed_values`. Only the owner knows whether they are complete, so they go in a comment.
    seen_values: dict[FieldPath, list[str]] = field(default_factory=dict)
    # What the user has to know or look into.
    notes: list[str] = field(default_factory=list)
    # Schemas to save beside the contract, by relative path.
    files: dict[str, str] = field(default_factory=dict)


_WIDTH = 110
_DEFAULT_ENCODINGS = (None, Encoding.RFC3339, Encoding.NUMBER)


def contract_text(name: str, draft: Draft) -> str:
    """Writes the draft as a person would: one line for a simple field, and a block for any other."""
    notes = [line for note in (f"Drafted from {draft.origin}.", *draft.notes) for line in _comment(note)]
    text = "\n".join(notes) + "\n" + yaml_text({"name": name, "version": 1})
    if "owner" not in draft.settings:
        text += "# owner: {team: ..., slack: ...}\n"
    if "description" not in draft.settings:
        text += "# description: What these events are.\n"
    rejects = draft.shape.additional_fields is AdditionalFields.REJECT
    if settings := draft.settings | _stated(primary_key=draft.primary_key, additional_fields=rejects and "reject"):
        text += yaml_text(settings)
    if draft.shape.fields:
        text += "\n" + yaml_text({"fields": _fields(draft, draft.shape, ())})
    if draft.rules:
        text += "\n" + yaml_text({"rules": list(map(_rule, draft.rules))})
    if draft.quality:
        text += "\n" + yaml_text({"quality": list(map(Inline, draft.quality))})
    return text


def _rule(rule: Rule) -> dict[str, object]:
    severity = None if rule.severity is Severity.ERROR else rule.severity
    return _stated(name=rule.name, check=rule.check, message=rule.message, severity=severity)


def _fields(draft: Draft, parent: Shape, path: FieldPath) -> list[object]:
    return [_field(draft, shape, (*path, name), parent.additional_fields) for name, shape in parent.fields.items()]


def _field(draft: Draft, shape: Shape, path: FieldPath, inherited: AdditionalFields) -> object:
    is_element = path[-1] == EACH
    keys: dict[str, object] = {} if is_element else {"name": path[-1]}
    keys |= _stated(type=shape.type, pii=shape.pii) if "schema" in draft.settings else _keys(shape, is_element)
    if shape.type is FieldType.OBJECT and shape.additional_fields is not inherited:
        keys["additional_fields"] = shape.additional_fields
    if shape.type is FieldType.OBJECT and shape.fields:
        return keys | {"fields": _fields(draft, shape, path)}
    if shape.element is not None and shape.type in (FieldType.ARRAY, FieldType.MAP):
        element = _field(draft, shape.element, (*path, EACH), inherited)
        return keys | {"items" if shape.type is FieldType.ARRAY else "values": element}
    if values := draft.seen_values.get(path):
        return Inline(keys, _comment(f"If these are all, add allowed_values: {yaml_text(values).strip()}"))
    room = _WIDTH - 4 * len(path)
    # The repr is longer than the YAML and far quicker to make, so it decides for most fields.
    return Inline(keys) if len(repr(keys)) <= room or len(yaml_text(Inline(keys)).strip()) <= room else keys


def _keys(shape: Shape, is_element: bool) -> dict[str, object]:
    constraints = shape.constraints.stated()
    return _stated(
        type=shape.type,
        encoding=None if shape.encoding in _DEFAULT_ENCODINGS else shape.encoding,
        required=shape.required,
        nullable=shape.nullable and (shape.required or (is_element and shape.type is not FieldType.ANY)),
        pii=shape.pii,
        deprecated=shape.deprecated is not None,
        allowed_values=shape.allowed_values,
        constraints=constraints and Inline(constraints),
        description=shape.description,
    )


def _stated(**keys: object) -> dict[str, object]:
    return {key: value for key, value in keys.items() if value}


def _comment(text: str) -> list[str]:
    lines = textwrap.wrap(printable(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in lines]
