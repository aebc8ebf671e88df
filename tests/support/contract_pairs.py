"""Seeded pairs of contracts in each dialect, and events to try on them. Nothing here uses the prover.

A dialect draws a contract from a `Dice`. The second of a pair is drawn from the same rolls with a few of them changed,
so the two are near each other. Values come from small pools that lie on and around every limit.
"""

import json
import zlib
from dataclasses import dataclass
from random import Random

from google.protobuf.json_format import ParseDict

from tests.support.avro import encode
from tests.support.contracts import contract_from
from tests.support.protobuf import official_class
from validator import ContractError
from validator.contract.model import Contract
from validator.formats.codec import ReadOptions
from validator.formats.writer_schemas import WriterSchema
from validator.validation.checker import Checker

NAMES = ("a", "b", "c")
NUMBERS = (-1, 0, 1, 2, 3, 4, 5, 6, 10, 11, 0.5, 2.0, 2.5, 2.55, 100)
TEXTS = ("", "a", "b", "ab", "abc", "ba", "A", "1", "12", "a1", "aaaa", "é", "a\n", "a@example.com", "2025-03-01")
TIMES = ("2024-12-31T23:59:59Z", "2025-01-01T00:00:00Z", "2025-01-01T00:30:00+01:00", "2025-06-01T00:00:00Z")
PATTERNS = ("^a", "^[a-z]+$", "^[a-z0-9]*$", "b$", r"\d", "^(a|b){1,2}$", "^(?!a)", "^.$", r"\ba")
_VALUES = {
    "integer": [number for number in NUMBERS if number == int(number)],
    "number": NUMBERS,
    "decimal": NUMBERS,
    "string": TEXTS,
    "boolean": (True, False),
    "timestamp": TIMES,
    "date": ("2024-12-31", "2025-01-01", "2025-06-01"),
    "bytes": ("", "eA==", "eHg=", "eHh4"),
}
_RULES = (
    *("event.n > 1", "event.n >= 2", "event.n >= 0", "event.n != 3", "event.n in [1, 2]", "event.n % 2 == 0"),
    *("event.n < event.m", "event.n <= event.m", "event.n + event.m < 6", "event.n + event.m <= 10", "has(event.m)"),
    *("10 / event.n > 1", "!has(event.m) || event.m > 2", "event.s == 'a' ? event.n > 2 : event.m > 0"),
    *("size(event.s) < 3", "event.s.startsWith('a')", "event.s.matches('^[a-z]+$')", "event.s != '' && event.n < 5"),
    *("event.l.all(x, x > 0)", "event.l.all(y, y > 1)", "event.l.exists(x, x == event.n)", "size(event.l) <= event.n"),
)


class Dice:
    """Each roll has a name, so that changing one leaves the others as they were."""

    def __init__(self, seed, changed=0.0, name=""):
        self._seed, self._changed, self._name = seed, changed, name

    def __truediv__(self, step):
        return Dice(self._seed, self._changed, f"{self._name}/{step}")

    def pick(self, step, options):
        random = Random(zlib.crc32(f"{self._seed}{self._name}/{step}".encode()))
        first, second = random.choice(options), random.choice(options)
        return second if random.random() < self._changed else first

    def some(self, share=4, **options):
        """About one in `share` of the keys, each with one of its values."""
        return {key: self.pick(key, held) for key, held in options.items() if not self.pick(f"{key}?", range(share))}


def _anything(random, depth=0):
    kind = random.randrange(8 if depth < 2 else 6)
    if kind == 6:
        return [_anything(random, depth + 1) for _ in range(random.randrange(4))]
    if kind == 7:
        return {name: _anything(random, depth + 1) for name in random.sample((*NAMES, "z"), random.randrange(4))}
    return random.choice((NUMBERS, NUMBERS, TEXTS, TEXTS, (None,), (True, False))[kind])


