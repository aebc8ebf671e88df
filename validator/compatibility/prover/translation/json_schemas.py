"""Translates a JSON Schema, whose references are already linked, into a formula."""

from collections.abc import Callable, Iterator
from functools import partial
from hashlib import blake2b
from itertools import combinations
from typing import Any

from validator.compatibility.prover.logic import formulas as f
from validator.compatibility.prover.logic import vocabulary as v
from validator.compatibility.prover.logic.formulas import FALSE, TRUE, Formula, Kind, all_of, any_of
from validator.compatibility.prover.translation import texts
from validator.contract.json_schema import PLAIN_INTEGER, JsonSchema, Subschema
from validator.validation.fields.field_types import exact

# Each branch that may or may not apply doubles the formula for an `unevaluated` keyword.
MAX_UNEVALUATED_BRANCHES = 6

_MAX_INLINED = 40

_Schema = dict[str, Any]
_BOUNDS: dict[str, Callable[[v.Number], Formula]] = {
    "minimum": v.at_least,
    "maximum": v.at_most,
    "exclusiveMinimum": v.above,
    "exclusiveMaximum": v.below,
    "multipleOf": v.multiple_of,
}
_SIZES = {Kind.STRING: "Length", Kind.ARRAY: "Items", Kind.OBJECT: "Properties"}
_PLAIN_INTEGER = f.Opaque(
    Kind.NUMBER, "an integer of draft 4", lambda number: type(number) is int, f.Places(Kind.NUMBER, 0)
)


def schema_formula(schema: JsonSchema) -> Formula:
    return _Translator(schema).formula(schema.linked)


class _Translator:
    def __init__(self, document: JsonSchema) -> None:
        self._document = document
        self._name = blake2b(repr(_in_order(document.linked)).encode(), digest_size=16).hexdigest()
        self._formulas: dict[int, Formula] = {}
        self._open: set[int] = set()

    def formula(self, schema: Subschema) -> Formula:
        if isinstance(schema, bool):
            return TRUE if schema else FALSE
        if id(schema) not in self._formulas:
            self._open.add(id(schema))
            groups = (_of_any_value, _of_scalars, self._of_objects, self._of_arrays, self._in_place)
            self._formulas[id(schema)] = all_of(part for group in groups for part in group(schema))
            self._open.discard(id(schema))
        return self._formulas[id(schema)]

    def _referenced(self, reference: str) -> Formula:
        target = self._document.resolve(reference)
        if id(target) in self._open or len(self._open) > _MAX_INLINED:
            return f.Deferred(f"{self._name}{reference}", partial(self.formula, target))
        return self.formula(target)

    def _in_place(self, schema: _Schema) -> Iterator[Formula]:
        if "$ref" in schema:
            yield self._referenced(schema["$ref"])
        yield from map(self.formula, schema.get("allOf", ()))
        if "anyOf" in schema:
            options = tuple(map(self.formula, schema["anyOf"]))
            yield f.Mention(options) if any_of(options) == TRUE else any_of(options)
        if "oneOf" in schema:
            options = tuple(map(self.formula, schema["oneOf"]))
            yield any_of(
                all_of((option, *(~other for other in options[:index] + options[index + 1 :])))
                for index, option in enumerate(options)
            )
        if "not" in schema:
            yield ~self.formula(schema["not"])
        if "if" in schema:
            condition, then, otherwise = (self.formula(schema.get(name, True)) for name in ("if", "then", "else"))
            constraint = (~condition | then) & (condition | otherwise)
            yield (
                constraint & f.Mention((condition, then, otherwise))
                if {condition, constraint} & {TRUE, FALSE}
                else constraint
            )
        for name, dependent in schema.get("dependentSchemas", {}).items():
            yield _given(name, self.formula(dependent))

    def _of_objects(self, schema: _Schema) -> Iterator[Formula]:
        properties, required = schema.get("properties", {}), dict.fromkeys(schema.get("required", ()))
        for name in {**properties, **required}:
            yield f.Has(name) if name in required else TRUE
            yield f.Member(name, self.formula(properties[name])) if name in properties else TRUE
        for pattern, value in schema.get("patternProperties", {}).items():
            yield f.Members(texts.matching(pattern), self.formula(value))
        if (others := self.formula(schema.get("additionalProperties", True))) != TRUE:
            yield f.Members(~_named_keys(schema), others)
        if "propertyNames" in schema:
            yield v.only_keys(self.formula(schema["propertyNames"]))
        for name, companions in schema.get("dependentRequired", {}).items():
            yield _given(name, all_of(map(f.Has, companions)))
        if "unevaluatedProperties" in schema:
            yield self._unevaluated(schema, Kind.OBJECT)

    def _of_arrays(self, schema: _Schema) -> Iterator[Formula]:
        first = schema.get("prefixItems", ())
        yield from (f.Item(index, self.formula(value)) for index, value in enumerate(first))
        if "items" in schema:
            yield f.Items(self.formula(schema["items"]), len(first))
        if "contains" in schema:
            wanted = self.formula(schema["contains"])
            yield v.contains(wanted, int(schema.get("minContains", 1)))
            if "maxContains" in schema:
                yield v.unless(v.contains(wanted, int(schema["maxContains"]) + 1), Kind.ARRAY)
        if schema.get("uniqueItems"):
            yield f.Unique()
        if "unevaluatedItems" in schema:
            yield self._unevaluated(schema, Kind.ARRAY)

    def _unevaluated(self, schema: _Schema, kind: Kind) -> Formula:
        """Translates `unevaluatedProperties` or `unevaluatedItems`.

        For each set of branches it says: if no other branch applies, what these leave unevaluated satisfies the
        keyword.
        """
        keyword = f"unevaluated{_SIZES[kind]}"
        value = self.formula(schema[keyword])
        if value == TRUE:
            return TRUE
        own = {name: held for name, held in schema.items() if name != keyword}
        branches: dict[Formula, list[_Schema]] = {}
        for condition, applied in self._applied(own, TRUE):
            if applied.keys() & _EVALUATING[kind]:
                branches.setdefault(condition, []).append(applied)
        always = branches.pop(TRUE, [])
        if len(branches) > MAX_UNEVALUATED_BRANCHES:
            return f.Opaque(kind, f"{keyword} of {self._name}{_in_order(schema)}")
        left = self._keys_left if kind is Kind.OBJECT else self._items_left
        return all_of(
            any_of(condition for condition in branches if condition not in chosen)
            | left([*always, *(each for condition in chosen for each in branches[condition])], value)
            for size in range(len(branches) + 1)
            for chosen in combinations(branches, size)
        )

    def _applied(self, schema: Subschema, condition: Formula) -> Iterator[tuple[Formula, _Schema]]:
        """Yields each subschema that can evaluate parts of this schema's value, with the condition on which it does."""
        if isinstance(schema, bool):
            return
        yield condition, schema
        inner = [(TRUE, each) for each in schema.get("allOf", ())]
        inner += [(TRUE, self._document.resolve(schema["$ref"]))] if "$ref" in schema else []
        inner += [(self.formula(each), each) for each in (*schema.get("anyOf", ()), *schema.get("oneOf", ()))]
        inner += [(v.OBJECT & f.Has(name), each) for name, each in schema.get("dependentSchemas", {}).items()]
        if "if" in schema:
            met = self.formula(schema["if"])
            inner += [(met, schema["if"]), (met, schema.get("then", True)), (~met, schema.get("else", True))]
        for more, each in inner:
            yield from self._applied(each, condition & more)

    def _keys_left(self, applied: list[_Schema], value: Formula) -> Formula:
        if any("additionalProperties" in each or "unevaluatedProperties" in each for each in applied):
            return TRUE
        return f.Members(~any_of(map(_named_keys, applied)), value)

    def _items_left(self, applied: list[_Schema], value: Formula) -> Formula:
        if any("items" in each or "unevaluatedItems" in each for each in applied):
            return TRUE
        contained = any_of(self.formula(each["contains"]) for each in applied if "contains" in each)
        return f.Items(contained | value, max((len(each.get("prefixItems", ())) for each in applied), default=0))


