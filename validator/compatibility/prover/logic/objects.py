"""Finds an object, with as few keys as possible."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from validator.compatibility.prover.logic.answers import (
    UNSAT,
    Answer,
    Facts,
    Found,
    Search,
    Undecided,
    Unsat,
    all_found,
    first_found,
)
from validator.compatibility.prover.logic.formulas import FALSE, TRUE, Formula, Has, Hint, Kind, Member, Members, holds
from validator.compatibility.prover.logic.vocabulary import STRING, one_of_values

_NEW_KEY = STRING & Hint(Kind.STRING, ("extra",))

# The keys that the object will have, each with a formula for its value on top of those in the facts.
_Chosen = dict[str, Formula]


def find(facts: Facts, search: Search) -> Answer:
    builder = _Builder(facts, search)
    required = dict.fromkeys((each.name for each in facts.true(Has)), TRUE)
    plain = builder.complete(required, [])
    exceptions = facts.false(Members)
    if isinstance(plain, Unsat) or not exceptions:
        return plain
    if len(exceptions) > 1 and any(isinstance(builder.complete(required, [each]), Unsat) for each in exceptions):
        return UNSAT
    answer = builder.complete(required, exceptions)
    # This is no proof: a new key is named as soon as it is needed, and another name might have served two exceptions.
    if isinstance(answer, Unsat) and len(exceptions) > 1 and builder.named_a_key:
        return Undecided("no proof or example was found for the constraints on its keys")
    return answer


class _Builder:
    def __init__(self, facts: Facts, search: Search) -> None:
        self._search = search
        self._general = facts.true(Members)
        self._least, self._most = facts.size_range()
        self._by_name: dict[str, list[Formula]] = {}
        for each in facts.true(Member):
            self._by_name.setdefault(each.name, []).append(each.value)
        for absent in facts.false(Has):
            self._by_name[absent.name] = [FALSE]
        self.named_a_key = False

    def _formulas_for(self, name: str, more: Formula) -> list[Formula]:
        return [*self._by_name.get(name, ()), *(each.value for each in self._general if holds(each.keys, name)), more]

    def complete(self, chosen: _Chosen, exceptions: Sequence[Members]) -> Answer:
        """Finds an object with the chosen keys, and for each of `exceptions` a key that breaks it."""
        if max(len(chosen), self._least) > self._most:
            return UNSAT
        self._search.spend(1 + len(chosen) * (1 + len(self._general)))
        if exceptions:
            return first_found(self._with_exception(chosen, exceptions[0], exceptions[1:]))
        # The last keys are solved first: the question is about them, so they are the likeliest to be unsatisfiable.
        names = list(reversed(chosen))
        values = all_found(self._search, (self._formulas_for(name, chosen[name]) for name in names))
        if not isinstance(values, Found):
            return values
        return self._padded(dict(reversed(list(zip(names, values.value, strict=True)))))

    def _with_exception(self, chosen: _Chosen, broken: Members, others: Sequence[Members]) -> Iterator[Answer]:
        known = [*dict.fromkeys([*self._by_name, *chosen])]
        for key in chain(self._new_keys(known, broken.keys, ~broken.value), map(Found, known)):
            if not isinstance(key, Found):
                yield key
            elif holds(broken.keys, name := key.value):
                self.named_a_key |= name not in known
                rest = {each: formula for each, formula in chosen.items() if each != name}
                yield self.complete({**rest, name: chosen.get(name, TRUE) & ~broken.value}, others)

    def _new_keys(self, known: Sequence[str], keys: Formula, value: Formula) -> Iterator[Answer]:
        """Yields one new key for each combination of `Members` atoms that can apply to it."""
        pending = [(0, _NEW_KEY & keys & ~one_of_values(known), value)]
        while pending:
            settled, keys, value = pending.pop()
            name = self._search.solve(keys)
            if isinstance(name, Unsat) or isinstance(self._search.solve(value), Unsat):
                continue
            if settled == len(self._general):
                yield name
                continue
            general = self._general[settled]
            pending.append((settled + 1, keys & general.keys, value & general.value))
            pending.append((settled + 1, keys & ~general.keys, value))

    def _padded(self, fields: dict[str, Any]) -> Answer:
        """Adds keys until the object has its minimum size."""
        while len(fields) < self._least:
            self._search.spend(len(fields))
            answer = first_found(self._spare_fields(fields))
            if not isinstance(answer, Found):
                return answer
            fields.update(answer.value)
        return Found(fields)

    def _spare_fields(self, fields: dict[str, Any]) -> Iterator[Answer]:
        unused = (Found(name) for name in self._by_name if name not in fields)
        for key in chain(unused, self._new_keys([*self._by_name, *fields], TRUE, TRUE)):
            if isinstance(key, Found):
                values = all_found(self._search, [self._formulas_for(key.value, TRUE)])
                yield Found({key.value: values.value[0]}) if isinstance(values, Found) else values
            else:
                yield key
