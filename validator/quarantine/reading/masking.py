"""Hides whatever in an event could be personal, and keeps enough of its form to tell what is wrong with it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import repeat
from operator import contains
from typing import Any, Final

from validator.contract.shape import FieldType, Shape
from validator.contract.timestamps import Instant, parse_rfc3339
from validator.formats.json.values import part_of
from validator.transform.paths import ABSENT, value_at
from validator.validation.string_formats import format_matcher
from validator.verdict import pointer


class Masked(str):
    """What is shown in place of a hidden value or name. Reports print it without quotes, unlike real text."""

    __slots__ = ()


MASK: Final = Masked("***")

_MAX_PATTERN = 40
_CONTAINERS = (FieldType.OBJECT, FieldType.MAP, FieldType.ARRAY)
_FREE_TEXT = (FieldType.STRING, FieldType.BYTES, FieldType.ANY)
_NUMBER_TYPES: frozenset[type] = frozenset({int, float, Decimal})
_NUMBER_OR_FLAG = re.compile(r"\s*(?:[+-]?[0-9]+(?:[.,][0-9]+)?(?:e[+-]?[0-9]+)?|true|false)?\s*", re.IGNORECASE)
# This matches a wrong enum value such as `EURO` or `on hold`, but not a sentence or an email address.
_LABEL = re.compile(r"[\w ./-]{0,32}")
_ANYTHING_PUBLIC = Shape(FieldType.ANY, pii=False)


def masked(value: Any, shapes: Sequence[Shape]) -> Any:
    """Returns the value with everything that could be personal replaced by a `Masked` string.

    `shapes` has the value's shape in each version of the contract that declares it, oldest first.
    """
    return Masker(shapes).masked(value)


class Masker:
    """Masks the values at one place in an event. It works out once what the shapes say, for use on many events."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self.shapes = shapes
        self._is_personal, self._is_public = _is_personal(shapes), _is_public(shapes)
        # Text in place of an object, as when JSON was encoded twice, holds whatever the object would have.
        self._is_scalar = bool(shapes) and not any(it.type in _CONTAINERS or it.fields or it.element for it in shapes)
        self._allowed_values = [shape.allowed_values for shape in shapes if shape.allowed_values]
        # Two common cases need no look at the value: a number that is always shown, and free text that never is.
        may_show = self._is_scalar and not self._is_personal
        shows_numbers = self._is_public or not any(it.type in (*_FREE_TEXT, FieldType.UUID) for it in shapes)
        self._shown_types = _NUMBER_TYPES if may_show and shows_numbers else frozenset()
        is_free_text = any(it.type in _FREE_TEXT and it.allowed_values is None for it in shapes)
        self._describes_text = may_show and is_free_text and not (self._is_public or self._allowed_values)
        # Only declared fields are kept, since an event can hold any number of other names.
        self._fields: dict[str, Masker] = {}

    def masked(self, value: Any) -> Any:
        if self._is_personal:
            return MASK
        if self._describes_text and type(value) is str:
            return _described(value)
        if self.shapes and isinstance(value, dict):
            return self._masked_members(value)
        if self.shapes and isinstance(value, list):
            return list(map(self._items.masked, value))
        return value if value is None or (self._is_scalar and self._may_show(value)) else _described(value)

    @cached_property
    def _items(self) -> "Masker":
        return Masker(_shapes_below(self.shapes, 0))

    def _masked_members(self, members: dict[Any, Any]) -> dict[Any, Any]:
        result: dict[Any, Any] = {}
        uses: dict[str, int] = {}
        for name, value in members.items():
            if (below := self._fields.get(name)) is None:
                below = Masker(_shapes_below(self.shapes, str(name)))
                if _declares(self.shapes, name):
                    self._fields[name] = below
                elif not (below.shapes and self._is_public):
                    pattern = _pattern(str(name))
                    count = uses[pattern] = uses.get(pattern, 0) + 1
                    # Names with the same pattern are numbered, so that none of them replaces another.
                    result[Masked(f"{MASK}({pattern})" + (f"#{count}" if count > 1 else ""))] = below.masked(value)
                    continue
            result[name] = value if type(value) in below._shown_types else below.masked(value)
        return result

    def _may_show(self, value: Any) -> bool:
        if self._is_public or any(map(contains, self._allowed_values, repeat(value))):
            return True
        return all(map(_is_not_free_text, repeat(value), self.shapes))


