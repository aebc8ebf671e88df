"""Formulas: statements about one JSON value, built from atoms with `&`, `|` and `~`.

As with a keyword of JSON Schema, an atom is about one kind of value and is true of all other kinds. So "at least 3
characters" is true of every number, and `Is` says which kinds are allowed. A literal is an atom or its negation.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from hashlib import blake2b
from typing import Any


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


@dataclass(frozen=True, eq=False)
class Formula:
    """A statement about a JSON value. Two formulas are equal if they have the same parts, in whatever order."""

    def __post_init__(self) -> None:
        parts = [_canonical(getattr(self, each.name)) for each in fields(self) if each.compare]
        digest = blake2b(repr((type(self).__name__, parts)).encode(), digest_size=16).digest()
        object.__setattr__(self, "key", int.from_bytes(digest))

    key: int = field(init=False, compare=False, repr=False)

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


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True, eq=False)
class Some(Formula):
    """A disjunction: at least one part is true."""

    parts: tuple[Formula, ...]


@dataclass(frozen=True, eq=False)
class Not(Formula):
    atom: Formula


@dataclass(frozen=True, eq=False)
class Deferred(Formula):
    """A formula that is built on first use, so that it can be recursive. Two with the same name must mean the same."""

    name: str
    build: Callable[[], Formula] = field(compare=False)

    @cached_property
    def target(self) -> Formula:
        return self.build()


@dataclass(frozen=True, eq=False)
class Is(Formula):
    kinds: tuple[Kind, ...]


@dataclass(frozen=True, eq=False)
class Mention(Formula):
    """Always true. It keeps formulas that simplifying would drop, so that their fields still count as declared."""

    parts: tuple[Formula, ...]


@dataclass(frozen=True, eq=False)
class Atom(Formula):
    kind: Kind


@dataclass(frozen=True, eq=False)
class Hint(Atom):
    """Always true. The solver tries its values first, which makes examples look natural."""

    values: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Among(Atom):
    values: tuple[Any, ...]

    @cached_property
    def members(self) -> frozenset[Any]:
        return frozenset(self.values)


@dataclass(frozen=True, eq=False)
class AtLeast(Atom):
    """A lower bound on a number, or on the size of a string, array or object."""

    bound: Fraction
    exclusive: bool = False


@dataclass(frozen=True, eq=False)
class MultipleOf(Atom):
    step: Fraction


@dataclass(frozen=True, eq=False)
class Places(Atom):
    """The number is written with at most `most` digits after the point."""

    most: int


@dataclass(frozen=True, eq=False)
class Matches(Atom):
    """The string matches an ECMA-262 pattern. A pattern that `regexes` only approximates must never be negated."""

    pattern: str


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True, eq=False)
class Reads(Atom):
    """If the value is readable, its number satisfies `number`."""

    reading: Reading
    number: Formula


@dataclass(frozen=True, eq=False)
class Item(Atom):
    """If there is an item at `index`, it satisfies `value`."""

    index: int
    value: Formula


@dataclass(frozen=True, eq=False)
class Items(Atom):
    """From `start` on, every item satisfies `value`."""

    start: int
    value: Formula


@dataclass(frozen=True, eq=False)
class Contains(Atom):
    """At least `count` items satisfy `value`."""

    value: Formula
    count: int


@dataclass(frozen=True, eq=False)
class Unique(Atom):
    pass


@dataclass(frozen=True, eq=False)
class Has(Atom):
    name: str


@dataclass(frozen=True, eq=False)
class Member(Atom):
    """If the object has the key `name`, its value satisfies `value`."""

    name: str
    value: Formula


@dataclass(frozen=True, eq=False)
class Members(Atom):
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
