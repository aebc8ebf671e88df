"""Finds every way in which an event breaks its JSON Schema.

The engine can list errors too, but it builds them all before it gives the first, each with a copy of its value:
a million bad items cost it more than a gigabyte. So it is only ever asked yes or no, about ever smaller parts.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from validator.contract.json_schema import JsonSchema, Subschema
from validator.formats.codec import ReadOptions
from validator.validation.budget import current_budget
from validator.validation.collector import LinkedPath, ViolationCollector
from validator.validation.fields.constraints import counted
from validator.validation.json_schema.applicators import Branch, Members, branch_of, closest, shared_tags
from validator.validation.json_schema.assertions import Assertion, assertions_of, type_message, values_message
from validator.validation.json_schema.engine import Engine, Test
from validator.validation.patterns import TOO_COSTLY
from validator.verdict import Code

# Past this many steps for one event, a bad value counts as one violation and is not looked into.
MAX_STEPS = 20_000

_MISSING = "expected a value for this required field, found none"


class _Visit(NamedTuple):
    """A value that is known to fail a subschema."""

    schema: Subschema
    value: Any
    trail: LinkedPath


class _Fault(NamedTuple):
    code: Code
    trail: LinkedPath
    message: str


_Steps = Iterator[_Visit | _Fault]


class SchemaCheck:
    """Unless a pattern `backtracks`, `passes` has the last word, and `report` is needed only where it says no."""

    def __init__(self, schema: JsonSchema, options: ReadOptions) -> None:
        self._schema = schema
        self._engine = Engine(schema, options)
        self._members = Members(schema, self._engine)
        self._assertions: dict[int, list[tuple[Test, Assertion]]] = {}
        self._branches: dict[int, list[Branch]] = {}
        self.passes = self._engine.test(schema.linked)
        self.backtracks = self._engine.backtracks

    def report(self, event: Any, tally: ViolationCollector) -> None:
        budget = current_budget()
        passes = self.passes(event)
        # A match that was given up counts as no match. Under `not` or `if`, that could let a bad event pass.
        if self.backtracks and any(answer is None for answer, _ in budget.matches.values()):
            tally.add(Code.PATTERN, None, f"expected text that fits the schema's patterns, found {TOO_COSTLY}")
        elif not passes:
            self._report_faults(event, tally)

    def _report_faults(self, event: Any, tally: ViolationCollector) -> None:
        # A stack of its own, since an event and the references at each of its levels nest deeper than Python allows.
        stack = [self._steps(self._schema.linked, event, None)]
        seen: set[object] = set()
        while stack:
            for step in stack[-1]:
                if len(seen) >= MAX_STEPS and tally.has_errors:
                    tally.count()
                    continue
                key = step if isinstance(step, _Fault) else (id(step.schema), step.trail)
                if key in seen:
                    continue
                seen.add(key)
                if isinstance(step, _Visit):
                    stack.append(self._steps(*step))
                    break
                tally.add(*step)
            else:
                stack.pop()
        # The engine's no stands even if no reason was found for it.
        if not any(isinstance(key, _Fault) for key in seen):
            tally.add(Code.SCHEMA, None, "expected an event that fits the schema, found another")

    def _failing(self, schemas: Iterable[Subschema], value: Any, trail: LinkedPath) -> _Steps:
        return (_Visit(schema, value, trail) for schema in schemas if not self._engine.test(schema)(value))

    def _steps(self, schema: Subschema, value: Any, trail: LinkedPath) -> _Steps:
        if isinstance(schema, bool):
            yield _Fault(Code.SCHEMA, trail, "expected no value here, found one")
            return
        if id(schema) not in self._assertions:
            self._assertions[id(schema)] = [(self._engine.compile(it.schema), it) for it in assertions_of(schema)]
        for holds, assertion in self._assertions[id(schema)]:
            if not holds(value):
                yield _Fault(assertion.code, trail, assertion.message(value))
                if assertion.code is Code.TYPE:
                    return
        if type(value) is dict:
            yield from self._field_steps(schema, value, trail)
        elif type(value) is list:
            yield from self._item_steps(schema, value, trail)
        yield from self._failing(self._members.implied(schema, value), value, trail)
        if "not" in schema and self._engine.test(schema["not"])(value):
            yield _Fault(
                Code.SCHEMA, trail, "expected a value that the schema's 'not' allows, found one that it forbids"
            )
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                yield from self._union_steps(keyword, schema[keyword], value, trail)

    def _field_steps(self, schema: dict[str, Any], fields: dict[str, Any], trail: LinkedPath) -> _Steps:
        for name in schema.get("required", ()):
            if name not in fields:
                yield _Fault(Code.REQUIRED, (trail, name), _MISSING)
        for present, needed in schema.get("dependentRequired", {}).items():
            message = f"expected a value for this field, which '{present}' requires, found none"
            if present in fields:
                yield from (_Fault(Code.REQUIRED, (trail, name), message) for name in needed if name not in fields)
        for name, held in self._members.of_object(schema, fields):
            if held is False:
                message = "expected only the fields that the schema allows, found another"
                yield _Fault(Code.UNKNOWN_FIELD, (trail, name), message)
            elif not self._engine.test(held)(fields[name]):
                yield _Visit(held, fields[name], (trail, name))
        if "propertyNames" in schema:
            allows = self._engine.test(schema["propertyNames"])
            message = "expected a key that the schema's 'propertyNames' allows, found another"
            yield from (_Fault(Code.SCHEMA, (trail, name), message) for name in fields if not allows(name))

    def _item_steps(self, schema: dict[str, Any], items: list[Any], trail: LinkedPath) -> _Steps:
        for held, indexes in self._members.of_array(schema, items):
            passes = self._engine.test(held)
            yield from (_Visit(held, items[index], (trail, index)) for index in indexes if not passes(items[index]))
        if "contains" in schema:
            found = sum(map(self._engine.test(schema["contains"]), items))
            least, most = schema.get("minContains", 1), schema.get("maxContains", found)
            if not least <= found <= most:
                expected, other = (
                    (f"least {counted(least, 'item')}", "fewer")
                    if found < least
                    else (f"most {counted(most, 'item')}", "more")
                )
                yield _Fault(
                    Code.SCHEMA, trail, f"expected at {expected} to fit the schema's 'contains', found {other}"
                )

    def _union_steps(self, keyword: str, schemas: list[Subschema], value: Any, trail: LinkedPath) -> _Steps:
        fitting = sum(self._engine.test(schema)(value) for schema in schemas)
        expected = f"expected a value that fits one of the {len(schemas)} branches of '{keyword}'"
        if fitting > 1 and keyword == "oneOf":
            yield _Fault(Code.SCHEMA, trail, f"{expected}, found one that fits {fitting}")
        elif not fitting:
            if id(schemas) not in self._branches:
                self._branches[id(schemas)] = [branch_of(schema, self._schema, self._engine) for schema in schemas]
            step = _likeliest(self._branches[id(schemas)], value, trail)
            yield step or _Fault(Code.SCHEMA, trail, f"{expected}, found one that fits none")


def _likeliest(branches: list[Branch], value: Any, trail: LinkedPath) -> _Visit | _Fault | None:
    """The one branch that the value was meant for, or else the one fault that rules out them all."""
    types = list(dict.fromkeys(name for branch in branches for name in branch.types))
    branches = [branch for branch in branches if branch.has_type(value)]
    if not branches:
        return _Fault(Code.TYPE, trail, type_message(types, value)) if types else None
    if len(branches) > 1 and all(branch.values for branch in branches):
        return _Fault(Code.ALLOWED_VALUES, trail, values_message([it for one in branches for it in one.values or ()]))
    if type(value) is dict:
        for tag in shared_tags(branches):
            if tag not in value and all(tag in branch.required for branch in branches):
                return _Fault(Code.REQUIRED, (trail, tag), _MISSING)
            if not (remaining := [branch for branch in branches if not branch.refuses_tag(tag, value)]):
                listed = {repr(it): it for branch in branches for it in branch.tags[tag][0]}
                return _Fault(Code.ALLOWED_VALUES, (trail, tag), values_message(list(listed.values())))
            branches = remaining
        branches = closest(branches, value)
    return _Visit(branches[0].schema, value, trail) if len(branches) == 1 else None