def masked_at(event: Any, steps: Sequence[str | int], shapes: Sequence[Shape]) -> tuple[str, Any]:
    """Returns a value's JSON Pointer with `***` for each hidden name, and the masked value or `ABSENT`."""
    shown: list[str | int] = []
    is_personal = _is_personal(shapes)
    for step in steps:
        if isinstance(event, list) and str(step).isdecimal():
            step = int(step)
        shown.append(step if isinstance(step, int) or _declares(shapes, step) else MASK)
        event, shapes = value_at(event, [step]), _shapes_below(shapes, step)
        is_personal = is_personal or _is_personal(shapes)
    return pointer(shown), event if event is ABSENT else MASK if is_personal else masked(event, shapes)


def _is_personal(shapes: Sequence[Shape]) -> bool:
    return any(shape.pii for shape in shapes)


def _is_public(shapes: Sequence[Shape]) -> bool:
    """Whether the field has `pii: false`. The newest version decides, so that it can unmask older records too."""
    return bool(shapes) and shapes[-1].pii is False


def _declares(shapes: Sequence[Shape], name: str) -> bool:
    return any(name in shape.fields for shape in shapes)


def _shapes_below(shapes: Sequence[Shape], step: str | int) -> list[Shape]:
    """Returns the shapes of a field or an item. `pii: false` on a container also covers what it holds."""
    parts = []
    for shape in shapes:
        part = part_of(shape, step) if (shape.type is FieldType.ARRAY) == isinstance(step, int) else None
        if shape.pii is False and part is not None and part.pii is None:
            part = replace(part, pii=False)
        elif shape.pii is False and not shape.fields and shape.element is None:
            part = _ANYTHING_PUBLIC
        if part is not None:
            parts.append(part)
    return parts


def _is_not_free_text(value: Any, shape: Shape) -> bool:
    if isinstance(value, bool | bytes):
        return isinstance(value, bool)
    if shape.allowed_values is not None and shape.type in _FREE_TEXT:
        return _LABEL.fullmatch(str(value)) is not None
    if shape.type in _FREE_TEXT:
        return False
    if shape.type is FieldType.UUID:
        return isinstance(value, str) and format_matcher("uuid")(value)
    if not isinstance(value, str) or _NUMBER_OR_FLAG.fullmatch(value):
        return True
    if shape.type not in (FieldType.TIMESTAMP, FieldType.DATE):
        return False
    # The slow parser comes last. It also takes a leap second in any minute.
    return format_matcher("date-time")(value) or format_matcher("date")(value) or parse_rfc3339(value) is not None


def _described(value: Any) -> Masked:
    """Describes a hidden value by its type and, for text and numbers, its pattern."""
    match value:
        case str():
            about = f"string {_pattern(value)}" if value else "empty string"
        case bool():
            about = "boolean"
        case int() | float() | Decimal():
            about = f"number {_pattern(str(value))}"
        case dict():
            about = "object"
        case list():
            about = "array"
        case Instant() | date():
            about = "timestamp" if isinstance(value, Instant) else "date"
        case _:
            about = "bytes"
    return Masked(f"{MASK}({about})")


def _pattern(text: str) -> str:
    """Replaces letters and digits by their class, so that `Ann-42@x.io` becomes `Aaa-99@a.aa`."""
    start = text[:_MAX_PATTERN]
    classes = start.translate(_ASCII_CLASSES) if start.isascii() else "".join(map(_class_of, start))
    return classes + ("..." if len(text) > _MAX_PATTERN else "")


def _class_of(char: str) -> str:
    if char.isalpha():
        return "A" if char.isupper() else "a"
    if char.isnumeric():
        return "9"
    return char if char.isascii() else "?"


_ASCII_CLASSES = [_class_of(chr(code)) for code in range(128)]