def _limits(dice, kind):
    if kind in ("integer", "number", "decimal"):
        digits = dice.some(scale=(0, 1, 2)) if kind == "decimal" else {}
        return digits | dice.some(minimum=(0, 1, 2), exclusive_maximum=(5, 6, 11), multiple_of=(1, 2))
    if kind == "string":
        return dice.some(5, min_length=(1, 2), max_length=(2, 3), pattern=PATTERNS, format=("email", "date"))
    if kind in ("timestamp", "date"):
        return dice.some(2, minimum=_VALUES[kind][:2], maximum=_VALUES[kind][-2:])
    if kind == "bytes":
        return dice.some(2, min_length=(1, 2))
    return dice.some(min_items=(1, 2), max_items=(2, 3), unique_items=(True,)) if kind == "array" else {}


def _constraints(dice, kind):
    constraints = dice.some(8, severity=("warning",))
    if kind == "string" and not dice.pick("listed", range(5)):
        return constraints | {"allowed_values": dice.pick("values", (["a"], ["a", "b"], ["ab", "b", "a"]))}
    return constraints | ({"constraints": limits} if (limits := _limits(dice, kind)) else {})


def _rules(dice):
    checks = dice.some(3, first=_RULES, second=_RULES)
    return [{"name": name, "check": check} for name, check in checks.items()]


def _yaml(keys):
    return "".join(f"{key}: {json.dumps(held)}\n" for key, held in keys.items() if held)


class _Json:
    def acceptor(self, contract, writer):
        check = Checker(contract).check
        return lambda data: check(data).valid

    def serialise(self, contract, spec, event):
        return json.dumps(event).encode()


class Native(_Json):
    def draw(self, dice):
        ruled = {"n": {"type": "integer"}, "m": {"type": "integer"}, "s": {"type": "string"}}
        ruled["l"] = {"type": "array", "items": {"type": "integer"}}
        spec = self._object(dice, 0)
        if rules := _rules(dice):
            spec["fields"] += [
                {
                    "name": name,
                    **kind,
                    **_constraints(dice / name, kind["type"]),
                    **(dice / name).some(2, required=(True,)),
                }
                for name, kind in ruled.items()
            ]
        return spec | {"rules": rules}

    def _object(self, dice, depth):
        names = [name for name in NAMES if name == "a" or dice.pick(f"{name}?", range(3))]
        presence = ({}, {}, {"required": True}, {"required": True, "nullable": True})
        fields = [{"name": it, **self._value(dice / it, depth + 1), **dice.pick(f"{it}!", presence)} for it in names]
        return {"fields": fields, **dice.some(3, additional_fields=("reject", "warn", "allow"))}

    def _value(self, dice, depth):
        kind = dice.pick("type", [*_VALUES, "string", "any", *(("object", "array", "map") if depth < 3 else ())])
        spec = {"type": kind, **_constraints(dice, kind)}
        if kind in ("array", "map"):
            spec["items" if kind == "array" else "values"] = self._value(dice / "each", depth + 1)
        return spec | (self._object(dice, depth) if kind == "object" else {})

    def load(self, spec):
        return contract_from(_yaml(spec))

    def event(self, spec, random):
        if random.random() < 0.02 or spec.get("type") == "any":
            return _anything(random)
        if "items" in spec:
            return [self.event(spec["items"], random) for _ in range(random.randrange(5))]
        if "values" in spec:
            return {name: self.event(spec["values"], random) for name in NAMES[: random.randrange(3)]}
        if "fields" not in spec:
            return random.choice(spec.get("allowed_values") or _VALUES[spec["type"]])
        event = {name: _anything(random) for name in (*NAMES, "n", "s", "z") if random.random() < 0.08}
        for field in spec["fields"]:
            if random.random() < (0.98 if field.get("required") else 0.6):
                event[field["name"]] = None if random.random() < 0.06 else self.event(field, random)
        return event

    def declared(self, spec, event):
        if isinstance(event, list) and "items" in spec:
            return [self.declared(spec["items"], item) for item in event]
        if isinstance(event, dict) and "values" in spec:
            return {name: self.declared(spec["values"], held) for name, held in event.items()}
        if isinstance(event, dict) and "fields" in spec:
            return {it["name"]: self.declared(it, event[it["name"]]) for it in spec["fields"] if it["name"] in event}
        return event


