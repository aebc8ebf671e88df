"""Message indexes beside a map, whose entry type some serializers count and some do not."""

import pytest

from tests.support.contracts import contract_from
from tests.support.framed import known
from tests.support.schema_registry import frame
from validator.formats.codec import ReadOptions
from validator.formats.edits import Edit
from validator.formats.protobuf import indexes_in
from validator.transform.rewriting import Rewriter
from validator.validation.checker import Checker

pytestmark = pytest.mark.slow

NESTED = """
message Created { int32 qty = 1; }
message Paid { int32 cents = 1; string card = 2; }
message Sent { bool ok = 3; }
"""
SHORT = f'syntax = "proto3"; message Events {{ map<string, string> labels = 1; {NESTED} }}'
# A registry writes this for a schema that was registered from a generated class or a descriptor.
SPELLED_OUT = SHORT.replace(
    "map<string, string> labels = 1;",
    "repeated LabelsEntry labels = 1;"
    "message LabelsEntry { option map_entry = true; string key = 1; string value = 2; }",
)
CONTRACT = "format: protobuf\nframing: confluent\nfields: [{name: cents, type: integer}]"
PAID = {"cents": 5, "card": "x"}


@pytest.mark.parametrize(
    ("text", "index", "body", "event"),
    [
        # Java counts the messages of the text.
        (SHORT, 0, b"\x08\x05", {"qty": 5}),
        (SHORT, 1, b"\x08\x05", {"cents": 5, "card": ""}),
        (SHORT, 2, b"\x18\x01", {"ok": True}),
        # Go registers the same text, and counts the entry type too.
        (SHORT, 2, b"\x08\x05\x12\x01x", PAID),
        (SHORT, 3, b"\x18\x01", {"ok": True}),
        (SPELLED_OUT, 1, b"\x08\x05", {"qty": 5}),
        (SPELLED_OUT, 2, b"\x08\x05\x12\x01x", PAID),
        (SPELLED_OUT, 0, b"\x08\x05", {"qty": 5}),
    ],
    ids=lambda value: {SHORT: "short", SPELLED_OUT: "spelled out"}.get(str(value), ""),
)
def test_a_record_is_read_and_repaired_as_the_message_that_wrote_it(text, index, body, event):
    contract, options = contract_from(CONTRACT), ReadOptions(schemas=known(text))
    value = frame(1, body, bytes([4, 0, 2 * index]))
    read = Checker(contract, options).decode_and_check
    assert read(value)[0] == event
    name, old = next(iter(event.items()))
    new = 7 if old == 5 else old
    assert read(Rewriter(contract, options).rewrite(value, None, [Edit((name,), new)])[0])[0] == event | {name: new}


@pytest.mark.parametrize(("text", "indexes"), [(SHORT, (0, 1)), (SPELLED_OUT, (0, 2))], ids=["short", "spelled out"])
def test_new_indexes_count_as_the_schema_does(text, indexes):
    assert indexes_in(known(text)[1].source, "Events.Paid") == indexes
