"""A local search for events that pass or break rules which the solver cannot compute, such as `a + b < c`.

It changes one field at a time, and asks the real validator whether that brought the event closer.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import count
from typing import Any, Final

from validator.compatibility.prover.logic.answers import Found
from validator.compatibility.prover.logic.formulas import Formula, Kind, holds
from validator.compatibility.prover.logic.numbers import json_number
from validator.compatibility.prover.logic.solver import Solver
from validator.compatibility.prover.logic.vocabulary import NULL, at_least, one_of_values
from validator.compatibility.prover.oracle import as_json
from validator.compatibility.prover.translation.rules import TranslatedRule
from validator.compatibility.prover.translation.shapes import BOUNDS, compared, json_kind, present, shape_formula
from validator.contract.shape import EACH, NUMBERS, TIMES, FieldPath, FieldType, Shape
from validator.contract.timestamps import NANOS_PER_SECOND, Instant
from validator.validation.cel.interpreter import Program
from validator.validation.cel.projection import projector
from validator.validation.cel.rule_set import EVENT
from validator.validation.cel.syntax import Loop, Node, children
from validator.validation.cel.type_check import reads
from validator.validation.cel.values import Duration, midnight
from validator.validation.fields.field_types import exact

MAX_TRIES = 1500
# Each try counts as this many of the solver's steps, so that a limit on steps bounds this work too.
_STEPS_PER_TRY = 800
_MAX_GROWTH = 1000
ABSENT: Final = object()
_SHIFTS = (0, NANOS_PER_SECOND, 86_400 * NANOS_PER_SECOND)

# This returns how far an event is from the goal, with 0 for reached, and the rules that are in the way.
Distance = Callable[[Any], tuple[int, Sequence[TranslatedRule]]]
Steps = tuple[str | int, ...]


def repaired(start: Any, distance: Distance, shape: Shape, solver: Solver, tries: int = MAX_TRIES) -> Found | None:
    """Returns an event near `start` whose distance is 0, or None if it finds none.

    The closest event is tried first, and among equally close ones the one with the fewest changes.
    """
    far, rules = distance(start)
    if not far:
        return Found(start)
    order, repeats = count(), count()
    queue = [(far, 0, next(order), start, rules)]
    seen = {as_json(start)}
    while queue:
        _, changes, _, event, rules = heapq.heappop(queue)
        for changed in _neighbours(event, rules, shape, solver):
            # Repeats count against the limit too, because late in a search nearly every candidate is one.
            if (text := as_json(changed)) in seen:
                if next(repeats) > tries or not solver.afford(_STEPS_PER_TRY // 2):
                    return None
                continue
            seen.add(text)
            far, against = distance(changed)
            if not far or len(seen) > tries or not solver.afford(_STEPS_PER_TRY):
                return None if far else Found(changed)
            heapq.heappush(queue, (far, changes + 1, next(order), changed, against))
    return None


def _neighbours(event: Any, rules: Sequence[TranslatedRule], root: Shape, solver: Solver) -> Iterator[Any]:
    """Yields copies of the event, each with one change to a field that a rule reads."""
    # Only the first rule is worked on. Once it is fixed, the next rule is the first.
    for rule in rules[:1]:
        seen = list(_values(rule.tree, {EVENT: projector(rule.event, reads(rule.tree))(event)}))
        for path in rule.reads:
            for steps, reached, current in values_at(event, path):
                if steps and (shape := root.at(reached)) is not None:
                    for value in _replacements(current, shape, seen, solver):
                        yield with_value(event, steps, value)


def _values(node: Node, variables: dict[str, Any]) -> Iterator[Any]:
    """Yields the value of each subexpression of a rule. In a loop, only the first two items are evaluated."""
    yield Program(node).run(variables)[0]
    if not isinstance(node, Loop):
        for child in children(node):
            yield from _values(child, variables)
        return
    over = Program(node.over).run(variables)[0]
    for item in list(over)[:2] if isinstance(over, list | dict) and over else [None]:
        for child in children(node)[1:]:
            yield from _values(child, {**variables, node.variable: item})


def values_at(
    value: Any, path: FieldPath, steps: Steps = (), at: FieldPath = ()
) -> Iterator[tuple[Steps, FieldPath, Any]]:
    """Yields each value at `path`, and each list or missing parent on the way, with its steps and its path."""
    step = path[0] if path else None
    if step is None or step == EACH or not isinstance(value, dict):
        yield steps, at, value
    if step == EACH and isinstance(value, list | dict):
        for key in list(range(len(value)) if isinstance(value, list) else value)[-2:]:
            yield from values_at(value[key], path[1:], (*steps, key), (*at, EACH))
    elif step is not None and isinstance(value, dict):
        yield from values_at(value.get(step, ABSENT), path[1:], (*steps, step), (*at, step))


def with_value(container: Any, steps: Steps, value: Any) -> Any:
    """Returns a copy that has `value` at `steps`, or nothing there if `value` is ABSENT."""
    if not steps:
        return value
    copy = container.copy()
    is_there = isinstance(copy, list) or steps[0] in copy
    if len(steps) > 1:
        copy[steps[0]] = with_value(container[steps[0]], steps[1:], value)
    elif value is not ABSENT:
        copy[steps[0]] = value
    elif is_there:
        del copy[steps[0]]
    return copy


def _replacements(current: Any, shape: Shape, seen: list[Any], solver: Solver) -> Iterator[Any]:
    """Yields values to try for one field, most of them derived from the values `seen` while evaluating the rule."""
    valid = shape_formula(shape) & ~NULL

    def solved(formulas: Iterable[Formula]) -> Iterator[Any]:
        answers = (solver.ask(valid & formula) for formula in formulas)
        return (answer.value for answer in answers if isinstance(answer, Found))

    bounds = [bound for name in BOUNDS if (bound := getattr(shape.constraints, name)) is not None]
    if shape.type in NUMBERS and json_kind(shape) is Kind.NUMBER:
        numbers = (json_number(Fraction(each)) for each in _numbers([*seen, *bounds]))
        yield from (each for each in numbers if holds(valid, each))
    elif shape.type in NUMBERS:
        yield from solved(compared(shape, "==", each) for each in _numbers([*seen, *bounds]))
    elif shape.type in TIMES:
        yield from solved(compared(shape, "==", each) for each in _timestamps([*seen, *bounds]))
    elif shape.type is FieldType.ARRAY and isinstance(current, list):
        yield from _lists(current, shape, seen, solver)
    else:
        yield from solved(one_of_values([each]) for each in _scalars(seen))
    if shape.type in (FieldType.OBJECT, FieldType.MAP) and isinstance(current, dict):
        yield from solved(present((each,)) for each in seen if isinstance(each, str))
    yield from solved(
        [at_least(1, Kind.ARRAY) & at_least(1, Kind.OBJECT), ~one_of_values([] if current is ABSENT else [current])]
    )
    yield ABSENT


def _numbers(seen: list[Any]) -> list[Decimal]:
    known = [each for each in seen if type(each) in (int, float, Decimal) and abs(each) < 1e30 and math.isfinite(each)]
    numbers = dict.fromkeys(Fraction(exact(each)) for each in known)
    near = [each + shift for shift in (0, 1, -1) for each in numbers]
    far = [each * factor for factor in (2, Fraction(1, 2), -1) for each in numbers]
    return [Decimal(json_number(each)) for each in dict.fromkeys([*near, *far, *map(Fraction, (0, 1000, -1000))])]


def _timestamps(seen: list[Any]) -> list[Instant]:
    timestamps = [
        midnight(each) if isinstance(each, date) else each for each in seen if isinstance(each, Instant | date)
    ]
    spans = [0, *(each.nanos for each in seen if isinstance(each, Duration))]
    shifts = [sign * (span + shift) for span in spans for shift in _SHIFTS for sign in (1, -1)]
    return [Instant(nanos) for nanos in dict.fromkeys(each.nanos + shift for shift in shifts for each in timestamps)]


def _scalars(seen: list[Any]) -> Iterator[Any]:
    texts = list(dict.fromkeys(each for each in seen if isinstance(each, str)))
    yield from texts
    yield from (changed for each in texts for changed in (f"{each}x", f"x{each}", each.upper(), f" {each}"))
    yield from ("x" * size for size in _sizes(seen))
    yield from (True, False, *_numbers(seen))


def _sizes(seen: list[Any]) -> Iterable[int]:
    return dict.fromkeys(
        each + more for each in seen if type(each) is int and 0 <= each < _MAX_GROWTH for more in (0, 1)
    )


def _lists(current: list[Any], shape: Shape, seen: list[Any], solver: Solver) -> Iterator[list[Any]]:
    element = shape.element or Shape(FieldType.ANY)
    for item in (*current[-1:], *_replacements(current[-1] if current else ABSENT, element, seen, solver)):
        if item is not ABSENT:
            yield [*current, item]
    if current:
        yield from ((current * size)[:size] for size in _sizes(seen))
