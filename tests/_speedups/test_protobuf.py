from functools import partial
from random import Random

import pytest

from tests.support.mutations import mutated
from tests.support.protobuf import EVERYTHING, FULL_ORDER, proto2, proto3, proto_contract, serialised
from tests.support.twins import DecoderTwins
from validator.formats.codec import ReadOptions
from validator.formats.protobuf.decoder import ProtobufDecoder

STAMPED = proto3("google.protobuf.Timestamp at = 1;", 'import "google/protobuf/timestamp.proto";')
MINUS_ONE = b"\xff" * 9 + b"\x01"
ORDER = FULL_ORDER | {"amount": {"value": "AQ==", "scale": 2}}

# The schema, the bytes, and whether they are for the compiled reader.
EDGES = [
    (proto3("int32 n = 1;"), b"\x08" + MINUS_ONE, True),
    (proto3("int32 n = 1;"), b"\x08\x80\x80\x80\x80\x08", False),
    (proto3("uint32 n = 1;"), b"\x08\x80\x80\x80\x80\x10", False),
    (proto3("uint64 n = 1;"), b"\x08" + MINUS_ONE, True),
    (proto3("sint32 n = 1;"), b"\x08\x80\x80\x80\x80\x10", False),
    (proto3("bool b = 1;"), b"\x08\x02", False),
    (proto3("string s = 1;"), b"\x0a" + MINUS_ONE, False),
    (proto3("int32 n = 536870911;"), b"\xf8\xff\xff\xff\x0f\x01", True),
    (proto3("int32 n = 1;"), b"\x10\x01", False),
    (proto3("int32 n = 1;"), b"\x0a\x00", False),
    (proto3("repeated int32 n = 1;"), b"\x08\x01\x0a\x02\x02\x03\x08\x04", True),
    (proto3("repeated int32 n = 1;"), b"\x0a\x01\x81\x01", False),
    (proto3("oneof it { int32 a = 1; int32 b = 2; }"), b"\x08\x01\x10\x01", False),
    (proto3("Order parent = 1; int32 n = 2;"), b"\x0a\x02\x10\x01\x0a\x00", False),
    (proto3("Order parent = 1; int32 n = 2;"), b"\x10\x02\x0a\x02\x10\x01", True),
    (proto3("Order parent = 1; int32 n = 2;"), b"\x0a\x01\x10\x01", False),
    (proto3("map<string, int32> m = 1;"), b"\x0a\x00\x0a\x02\x10\x07", True),
    (proto3("map<string, Order> m = 1;"), b"\x0a\x00", False),
    (proto2("required int32 n = 1;"), b"", False),
    (proto2("optional int32 n = 1 [default = 5];"), b"", True),
    (proto2("optional Kind k = 1;", "enum Kind { A = -1; }"), b"\x08" + MINUS_ONE, True),
    (proto2("optional Kind k = 1;", "enum Kind { A = -1; }"), b"\x08\x00", False),
    (proto2("map<int32, Kind> m = 1;", "enum Kind { A = 0; }"), b"\x0a\x00", True),
    (proto2("optional group G = 1 {}"), b"\x0b\x0c", False),
    (STAMPED, b"\x0a\x0b\x08" + MINUS_ONE, True),
    (STAMPED, b"\x0a\x0b\x10" + MINUS_ONE, False),
    (STAMPED, b"\x0a\x07\x08\xff\x82\xd1\xff\xaf\x07", True),
    (STAMPED, b"\x0a\x07\x08\x80\x83\xd1\xff\xaf\x07", False),
    (STAMPED, b"\x0a\x02\x18\x01", False),
    (STAMPED, b"\x0a\x01\x08\x01", False),
]
# Each drops, renames or retypes fields of EVERYTHING.
READERS = [
    proto3("string qty = 1; repeated double counts = 10; map<int64, string> by_id = 11; int64 note = 40;"),
    proto3("int64 amount = 1; bytes note = 3; int32 status = 5; repeated sint64 deltas = 17; Order parent = 22;"),
    proto2("required int32 qty = 1; optional string customer_id = 2; optional string card = 12;"),
]


def twins_for(writer, reader=None):
    schemas = [text and proto_contract(text).schema for text in (writer, reader)]
    return DecoderTwins(partial(ProtobufDecoder, schemas[0], ReadOptions(), schemas[1]))


@pytest.mark.parametrize(("schema", "data", "is_read"), EDGES)
def test_the_edges_of_each_type(schema, data, is_read):
    assert twins_for(schema).agree_on(data) is is_read
    assert twins_for(schema).agree_on(b"\0\1\2" + data, 3) is is_read


@pytest.mark.parametrize("reader", [None, *READERS])
def test_any_message_is_read_as_python_reads_it(reader):
    twins, random, whole, damaged = twins_for(EVERYTHING, reader), Random(1), 0, 0
    for _ in range(300):
        fields = dict(random.sample(list(ORDER.items()), random.choice([1, 3, len(ORDER)])))
        data = serialised(proto_contract(), fields | {"qty": 1})
        whole += twins.agree_on(data)
        damaged += sum(twins.agree_on(mutated(data, random)) for _ in range(20))
    assert whole == 300 or reader is not None
    assert 0 < damaged < 3000


def test_an_empty_list_that_only_the_writer_has_is_no_field():
    writer, reader = (proto_contract(proto3(it)).schema for it in ("repeated int32 spare = 1;", ""))
    assert ProtobufDecoder(writer, ReadOptions(), reader).decode(b"\x0a\x00") == {}


def test_deep_nesting_is_left_to_python():
    twins, nested, read = twins_for(proto3("Order parent = 1;")), b"", []
    for _ in range(65):
        read.append(twins.agree_on(nested))
        nested = bytes([0x0A, len(nested)]) + nested if len(nested) < 128 else nested
    assert read == [True] * 64 + [False]


def test_events_do_not_share_an_empty_list():
    decode = ProtobufDecoder(proto_contract(proto3("repeated int32 n = 1;")).schema, ReadOptions()).decode
    decode(b"")["n"].append(1)
    assert decode(b"") == {"n": []}
