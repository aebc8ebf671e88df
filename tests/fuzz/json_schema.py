"""Under a JSON Schema, the compiled scanner gives any bytes the verdict that the schema engine does."""

from benchmarks.programs.orders import SCHEMA
from tests.fuzz.json import TARGET as JSON
from tests.fuzz.target import Target, comparing
from tests.support.contracts import ORDER
from tests.support.json_schemas import schema_contract
from tests.support.twins import StreamingTwins

# The scanner checks some of these keywords itself, and hands the values under the others to the engine.
_MIXED = {
    "required": ["n"],
    "properties": {
        "n": {"type": "integer", "exclusiveMinimum": 0, "maximum": 2**53},
        "step": {"multipleOf": 0.1},
        "kind": {"enum": ["a", 1, None, [True]]},
        "either": {"anyOf": [{"type": "string", "format": "date"}, {"type": "array", "uniqueItems": True}]},
        "code": {"type": ["string", "null"], "pattern": "^(a|b.)+$", "minLength": 2},
        "child": {"$ref": "#"},
    },
    "additionalProperties": {"type": ["boolean", "object"], "maxProperties": 40},
}
_twins = [
    StreamingTwins(schema_contract(SCHEMA), ["items"]),
    StreamingTwins(schema_contract(_MIXED), ["n", "either", "other"]),
]


TARGET = Target(
    comparing(_twins),
    [
        ORDER,
        b'{"n":1,"step":0.3,"kind":"a","either":"2024-02-29"}',
        b'{"code":"ab\\u00e9","either":[1,{"a":2}],"n":2,"child":{"n":3},"other":true}',
        # The scanner remembers an object's undeclared keys in another way after the first 32.
        b'{"n":1,"other":{%b}}' % b",".join(b'"%d":0' % number for number in range(34)),
    ],
    JSON.words,
)
