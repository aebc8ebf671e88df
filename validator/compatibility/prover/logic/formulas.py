"""Formulas: statements about one JSON value, built from atoms with `&`, `|` and `~`. `holds` evaluates one.

As with a keyword of JSON Schema, an atom is about one kind of value and is true of all other kinds. So "at least 3
characters" is true of every number, and `Is` says which kinds are allowed. A literal is an atom or its negation.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, fields
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from hashlib import blake2b
from typing import Any, dataclass_transform

from validator.validation.patterns import matcher


class Kind(StrEnum):
    """The kinds of JSON value, in the order in which the solver tries them."""

    STRING = "string"
    NUMBER = "number"
    BOOLEAN = "boolean"
    OBJECT = "object"
    ARRAY = "array"
    NULL = "null"


_KINDS = {str: Kind.STRING, bool: Kind.BOOLEAN, dict: Kind.OBJECT, list: Kind.ARRAY, type(None): Kind.NULL}


def kind_of(value: object) -> Kind:
    return _KINDS.get(type(value), Kind.NUMBER)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Formula:
    """A statement about a JSON value. Two formulas are equal if they have the same parts, in whatever order."""

    key: int

    def __init_subclass__(cls) -> None:
        """Makes every kind of formula a frozen dataclass."""
        dataclass(frozen=True, eq=False)(cls)

    def __post_init__(self) -> None:
        parts = [_canonical(getattr(self, each.name)) for each in fields(self) if each.compare]  # type: ignore[arg-type]
        digest = blake2b(repr((type(self).__name__, parts)).encode(), digest_size=16).digest()
        object.__setattr__(self, "key", int.from_bytes(digest))

    def __hash__(self) -> int:
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self.key == other.key

    def __invert__(self) -> "Formula":
        return self._negation

    def __and__(self, other: "Formula") -> "Formula":
        return all_of((self, other))

    def __or__(self, other: "Formula") -> "Formula":
        return any_of((self, other))

    @cached_property
    def _negation(self) -> "Formula":
        match self:
            case All(parts):
                return any_of(~part for part in parts)
            case Some(parts):
                return all_of(~part for part in parts)
            case Not(atom):
                return atom
            case Hint() | Mention():
                return FALSE
        return Not(self)


def _canonical(part: object) -> object:
    if isinstance(part, tuple):
        return sorted(repr(_canonical(each)) for each in part)
    return part.key if isinstance(part, Formula) else part


class All(Formula):
    """A conjunction: every part is true."""

    parts: tuple[Formula, ...]

    def about(self, name: str | None) -> list[Formula]:
        """Returns the parts, except those that are only about other fields. It is quick even for wide objects."""
        return [*self._by_field.get(None, ()), *(() if name is None else self._by_field.get(name, ()))]

    @cached_property
    def _by_field(self) -> dict[str | None, list[Formula]]:
        groups: dict[str | None, list[Formula]] = {}
        for part in self.parts:
            groups.setdefault(part.name if isinstance(part, Has | Member) else None, []).append(part)
        return groups


class Some(Formula):
    """A disjunction: at least one part is true."""

    parts: tuple[Formula, ...]


class Not(Formula):
    atom: Formula


class Deferred(Formula):
    """A formula that is built on first use, so that it can be recursive. Two with the same name must mean the same."""

    name: str
    build: Callable[[], Formula] = field(compare=False)

    @cached_property
    def target(self) -> Formula:
        return self.build()


class Is(Formula):
    kinds: tuple[Kind, ...]


class Mention(Formula):
    """Always true. It keeps formulas that simplifying would drop, so that their fields still count as declared."""

    parts: tuple[Formula, ...]


class Atom(Formula):
    kind: Kind


class Hint(Atom):
    """Always true. The solver tries its values first, which makes examples look natural."""

    values: tuple[Any, ...]


class Among(Atom):
    values: tuple[Any, ...]

    @cached_property
    def members(self) -> frozenset[Any]:
        return frozenset(self.values)


class AtLeast(Atom):
    """A lower bound on a number, or on the size of a string, array or object."""

    bound: Fraction
    exclusive: bool = False


class MultipleOf(Atom):
    step: Fraction


class Places(Atom):
    """The number is written with at most `most` digits after the point."""

    most: int


class Matches(Atom):
    """The string matches an ECMA-262 pattern. A pattern that `regexes` only approximates must never be negated."""

    pattern: str


class Opaque(Atom):
    """A constraint that the solver knows only by its name and by what it `implies`.

    `test` checks it on a value. Without a `test`, only the oracle can.
    """

    name: str
    test: Callable[[Any], bool] | None = field(default=None, compare=False)
    implies: Formula | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Reading:
    """A way to get a number from a value, such as the time that a string holds."""

    name: str
    # This is true of the values that have such a number.
    readable: Formula = field(repr=False)
    # This is true of every number that the reading gives.
    range: Formula = field(repr=False)
    read: Callable[[Any], int | Decimal] | None = field(default=None, repr=False, compare=False)
    write: Callable[[int | Decimal], str] | None = field(default=None, repr=False, compare=False)


class Reads(Atom):
    """If the value is readable, its number satisfies `number`."""

    reading: Reading
    number: Formula


class ArrayAtom(Atom):
    kind: Kind = field(default=Kind.ARRAY, init=False)


class Item(ArrayAtom):
    """If there is an item at `index`, it satisfies `value`."""

    index: int
    value: Formula


class Items(ArrayAtom):
    """From `start` on, every item satisfies `value`."""

    value: Formula
    start: int = 0


class Contains(ArrayAtom):
    """At least `count` items satisfy `value`."""

    value: Formula
    count: int


class Unique(ArrayAtom):
    pass


class ObjectAtom(Atom):
    kind: Kind = field(default=Kind.OBJECT, init=False)


class Has(ObjectAtom):
    name: str


class Member(ObjectAtom):
    """If the object has the key `name`, its value satisfies `value`."""

    name: str
    value: Formula


class Members(ObjectAtom):
    """For each key that satisfies `keys`, its value satisfies `value`."""

    keys: Formula
    value: Formula


TRUE: Formula = All(())
FALSE: Formula = Some(())


def all_of(parts: Iterable[Formula]) -> Formula:
    return _joined(All, parts, FALSE)


def any_of(parts: Iterable[Formula]) -> Formula:
    return _joined(Some, parts, TRUE)


def _joined(operator: type[All] | type[Some], parts: Iterable[Formula], decisive: Formula) -> Formula:
    kept: dict[int, Formula] = {}
    for part in parts:
        if part.key == decisive.key:
            return decisive
        for each in part.parts if isinstance(part, operator) else (part,):
            kept.setdefault(each.key, each)
    if not kept:
        return TRUE if operator is All else FALSE
    return next(iter(kept.values())) if len(kept) == 1 else operator(tuple(kept.values()))


def conjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, All) else (formula,)


def holds(formula: Formula, value: Any) -> bool | None:
    """Whether the formula is true of the value. None means that only the oracle can tell."""
    match formula:
        case Atom(kind):
            return kind is not kind_of(value) or _atom_holds(formula, value)
        case All(parts):
            return _every(holds(part, value) for part in parts)
        case Some(parts):
            return _opposite(_every(_opposite(holds(part, value)) for part in parts))
        case Not(atom):
            return _opposite(holds(atom, value))
        case Is(kinds):
            return kind_of(value) in kinds
        case Deferred():
            return holds(formula.target, value)
    return True


def _opposite(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def _every(truths: Iterable[bool | None]) -> bool | None:
    result: bool | None = True
    for truth in truths:
        if truth is False:
            return False
        result = result and truth
    return result


def _atom_holds(atom: Atom, value: Any) -> bool | None:
    match atom:
        case Among():
            return value in atom.members
        case AtLeast(kind, bound, exclusive):
            measure = Fraction(value) if kind is Kind.NUMBER else len(value)
            return measure > bound if exclusive else measure >= bound
        case MultipleOf(_, step):
            return Fraction(value) % step == 0
        case Places(_, most):
            return (0 if isinstance(value, int) else max(0, -value.as_tuple().exponent)) <= most
        case Matches(_, pattern):
            return matcher(pattern)(value)
        case Opaque(_, _, test):
            return None if test is None else test(value)
        case Reads(_, reading, number):
            if reading.read is None:
                return None
            return not holds(reading.readable, value) or holds(number, reading.read(value))
    return _container_holds(atom, value)


def _container_holds(atom: Atom, value: Any) -> bool | None:
    match atom:
        case Has(name):
            return name in value
        case Member(name, inner):
            return name not in value or holds(inner, value[name])
        case Members(keys, inner):
            return _every(holds(inner, element) for name, element in value.items() if holds(keys, name))
        case Item(index, inner):
            return index >= len(value) or holds(inner, value[index])
        case Items(inner, start):
            return _every(holds(inner, element) for element in value[start:])
        case Contains(inner, count):
            truths = [holds(inner, element) for element in value]
            return truths.count(True) >= count or (None if None in truths else False)
        case Unique():
            return len(set(map(_identity, value))) == len(value)
    return True


def _identity(value: Any) -> Hashable:
    if isinstance(value, list):
        return tuple(map(_identity, value))
    if isinstance(value, dict):
        return frozenset((name, _identity(element)) for name, element in value.items())
    return kind_of(value), value