_EVALUATING = {
    Kind.OBJECT: {"properties", "patternProperties", "additionalProperties", "unevaluatedProperties"},
    Kind.ARRAY: {"prefixItems", "items", "contains", "unevaluatedItems"},
}


def _of_any_value(schema: _Schema) -> Iterator[Formula]:
    if "type" in schema:
        names = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
        yield f.Is(tuple({Kind.NUMBER if name == "integer" else Kind(name): None for name in names}))
        yield v.WHOLE if "integer" in names and "number" not in names else TRUE
    if "enum" in schema:
        yield v.one_of_values(schema["enum"])
    if "const" in schema:
        yield v.one_of_values([schema["const"]])
    for kind, word in _SIZES.items():
        least, most = schema.get(f"min{word}", 0), schema.get(f"max{word}")
        yield v.sized(kind, int(least), None if most is None else int(most))


def _of_scalars(schema: _Schema) -> Iterator[Formula]:
    yield from (constraint(exact(schema[keyword])) for keyword, constraint in _BOUNDS.items() if keyword in schema)
    if schema.get(PLAIN_INTEGER):
        yield _PLAIN_INTEGER
    if "format" in schema:
        yield texts.formatted(schema["format"])
    if "pattern" in schema:
        yield texts.matching(schema["pattern"])
    yield texts.content(encoded="contentEncoding" in schema, holding_json="contentMediaType" in schema)


def _given(name: str, constraint: Formula) -> Formula:
    return f.Mention((f.Has(name),)) if constraint == TRUE else v.unless(f.Has(name), Kind.OBJECT) | constraint


def _named_keys(schema: _Schema) -> Formula:
    patterns = map(texts.matching, schema.get("patternProperties", ()))
    return any_of((v.one_of_values(schema.get("properties", ())), *patterns))


def _in_order(value: object) -> object:
    if isinstance(value, dict):
        return {name: _in_order(held) for name, held in sorted(value.items())}
    return list(map(_in_order, value)) if isinstance(value, list) else value