class JsonSchemas(_Json):
    def draw(self, dice, depth=0, *, inside=False, around=None):
        kind = dice.pick("type", ["string", "integer", "number", *(("object", "array") * (3 - depth))])
        # Branches of other types than their parent's would mostly leave a schema that accepts nothing.
        kind = around if around and dice.pick("alike", range(6)) else kind
        schema = dice.pick("typed", ({"type": kind}, {"type": kind}, {"type": [kind, "null"]}, {})).copy()
        if kind == "string":
            schema |= dice.some(5, minLength=(1, 2), maxLength=(1, 3), pattern=PATTERNS, format=("email", "date"))
        elif kind in ("integer", "number"):
            schema |= dice.some(minimum=(0, 2), exclusiveMaximum=(3, 6), multipleOf=(0.5, 2, 3))
        else:
            schema |= (self._object if kind == "object" else self._array)(dice, depth)
        schema |= dice.some(15 if depth else 60, enum=(["a", "b"], ["a", 1, None], [1, 2, 2.5], [[1], "a"]))
        if inside and depth > 1 and not dice.pick("recursive", range(12)):
            return {"$ref": "#"}
        keywords = dice.pick("logic", ["anyOf", "oneOf", "allOf", "not", "if then else", *[""] * 6 * (depth + 1)])
        for keyword in keywords.split() if depth < 3 else ():
            branches = [self.draw(dice / f"{keyword}{index}", depth + 1, around=kind) for index in range(2)]
            schema[keyword] = branches if keyword.endswith("Of") else branches[0]
        return schema

    def _inner(self, dice, depth, *keywords):
        chosen = [keyword for keyword in keywords if not dice.pick(f"{keyword}?", range(6))]
        return {
            it: dice.pick(f"{it}!", (1, 1, 0)) == 1 and self.draw(dice / it, depth + 1, inside=True) for it in chosen
        }

    def _object(self, dice, depth):
        names = [name for name in NAMES if dice.pick(f"{name}?", range(2))]
        return {
            "properties": {name: self.draw(dice / name, depth + 1, inside=True) for name in names},
            "required": [name for name in NAMES if not dice.pick(f"{name}!", range(5))],
            **self._inner(dice, depth, "additionalProperties", "unevaluatedProperties"),
            **dice.some(8, minProperties=(1, 2), maxProperties=(1, 2), dependentRequired=({"a": ["b"]}, {"b": ["c"]})),
            **dice.some(8, patternProperties=({"^[az]": {"type": "string"}}, {"z": {"minimum": 1}})),
        }

    def _array(self, dice, depth):
        return {
            **self._inner(dice / 1, depth, "items", "contains", "unevaluatedItems"),
            **self._inner(dice / 2, depth, "items"),
            **dice.some(5, minItems=(1, 2), maxItems=(1, 3), uniqueItems=(True,), maxContains=(1, 2)),
            **dice.some(5, prefixItems=([{"type": "string"}], [{"type": "number"}, {"maxLength": 1}])),
        }

    def load(self, spec):
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **spec}
        return contract_from("schema: event.json", {"event.json": json.dumps(schema)})

    def event(self, spec, random):
        spec = random.choice(self._applied([spec])) if spec and random.random() < 0.3 else spec
        if not spec or random.random() < 0.1:
            return _anything(random, 1)
        if "enum" in spec:
            return random.choice(spec["enum"])
        if "properties" in spec:
            names = [name for name in (*NAMES, "z") if name in spec["required"] or random.random() < 0.4]
            others = spec.get("additionalProperties")
            return {name: self.event(spec["properties"].get(name, others), random) for name in names}
        if "array" in spec.get("type", ""):
            return [self.event(spec.get("items"), random) for _ in range(random.randrange(4))]
        kind = spec.get("type")
        return random.choice(_VALUES[kind]) if isinstance(kind, str) else _anything(random)

    def _applied(self, schemas):
        found = [schema for schema in schemas if schema]
        for schema in found:
            found += [schema[keyword] for keyword in ("not", "if", "then", "else") if keyword in schema]
            found += [it for keyword in ("anyOf", "oneOf", "allOf") for it in schema.get(keyword, ())]
        return found

    def declared(self, spec, event):
        return self._declared([spec], event)

    def _declared(self, schemas, event):
        applied = self._applied(schemas)
        if isinstance(event, list):
            return [self._declared([it.get("items") for it in applied], item) for item in event]
        if not isinstance(event, dict):
            return event
        fields = [it["properties"] for it in applied if "properties" in it]
        named = {*(name for it in fields for name in it), *(name for it in applied for name in it.get("required", ()))}
        return {
            name: self._declared([it.get(name) for it in fields], held) for name, held in event.items() if name in named
        }


