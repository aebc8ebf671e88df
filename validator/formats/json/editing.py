"""Edits JSON text. Only the containers on the way to an edit are parsed; every other value keeps its bytes."""

import msgspec
from msgspec import Raw

from validator.formats.codec import DecodeError
from validator.formats.edits import DROP, NO_SUCH_PLACE, WHOLE_DROPPED, Edit, EditPath, Unwritable, index_in
from validator.formats.json.codec import encode_json

_read_object = msgspec.json.Decoder(dict[str, Raw]).decode
_read_array = msgspec.json.Decoder(list[Raw]).decode


def edit_json(text: bytes, edit: Edit) -> bytes:
    """Applies one edit. `text` must be valid JSON, and the edit's value must be made of JSON's types."""
    try:
        if edit.value is DROP and not edit.path:
            raise Unwritable(WHOLE_DROPPED)
        return _edited(text.strip(), edit.path, None if edit.value is DROP else encode_json(edit.value))
    except DecodeError as error:
        raise Unwritable(str(error)) from None
    except UnicodeEncodeError:
        raise Unwritable("expected a path that UTF-8 can hold") from None


def _edited(text: bytes, path: EditPath, new: bytes | None) -> bytes:
    if not path:
        return new or text
    step, rest = path[0], path[1:]
    dropping = new is None and not rest
    if text.startswith(b"["):
        items = _read_array(text)
        if (index := index_in(len(items), step)) is not None:
            items[index : index + 1] = [] if dropping else [Raw(_edited(bytes(items[index]), rest, new))]
            return msgspec.json.encode(items)
    elif isinstance(step, str) and (text.startswith(b"{") or text == b"null"):
        fields = {} if text == b"null" else _read_object(text)
        if new is None and step not in fields:
            return text
        if dropping:
            del fields[step]
        else:
            fields[step] = Raw(_edited(bytes(fields.get(step, b"null")), rest, new))
        return msgspec.json.encode(fields)
    if new is None:
        return text
    raise Unwritable(NO_SUCH_PLACE)
