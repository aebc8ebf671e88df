"""Splits "the reader rejects the event" into one small question for each demand on each field."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from validator.compatibility.prover.logic import formulas as f
from validator.compatibility.prover.logic import vocabulary as v
from validator.compatibility.prover.logic.answers import Unsat
from validator.compatibility.prover.logic.evaluation import holds
from validator.compatibility.prover.logic.formulas import FALSE, TRUE, Formula, Kind
from validator.compatibility.prover.logic.solver import Solver
from validator.contract.shape import EACH, FieldPath


@dataclass(frozen=True)
class FailureCase:
    path: FieldPath
    # True of the events that break the demand.
    events: Formula
    # The demand is on which keys the object at `path` may have.
    of_keys: bool = False
    # True of the values at `path` that break the demand and that the writer may allow there. None for a missing field.
    values: Formula | None = None


@dataclass(frozen=True)
class _Place:
    path: FieldPath
    # Turns a formula of the value here into one of the event.
    within: Callable[[Formula], Formula]
    # The recursive parts on the way here. Each is entered once.
    entered: frozenset[Formula] = frozenset()

    def step(self, name: str, wrap: Callable[[Formula], Formula]) -> "_Place":
        return _Place((*self.path, name), lambda value: self.within(wrap(value)), self.entered)


def failure_cases(writer: Formula, reader: Formula, solver: Solver) -> Iterator[FailureCase]:
    """Leaves out those that the writer's demands on the same field rule out."""
    return _cases(writer, reader, _Place((), lambda value: value), solver)


def _cases(known: Formula, demand: Formula, place: _Place, solver: Solver) -> Iterator[FailureCase]:
    given = set(f.conjuncts(known))
    # Demands on the value itself come after those on its parts, whose names say more about what is wrong.
    own = []
    for part in f.conjuncts(demand):
        if part in given or isinstance(part, f.Hint | f.Mention):
            continue
        if inner := _inner(known, part, place):
            if not isinstance(solver.ask(inner[0] & ~inner[1]), Unsat):
                yield from _cases(*inner, solver)
        elif isinstance(part, f.Has):
            yield FailureCase((*place.path, part.name), place.within(~part))
        else:
            own.append(FailureCase(place.path, place.within(~part), isinstance(part, f.Members), known & ~part))
    yield from own


def _inner(known: Formula, demand: Formula, place: _Place) -> tuple[Formula, Formula, _Place] | None:
    """If the demand only passes another on: what is known where that one applies, the demand, and its place."""
    match demand:
        case f.Member(_, name, value):
            inside = place.step(name, lambda bad: v.OBJECT & v.has(name) & v.member(name, bad))
            return _known(known, Kind.OBJECT, partial(_of_member, name), name), value, inside
        case f.Members(_, keys, value) if value != FALSE:
            inside = place.step(EACH, lambda bad: ~v.members(keys, ~bad))
            return _known(known, Kind.OBJECT, partial(_of_members, keys)), value, inside
        case f.Item(_, index, value):
            inside = place.step(EACH, lambda bad: ~v.item(index, ~bad))
            return _known(known, Kind.ARRAY, partial(_of_items, index)), value, inside
        case f.Items(_, start, value) if value != FALSE:
            inside = place.step(EACH, lambda bad: ~v.items(~bad, start))
            return _known(known, Kind.ARRAY, partial(_of_items, start)), value, inside
        case f.Deferred() if demand not in place.entered:
            return known, demand.target, _Place(place.path, place.within, place.entered | {demand})
        case f.Some(options) if v.NULL in options:
            rest = f.any_of(option for option in options if option != v.NULL)
            inside = _Place(place.path, lambda bad: place.within(~v.NULL & bad), place.entered)
            return known & ~v.NULL, rest, inside
    return None


def _of_member(name: str, atom: Formula) -> Formula:
    match atom:
        case f.Member() if atom.name == name:
            return atom.value
        case f.Members() if holds(atom.keys, name):
            return atom.value
    return TRUE


def _of_members(keys: Formula, atom: Formula) -> Formula:
    return atom.value if isinstance(atom, f.Members) and atom.keys in (keys, TRUE) else TRUE


def _of_items(index: int, atom: Formula) -> Formula:
    return atom.value if isinstance(atom, f.Items) and atom.start <= index else TRUE


def _known(formula: Formula, kind: Kind, of_part: Callable[[Formula], Formula], name: str | None = None) -> Formula:
    """Something that is true of a part of every value of this kind that satisfies the formula.

    `name` is the part's key, if it is a field of an object.
    """
    match formula:
        case f.All():
            return f.all_of(_known(part, kind, of_part, name) for part in formula.about(name))
        case f.Some(parts):
            return f.any_of(_known(part, kind, of_part, name) for part in parts)
        case f.Deferred():
            return _known(formula.target, kind, of_part, name)
        case f.Is(kinds):
            return TRUE if kind in kinds else FALSE
    return of_part(formula)
