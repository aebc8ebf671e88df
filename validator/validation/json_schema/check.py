"""Finds every way in which an event breaks its JSON Schema.

The engine can list errors too, but it builds them all before it gives the first, each with a copy of its value:
a million bad items cost it more than a gigabyte. So it is only ever asked yes or no, about ever smaller parts.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from validator.contract.json_schema import JsonSchema, Subschema
from validator.errors import counted
from validator.formats.codec import ReadOptions
from validator.validation.budget import current_budget
from validator.validation.collector import LinkedPath, ViolationCollector
from validator.validation.json_schema import applicators
from validator.validation.json_schema.applicators import Branch, branch_of, closest, shared_tags
from validator.validation.json_schema.assertions import Assertion, assertions_of, type_message, values_message
from validator.validation.json_schema.engine import Engine, Test
from validator.validation.patterns import TOO_COSTLY
from validator.verdict import Code

# After this many steps for one event, a bad value counts as one violation and is not searched further.
MAX_STEPS = 20_000

_MISSING = "expected a value for this required field, found none"


class _Visit(NamedTuple):
    """A value that is known to fail a subschema."""

    schema: Subschema
    value: Any
    location: LinkedPath


class _Failure(NamedTuple):
    code: Code
    location: LinkedPath
    message: str


_Steps = Iterator[_Visit | _Failure]


class SchemaCheck:
    """Checks one JSON Schema. `passes` decides, unless a pattern `backtracks`, and `report` finds the violations."""

    def __init__(self, schema: JsonSchema, options: ReadOptions) -> None:
        self._engine = Engine(schema, options)
        self._assertions: dict[int, list[tuple[Test, Assertion]]] = {}
        self._branches: dict[int, list[Branch]] = {}
        self.schema, self.test_for = schema, self._engine.test
        self.passes = self._engine.test(schema.linked)
        self.backtracks = self._engine.backtracks

    def report(self, event: Any, collector: ViolationCollector) -> None:
        budget = current_budget()
        passes = self.passes(event)
        # A match that ran out of steps counts as no match. Under `not` or `if`, that could let a bad event pass.
        if self.backtracks and any(answer is None for answer, _ in budget.matches.values()):
            collector.add(Code.PATTERN, None, f"expected text that fits the schema's patterns, found {TOO_COSTLY}")
        elif not passes:
            self._report_failures(event, collector)

    def _report_failures(self, event: Any, collector: ViolationCollector) -> None:
        # This uses no recursion, since an event with references at each level can nest deeper than Python allows.
        stack = [self._steps(self._engine.schema.linked, event, None)]
        seen: set[object] = set()
        while stack:
            for step in stack[-1]:
                if len(seen) >= MAX_STEPS and collector.has_errors:
                    collector.count()
                    continue
                key = step if isinstance(step, _Failure) else (id(step.schema), step.location)
                if key in seen:
                    continue
                seen.add(key)
                if isinstance(step, _Visit):
                    stack.append(self._steps(*step))
                    break
                collector.add(*step)
            else:
                stack.pop()
        # The event is invalid even if no reason was found for the engine's result.
        if not any(isinstance(key, _Failure) for key in seen):
            collector.add(Code.SCHEMA, None, "expected an event that fits the schema, found another")

    def _failing(self, schemas: Iterable[Subschema], value: Any, location: LinkedPath) -> _Steps:
        return (_Visit(schema, value, location) for schema in schemas if not self._engine.test(schema)(value))

    def _steps(self, schema: Subschema, value: Any, location: LinkedPath) -> _Steps:
        if isinstance(schema, bool):
            yield _Failure(Code.SCHEMA, location, "expected no value here, found one")
            return
        if id(schema) not in self._assertions:
            self._assertions[id(schema)] = [(self._engine.compile(it.schema), it) for it in assertions_of(schema)]
        for holds, assertion in self._assertions[id(schema)]:
            if not holds(value):
                yield _Failure(assertion.code, location, assertion.message(value))
                if assertion.code is Code.TYPE:
                    return
        if type(value) is dict:
            yield from self._field_steps(schema, value, location)
        elif type(value) is list:
            yield from self._item_steps(schema, value, location)
        yield from self._failing(applicators.in_place(self._engine, schema, value), value, location)
        if "not" in schema and self._engine.test(schema["not"])(value):
            yield _Failure(
                Code.SCHEMA, location, "expected a value that the schema's 'not' allows, found one that it forbids"
            )
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                yield from self._union_steps(keyword, schema[keyword], value, location)

    def _field_steps(self, schema: dict[str, Any], fields: dict[str, Any], location: LinkedPath) -> _Steps:
        for name in schema.get("required", ()):
            if name not in fields:
                yield _Failure(Code.REQUIRED, (location, name), _MISSING)
        for present, needed in schema.get("dependentRequired", {}).items():
            message = f"expected a value for this field, which '{present}' requires, found none"
            if present in fields:
                yield from (_Failure(Code.REQUIRED, (location, name), message) for name in needed if name not in fields)
        for name, subschema in applicators.of_object(self._engine, schema, fields):
            if subschema is False:
                message = "expected only the fields that the schema allows, found another"
                yield _Failure(Code.UNKNOWN_FIELD, (location, name), message)
            elif not self._engine.test(subschema)(fields[name]):
                yield _Visit(subschema, fields[name], (location, name))
        if "propertyNames" in schema:
            allows = self._engine.test(schema["propertyNames"])
            message = "expected a key that the schema's 'propertyNames' allows, found another"
            yield from (_Failure(Code.SCHEMA, (location, name), message) for name in fields if not allows(name))

    def _item_steps(self, schema: dict[str, Any], items: list[Any], location: LinkedPath) -> _Steps:
        for subschema, indexes in applicators.of_array(self._engine, schema, items):
            passes = self._engine.test(subschema)
            yield from (
                _Visit(subschema, items[index], (location, index)) for index in indexes if not passes(items[index])
            )
        if "contains" in schema:
            found = sum(map(self._engine.test(schema["contains"]), items))
            if found < (least := schema.get("minContains", 1)):
                message = f"expected at least {counted(least, 'item')} to fit the schema's 'contains', found fewer"
                yield _Failure(Code.SCHEMA, location, message)
            elif found > (most := schema.get("maxContains", found)):
                message = f"expected at most {counted(most, 'item')} to fit the schema's 'contains', found more"
                yield _Failure(Code.SCHEMA, location, message)

    def _union_steps(self, keyword: str, schemas: list[Subschema], value: Any, location: LinkedPath) -> _Steps:
        fitting = sum(self._engine.test(schema)(value) for schema in schemas)
        expected = f"expected a value that fits one of the {len(schemas)} branches of '{keyword}'"
        if fitting > 1 and keyword == "oneOf":
            yield _Failure(Code.SCHEMA, location, f"{expected}, found one that fits {fitting}")
        elif not fitting:
            if id(schemas) not in self._branches:
                self._branches[id(schemas)] = [branch_of(schema, self._engine) for schema in schemas]
            step = _likeliest(self._branches[id(schemas)], value, location)
            yield step or _Failure(Code.SCHEMA, location, f"{expected}, found one that fits none")


def _likeliest(branches: list[Branch], value: Any, location: LinkedPath) -> _Visit | _Failure | None:
    """Returns the one branch that the value was meant for, or else the one failure that rules out all branches."""
    types = list(dict.fromkeys(name for branch in branches for name in branch.types))
    branches = [branch for branch in branches if branch.has_type(value)]
    if not branches:
        return _Failure(Code.TYPE, location, type_message(types, value)) if types else None
    if len(branches) > 1 and all(branch.values for branch in branches):
        return _Failure(
            Code.ALLOWED_VALUES, location, values_message([it for one in branches for it in one.values or ()])
        )
    if type(value) is dict:
        for tag in shared_tags(branches):
            if tag not in value and all(tag in branch.required for branch in branches):
                return _Failure(Code.REQUIRED, (location, tag), _MISSING)
            if not (remaining := [branch for branch in branches if not branch.refuses_tag(tag, value)]):
                listed = {repr(it): it for branch in branches for it in branch.tags[tag][0]}
                return _Failure(Code.ALLOWED_VALUES, (location, tag), values_message(list(listed.values())))
            branches = remaining
        branches = closest(branches, value)
    return _Visit(branches[0].schema, value, location) if len(branches) == 1 else None