class _Binary:
    """Records are framed, and written by the format's own library."""

    frame = b"\0\0\0\0\1"

    def _contract(self, dice, kinds):
        """`kinds` is the contract's type for each field that can be given constraints."""
        fields = [
            {"name": name, "type": kind, **_constraints(dice / name, kind), **(dice / name).some(required=(True,))}
            for name, kind in kinds.items()
            if kind and not dice.pick(f"{name} declared", range(2))
        ]
        ruled = [rule for rule in _rules(dice / 1) + _rules(dice / 2) if ".l" not in rule["check"]][:1]
        keys = {"fields": fields, "rules": ruled, "framing": "confluent"}
        return keys | dice.some(additional_fields=("reject",))

    def acceptor(self, contract, writer):
        check = Checker(contract, ReadOptions(schemas={1: WriterSchema(writer.format, writer.schema)})).check
        return lambda data: check(data).valid

    def declared(self, spec, event):
        return event


class Avro(_Binary):
    def draw(self, dice):
        symbols = dice.pick("symbols", (["a"], ["a", "b"], ["b", "a", "ab"]))
        choice = {"type": "enum", "name": "Choice", "symbols": symbols, **dice.some(2, default=("a",))}
        inner = {"type": "record", "name": "Inner", "fields": [self._field(dice / "x", "x", ["int", "long"])]}
        options = {
            "n": ["int", "long"],
            "m": ["int", "long", "long"],
            "s": ["string", "string", choice],
            "a": ["int", "double", "string", "bytes", {"type": "array", "items": "int"}, inner],
            "b": ["int", "float", "double"],
        }
        names = [name for name in options if name in "nms" or dice.pick(f"{name}?", range(3))]
        fields = [self._field(dice / name, name, options[name]) for name in names]
        if "b" in names:
            fields[-1] |= dice.pick("renamed", ({}, {}, {"name": "c", "aliases": ["b"]}))
        types = {"int": "integer", "long": "integer", "double": "number", "float": "number", "string": "string"}
        kinds = {
            it["name"]: types.get(str(it["type"][-1] if type(it["type"]) is list else it["type"])) for it in fields
        }
        return {"type": "record", "name": "Event", "fields": fields}, self._contract(dice, kinds)

    def _field(self, dice, name, kinds):
        kind = dice.pick("type", kinds)
        default = dice.pick("default", (0, 3)) if kind in ("int", "long", "float", "double") else None
        ways = [{"type": kind}, {"type": ["null", kind], "default": None}, {"type": ["null", kind]}]
        return {
            "name": name,
            **dice.pick("way", [*ways, ways[0] if default is None else {**ways[0], "default": default}]),
        }

    def load(self, spec):
        return contract_from(f"schema: event.avsc\n{_yaml(spec[1])}", {"event.avsc": json.dumps(spec[0])})

    def event(self, spec, random):
        return self._value(spec[0], random)

    def _value(self, kind, random):
        match kind:
            case ["null", held]:
                return None if random.random() < 0.2 else self._value(held, random)
            case {"fields": fields}:
                return {field["name"]: self._value(field["type"], random) for field in fields}
            case {"items": items}:
                return [self._value(items, random) for _ in range(random.randrange(3))]
            case {"symbols": symbols}:
                return random.choice(symbols)
        whole = [number for number in NUMBERS if type(number) is int]
        pools = {"int": whole, "long": [*whole, 2**40], "string": TEXTS, "bytes": (b"a", b"\xff")}
        return random.choice(pools.get(kind, NUMBERS))

    def serialise(self, contract, spec, event):
        return self.frame + encode(spec[0], event)


