from functools import partial
from random import Random

import pytest

from tests.support.avro import array, decoder, encode, enum, logical, record
from tests.support.avro_generator import Generator
from tests.support.mutations import mutated
from tests.support.twins import DecoderTwins
from validator.contract.shape import FieldType, Shape
from validator.contract.timestamps import FIRST_SECOND, LAST_SECOND
from validator.formats.avro.wire import write_long

UUID = b"6F9619ff-8b86-d011-b42d-00c04fc964ff"
MILLIS = logical("long", "timestamp-millis")
CHAIN = record(next=["null", "Event"])


def text(raw):
    return write_long(len(raw)) + raw


# The writer's type, the reader's, the bytes, and whether they are for the compiled reader.
EDGES = [
    *(("int", None, write_long(n), -(2**31) <= n < 2**31) for n in (2**31 - 1, 2**31, -(2**31), -(2**31) - 1)),
    *(("long", None, write_long(n), True) for n in (2**63 - 1, -(2**63))),
    *(("long", None, raw, False) for raw in (b"\xff" * 9 + b"\x02", b"\xff" * 10 + b"\x01", b"\x80\x00", b"\x80", b"")),
    ("int", None, b"\x82\x80\x80\x80\x80\x00", False),
    ("boolean", None, b"\x02", False),
    ("double", None, b"\0" * 7, False),
    *(("string", None, raw, False) for raw in (b"\x01", b"\x04a", text(b"\xed\xa0\x80"), write_long(2**63 - 1))),
    ("bytes", "string", text(b"\xff"), False),
    ("bytes", "string", text("é".encode()), True),
    ("string", "bytes", text(b"a"), True),
    ("long", "double", write_long(2**53 + 1), True),
    ("int", MILLIS, b"\x02", True),
    ("string", "int", text(b"a"), False),
    (logical("string", "uuid"), None, text(UUID), True),
    *((logical("string", "uuid"), None, text(UUID.replace(b"F", bytes([it]))), False) for it in b"G@`g/:-\x16"),
    *((logical("string", "uuid"), None, text(raw), False) for raw in (UUID.replace(b"-", b"0"), UUID + b"0")),
    *((MILLIS, None, write_long(n), True) for n in (FIRST_SECOND * 1000, LAST_SECOND * 1000 + 999)),
    *((MILLIS, None, write_long(n), False) for n in (FIRST_SECOND * 1000 - 1, LAST_SECOND * 1000 + 1000)),
    (logical("long", "timestamp-nanos"), None, write_long(2**63 - 1), True),
    (logical("int", "date"), None, write_long(2**31 - 1), False),
    *((["null", "int"], None, write_long(index), index == 0) for index in (-1, 0, 2)),
    *((enum("A", "B"), enum("A"), write_long(index), index == 0) for index in (-1, 0, 1, 2)),
    (enum("A", "B"), enum("A", default="A"), b"\x02", True),
    (array("null"), None, write_long(2**62) + b"\0", False),
    (array("null"), None, write_long(60_000) * 2 + b"\0", False),
    *((["null", {"type": "fixed", "name": "Huge", "size": 2**63}], None, raw, raw == b"\0") for raw in (b"\0", b"\2")),
    (array("int"), None, b"\x02\x02\x02\x04\x00", True),
    (array("int"), None, b"\x01\x02\x02\x00", False),
    ({"type": "map", "values": "int"}, None, b"\x04\x02a\x02\x02a\x04\x00", False),
]


@pytest.mark.parametrize(("writer", "reader", "data", "is_read"), EDGES)
def test_the_edges_of_each_type(writer, reader, data, is_read):
    twins = DecoderTwins(partial(decoder, record(it=writer), reader and record(it=reader)))
    assert twins.agree_on(data) is is_read
    assert twins.agree_on(b"\0\1\2" + data, 3) is is_read
    assert not twins.agree_on(data + b"\x80\x80")


@pytest.mark.parametrize("batch", range(4))
def test_any_schema_is_read_as_python_reads_it(batch):
    whole = damaged = 0
    for seed in range(batch * 60, (batch + 1) * 60):
        generator = Generator(Random(seed), for_resolution=seed % 2 == 1)
        schema = generator.record()
        twins = DecoderTwins(partial(decoder, schema, generator.revised(schema)[0] if seed % 2 else None))
        for data in (encode(schema, generator.value(schema)) for _ in range(5)):
            whole += twins.agree_on(data)
            damaged += sum(twins.agree_on(mutated(data, generator.random)) for _ in range(20))
    assert whole == 300
    assert 300 < damaged < 3000


def test_deep_nesting_is_left_to_python():
    twins = DecoderTwins(partial(decoder, CHAIN))
    assert [twins.agree_on(b"\x02" * depth + b"\0") for depth in (63, 64, 1_000_000)] == [True, False, False]


def test_events_do_not_share_a_default():
    decode = decoder(record(), record(tags=(array("int"), {"default": [1]}))).decode
    decode(b"")["tags"].clear()
    assert decode(b"") == {"tags": [1]}


def test_a_default_does_not_stand_in_for_a_required_field():
    declared = Shape(FieldType.OBJECT, fields={"n": Shape(FieldType.INTEGER, required=True)})
    assert decoder(record(), record(n=("int", {"default": 1})), declared).decode(b"") == {}
