from decimal import Decimal

import pytest

from tests.support.protobuf import FULL_ORDER, official_class, proto_contract, serialised
from validator.formats.codec import ReadOptions
from validator.formats.edits import DROP, Edit, Unwritable
from validator.formats.protobuf.decoder import ProtobufDecoder
from validator.formats.protobuf.editing import edit_protobuf

# Field 99 as a varint that is longer than it need be, and field 100 as a group.
UNKNOWN = b"\x98\x06\x81\x80\x00" + b"\xa3\x06\x08\x01\xa4\x06"


@pytest.fixture(scope="module")
def decoder():
    return ProtobufDecoder(proto_contract().schema, ReadOptions())


def parsed(value):
    return official_class(proto_contract().schema).FromString(value)


def test_a_whole_event_is_written_as_the_official_library_reads_it(decoder):
    value = serialised(proto_contract(), FULL_ORDER)
    assert parsed(edit_protobuf(decoder.root, b"", Edit((), decoder.decode(value)))) == parsed(value)


@pytest.mark.parametrize(
    ("path", "value", "changed"),
    [
        (("qty",), 7, {"qty": 7}),
        (("qty",), DROP, {"qty": 0}),
        (("tip",), None, {"tip": None}),
        (("status",), "SHIPPED", {"status": "SHIPPED"}),
        (("created_at",), "1969-12-31T23:59:59.5Z", {"createdAt": "1969-12-31T23:59:59.5Z"}),
        (("coupon",), "x", {"coupon": "x"}),
        (("voucher", "sku"), "v", {"card": None, "voucher": {"sku": "v"}}),
        (("voucher", "sku"), DROP, {}),
        (("items", 1, "qty"), 4, {"items": [{"sku": "a", "qty": 1}, {"qty": 4}]}),
        (("items", 0), DROP, {"items": [{}]}),
        (("items", 0), {"sku": "z"}, {"items": [{"sku": "z"}, {}]}),
        (("items", 9), DROP, {}),
        (("deltas", 0), -300, {"deltas": [-300, 2**31 - 1]}),
        (("codes", 0), DROP, {"codes": [2]}),
        (("from", 1), "y", {"from": ["x", "y"]}),
        (("counts", "y"), 2, {"counts": {"x": 0, "y": 2}}),
        (("counts", "x"), DROP, {"counts": {}}),
        (("by_id", "-7", "qty"), 2, {"byId": {"-7": {"sku": "b", "qty": 2}}}),
        (("flags", "false"), "PAID", {"flags": {"true": "SHIPPED", "false": "PAID"}}),
        (("parent", "parent", "note"), "n", {"parent": {"qty": 1, "parent": {"note": "n"}}}),
        (("extra", "a", 4, "c", "d"), 1, {"extra": {"a": [1.5, None, "b", True, {"c": {"d": 1}}]}}),
        (("extra", "a"), DROP, {"extra": {}}),
        (("amount",), Decimal("19.99"), {"amount": {"value": "B88=", "precision": 4, "scale": 2}}),
    ],
)
def test_an_edit_changes_its_field_and_no_other(decoder, path, value, changed):
    edited = edit_protobuf(decoder.root, UNKNOWN + serialised(proto_contract(), FULL_ORDER), Edit(path, value))
    assert edited.startswith(UNKNOWN)
    assert parsed(edited[len(UNKNOWN) :]) == parsed(serialised(proto_contract(), FULL_ORDER | changed))


def test_unknown_fields_stay_exact_within_the_edited_message_until_dropped(decoder):
    def item(qty, unknown):
        return bytes([0x4A, 2 + len(unknown), 0x10, qty]) + unknown

    assert edit_protobuf(decoder.root, item(1, UNKNOWN), Edit(("items", 0, "qty"), 2)) == item(2, UNKNOWN)
    assert edit_protobuf(decoder.root, item(1, UNKNOWN), Edit(("items", 0, "#100"), DROP)) == item(1, UNKNOWN[:5])


def test_setting_a_field_replaces_what_was_written_as_another_type(decoder):
    assert edit_protobuf(decoder.root, b"\x0a\x013\x20\x01", Edit(("qty",), 3)) == b"\x08\x03\x20\x01"


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("qty",), "x"),
        (("qty",), 2**31),
        (("qty", "x"), 1),
        (("qyt",), 1),
        (("status",), "LOST"),
        (("items", 9, "qty"), 1),
        (("items", 0), {"skew": "a"}),
        (("by_id", "x"), {}),
        (("created_at", "x"), 1),
    ],
)
def test_what_the_schema_cannot_hold_is_rejected(decoder, path, value):
    with pytest.raises(Unwritable):
        edit_protobuf(decoder.root, serialised(proto_contract(), FULL_ORDER), Edit(path, value))
