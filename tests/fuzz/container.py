"""An Avro container, with whatever schema it brings, is rejected by name or split into records that can be written."""

import io

from tests.fuzz.avro import EVENT, LOGICAL, PLAIN
from tests.fuzz.target import Target
from tests.support.avro import container, record, violations_of
from validator.errors import UsageError
from validator.files.events.avro_container import MAGIC, ContainerWriter, read_container
from validator.files.events.window import Window
from validator.formats.avro.decoder import AvroDecoder
from validator.formats.avro.wire import write_long
from validator.formats.codec import ReadOptions

_SYNC = b"0123456789abcdef"
_CHUNK = 512


def run(data: bytes) -> bool:
    file = data if data.startswith(MAGIC) else _around(*data.partition(b"\n")[::2])
    try:
        opened = _open(file)
        records = list(opened.records)
    except UsageError:
        return False
    sound = [it.value for it in records if it.damage is None]
    decode, copy = AvroDecoder(opened.container.schema, ReadOptions()).decode, io.BytesIO()
    writer = ContainerWriter(copy, opened.container)
    for value in sound:
        writer.write(value)
    writer.flush()
    for value in set(sound):
        violations_of(decode, value)
    assert [it.value for it in _open(copy.getvalue()).records] == sound
    return len(sound) == len(records)


def _open(file: bytes):
    window = Window(file[at : at + _CHUNK] for at in range(0, len(file), _CHUNK))
    window.fill(len(MAGIC))
    return read_container(window, "fuzz.avro")


def _around(schema: bytes, event: bytes) -> bytes:
    """A sound container for a line of schema and an event, so that a mutation may change their lengths."""
    header = MAGIC + b"\x02\x16avro.schema" + write_long(len(schema)) + schema + b"\0" + _SYNC
    return header + b"\x02" + write_long(len(event)) + event + _SYNC


TARGET = Target(
    run,
    [
        container(PLAIN, [EVENT] * 2, sync_marker=_SYNC),
        container(LOGICAL, [], sync_marker=_SYNC),
        *(
            container(record(n="long"), [{"n": 1}, {"n": 2}], codec=codec, sync_marker=_SYNC)
            for codec in ("deflate", "snappy", "bzip2", "xz")
        ),
        b'{"type":"record","name":"a.R","fields":[{"name":"f","type":["null","R"],"default":null}]}\n\x02\x00',
        b'{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":2,"scale":1}\n\x01',
        b'{"type":"array","items":{"type":"enum","name":"E","symbols":["A"],"default":"A"}}\n\x02\x00\x00',
    ],
    [
        *(_SYNC, b"zstandard", b"null", b"[]", b"{}", b"1e999", b"\\ud800", b"\\u0000", b"\\n", b"true"),
        *(b'"%b"' % word for word in b"map values string bytes long uuid duration big-decimal error".split()),
        *(b'"aliases":["x"],', b'"namespace":"n",', b'"doc":1,'),
    ],
)
