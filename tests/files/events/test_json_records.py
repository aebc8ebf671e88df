import gzip
import json
import tracemalloc
from random import Random

import pytest

from validator.errors import UsageError
from validator.files.events import json_records, opening, window
from validator.files.events.opening import open_events

EVENTS = [{"id": 1, "text": 'é😀 "}] \\'}, {"id": 2, "items": [{"a": []}, {"b": {}}]}, {"id": 3}]
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)
LAYOUTS = {
    "lines": LINES,
    "array": json.dumps(EVENTS),
    "pretty array": json.dumps(EVENTS, indent=2) + "\n",
    "flat array": json.dumps(EVENTS, indent=0),
    "array of lines": "[\n" + ",\n".join(LINES.splitlines()) + "\n]",
    "leading commas": "[" + "\n,".join(LINES.splitlines()) + "\n]",
    "pretty objects": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
}
SAVINGS = {
    "clean": str.encode,
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "blank lines": lambda text: ("\n \n" + text.replace("\n", "\n\t\n")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "gzip in two members": lambda text: gzip.compress(text[:9].encode()) + gzip.compress(text[9:].encode()) + bytes(9),
}


@pytest.fixture
def read(tmp_path):
    def records(data):
        (tmp_path / "events").write_bytes(data)
        with open_events(str(tmp_path / "events")) as file:
            return [
                (it.position, (it.spilled.read() if it.spilled else b"") + it.value, it.damage and it.damage.code)
                for it in file.records
            ]

    return records


@pytest.fixture(params=[1, 2**16], ids=["byte by byte", "in chunks"])
def any_chunk_size(request, monkeypatch):
    monkeypatch.setattr(opening, "_CHUNK_BYTES", request.param)
    monkeypatch.setattr(opening, "_HEAD_BYTES", 100 if request.param == 1 else 2**20)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.usefixtures("any_chunk_size")
def test_a_file_reads_the_same_however_it_was_saved(read, layout):
    for saving, save in SAVINGS.items():
        if (saving, opening._CHUNK_BYTES) != ("CR", 1):
            assert [json.loads(value) for _, value, _ in read(save(LAYOUTS[layout]))] == EVENTS, saving


def test_valid_json_is_never_cut_in_the_wrong_place(read, monkeypatch):
    monkeypatch.setattr(opening, "_CHUNK_BYTES", 7)
    monkeypatch.setattr(opening, "_HEAD_BYTES", 1)
    random = Random(1)

    def value(depth):
        held = [value(depth + 1) for _ in range(random.randint(0, 3) if depth < 4 else 0)]
        text = "".join(random.choices('"\\{}[],\n a', k=3))
        return random.choice([held, {f"{text}{index}": it for index, it in enumerate(held)}, text, -1.5, None])

    for _ in range(300):
        items = [value(0) for _ in range(4)]
        text = json.dumps(items, indent=random.choice([None, 0, 1]), separators=(",", random.choice([":", ":\n"])))
        assert [json.loads(it) for _, it, _ in read(text.encode())] == items


def test_lines_count_from_one_with_blank_lines(read):
    assert read(b'\n{"a": 1} \r\n\n{"a": 2}') == [(2, b'{"a": 1} ', None), (4, b'{"a": 2}', None)]
    assert [line for line, _, _ in read(b'[\n {\n  "a": 1\n },\n 2, "3"\n]')] == [2, 5, 5]


@pytest.mark.parametrize("event", [b'{"a":[\n{"b":1},\n{"b":2}\n]}', b'{"a":\n{"b":1}\n}', b'{\n  "a": 1\n}'])
def test_one_object_over_many_lines_is_one_record(read, event):
    assert read(event + b"\n") == [(1, event, None)]


BAD_LINES = [b'{"id": 1, "te', b'{"id":', b'{"items": [{"a": 1},', b"{", b'{"text": "\xff"}', b'{"a": [1}', b"oops"]


@pytest.mark.parametrize("bad", [*BAD_LINES, b"[1, 2]", b"[INFO] started", b"id,name", b"\x00\x00\x00", b"{} {}"])
@pytest.mark.parametrize("position", [0, 1, 3])
def test_one_bad_line_is_one_record(read, bad, position):
    lines = LINES.encode().splitlines()
    lines.insert(position, bad)
    assert read(b"\n".join(lines)) == [(number, line, None) for number, line in enumerate(lines, 1)]


@pytest.mark.parametrize("bad", BAD_LINES)
@pytest.mark.usefixtures("any_chunk_size")
def test_one_bad_item_does_not_swallow_the_rest_of_an_array(read, bad):
    records = read(b'[\n  {"id": 1},\n  ' + bad + b'\n  {"id": 2},\n  {"id": 3}\n]')
    assert records == [(2, b'{"id": 1}', None), (3, bad, None), (4, b'{"id": 2}', None), (5, b'{"id": 3}', None)]


def test_a_file_that_is_cut_short_does_not_pass_for_whole(read):
    assert read(b'[{"id": 1}, {"id') == [(1, b'{"id": 1}', None), (1, b'{"id', None)]
    assert read(b'[{"id": 1},\n') == [(1, b'{"id": 1}', None), (2, b"", "malformed")]
    assert read(gzip.compress(LINES.encode())[:-4])[2:] == [(3, b'{"id": 3}', None), (4, b"", "malformed")]
    assert read(LINES.encode("utf-16")[:-1])[-1] == (4, b"", "malformed")


def test_a_gzip_checksum_that_does_not_match_is_reported(read):
    data = bytearray(gzip.compress(LINES.encode()))
    data[-5] ^= 1
    assert read(data)[-1] == (4, b"", "malformed")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("half", [0xD800, 0xDC80], ids=["high", "low"])
def test_half_a_surrogate_pair_fails_only_its_own_record(read, encoding, half):
    data = f'\ufeff{{"a": "{chr(half)}"}}\n{{"a": 2}}\n'.encode(encoding, "surrogatepass")
    assert read(data) == [(1, b'{"a": "\xff"}', None), (2, b'{"a": 2}', None)]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_in_another_encoding_is_refused_with_that_cause(read, encoding, layout):
    with pytest.raises(UsageError, match="in an encoding other than UTF-8"):
        read(LAYOUTS[layout].encode(encoding))


@pytest.mark.parametrize("data", [b"", b" \n\n", b"[]", b"\xef\xbb\xbf[\n]\n", gzip.compress(b"", mtime=0)])
def test_an_empty_file_has_no_records(read, data):
    assert read(data) == []


@pytest.mark.parametrize("layout", [b"{}\n%s\r\n{}", b"[{},\n%s,\n{}]"])
@pytest.mark.parametrize("large", [b'{"blob": "%s"}' % (b'\\"x' * 900), b'{"n": [%s1]}' % (b"[1]," * 900)], ids=len)
def test_a_record_past_the_limit_is_kept_whole_on_disk(read, monkeypatch, layout, large):
    for module in (window, json_records):
        monkeypatch.setattr(module, "MAX_RECORD_BYTES", 500)
    monkeypatch.setattr(opening, "_CHUNK_BYTES", 64)
    monkeypatch.setattr(opening, "_HEAD_BYTES", 64)
    assert read(layout % large) == [(1, b"{}", None), (2, large, "too_large"), (3, b"{}", None)]


@pytest.mark.parametrize(("start", "separator", "end"), [(b"", b"\n", b""), (b"[", b",", b"]")])
def test_memory_does_not_grow_with_the_file(tmp_path, start, separator, end):
    event = b'{"text": "%s"}' % (b"x" * 10_000)
    (tmp_path / "events").write_bytes(gzip.compress(start + separator.join([event] * 3000) + end, 1))
    tracemalloc.start()
    try:
        with open_events(str(tmp_path / "events")) as file:
            assert sum(record.value == event for record in file.records) == 3000
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"id,name\n1,a\n", "CSV"),
        ("id;name\r\n1;a\r\n".encode("utf-16"), "CSV"),
        (b"id\tname\n1\ta\n", "tab-separated"),
        (b"name: orders\nversion: 1\n", "YAML"),
        (b"<?xml version='1.0'?>\n<a/>", "XML"),
        (b'key1\t{"id": 1}\nkey2\t{"id": 2}\n', "a key or a prefix"),
        (b"PK\x03\x04....", "zip"),
        (b"PAR1....", "Parquet"),
        (b"\x00\x00\x00\x00\x01\x02a", "binary"),
        (b"\x1f\x8b nonsense", "gzip"),
        (b"hello", "no line of it starts"),
    ],
)
def test_a_file_of_another_kind_is_refused_by_name(read, data, cause):
    with pytest.raises(UsageError, match=cause):
        read(data)
