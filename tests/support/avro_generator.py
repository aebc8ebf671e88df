"""Seeded Avro schemas, values for them, and revisions that can read what they wrote."""

import copy
import struct
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import count
from math import isnan
from uuid import UUID

from tests.support.avro import array, logical
from validator.contract.timestamps import Instant

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"]
LOGICAL = [
    logical("int", "date"),
    logical("long", "timestamp-millis"),
    logical("long", "timestamp-micros"),
    logical("string", "uuid"),
    logical("bytes", "decimal", precision=20, scale=3),
]
PROMOTIONS = {"int": ["long", "double"], "long": ["double"], "float": ["double"], "string": ["bytes"]}


class Generator:
    def __init__(self, random, *, for_resolution=False):
        # In a union fastavro takes the first branch that a value can be promoted to, even past an exact match.
        self.unrivalled = ["null", "boolean", "long", "string"] if for_resolution else None
        self.random = random
        self.numbers = count()
        self.named = {}
        self.complete = []

    def record(self, depth=0):
        name = f"R{next(self.numbers)}"
        schema = self.named[name] = {"type": "record", "name": name, "fields": []}
        for _ in range(self.random.randint(0 if depth else 1, 6)):
            held = ["null", name] if self.random.random() < 0.08 else self.type(depth + 1)
            schema["fields"].append({"name": f"f{next(self.numbers)}", "type": held})
        self.complete.append(name)
        return schema

    def type(self, depth, *, in_union=False):
        choose = self.random.choice
        kind = choose(["primitive"] * 4 + ["logical", "enum", "fixed", "shared", "array", "map", "record", "union"])
        if kind == "logical" and not in_union:
            return dict(choose(LOGICAL))
        if kind in ("enum", "fixed"):
            name = f"N{next(self.numbers)}"
            symbols = [f"S{index}" for index in range(choose([1, 3, 70]))]
            detail = {"symbols": symbols} if kind == "enum" else {"size": choose([0, 1, 16])}
            self.named[name] = {"type": kind, "name": name, **detail}
            return self.named[name]
        if kind == "shared" and self.complete and not in_union:
            return choose(self.complete)
        if depth < 5 and kind in ("array", "map"):
            held = self.type(depth + 1)
            return array(held) if kind == "array" else {"type": "map", "values": held}
        if depth < 4 and kind == "record":
            return self.record(depth)
        if kind == "union" and not in_union:
            first = self.type(depth, in_union=True)
            others = self.random.sample(self.unrivalled or PRIMITIVES, choose([1, 2, 4]))
            is_rival = self.unrivalled and first in PRIMITIVES and first not in self.unrivalled
            return others if is_rival else [first, *(it for it in others if it != first)]
        return choose(PRIMITIVES)

    def value(self, schema, depth=0):
        random = self.random
        if isinstance(schema, list):
            return None if depth > 6 and "null" in schema else self.value(random.choice(schema), depth)
        if isinstance(schema, str):
            return self.value(self.named[schema], depth) if schema in self.named else self.primitive(schema)
        size = random.choice([0, 1, 2, 70 if depth == 1 else 1]) if depth < 7 else 0
        match schema["type"]:
            case "record":
                return {field["name"]: self.value(field["type"], depth + 1) for field in schema["fields"]}
            case "array":
                return [self.value(schema["items"], depth + 1) for _ in range(size)]
            case "map":
                return {self.primitive("string"): self.value(schema["values"], depth + 1) for _ in range(size)}
            case "enum":
                return random.choice(schema["symbols"])
            case "fixed":
                return random.randbytes(schema["size"])
        return {
            "int": date.fromordinal(random.randint(1, date.max.toordinal())),
            "long": EPOCH + timedelta(milliseconds=random.randint(-(10**13), 10**14)),
            "string": UUID(int=random.getrandbits(128)),
            "bytes": Decimal(random.randint(-(10**20) + 1, 10**20 - 1)).scaleb(-3),
        }[schema["type"]]

    def primitive(self, kind):
        random = self.random
        if kind in ("int", "long"):
            bound = 2 ** random.choice([3, 6, 7, 14, 31] + [35, 63] * (kind == "long"))
            return random.choice([-bound, bound - 1, random.randrange(-bound, bound)])
        if kind in ("float", "double"):
            return random.choice([0.0, 0.1, float("inf"), struct.unpack("<f", random.randbytes(4))[0]])
        size = random.choice([0, 1, 5, 63, 64, 200])
        text = "".join(random.choices("az09 \0é€😀", k=size))
        return {"null": None, "boolean": size < 6, "bytes": random.randbytes(size), "string": text}[kind]

    def revised(self, schema):
        """Reorders, drops, adds, renames and promotes the top record's fields. Also gives the names it dropped."""
        random, fields, dropped = self.random, [], []
        revised = copy.deepcopy(schema)
        for field in revised["fields"]:
            is_plain = field["type"] in PRIMITIVES
            if is_plain and random.random() < 0.2:
                dropped.append(field["name"])
                continue
            if is_plain and random.random() < 0.7:
                promoted = random.choice(PROMOTIONS.get(field["type"], [field["type"]]))
                field["type"] = random.choice([promoted, ["null", promoted]]) if promoted != "null" else "null"
            elif isinstance(field["type"], dict) and field["type"]["type"] == "enum":
                field["type"] |= {"symbols": ["OTHER", *field["type"]["symbols"][::-2]], "default": "OTHER"}
            if random.random() < 0.3:
                field |= {"name": field["name"] + "_renamed", "aliases": [field["name"]]}
            fields.insert(random.randint(0, len(fields)) if is_plain else len(fields), field)
        revised["fields"] = [*fields, {"name": "added", "type": array("int"), "default": [1, 2]}]
        return revised, dropped


class Real:
    """Equal to the same double, or to a shorter decimal for the same 32-bit float."""

    def __init__(self, value):
        self.value = value

    def __eq__(self, other):
        ours, theirs = self.value, other.value
        if ours == theirs or (isnan(ours) and isnan(theirs)):
            return True
        return struct.unpack("<f", struct.pack("<f", ours))[0] == theirs

    def __repr__(self):
        return repr(self.value)


def comparable(value, without=()):
    """Our event, which goes on the left, or fastavro's, in common terms."""
    if isinstance(value, dict):
        return {key: comparable(item, without) for key, item in value.items() if key not in without}
    if isinstance(value, list):
        return [comparable(item, without) for item in value]
    value = str(value) if isinstance(value, UUID) else Instant.of(value) if isinstance(value, datetime) else value
    # fastavro forgets the letter case in which a UUID was written.
    value = value.lower() if isinstance(value, str) and len(value) == 36 and value.count("-") == 4 else value
    return type(value), Real(value) if isinstance(value, float) else value
