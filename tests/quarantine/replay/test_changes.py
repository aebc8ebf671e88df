"""Debezium changes are read and merged alike in each format that Kafka Connect writes."""

import json

import pytest

from tests.support.contracts import contract_from
from tests.support.framed import change, change_schema, known, message_class, record, struct, to_avro
from tests.support.schema_registry import frame
from validator.contract.history import History
from validator.formats.codec import ReadOptions
from validator.quarantine.replay.changes import ChangeReader, Message
from validator.settings.model import StreamSettings
from validator.streams.validators import validator_for

UNAVAILABLE = "__debezium_unavailable_value"
CONTRACT = "envelope: debezium\nprimary_key: [id]\nfields: [{name: id, type: integer}]\n"
AVRO = record("Row", id="int", qty="int", note="string")
PROTO = (
    'syntax = "proto3"; message Envelope { Row before = 1; Row after = 2; string op = 3; }'
    "message Row { int32 id = 1; int32 qty = 2; string note = 3; }"
)
SCHEMA = struct(after=struct(id="int32", qty="int32", note="string"))
FORMATS = {
    "wrapped JSON": ("", lambda it: json.dumps({"schema": SCHEMA, "payload": it}, separators=(",", ":")).encode()),
    "Avro": ("framing: confluent\nschema: row.avsc", lambda it: frame(1, to_avro(change_schema(AVRO), it))),
    "Protobuf": (
        "framing: confluent\nformat: protobuf",
        lambda it: frame(2, message_class(PROTO, "Envelope")(**it).SerializeToString(), b"\0"),
    ),
}


@pytest.mark.parametrize(("body", "write"), FORMATS.values(), ids=FORMATS)
def test_updates_deletes_and_truncates_are_related_and_updates_merged(body, write):
    contract = contract_from(CONTRACT + body, {"row.avsc": json.dumps(AVRO)})
    stream, schemas = StreamSettings(source="raw", valid="good", quarantine="bad"), known(change_schema(AVRO), PROTO)
    validator = validator_for(stream, {contract.name: History([contract])}, schemas)
    reader = ChangeReader(stream, validator, ReadOptions(schemas=schemas))

    def message(op, after=None, before=None):
        return Message(None, write(change(op, after, before)), (), 0)

    earlier = message("u", {"id": 7, "qty": 1, "note": "new"})
    later = message("u", {"id": 7, "qty": 2, "note": UNAVAILABLE})
    others = [later, message("d", before={"id": 7, "qty": 2, "note": ""}), message("t")]
    others += [message("c", {"id": 8, "qty": 1, "note": ""})]
    replaced_by = set(reader.read(earlier).replaced_by)

    assert [not replaced_by.isdisjoint(reader.read(other).updates) for other in others] == [True, True, True, False]
    assert reader.read(later).unavailable == {"note"}
    assert reader.merged(later, earlier, ["note"])[0] == message("u", {"id": 7, "qty": 2, "note": "new"}).value