class Protobuf(_Binary):
    def draw(self, dice):
        options = {"n": ["int32", "int64"], "m": ["int32", "uint32"], "s": ["string", "string", "Choice"]}
        options |= {"a": ["int32", "bool", "string", "sint32", "Inner"], "b": ["int32", "int64"]}
        fields = {
            dice.pick("renamed", "bbc") if name == "b" else name: (
                dice.pick(f"{name} label", ("", "optional", *(("repeated",) if name == "a" else ()))),
                dice.pick(f"{name} type", kinds),
                number,
            )
            for number, (name, kinds) in enumerate(options.items(), 1)
            if name in "nms" or dice.pick(f"{name}?", range(3))
        }
        symbols = dice.pick("symbols", (["ab"], ["ab", "ba"], ["ab", "abc"]))
        types = {"string": "string", "Choice": None, "Inner": None, "bool": None}
        kinds = {name: label != "repeated" and types.get(kind, "integer") for name, (label, kind, _) in fields.items()}
        return fields, symbols, self._contract(dice, kinds)

    def load(self, spec):
        fields = " ".join(f"{label} {kind} {name} = {number};" for name, (label, kind, number) in spec[0].items())
        symbols = " ".join(f"{symbol} = {number};" for number, symbol in enumerate(spec[1]))
        others = f"enum Choice {{ {symbols} }} message Inner {{ int32 x = 1; }}"
        text = f'syntax = "proto3"; message Event {{ {fields} }} {others}'
        return contract_from(f"schema: event.proto#Event\n{_yaml(spec[2])}", {"event.proto": text})

    def event(self, spec, random):
        whole = [number for number in NUMBERS if type(number) is int]
        pools = {"uint32": [*whole[1:], 2**31], "int64": [*whole, 2**40], "bool": (True, False), "string": TEXTS}
        pools |= {"Choice": spec[1], "Inner": ({}, {"x": 1})}
        event = {}
        for name, (label, kind, _) in spec[0].items():
            values = random.choices(pools.get(kind, whole), k=2)
            if random.random() < 0.85:
                event[name] = values if label == "repeated" else values[0]
        return event

    def serialise(self, contract, spec, event):
        return self.frame + b"\0" + ParseDict(event, official_class(contract.schema)()).SerializeToString()


DIALECTS = {"native": Native(), "json-schema": JsonSchemas(), "avro": Avro(), "protobuf": Protobuf()}


@dataclass(frozen=True)
class Drawn:
    spec: object
    contract: Contract


def pair(dialect, seed):
    """Two contracts that differ and that both load."""
    for attempt in range(1000):
        specs = [dialect.draw(Dice(f"{seed} {attempt}", changed)) for changed in (0, 0.01 + seed % 3 * 0.02)]
        try:
            if specs[0] != specs[1]:
                return [Drawn(spec, dialect.load(spec)) for spec in specs]
        except ContractError:
            continue
    raise AssertionError("no pair loads")
