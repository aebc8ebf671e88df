"""Finding records by a key that has a contract."""

import json

import pytest

from tests.support.contracts import contract_from
from tests.support.quarantines import quarantined
from validator import load_contract
from validator.contract.history import History
from validator.formats.codec import ReadOptions
from validator.quarantine.reading.events import EventReader
from validator.quarantine.reading.filters import Criteria, Selection
from validator.registry.schema_registry.files import SchemaFiles

ID, SHOP = {"name": "id", "type": "string"}, {"name": "shop", "type": "long"}
ONE, TWO = (json.dumps({"type": "record", "name": "K", "fields": it}) for it in ([ID], [SHOP, ID]))
FOUND, NOTED, MISSED = (True, 0), (False, 1), (False, 0)


@pytest.mark.parametrize(
    ("file", "schema", "framing", "stored", "given", "outcome"),
    [
        ("k.avsc", ONE, "confluent", b"\x00\x00\x00\x00\x07\x06ann", "ann", FOUND),
        ("k.avsc", ONE, "confluent", b"\x00\x00\x00\x00\x07\x06ann", "an", MISSED),
        ("k.avsc", ONE, "confluent", b"\x00\x00\x00\x00\x08\x06ann", "ann", NOTED),
        ("k.avsc", '"long"', "none", b"\x54", "42", FOUND),
        ("k.avsc", '"string"', "none", b"\x0442", "42", FOUND),
        ("k.avsc", TWO, "none", b"\x0e\x06ann", '{"id": "ann", "shop": 7}', FOUND),
        ("k.avsc", TWO, "none", b"\x0e\x06ann", "ann", NOTED),
        ("k.avsc", TWO, "none", b"\x0e\x06ann", '{"shop": 7}', NOTED),
        ("k.proto", 'syntax = "proto3"; message K { string id = 1; }', "none", b"\x0a\x03ann", "ann", FOUND),
        ("k.json", '{"properties": {"id": {"type": "string"}}}', "none", b'{ "id" : "ann" }', "ann", FOUND),
    ],
)
def test_a_key_is_found_by_its_decoded_value(tmp_path, file, schema, framing, stored, given, outcome):
    (tmp_path / file).write_text(schema)
    (tmp_path / "keys.yaml").write_text(f"{{name: keys, version: 1, schema: {file}, framing: {framing}}}")
    options = ReadOptions(schemas=SchemaFiles.of({7: tmp_path / file}) if framing == "confluent" else None)
    values = {"sample": History([contract_from("fields: [{name: n, type: integer}]")])}
    events = EventReader(values, options, History([load_contract(tmp_path / "keys.yaml")]))
    selection = Selection(Criteria(keys=frozenset({given.encode()})), events, "producer")

    assert (selection.matches(quarantined(key=stored)), selection.possible_keys.total()) == outcome
