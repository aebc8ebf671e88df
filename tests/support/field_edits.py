"""Seeded edits to one field of a contract in each format, and records that hold the boundary values of its type.

`contract_pairs` varies the structure of a whole contract. This varies what one field is: its type in the schema, where
it sits, its constraints, and a rule that reads it. Nothing here uses the prover.
"""

import json
from base64 import b64encode
from dataclasses import dataclass, replace

from google.protobuf.json_format import ParseDict

from tests.support.avro import array, encode, enum, logical, record
from tests.support.contracts import contract_from
from tests.support.protobuf import official_class

FRAME = b"\0\0\0\0\1"
UUID = "123e4567-e89b-42d3-a456-426614174000"
INTS = (0, 1, -1, 2, 3, 100, 86_400_000, 20_250_101, 2**31 - 1, -(2**31))
LONGS = (*INTS, 2**31, 1_700_000_000_000, 1_700_000_000_000_000, 2**53, 2**53 + 1, 2**63 - 1, -(2**63))
DOUBLES = (0.0, 1.0, -1.0, 0.5, 1.5, 0.25, 2.0, 1e20, float("inf"), float("nan"))
TEXTS = ("", "a", "b", "abc", "abcd", "éééé", "1", "2", "1.0", "-1", UUID, "2025-01-01", "2025-01-01T00:00:00Z")
BYTES = (b"", b"a", b"\xff", b"abcd", b"\0\1", (123_456).to_bytes(3), (10**9 - 1).to_bytes(4), b"\x7f" * 16, b"a" * 500)

# What a contract may add to a field of each family of types, and the rules that may read it as `event.a`.
CONSTRAINTS = {
    "number": (
        *({"constraints": {name: limit}} for name, limit in (("minimum", 0), ("maximum", 2), ("multiple_of", 2))),
        *({"constraints": {"exclusive_maximum": 1}}, {"constraints": {"scale": 1}}, {"constraints": {"precision": 4}}),
        *({"allowed_values": [1, 2]}, {"allowed_values": [1]}, {"constraints": {"minimum": 0}, "severity": "warning"}),
        *({"type": "integer"}, {"type": "timestamp", "encoding": "epoch_millis"}),
    ),
    "text": (
        *({"constraints": {"max_length": 3}}, {"constraints": {"min_length": 1}}, {"constraints": {"pattern": "^a$"}}),
        *({"allowed_values": ["a", "b"]}, {"allowed_values": ["a"]}, {"type": "uuid"}, {"type": "date"}),
        *({"type": "decimal", "encoding": "string", "allowed_values": values} for values in ([1, 2], [1])),
    ),
    "time": (),
}
RULES = {
    "number": ("event.a >= 0", "event.a < 1.0", "event.a != 2", "event.a % 2 == 0", "event.a in [1, 2]"),
    "text": ("size(event.a) <= 3", "size(event.a) > 0", "event.a != 'b'", "has(event.a)"),
    "time": ("has(event.a)",),
}


@dataclass(frozen=True)
class Spec:
    family: str
    # A key of the format's `types` in that family.
    type: str
    place: str = "plain"
    constraints: str = "{}"
    rule: str = ""
    required: bool = False
    # Whether there is a second field, `b`, and whether it is required.
    other: str = "none"


def draw(dialect, random):
    family = random.choice(list(dialect.types))
    spec = Spec(family, random.choice(list(dialect.types[family])))
    for _ in range(random.randrange(4)):
        spec = edited(dialect, spec, random)
    return spec


def edited(dialect, spec, random):
    options = {
        "type": list(dialect.types[spec.family]),
        "place": dialect.places,
        "constraints": ["{}", *map(json.dumps, CONSTRAINTS[spec.family])],
        "rule": ["", *RULES[spec.family]],
        "required": [False, True],
        "other": ["none", "optional", "required"],
    }
    [name] = random.choices(list(options), weights=(5, 1, 4, 2, 1, 1))
    return replace(spec, **{name: random.choice(options[name])})


def _body(spec, own, other=None, **keys):
    """The contract's keys. `own` is what it says about `a` besides the constraints."""
    field = own | json.loads(spec.constraints)
    if spec.place == "array":
        field = {"type": "array", "items": field or {"type": "any"}, "constraints": {"unique_items": True}}
    keys["fields"] = [{"name": "a", **field, "required": spec.required}]
    if spec.other != "none":
        keys["fields"].append({"name": "b", **(other or {}), "required": spec.other == "required"})
    if spec.rule:
        check = f"event.a.all(x, {spec.rule.replace('event.a', 'x')})" if spec.place == "array" else spec.rule
        keys["rules"] = [{"name": "r", "check": check}]
    return "".join(f"{key}: {json.dumps(held)}\n" for key, held in keys.items())


def _placed(spec, values):
    """Each value by itself, or in an array both alone and beside the next."""
    if spec.place != "array":
        return list(values)
    return [[], *([each] for each in values), *(list(values[at : at + 2]) for at in range(len(values) - 1))]


def _events(spec, values):
    other = {} if spec.other == "none" else {"b": 1}
    events = [other | {"a": value} for value in _placed(spec, values)]
    return [*events, other, *({"a": event["a"]} for event in events if spec.other == "optional")]


class _Json:
    # Numbers are given as they are written, since their digits matter.
    numbers = (*map(str, LONGS), "0.5", "1.0", "1.50", "0.25", "1e2", "1234.56", str(2**64))
    texts = (*TEXTS, "eA==", "eHh4eA==")

    def records(self, spec, contract):
        values = [f"<{each}>" for each in self.numbers] if spec.family == "number" else self.texts
        for event in _events(spec, [*values, None]):
            yield json.dumps(event).replace('"<', "").replace('>"', "").encode()


