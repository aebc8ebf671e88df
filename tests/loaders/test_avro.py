import json

import fastavro
import pytest

from tests.support.avro import array, decoder, enum, logical, record
from validator import ContractError, Validator, load_contract
from validator.loaders.avro import read_avro_schema
from validator.loaders.sources import DiskSources, MemorySources, SourceFile

MONEY = record("common.Money", cents="long")


def read(schema, others=None, refs=None):
    files = {"schemas/event.avsc": schema, **(others or {})}
    texts = {path: (it if isinstance(it, str) else json.dumps(it)).encode() for path, it in files.items()}
    return read_avro_schema(SourceFile("schemas/event.avsc", MemorySources(texts), refs))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("int", {"type": "integer", "required": True, "nullable": False}),
        (["null", "float"], {"type": "number", "required": True, "nullable": True}),
        ((["string", "null"], {"default": None, "doc": "Why."}), {"required": False, "description": "Why."}),
        (enum("A", "B", doc="Which."), {"type": "string", "allowed_values": ("A", "B"), "description": "Which."}),
        (logical("long", "timestamp-micros"), {"type": "timestamp", "encoding": "epoch_micros"}),
        (logical("bytes", "decimal", precision=4), {"type": "decimal"}),
        (logical("string", "uuid"), {"type": "uuid"}),
        (array("bytes"), {"type": "array", "opaque": False}),
        (["int", "string"], {"type": "any", "opaque": True}),
        (["null", "Event"], {"type": "object", "opaque": True, "nullable": True}),
    ],
)
def test_shape(kind, expected):
    _, shape, unenforced = read(record(x=kind))
    assert {key: getattr(shape.fields["x"], key) for key in expected} == expected
    assert unenforced == ()


@pytest.mark.parametrize(
    ("kind", "words", "plain_type"),
    [
        (("long", {"logicalType": "timestamp-millis"}), "beside the type, so it is a plain long", "integer"),
        (logical("string", "timestamp-millis"), "applies to long, not string", "string"),
        ({"type": "string", "logical_type": "uuid"}, "Did you mean 'logicalType'?", "string"),
        (logical("bytes", "decimal", precision=4, scael=2), "Did you mean 'scale'?", "decimal"),
        (logical("long", "timestamp-seconds"), "not one that this validator knows", "integer"),
        (logical("bytes", "decimal", precision=2, scale=3), "no larger a scale", "bytes"),
        ((record("Inner", a=("Inner", {"default": {}})), {}), "default of field 'a' does not fit", "object"),
        (("string", {"default": None}), "default of field 'x' does not fit", "string"),
    ],
)
def test_what_is_not_enforced_is_listed(kind, words, plain_type):
    _, shape, [sentence] = read(record(x=kind))
    assert words in sentence
    assert sentence.startswith("schemas/event.avsc:1: ")
    assert shape.fields["x"].type == plain_type


def test_all_mistakes_are_named_at_once_with_line_and_hint():
    text = """// Comments are allowed, "even" with quotes.
    {"type": "record", "name": "Event", "doc": "http://not.a/comment", /* and
    here */ "fields": [
        {"name": "a", "type": "strng"},
        {"name": "a", "type": "integer"},
        {"name": "b", "type": "array", "items": "int"},
        {"name": "c", "type": [null, "int", "int"]},
        {"name": "d", "type": "timestamp-millis"},
        {"name": "e", "type": {"type": "enum", "name": "E", "symbols": ["ON"], "default": "ONN"}},
        {"name": "f", "type": {"type": "fixed", "name": "F", "size": "16"}},
        {"name": "g", "type": {"type": "map"}},
        {"name": "h", "type": "com.acme.Address"},
        {"name": "i"}
    ]}"""
    expected = [
        (4, "Did you mean 'string'?"),
        (5, "two fields named 'a'"),
        (5, "Did you mean 'int'?"),
        (6, "an object of its own"),
        (7, '"null" in quotes'),
        (7, "'int' twice"),
        (8, '"logicalType": "timestamp-millis"'),
        (9, "Did you mean 'ON'?"),
        (10, "no usable size"),
        (11, "no 'values'"),
        (12, "in an .avsc file beside"),
        (13, "incomplete"),
    ]
    with pytest.raises(ContractError) as caught:
        read(text)
    for problem, (line, words) in zip(caught.value.problems, expected, strict=True):
        assert problem.place.line == line
        assert words in str(problem)


@pytest.mark.parametrize("text", ["", "{", "null", "{}", '{"type": {}}', '{"type": "record"}', "[" * 5000])
def test_nonsense_is_a_contract_error(text):
    with pytest.raises(ContractError, match=r"event\.avsc"):
        read(text)


@pytest.mark.parametrize(
    ("folder", "refs"),
    [("schemas", None), ("elsewhere", {"types": "elsewhere"}), ("far", {"a": "far/a.avsc", "b": "far/b.avsc"})],
)
def test_two_references_share_one_named_type(folder, refs):
    others = {
        f"{folder}/a.avsc": record("shop.Price", amount=MONEY),
        f"{folder}/b.avsc": record("shop.Tax", amount=MONEY),
        "schemas/broken.avsc": "{",
    }
    schema, shape, _ = read(record("shop.Order", price="Price", tax="shop.Tax", tip="common.Money"), others, refs)
    fastavro.parse_schema(schema.definition)
    event = decoder(schema.definition).decode(b"\x02\x04\x06")
    assert event == {"price": {"amount": {"cents": 1}}, "tax": {"amount": {"cents": 2}}, "tip": {"cents": 3}}
    assert shape.fields["tax"].fields["amount"].place.file == f"{folder}/b.avsc"


def test_files_may_refer_to_each_other():
    schema, _, _ = read(record(child=["null", "Child"]), {"schemas/Child.avsc": record("Child", parent="Event")})
    assert decoder(schema.definition).decode(b"\x02\x00") == {"child": {"parent": {"child": None}}}


def test_a_type_that_neighbours_disagree_on_is_not_guessed():
    others = {"schemas/1.avsc": MONEY, "schemas/2.avsc": record("common.Money", dollars="long")}
    with pytest.raises(ContractError, match="different ways"):
        read(record(x="common.Money"), others)
    _, shape, _ = read(record(x="common.Money"), others | {"schemas/common.Money.avsc": MONEY})
    assert "x.cents" in shape.paths


def test_a_recursive_record_loads_and_validates(tmp_path):
    (tmp_path / "tree.avsc").write_text(json.dumps(record("Tree", children=array("Tree"))), encoding="utf-16")
    assert Validator(load_contract(tmp_path / "tree.avsc")).validate(b"\x02\x02\x00\x00\x00").valid


def test_every_public_schema_loads(corpora):
    paths = sorted(corpora.rglob("*.avsc"))
    assert len(paths) > 40
    for path in {path.read_bytes(): path for path in paths}.values():
        assert read_avro_schema(SourceFile(str(path), DiskSources()))[0].definition == json.loads(path.read_text())
