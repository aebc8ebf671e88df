"""A contract on its way to being written down."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from validator.contract.model import Rule
from validator.contract.shape import EACH, AdditionalFields, FieldPath, FieldType, Shape
from validator.contract.timestamps import Encoding
from validator.verdict import Severity


@dataclass(frozen=True)
class Request:
    name: str
    # Where the contract will be saved. None is standard output, beside which no schema can be saved.
    output: str | None
    limit: int | None


@dataclass
class Draft:
    # Where it came from, to end the sentence "Drafted from ...".
    origin: str
    # The fields to list.
    shape: Shape
    # Top-level keys other than the name, version, fields and rules.
    settings: dict[str, str | dict[str, str]] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    # Values that may be all that a field allows. Only its owner can know, so they go in a comment.
    seen_values: dict[FieldPath, list[str]] = field(default_factory=dict)
    # What the user has to know or look into.
    notes: list[str] = field(default_factory=list)
    # Schemas to save beside the contract, by relative path.
    files: dict[str, str] = field(default_factory=dict)


_WIDTH = 110
_PLAIN = re.compile(r"[A-Za-z_/](?:[A-Za-z0-9_./ -]*[A-Za-z0-9_.])?|\.\.?/[A-Za-z0-9_./-]+")
# YAML 1.1, which many other tools still read, takes all of these for a boolean or null.
_WORDS = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
_DEFAULT_ENCODINGS = (None, Encoding.RFC3339, Encoding.NUMBER)


def contract_text(name: str, draft: Draft) -> str:
    remarks = [f"Drafted from {draft.origin}.", *draft.notes]
    lines = [line for remark in remarks for line in _comment(remark)]
    lines += [f"name: {_flow(name)}", "version: 1", "# owner: {team: ..., slack: ...}"]
    if "description" not in draft.settings:
        lines.append("# description: What these events are.")
    lines += _block(draft.settings)
    if draft.shape.additional_fields is AdditionalFields.REJECT:
        lines.append("additional_fields: reject")
    if draft.shape.fields:
        lines += ["", *_Fields(draft).listed(draft.shape, ())]
    if draft.rules:
        lines += ["", "rules:"]
    for rule in draft.rules:
        severity = None if rule.severity is Severity.ERROR else rule.severity
        keys = {"name": rule.name, "check": rule.check, "message": rule.message, "severity": severity}
        lines += _indented(_item(list(_block(_stated(keys)))))
    return "\n".join(lines) + "\n"


class _Fields:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._over_schema = "schema" in draft.settings

    def listed(self, parent: Shape, path: FieldPath) -> Iterator[str]:
        yield "fields:"
        for name, child in parent.fields.items():
            lines = self._lines({"name": name}, child, (*path, name), parent.additional_fields)
            yield from _indented(_item(lines))
            if values := self._draft.seen_values.get((*path, name)):
                yield from _indented(_comment(f"If these are all, add allowed_values: {_flow(values)}", "  # "))

    def _lines(self, keys: dict[str, Any], shape: Shape, path: FieldPath, inherited: AdditionalFields) -> list[str]:
        keys = keys | _stated(self._keys(shape, is_element=path[-1] == EACH))
        if shape.type is FieldType.OBJECT and shape.additional_fields is not inherited:
            keys["additional_fields"] = shape.additional_fields
        nested = list(self.listed(shape, path)) if shape.fields and shape.type is FieldType.OBJECT else []
        if shape.element is not None and shape.type in (FieldType.ARRAY, FieldType.MAP):
            key = "items" if shape.type is FieldType.ARRAY else "values"
            element = self._lines({}, shape.element, (*path, EACH), inherited)
            nested = [f"{key}: {element[0]}"] if element[0].startswith("{") else [f"{key}:", *_indented(element)]
        if not nested and len(line := _flow(keys)) + 4 * len(path) <= _WIDTH:
            return [line]
        return [*(f"{key}: {_flow(value)}" for key, value in keys.items()), *nested]

    def _keys(self, shape: Shape, *, is_element: bool) -> dict[str, object]:
        if self._over_schema:
            return {"type": shape.type, "pii": shape.pii}
        return {
            "type": shape.type,
            "encoding": None if shape.encoding in _DEFAULT_ENCODINGS else shape.encoding,
            "required": shape.required,
            "nullable": shape.nullable and (shape.required or (is_element and shape.type is not FieldType.ANY)),
            "pii": shape.pii,
            "deprecated": shape.deprecated is not None,
            "allowed_values": list(shape.allowed_values or ()),
            "constraints": shape.constraints.stated(),
            "description": shape.description,
        }


def _stated(keys: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in keys.items() if value}


def _block(keys: Mapping[str, object]) -> Iterator[str]:
    for key, value in keys.items():
        if isinstance(value, dict):
            yield from (f"{key}:", *_indented(list(_block(value))))
        else:
            yield f"{_flow(key)}: {_flow(value)}"


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _item(lines: list[str]) -> list[str]:
    return [f"- {lines[0]}", *_indented(lines[1:])]


def _comment(text: str, start: str = "# ") -> list[str]:
    return [
        start + line for line in textwrap.wrap(_escaped(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
    ]


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(held)}" for key, held in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, bool | int | Decimal):
        return str(value).lower()
    text = str(value)
    if _PLAIN.fullmatch(text) and text.lower() not in _WORDS:
        return text
    if text.isprintable() and "'" not in text:
        return f"'{text}'"
    return '"' + _escaped(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _escaped(text: str) -> str:
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