class Native(_Json):
    places = ("plain", "array")

    def __init__(self):
        self.types = {
            "number": {name: {"type": name} for name in ("integer", "number", "decimal", "any")},
            "text": {name: {"type": name} for name in ("string", "bytes", "uuid", "timestamp", "any")},
        }

    def load(self, spec):
        return contract_from(_body(spec, self.types[spec.family][spec.type], {"type": "integer"}))


class JsonSchemas(_Json):
    places = ("plain", "nullable", "array")

    def __init__(self):
        self.types = {
            "number": {
                "integer": {"type": "integer"},
                "number": {"type": "number"},
                "fraction": {"type": "number", "minimum": 0, "exclusiveMaximum": 1},
                "listed": {"enum": [0, 1, 2]},
            },
            "text": {
                "string": {"type": "string"},
                "short": {"type": "string", "maxLength": 3},
                "uuid": {"type": "string", "format": "uuid"},
                "listed": {"enum": ["a", "b", "1"]},
            },
        }

    def load(self, spec):
        own = self.types[spec.family][spec.type]
        own = {"nullable": {"anyOf": [own, {"type": "null"}]}, "array": array(own)}.get(spec.place, own)
        schema = {"type": "object", "properties": {"a": own} | ({} if spec.other == "none" else {"b": {}})}
        return contract_from(_body(spec, {}, schema="event.json"), {"event.json": json.dumps(schema)})


class Avro:
    places = ("plain", "nullable", "array", "union")

    def __init__(self):
        fixed = {"name": "Fixed", "size": 16}
        self.types = {
            "number": {
                **{name: name for name in ("int", "long", "float", "double")},
                **{f"decimal {most}": logical("bytes", "decimal", precision=most, scale=2) for most in (4, 9)},
            },
            "time": {
                **{name: name for name in ("int", "long")},
                **{name: logical("int", name) for name in ("date", "time-millis")},
                **{name: logical("long", name) for name in ("time-micros", "timestamp-millis", "timestamp-nanos")},
            },
            "text": {
                **{name: name for name in ("string", "bytes")},
                "uuid": logical("string", "uuid"),
                "decimal": logical("bytes", "decimal", precision=9, scale=2),
                "fixed": {"type": "fixed", **fixed},
                "fixed uuid": logical("fixed", "uuid", **fixed),
                "enum": enum("a", "b"),
                "short enum": enum("a", default="a"),
            },
        }

    def _schema(self, spec, own):
        own = {"nullable": ["null", own], "array": array(own), "union": ["boolean", own]}.get(spec.place, own)
        other = {"none": {}, "optional": {"b": ("int", {"default": 0})}, "required": {"b": "int"}}[spec.other]
        return record(a=own, **other)

    def load(self, spec):
        schema = self._schema(spec, self.types[spec.family][spec.type])
        return contract_from(
            _body(spec, {}, schema="event.avsc", framing="confluent"), {"event.avsc": json.dumps(schema)}
        )

    def records(self, spec, contract):
        own = self.types[spec.family][spec.type]
        own = {"type": own} if isinstance(own, str) else {key: own[key] for key in own.keys() - {"logicalType"}}
        pools = {"int": INTS, "long": LONGS, "string": TEXTS, "bytes": BYTES, "fixed": (bytes(16), b"\x7f" * 16)}
        values = _placed(spec, own.get("symbols") or pools.get(own["type"], DOUBLES))
        values += {"nullable": [None], "union": [True]}.get(spec.place, [])
        return (FRAME + encode(self._schema(spec, own), {"a": value, "b": 1}) for value in values)


class Protobuf:
    places = ("plain", "optional", "array")
    _others = """
        import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
        enum Choice { a = 0; b = 1; }
        message Time { int64 seconds = 1; int32 nanos = 2; }
        message Seconds { int32 seconds = 1; }
        message Zoned { int32 seconds = 1; string zone = 3; }
    """

    def __init__(self):
        # Each type with its values, as Protobuf's JSON spells them.
        self.types = {
            "number": {"int32": INTS, "int64": LONGS, "uint32": (0, 1, 2, 3, 2**32 - 1), "double": DOUBLES[:-2]},
            "text": {"string": TEXTS, "bytes": [b64encode(each).decode() for each in BYTES], "Choice": ("a", "b")},
            "time": {
                "google.protobuf.Timestamp": ("2025-01-01T00:00:00Z", "9999-12-31T23:59:59.999999999Z"),
                "google.protobuf.Int64Value": LONGS,
                "Time": ({}, {"seconds": 2**62}, {"seconds": 1, "nanos": -1}),
                "Seconds": [{"seconds": each} for each in INTS],
                "Zoned": ({"seconds": 1}, {"zone": "CET"}),
            },
        }
        self.types["number"]["double"] += ("Infinity", "NaN")

    def load(self, spec):
        label = {"plain": "", "optional": "optional", "array": "repeated"}[spec.place]
        other = "" if spec.other == "none" else "optional int32 b = 2;"
        text = f'syntax = "proto3"; {self._others} message Event {{ {label} {spec.type} a = 1; {other} }}'
        return contract_from(_body(spec, {}, schema="event.proto#Event", framing="confluent"), {"event.proto": text})

    def records(self, spec, contract):
        message = official_class(contract.schema)
        # The frame names the message by its position in the file, which is the fourth.
        for event in _events(spec, self.types[spec.family][spec.type]):
            yield FRAME + b"\2\6" + ParseDict(event, message()).SerializeToString()


FORMATS = {"native": Native(), "json-schema": JsonSchemas(), "avro": Avro(), "protobuf": Protobuf()}
