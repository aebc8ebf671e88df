"""Evaluates a formula on a given value."""

from collections.abc import Hashable, Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from validator.compatibility.prover.logic import formulas as f
from validator.validation.patterns import matcher


def holds(formula: f.Formula, value: Any) -> bool | None:
    """Whether the formula is true of the value. None means that only the oracle can tell."""
    match formula:
        case f.Atom(kind):
            return kind is not f.kind_of(value) or _atom_holds(formula, value)
        case f.All(parts):
            return _every(holds(part, value) for part in parts)
        case f.Some(parts):
            return _opposite(_every(_opposite(holds(part, value)) for part in parts))
        case f.Not(atom):
            return _opposite(holds(atom, value))
        case f.Is(kinds):
            return f.kind_of(value) in kinds
        case f.Deferred():
            return holds(formula.target, value)
    return True


def decimal_places(number: int | Decimal) -> int:
    return 0 if isinstance(number, int) else max(0, -int(number.as_tuple().exponent))


def _opposite(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def _every(truths: Iterable[bool | None]) -> bool | None:
    result: bool | None = True
    for truth in truths:
        if truth is False:
            return False
        result = result and truth
    return result


def _atom_holds(atom: f.Atom, value: Any) -> bool | None:
    match atom:
        case f.Among():
            return value in atom.members
        case f.AtLeast(kind, bound, exclusive):
            measure = Fraction(value) if kind is f.Kind.NUMBER else len(value)
            return measure > bound if exclusive else measure >= bound
        case f.MultipleOf(_, step):
            return Fraction(value) % step == 0
        case f.Places(_, most):
            return decimal_places(value) <= most
        case f.Matches(_, pattern):
            return matcher(pattern)(value)
        case f.Opaque(_, _, test):
            return None if test is None else test(value)
        case f.Reads(_, reading, number):
            if reading.read is None:
                return None
            return not holds(reading.readable, value) or holds(number, reading.read(value))
    return _container_holds(atom, value)


def _container_holds(atom: f.Atom, value: Any) -> bool | None:
    match atom:
        case f.Has(_, name):
            return name in value
        case f.Member(_, name, inner):
            return name not in value or holds(inner, value[name])
        case f.Members(_, keys, inner):
            return _every(holds(inner, element) for name, element in value.items() if holds(keys, name))
        case f.Item(_, index, inner):
            return index >= len(value) or holds(inner, value[index])
        case f.Items(_, start, inner):
            return _every(holds(inner, element) for element in value[start:])
        case f.Contains(_, inner, count):
            truths = [holds(inner, element) for element in value]
            return truths.count(True) >= count or (None if None in truths else False)
        case f.Unique():
            return len(set(map(_identity, value))) == len(value)
    return True


def _identity(value: Any) -> Hashable:
    if isinstance(value, list):
        return tuple(map(_identity, value))
    if isinstance(value, dict):
        return frozenset((name, _identity(element)) for name, element in value.items())
    return f.kind_of(value), value
