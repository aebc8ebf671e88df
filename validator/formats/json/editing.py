"""Edits JSON text. Only the containers on the way to an edit are parsed; every other value keeps its bytes."""

from typing import Any

import msgspec
from msgspec import Raw

from validator.formats.codec import DecodeError
from validator.formats.edits import DROP, NO_SUCH_PLACE, WHOLE_DROPPED, Edit, EditPath, Unwritable, index_in
from validator.formats.json.codec import encode_json

# These take an object apart into its members' texts, and put it together again.
read_members = msgspec.json.Decoder(dict[str, Raw]).decode
write_members = msgspec.json.Encoder().encode
_read_array = msgspec.json.Decoder(list[Raw]).decode
_NULL = Raw(b"null")


def edit_json(text: bytes, *edits: Edit) -> bytes:
    """Applies the edits in order. `text` must be valid JSON, and each edit's value must be made of JSON's types."""
    # A value is `Raw` text until an edit leads into it. From then on it is a dict or a list, so it is parsed only once.
    event: Any = Raw(text.strip())
    try:
        for edit in edits:
            if edit.value is DROP and not edit.path:
                raise Unwritable(WHOLE_DROPPED)
            if edit.value is DROP:
                event = _without(event, edit.path)
            else:
                event = _with(event, edit.path, Raw(encode_json(edit.value)))
        return write_members(event)
    except DecodeError as error:
        raise Unwritable(str(error)) from None
    except UnicodeEncodeError:
        raise Unwritable("expected a path that UTF-8 can hold") from None


def _with(value: Any, path: EditPath, new: Raw) -> Any:
    if not path:
        return new
    step, parts = path[0], {} if value == _NULL else _parts(value)
    if type(parts) is list and (index := index_in(len(parts), step)) is not None:
        parts[index] = _with(parts[index], path[1:], new)
    elif type(parts) is dict and isinstance(step, str):
        parts[step] = _with(parts.get(step, _NULL), path[1:], new)
    else:
        raise Unwritable(NO_SUCH_PLACE)
    return parts


def _without(value: Any, path: EditPath) -> Any:
    step, parts = path[0], _parts(value)
    if not (index_in(len(parts), step) is not None if type(parts) is list else step in (parts or ())):
        return value
    if path[1:]:
        parts[step] = _without(parts[step], path[1:])
    else:
        del parts[step]
    return parts


def _parts(value: Any) -> Any:
    """Returns the members of an object or the items of an array, or None for any other value."""
    if type(value) is not Raw:
        return value
    first = bytes(memoryview(value)[:1])
    return read_members(value) if first == b"{" else _read_array(value) if first == b"[" else None
