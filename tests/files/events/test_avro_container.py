import gzip
import io
import zlib
from random import Random

import fastavro
import pytest

from tests.support.avro import container, encode, record
from validator.errors import UsageError
from validator.files.events import avro_container
from validator.files.events.avro_container import ContainerWriter
from validator.files.events.opening import open_events

SCHEMA = record(ok="boolean", text="string")
EVENTS = [{"ok": True, "text": f"event {number}"} for number in range(6)]
VALUES = [encode(SCHEMA, event) for event in EVENTS]
SYNC = bytes(range(200, 216))
# Three blocks of two records.
FILE = container(SCHEMA, EVENTS, sync_marker=SYNC, sync_interval=2 * len(VALUES[0]))


@pytest.fixture
def read(tmp_path):
    def records(data):
        (tmp_path / "events").write_bytes(data)
        with open_events(str(tmp_path / "events")) as file:
            return list(file.records)

    return records


def outline(records):
    return [(record.position, record.damage.code) if record.damage else record.position for record in records]


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz", "snappy"])
def test_each_record_keeps_its_bytes(read, codec):
    assert [record.value for record in read(container(SCHEMA, EVENTS, codec=codec))] == VALUES


def test_a_gzipped_container_is_read_too(read):
    assert [record.value for record in read(gzip.compress(FILE))] == VALUES


def test_a_bad_record_costs_the_rest_of_its_block_only(read):
    records = read(FILE.replace(VALUES[2], b"\x02" + VALUES[2][1:]))
    assert outline(records) == [1, 2, (3, "malformed"), 5, 6]
    assert records[2].value == b"\x02" + VALUES[2][1:] + VALUES[3]
    assert "the 1 after it" in records[2].damage.message


def test_reading_goes_on_after_a_block_of_the_wrong_size(read):
    assert outline(read(FILE.replace(VALUES[2], b""))) == [1, 2, (3, "malformed"), 4, 5]
    assert outline(read(FILE[:-20])) == [1, 2, 3, 4, (5, "malformed")]


def test_a_block_cannot_expand_past_the_limit(read, monkeypatch):
    monkeypatch.setattr(avro_container, "MAX_BLOCK_BYTES", 2**16)
    data = container(SCHEMA, [{"ok": True, "text": "x" * 2**17}], codec="deflate")
    [damaged] = read(data)
    assert damaged.damage.code == "malformed"
    assert b"x" * 2**17 in zlib.decompress(damaged.value[3:], -15)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (FILE[:40], "header is cut short"),
        (FILE.replace(b"boolean", b"booleen"), "unknown type 'booleen'"),
        (FILE.replace(b"avro.schema", b"avro.scheme"), "no usable schema"),
        (FILE.replace(b"\x08null", b"\x08lzo2"), "compressed with 'lzo2'"),
    ],
    ids=["header", "type", "schema", "codec"],
)
def test_an_unusable_header_names_its_cause(read, data, cause):
    with pytest.raises(UsageError, match=cause):
        read(data)


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz", "snappy"])
def test_no_damage_to_the_blocks_ends_the_run(read, codec):
    random, data = Random(codec), container(SCHEMA, EVENTS, codec=codec, sync_marker=SYNC, sync_interval=20)
    for _ in range(100):
        at = random.randrange(data.index(SYNC) + len(SYNC), len(data))
        records = read(data[:at] + random.randbytes(random.randint(0, 2)) + data[at + 1 :])
        assert len(records) >= len(EVENTS) or any(record.damage for record in records)


def test_written_records_are_a_container_with_the_same_metadata(tmp_path):
    (tmp_path / "in").write_bytes(container(SCHEMA, EVENTS * 3000, codec="deflate", metadata={"origin": "test"}))
    output = io.BytesIO()
    with open_events(str(tmp_path / "in")) as file:
        writer = ContainerWriter(output, file.container)
        for each in file.records:
            writer.write(each.value)
        writer.flush()
    reader = fastavro.reader(io.BytesIO(output.getvalue()))
    assert (reader.metadata["origin"], list(reader)) == ("test", EVENTS * 3000)
