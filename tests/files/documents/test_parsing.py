import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.contracts import parse_data
from validator.files.documents.nodes import MAX_DEPTH, to_data
from validator.files.documents.parsing import MAX_YAML_CHARACTERS, parse_nodes
from validator.files.text import DocumentError

ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
ALIAS_TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("[NO, on, 010, 12:30, 2025-03-01, 1_000]", ["NO", "on", 10, "12:30", "2025-03-01", "1_000"]),
        ("[~, null, True, 1e3, -.5, 0x1F, 0o17, '1', !!str 1]", [None, None, True, 1000.0, -0.5, 31, 15, "1", "1"]),
        ("1.10: a\nnull: b", {"1.10": "a", "null": "b"}),
        ("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}", {"a": {"x": 1, "y": 1}, "b": {"x": 1, "y": 2}}),
        ("<<: [{x: 1}, {x: 2, y: 2}]\n'<<': 3", {"x": 1, "y": 2, "<<": 3}),
        ("a:\t1\t# note\n\t\nb: [1,\t2]\t\n", {"a": 1, "b": [1, 2]}),
        ("%YAML 1.1\n---\na: no\n...\n---\n", {"a": "no"}),
        ('{\n\t"a": "\\ud83d\\ude00"\n}', {"a": "😀"}),
        ('a: "\\ud83d\\ude00"', {"a": "😀"}),
        ("# only a comment", None),
    ],
)
def test_reads_yaml_1_2(text, data):
    assert parse_data(text, "f") == data


@pytest.mark.parametrize("text", ["# note\na: 1\nb:\n  - 1.10", '{\n"a": 1,\n"b": [\n1.10]}'], ids=["yaml", "json"])
def test_nodes_keep_their_line_and_their_text(text):
    root = parse_nodes(text, "f")
    [item] = root.entries["b"].items
    assert (str(root.key_places["b"]), str(item.place), item.text, item.value) == ("f:3", "f:4", "1.10", 1.1)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("f", "a: 1\nb: 2\na: 3\nb: 4", "f:3: the key 'a' is repeated: it is also on line 1.*\nf:4: the key 'b'"),
        ("f.json", '{"a": 1,\n"a": 2}', "f.json:2: the key 'a' is repeated"),
        ("f", "a:\n\tb: 1", "f:2: .*tab.*Indent with spaces"),
        ("f", "a:\n\xa0\xa0b: 1", "f:2: .*no-break spaces"),
        ("f", "a:\xa01\nb: 2", "f:1: .*no-break spaces"),
        ("f", 'a: 1\nb: "^\\d+$"', "f:2: .*Use single quotes"),
        ("f", 'a: "open\nb: 1\nc: 2', "f:1: a quote is never closed"),
        ("f", "a: [1, 2\nb: 1", "f:1: .*Close each bracket"),
        ("f", "a: 1\nb: x ? y : z", "f:2: .*quote text that holds ': '"),
        ("f", "a: 1\nb:2\nc: 3", "f:2: .*space after the colon"),
        ("f", "a:\n    b: 1\n  c: 2", "f:3: .*indentation"),
        ("f", "a: @team", "f:1: .*Put the value in quotes"),
        ("f", "a: !has(event.x)", "f:1: .*reads as a tag"),
        ("f", "a: {{ name }}", "f:1: .*template"),
        ("f", "a: 1\n<<<<<<< HEAD\nb: 2", "f:2: .*merge conflict"),
        ("f", "a: 1\n---\nb: 2", "f:3: a second YAML document"),
        ("f", "a: 1\nb: \x1b", "f:2: .*U\\+001B"),
        ("f", "a: &a [*a]", "f:1: .*no finished anchor"),
        ("f", "<<: 1", "f:1: only mappings can be merged"),
        ("f", 'a: "\\ud83d"', "f:1: .*half a character"),
        ("f", 'a: "\\UFFFFFFFF"', "f:1: an escape"),
        ("f", "%YAML 1.7\n---\na: 1", "f:1: .*directive"),
        ("f", ALIAS_BOMB, "aliases expand to more than the limit of 200,000"),
        ("f", ALIAS_TOWER, "deeper than the limit of 128"),
        ("f", "- " * 100_000, "deeper than the limit of 128"),
        ("f", "[" * 100_000, "deeper than the limit of 128"),
        ("f.json", "[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), "deeper than the limit of 128"),
        ("f", "#" * (MAX_YAML_CHARACTERS + 1), "limit of 4 MiB for YAML"),
        ("f.json", '{"a": 1,\n}', "f.json:[12]: .*Remove the comma"),
        ("f.json", '{\n// note\n"a": 1}', "f.json:2: .*Remove the comment"),
        ("f.json", "{'a': 1}", "straight double quotes"),
        ("f.json", '{"a": "NaN",\n"b": NaN}', "f.json:2: .*NaN is not a JSON number"),
        ("f.json", '{"a": [1', "ends too early"),
        ("f.json", "9" * 5000, "thousands of digits"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_fault_gets_its_line_and_a_hint(file, text, message):
    with pytest.raises(DocumentError, match=message):
        parse_nodes(text, file)


def test_nesting_at_the_limit_is_read():
    text = "[" * MAX_DEPTH + "]" * MAX_DEPTH
    assert parse_data(text, "f") == parse_data(f"# yaml\n{text}", "f") == json.loads(text)


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
)


@pytest.mark.slow
@given(JSON_VALUES, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_json_nodes_agree_with_the_standard_library(value, indent, escaped):
    text = json.dumps(value, indent=indent, ensure_ascii=escaped)
    assert json.dumps(to_data(parse_nodes(text, "f.json"))) == json.dumps(value)
