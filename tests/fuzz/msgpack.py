"""Any bytes get a verdict. What is accepted, msgspec reads alike, and an edit leaves the other fields as they were."""

import json

import msgspec

from tests.fuzz.target import Target
from tests.support.contracts import ORDER, contract_from
from validator.contract.shape import ANYTHING
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.edits import DROP, Edit
from validator.formats.msgpack.editing import MessagePackBody
from validator.formats.msgpack.reader import Reader
from validator.validation.checker import Checker

_FIELDS = "fields: [{name: n, type: decimal, constraints: {minimum: 0, scale: 2}}, {name: at, type: timestamp}]"
_SCHEMA = {"properties": {"n": {"type": "integer", "enum": [1]}, "all": {"uniqueItems": True}}}
_checkers = [
    Checker(contract_from(f"format: msgpack\n{_FIELDS}\nrules: [{{name: r, check: event.n < 50}}]")),
    Checker(contract_from("format: msgpack\nschema: s.json", {"s.json": json.dumps(_SCHEMA)})),
]
_body = MessagePackBody(ReadOptions(), ANYTHING)


def _structure(value):
    """Returns what both decoders must agree on. They differ on purpose in the precision of floats and times."""
    if isinstance(value, dict):
        return {str(key): _structure(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_structure, value))
    if isinstance(value, msgspec.msgpack.Ext):
        return bytes(value.data)
    return value if isinstance(value, str | bytes | int | None) else ...


def run(data: bytes) -> bool:
    for checker in _checkers:
        checker.check(data)
    try:
        event = _body.read(data)
    except DecodeError:
        return False
    # A NaN equals only itself as text.
    assert repr(event) == repr(Reader(data, ReadOptions()).event())
    assert _structure(event) == _structure(msgspec.msgpack.decode(data))
    if type(event) is dict and "added" not in event:
        edited = _body.edit(data, [Edit(("added",), 1)])
        assert repr(_body.read(edited)) == repr(event | {"added": 1})
        assert repr(_body.read(_body.edit(edited, [Edit(("added",), DROP)]))) == repr(event)
    return True


TARGET = Target(
    run,
    [
        msgspec.msgpack.encode(json.loads(ORDER)),
        b"\x83\xa1n\xca\x3d\xcc\xcc\xcd\xa2at\xd6\xff\0\0\0\x01\x07\xc4\x01a",
        b"\x82\xa1n\xcb\x7f\xf8\0\0\0\0\0\0\xa3all\x93\xd4\x05a\xc0\xca\x7f\x80\0\0",
    ],
    [b"\xc7\x0c\xff", b"\xd7\xff", b"\xde\0\x01", b"\xdd\0\0\0\x01", b"\xcf", b"\xd9\x01"],
)
