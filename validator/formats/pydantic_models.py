"""Turns the Pydantic models that a producer passes to the Python API into plain values."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from validator.contract.model import Contract, Format
from validator.contract.shape import NUMBERS, FieldType, Shape
from validator.contract.timestamps import Encoding
from validator.formats.json.values import part_of

# Avro and Protobuf serialisers take these as they are, unless the field is a string.
_NATIVE = (Decimal, date, time, UUID, bytes, bytearray, float)


def without_models(value: object, contract: Contract) -> Any:
    """Replaces each model in `value` with its fields, under their aliases. A value with no model is returned as is.

    A model that cannot be serialised stays in place, so that the codec gives it a verdict.
    """
    with suppress(ValueError, TypeError, RecursionError):
        return _replace_models(value, contract.shape, contract.format is Format.JSON)
    return value


def _replace_models(value: Any, shape: Shape | None, is_json: bool) -> Any:
    # Pydantic's dataclasses have this attribute too.
    if serializer := getattr(type(value), "__pydantic_serializer__", None):
        fields = serializer.to_python(value, by_alias=True, warnings=False)
        # Pydantic cannot write bytes that are not UTF-8 as JSON. They become base64, as they do in a mapping.
        with suppress(ValueError):
            if is_json:
                written = serializer.to_python(value, mode="json", by_alias=True, warnings=False)
                return _restore_decimals(written, fields, shape)
        return _plain(fields, shape)
    if isinstance(value, Mapping):
        entries = {key: _replace_models(item, part_of(shape, key), is_json) for key, item in value.items()}
        return value if all(entries[key] is item for key, item in value.items()) else entries
    if isinstance(value, list | tuple):
        items = [_replace_models(item, part_of(shape, 0), is_json) for item in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            # A tuple stays a tuple, since it may name the branch of an Avro union.
            return tuple(items) if isinstance(value, tuple) else items
    return value


def _restore_decimals(written: Any, held: Any, shape: Shape | None) -> Any:
    """Pydantic writes a Decimal as a string. Where the contract wants a number it is one, as it is in a mapping."""
    if isinstance(held, Decimal) and isinstance(written, str):
        return held if shape and shape.type in NUMBERS and shape.encoding is not Encoding.STRING else written
    if isinstance(written, dict) and isinstance(held, dict) and len(written) == len(held):
        pairs = zip(written.items(), held.values(), strict=True)
        return {key: _restore_decimals(item, original, part_of(shape, key)) for (key, item), original in pairs}
    if isinstance(written, list) and isinstance(held, list | tuple | set | frozenset) and len(written) == len(held):
        return [_restore_decimals(*pair, part_of(shape, 0)) for pair in zip(written, held, strict=True)]
    return written


def _plain(value: object, shape: Shape | None) -> Any:
    """Turns what only Pydantic knows how to write, such as a URL or an enum member, into its JSON form."""
    # Pydantic is slow to import. Whoever passes a model has imported it already.
    from pydantic_core import to_jsonable_python

    if isinstance(value, Mapping):
        return {to_jsonable_python(key): _plain(item, part_of(shape, key)) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item, part_of(shape, 0)) for item in value]
    wants_text = shape is not None and shape.type is FieldType.STRING
    return value if isinstance(value, _NATIVE) and not wants_text else to_jsonable_python(value)
