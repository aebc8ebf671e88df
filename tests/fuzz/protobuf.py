"""Any bytes get a verdict as Protobuf, and the wire scan rejects nothing that the official parser reads.

The compiled reader accepts nothing that the code in Python reads or judges otherwise.
"""

from functools import partial

from google.protobuf.message import DecodeError

from tests.fuzz.target import Target
from tests.support.avro import violations_of
from tests.support.protobuf import FULL_ORDER, proto2, proto_contract, serialised
from tests.support.twins import DecoderTwins, StreamingTwins
from validator.formats.codec import ReadOptions
from validator.formats.protobuf.converter import parser_class
from validator.formats.protobuf.decoder import ProtobufDecoder
from validator.formats.protobuf.descriptors import root_of
from validator.formats.protobuf.wire_scan import scan_wire
from validator.validation.checker import Checker

_OLD = proto2(
    "required int32 n = 1; repeated group Line = 2 { optional string sku = 3; } repeated Kind kinds = 4;",
    "enum Kind { A = 1; }",
)
_contracts = (proto_contract(), proto_contract(_OLD))
_readers = [(Checker(it), root_of(it.schema), parser_class(root_of(it.schema))) for it in _contracts]
_twins = [DecoderTwins(partial(ProtobufDecoder, it.schema, ReadOptions())) for it in _contracts]
_FIELDS = """
fields:
  - {name: qty, constraints: {maximum: 100}}
  - {name: note, constraints: {max_length: 4, pattern: "^[^x]*$"}}
  - {name: deltas, constraints: {max_items: 2}}
  - {name: items, items: {fields: [{name: qty, constraints: {minimum: 0}}]}}
"""
_twins += [StreamingTwins(proto_contract(body=_FIELDS), ["codes", "card"]), StreamingTwins(_contracts[1])]


def run(data: bytes) -> bool:
    for twins in _twins:
        twins.agree_on(data)
    accepted = False
    for checker, root, official in _readers:
        accepted |= checker.check(data).valid
        rejected = violations_of(scan_wire, root, data, 0, 2**28)
        try:
            official.FromString(data)
        except DecodeError:
            continue
        # Only large records are scanned first, so otherwise a record's size would change its verdict.
        assert not rejected
    return accepted


TARGET = Target(
    run,
    [
        serialised(_contracts[0], FULL_ORDER),
        # Each field alone, where a mutation is far likelier to hit what matters.
        *(serialised(_contracts[0], {name: value}) for name, value in FULL_ORDER.items()),
        serialised(_contracts[0], {"amount": {"value": "AQ==", "scale": 2}}),
        serialised(_contracts[1], {"n": 1, "line": [{"sku": "a"}], "kinds": ["A"]}),
    ],
)
