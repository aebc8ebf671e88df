"""Any bytes get a verdict from the Avro decoder, and what it accepts, fastavro reads to the same end.

The compiled reader accepts nothing that the code in Python reads or judges otherwise.
"""

import io
from functools import partial

import fastavro

from tests.fuzz.target import Target
from tests.support.avro import array, avro_contract, decoder, encode, enum, logical, record, violations_of
from tests.support.twins import DecoderTwins, StreamingTwins
from validator.validation.checker import Checker

PLAIN = record(
    count="int",
    total="double",
    name="string",
    choice=enum("A", "B"),
    tags={"type": "map", "values": array(["null", "long", "boolean", "float", "bytes"])},
    nothings=array("null"),
    code={"type": "fixed", "name": "Code", "size": 2},
    parent=["null", "Event"],
)
EVENT = {"count": 1, "total": 0.5, "name": "é", "choice": "B", "tags": {"k": [None, 7, True, b"x"]}}
EVENT |= {"nothings": [None], "code": b"ab", "parent": None}
LOGICAL = record(
    price=logical("bytes", "decimal", precision=6, scale=2),
    id=logical("string", "uuid"),
    day=logical("int", "date"),
    at=logical("long", "timestamp-millis"),
    exact=logical("long", "timestamp-nanos"),
    clock=logical("int", "time-millis"),
    ratio="float",
)
CONSTRAINTS = """
fields:
  - {name: price, constraints: {minimum: 0, multiple_of: 0.05}}
  - {name: ratio, constraints: {maximum: 1, multiple_of: 0.25}}
rules: [{name: in_order, check: event.at <= event.exact && event.price > event.ratio}]
"""
_STAMPED = {"price": b"\x64", "id": "0" * 8 + "-0000" * 3 + "-" + "0" * 12, "day": 1, "at": 1, "exact": 10**9}

_plain, _logical = Checker(avro_contract(PLAIN)), Checker(avro_contract(LOGICAL, CONSTRAINTS))
_READER = record(count="double", name="bytes", choice=enum("A"), parent="Event", new=("int", {"default": 1}))
_resolving = decoder(PLAIN, _READER)
_twins = [DecoderTwins(partial(decoder, *schemas)) for schemas in ([PLAIN], [LOGICAL], [PLAIN, _READER])]
_PLAIN_FIELDS = """
fields:
  - {name: count, required: true, constraints: {minimum: 0}}
  - {name: name, constraints: {max_length: 4, pattern: "^[^x]*$"}}
  - {name: nothings, constraints: {max_items: 2}}
  - {name: choice, allowed_values: [B]}
"""
_twins += [
    StreamingTwins(avro_contract(PLAIN, _PLAIN_FIELDS), ["total", "tags"]),
    StreamingTwins(avro_contract(LOGICAL, CONSTRAINTS)),
]
_parsed = fastavro.parse_schema(PLAIN)


def run(data: bytes) -> bool:
    for twins in _twins:
        twins.agree_on(data)
    violations_of(_resolving.decode, data)
    event, verdict = _plain.decode_and_check(data)
    if verdict.valid:
        stream = io.BytesIO(data)
        theirs = fastavro.schemaless_reader(stream, _parsed)
        assert stream.tell() == len(data)
        # As text, since NaN is not equal to itself. A `float` is left out: the decoder gives its shortest decimal.
        assert repr(_without_tags(event)) == repr(_without_tags(theirs))
    return _logical.check(data).valid or verdict.valid


def _without_tags(event):
    return event and event | {"tags": list(event["tags"]), "parent": _without_tags(event["parent"])}


TARGET = Target(
    run,
    [
        encode(PLAIN, EVENT),
        encode(PLAIN, EVENT | {"parent": EVENT}),
        encode(LOGICAL, _STAMPED | {"clock": 5, "ratio": 0.5}),
    ],
)
