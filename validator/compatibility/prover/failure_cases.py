"""Splits "the reader rejects the event" into one small question for each constraint on each field."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from validator.compatibility.prover.logic import formulas as f
from validator.compatibility.prover.logic import vocabulary as v
from validator.compatibility.prover.logic.formulas import FALSE, TRUE, Formula, holds
from validator.compatibility.prover.logic.solver import Solver
from validator.contract.shape import EACH, FieldPath


@dataclass(frozen=True)
class FailureCase:
    """One way to break one of the reader's constraints."""

    path: FieldPath
    # This is true of the events that break the constraint.
    events: Formula
    # The constraint is on which keys the object at `path` may have.
    of_keys: bool = False
    # This is true of the values at `path` that break the constraint and that the writer may allow. It is None if the
    # failure is a missing field.
    values: Formula | None = None


@dataclass(frozen=True)
class _Position:
    """A position in the event, during the walk over the reader's formula."""

    path: FieldPath
    # This turns a formula about the value here into one about the whole event.
    within: Callable[[Formula], Formula]
    # The recursive formulas on the way here. Each is entered only once.
    entered: frozenset[Formula] = frozenset()

    def step(self, name: str, wrap: Callable[[Formula], Formula]) -> "_Position":
        return _Position((*self.path, name), lambda value: self.within(wrap(value)), self.entered)


def failure_cases(writer: Formula, reader: Formula, solver: Solver) -> Iterator[FailureCase]:
    """Yields the ways to break `reader`, except those that the writer's constraints on the same field rule out."""
    return _cases(writer, reader, _Position((), lambda value: value), solver)


def _cases(known: Formula, required: Formula, position: _Position, solver: Solver) -> Iterator[FailureCase]:
    given = set(f.conjuncts(known))
    # Constraints on the value itself come after those on its parts, whose paths say more about what is wrong.
    own = []
    for part in f.conjuncts(required):
        if part in given or isinstance(part, f.Hint | f.Mention):
            continue
        if inner := _descend(known, part, position):
            if not solver.refutes(inner[0] & ~inner[1]):
                yield from _cases(*inner, solver)
        elif isinstance(part, f.Has):
            yield FailureCase((*position.path, part.name), position.within(~part))
        else:
            own.append(FailureCase(position.path, position.within(~part), isinstance(part, f.Members), known & ~part))
    yield from own


def _descend(known: Formula, required: Formula, position: _Position) -> tuple[Formula, Formula, _Position] | None:
    """Steps into a formula that only wraps another, such as the formula for one field of an object.

    Returns what is known at the inner position, what is required there, and the position.
    """
    match required:
        case f.Member(name, value):
            inside = position.step(name, lambda bad: v.OBJECT & f.Has(name) & f.Member(name, bad))
            return _known(known, required), value, inside
        case f.Members(keys, value) if value != FALSE:
            inside = position.step(EACH, lambda bad: ~f.Members(keys, ~bad))
            return _known(known, required), value, inside
        case f.Item(index, value):
            inside = position.step(EACH, lambda bad: ~f.Item(index, ~bad))
            return _known(known, required), value, inside
        case f.Items(value, start) if value != FALSE:
            inside = position.step(EACH, lambda bad: ~f.Items(~bad, start))
            return _known(known, required), value, inside
        case f.Deferred() if required not in position.entered:
            return known, required.target, _Position(position.path, position.within, position.entered | {required})
        case f.Some(options) if v.NULL in options:
            rest = f.any_of(option for option in options if option != v.NULL)
            inside = _Position(position.path, lambda bad: position.within(~v.NULL & bad), position.entered)
            return known & ~v.NULL, rest, inside
    return None


def _known(formula: Formula, part: f.Member | f.Members | f.Item | f.Items) -> Formula:
    """Returns what `formula` implies for the fields or items that `part` constrains."""
    match formula, part:
        case f.All() as whole, _:
            name = part.name if isinstance(part, f.Member) else None
            return f.all_of(_known(each, part) for each in whole.about(name))
        case f.Some(options), _:
            return f.any_of(_known(each, part) for each in options)
        case f.Deferred(target=target), _:
            return _known(target, part)
        case f.Is(kinds), _:
            return TRUE if part.kind in kinds else FALSE
        case f.Member(own, value), f.Member(name) if own == name:
            return value
        case f.Members(keys, value), f.Member(name) if holds(keys, name):
            return value
        case f.Members(keys, value), f.Members(wanted) if keys in (wanted, TRUE):
            return value
        case f.Items(value, start), f.Item(index) | f.Items(start=index) if start <= index:
            return value
    return TRUE
