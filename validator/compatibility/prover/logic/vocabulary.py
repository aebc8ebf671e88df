"""Builds the formulas for common constraints, such as bounds, sizes and enums."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

from validator.compatibility.prover.logic import formulas as f
from validator.compatibility.prover.logic.formulas import FALSE, TRUE, Formula, Kind, all_of, any_of

Number = int | Decimal | Fraction

NULL = f.Is((Kind.NULL,))
STRING = f.Is((Kind.STRING,))
NUMBER = f.Is((Kind.NUMBER,))
BOOLEAN = f.Is((Kind.BOOLEAN,))
ARRAY = f.Is((Kind.ARRAY,))
OBJECT = f.Is((Kind.OBJECT,))


def unless(atom: Formula, kind: Kind) -> Formula:
    """Negates an atom for values of its kind. Unlike `~atom`, the result is still true of all other kinds."""
    return ~f.Is((kind,)) | ~atom


@lru_cache(maxsize=4096)
def at_least(bound: Number, kind: Kind = Kind.NUMBER) -> Formula:
    return TRUE if kind is not Kind.NUMBER and bound <= 0 else f.AtLeast(kind, Fraction(bound))


@lru_cache(maxsize=4096)
def at_most(bound: Number, kind: Kind = Kind.NUMBER) -> Formula:
    return unless(above(bound) if kind is Kind.NUMBER else at_least(bound + 1, kind), kind)


def above(bound: Number) -> Formula:
    return f.AtLeast(Kind.NUMBER, Fraction(bound), exclusive=True)


def below(bound: Number) -> Formula:
    return unless(at_least(bound), Kind.NUMBER)


def exactly(number: Number) -> Formula:
    return at_least(number) & at_most(number)


def multiple_of(step: Number) -> Formula:
    return f.MultipleOf(Kind.NUMBER, Fraction(step))


WHOLE = multiple_of(1)


def sized(kind: Kind, least: int | None, most: int | None) -> Formula:
    return at_least(least or 0, kind) & (TRUE if most is None else at_most(most, kind))


def only_keys(keys: Formula) -> Formula:
    return f.Members(~keys, FALSE)


def contains(value: Formula, count: int = 1) -> Formula:
    return TRUE if count <= 0 else f.Contains(value, count)


def one_of_values(values: Iterable[Any]) -> Formula:
    by_kind: dict[Kind, list[Any]] = {}
    for value in values:
        by_kind.setdefault(f.kind_of(value), []).append(Decimal(repr(value)) if isinstance(value, float) else value)
    containers = [*by_kind.pop(Kind.ARRAY, ()), *by_kind.pop(Kind.OBJECT, ())]
    scalars = (f.Is((kind,)) & f.Among(kind, tuple(found)) for kind, found in by_kind.items())
    return any_of((*scalars, *map(_equal_to_container, containers)))


def _equal_to_container(value: list[Any] | dict[str, Any]) -> Formula:
    if isinstance(value, list):
        parts: list[Formula] = [f.Item(index, one_of_values([held])) for index, held in enumerate(value)]
        return all_of((ARRAY, sized(Kind.ARRAY, len(value), len(value)), *parts))
    parts = [f.Has(name) & f.Member(name, one_of_values([held])) for name, held in value.items()]
    return all_of((OBJECT, only_keys(one_of_values(value)), *parts))
