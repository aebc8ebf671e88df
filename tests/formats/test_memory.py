"""Decoding one record stays near the memory limit, whatever it holds. The limit is lowered here, to keep this quick."""

import json
import tracemalloc

import pytest

from tests.support.avro import array, logical, record
from tests.support.contracts import contract_from, faults
from tests.support.twins import without_compiled_code
from validator.formats import memory
from validator.formats.avro.wire import write_long
from validator.formats.codec import ReadOptions
from validator.formats.json import memory as json_memory
from validator.validation.checker import Checker

OPTIONS = ReadOptions(max_record_bytes=2**17)
LIMIT = 6 * 2**17
FIELDS = "fields: [{name: id, type: integer, required: true}]"
UNIQUE = {"s.json": '{"properties": {"items": {"uniqueItems": true}}}'}


def json_case(item, body=FIELDS, files=None, around=b"%s"):
    return body, files, lambda count: around % (b'{"items":[%s]}' % b",".join([item] * count))


def avro_case(schema, item):
    files = {"s.avsc": json.dumps(record(items=array(schema)))}
    return "schema: s.avsc", files, lambda count: write_long(count) + item * count + b"\0"


def protobuf_case(kind, item):
    files = {"s.proto": f'syntax = "proto3"; message S {{ repeated {kind} items = 1; }} message I {{ int32 a = 1; }}'}
    return "schema: s.proto", files, lambda count: item * count


def msgpack_case(item):
    return f"format: msgpack\n{FIELDS}", None, lambda count: b"\x81\xa5items\xdd" + count.to_bytes(4) + item * count


CASES = {
    "objects": json_case(b'{"a":[]}'),
    "arrays": json_case(b"[[[1]]]"),
    "strings": json_case(b'"ab"'),
    "integers": json_case(b"999"),
    "decimals": json_case(b"1.5", "fields: [{name: d, type: decimal, required: true}]"),
    "unique items": json_case(b'{"a":[]}', "schema: s.json", UNIQUE),
    "Connect": json_case(b"{}", "envelope: connect\nschema: s.json", UNIQUE, b'{"schema":null,"payload":%s}'),
    "Debezium": json_case(b"{}", f"envelope: debezium\n{FIELDS}", around=b'{"op":"c","after":%s}'),
    "Avro records": avro_case(record("Item", a="int"), b"\xf0\x0f"),
    "Avro faults": avro_case(logical("string", "uuid"), b"\x04ab"),
    "Protobuf messages": protobuf_case("I", b"\x0a\x03\x08\xf0\x0f"),
    "Protobuf strings": protobuf_case("string", b"\x0a\x02ab"),
    "MessagePack maps": msgpack_case(b"\x81\xa1a\x90"),
    "MessagePack strings": msgpack_case(b"\xa2ab"),
    "MessagePack timestamps": msgpack_case(b"\xd6\xff\x7f\0\0\0"),
}


@pytest.fixture
def _low_limit(monkeypatch):
    monkeypatch.setattr(memory, "MAX_RECORD_BYTES", OPTIONS.max_record_bytes)
    monkeypatch.setattr(json_memory, "_CHUNK_BYTES", 2**12)


@pytest.mark.usefixtures("_low_limit")
@pytest.mark.parametrize(("body", "files", "make"), CASES.values(), ids=CASES)
def test_records_are_rejected_before_they_pass_the_limit(body, files, make):
    # The compiled Avro reader stops at a fixed count of values, which is far below only the real limit.
    with without_compiled_code():
        validate = Checker(contract_from(body, files), OPTIONS).streaming_validator([])
    validate(make(50), None)
    count = 1000
    while "memory" not in str(validate(make(count), None)[1]):
        count += count // 4
        assert len(make(count)) < OPTIONS.max_record_bytes
    largest_read = make(count * 4 // 5)
    tracemalloc.start()
    try:
        assert ("too_large", "") not in faults(validate(largest_read, None)[1])
        assert LIMIT / 5 < tracemalloc.get_traced_memory()[1] < 1.1 * LIMIT
    finally:
        tracemalloc.stop()


def test_a_higher_size_limit_allows_more_memory_and_a_lower_one_no_less():
    limits = [memory.memory_limit(ReadOptions(max_record_bytes=mib * 2**20)) >> 20 for mib in (1, 32, 64)]
    assert limits == [192, 192, 384]


@pytest.mark.usefixtures("_low_limit")
@pytest.mark.parametrize("padding", range(5))
def test_punctuation_inside_strings_is_not_taken_for_values(padding):
    value = json.dumps({"id": 1, "text": " " * padding + '{["\\,' * 15_000}).encode()
    assert Checker(contract_from(FIELDS), OPTIONS).check(value).valid


def test_thirty_megabytes_of_tiny_items_are_rejected_with_the_fix():
    (violation,) = Checker(contract_from(FIELDS)).check(b'{"id":1,"items":[' + b"[[]]," * 6_000_000 + b"1]}").violations
    assert violation.code == "too_large"
    assert "192 MiB of memory" in violation.message
    assert "max_record_bytes" in violation.message
