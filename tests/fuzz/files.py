"""Any file of events is refused with a message or split into records, and valid JSON loses none of its items."""

import gzip
import json

import msgspec

from tests.fuzz.target import Target
from validator.errors import UsageError
from validator.files.csv_file import CsvOptions
from validator.files.events.json_records import json_values
from validator.files.events.opening import _FileReader
from validator.files.events.window import Window


def run(data: bytes) -> bool:
    # A file is recognised from a head that holds all of a small one, so only this call splits values across chunks.
    values = _json_values([data])
    assert _json_values([data[at : at + 3] for at in range(0, len(data), 3)]) == values
    if type(items := _decoded(data)) is list:
        assert [_decoded(value) for value, _ in values] == items
    try:
        records = list(_FileReader("fuzz", CsvOptions()).read(iter([data])).records)
    except UsageError:
        return False
    return not any(record.damage for record in records)


def _json_values(chunks):
    return [(record.value, record.position) for record in json_values(Window(iter(filter(None, chunks))))]


def _decoded(text):
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None


_EVENTS = [{"id": 1, "note": 'a "}\\'}, {"id": 2, "items": [{"n": None}, []]}]
_LINES = b"\r\n".join(json.dumps(event).encode() for event in _EVENTS)
TARGET = Target(
    run,
    [
        _LINES,
        json.dumps([*_EVENTS, "a,b", 1]).encode(),
        json.dumps(_EVENTS, indent=0).encode(),
        "\n".join(json.dumps(event, indent=2) for event in _EVENTS).encode(),
        _LINES.decode().encode("utf-16"),
        gzip.compress(_LINES, mtime=0),
        b"\n".join(map(msgspec.msgpack.encode, _EVENTS)),
        b"id,note\n1,a\n",
    ],
    [b"\n{", b"\\", b"\xef\xbb\xbf", b"\xfe\xff", b"\xdd\xff\xff\xff\xff", b"\xc7\x01", b"[[[["],
)
