"""Finds a value for a formula: takes each kind in turn, and tries the alternatives that the kind's atoms allow."""

from collections.abc import Sequence

from validator.compatibility.prover.logic import arrays, numbers, objects, strings
from validator.compatibility.prover.logic import formulas as f
from validator.compatibility.prover.logic.answers import (
    UNSAT,
    Answer,
    Facts,
    Found,
    OutOfSteps,
    Undecided,
    Unsat,
    first_found,
)
from validator.compatibility.prover.logic.evaluation import holds
from validator.compatibility.prover.logic.formulas import FALSE, TRUE, Formula, Kind

STEPS_FOR_ONE_QUESTION = 400_000
STEPS_IN_ALL = 4_000_000
MAX_NESTING = 40

# Formulas taken as true, in the order in which they came.
_Taken = dict[Formula, None]


class Solver:
    """Remembers its answers. Its work is counted in steps, so the same questions always get the same answers."""

    def __init__(self) -> None:
        self._spent = 0
        self._lent = 0
        self._limit = 0
        self._answers: dict[Formula, Answer] = {}
        self._narrowed: dict[tuple[int, Kind], Formula] = {}
        # The formulas being solved, and whether each has been met again inside itself.
        self._open: dict[Formula, bool] = {}

    def ask(self, formula: Formula) -> Answer:
        self._limit = min(self._spent + STEPS_FOR_ONE_QUESTION, STEPS_IN_ALL)
        try:
            return self.solve(formula)
        except OutOfSteps:
            return Undecided("the search for a proof reached its limit of steps")
        except RecursionError:
            return Undecided("the schema is nested too deeply")

    def spend(self, steps: int) -> None:
        self._spent += steps
        if self._spent > self._limit:
            raise OutOfSteps

    def afford(self, steps: int) -> bool:
        """Counts work that is done outside the solver. It has a limit of its own, so it cannot starve a proof."""
        self._lent += steps
        return self._lent <= STEPS_IN_ALL

    def solve(self, formula: Formula) -> Answer:
        if (known := self._answers.get(formula)) is not None:
            return known
        if formula in self._open:
            # The smallest value for a formula cannot hold another, so this way need not be followed.
            self._open[formula] = True
            return UNSAT
        if len(self._open) >= MAX_NESTING:
            return Undecided("the schema is nested too deeply")
        self._open[formula] = False
        earlier, answer = len(self._answers), None
        try:
            answer = first_found(self._search(kind, {}, [self._narrow(formula, kind)])[0] for kind in Kind)
        finally:
            if self._open.pop(formula) and not isinstance(answer, Unsat):
                self._forget_since(earlier)
        self._answers[formula] = answer
        return answer

    def _forget_since(self, count: int) -> None:
        """These answers may rest on a formula's being empty, which it was not."""
        for formula in list(self._answers)[count:]:
            if not isinstance(self._answers[formula], Found):
                del self._answers[formula]

    def _narrow(self, formula: Formula, kind: Kind) -> Formula:
        """What is left of the formula for a value that is known to be of this kind."""
        match formula:
            case f.Atom():
                return formula if formula.kind is kind else TRUE
            case f.Is(kinds):
                return TRUE if kind in kinds else FALSE
            case f.Not(atom):
                return ~self._narrow(atom, kind)
            case f.Deferred():
                return self._narrow(formula.target, kind)
            case f.All(parts) | f.Some(parts):
                if (formula.key, kind) not in self._narrowed:
                    self.spend(1 + len(parts) // 4)
                    join = f.all_of if isinstance(formula, f.All) else f.any_of
                    self._narrowed[formula.key, kind] = join(self._narrow(part, kind) for part in parts)
                return self._narrowed[formula.key, kind]
        return TRUE

    def _search(self, kind: Kind, earlier: _Taken, more: Sequence[Formula]) -> tuple[Answer, list[Formula]]:
        """The answer and, if it is empty, the choices that were gone through to show it."""
        taken = self._take(kind, earlier, more)
        if taken is None:
            return UNSAT, []
        answer = self._find(kind, Facts([each for each in taken if not isinstance(each, f.Some)]))
        if isinstance(answer, Unsat):
            return answer, []
        choices = [each for each in taken if isinstance(each, f.Some) and not self._is_met(each, taken, answer)]
        if not choices:
            return answer, []
        choice = min(choices, key=lambda each: sum(~part not in taken for part in each.parts))
        return self._choose(kind, taken, choice)

    def _find(self, kind: Kind, facts: Facts) -> Answer:
        """Finds a value of this kind that satisfies a plain list of true and false atoms."""
        match kind:
            case Kind.STRING:
                return strings.find(facts, self)
            case Kind.NUMBER:
                return numbers.find(facts, self)
            case Kind.OBJECT:
                return objects.find(facts, self)
            case Kind.ARRAY:
                return arrays.find(facts, self)
        values = (True, False) if kind is Kind.BOOLEAN else (None,)
        return first_found(Found(value) for value in values if facts.allow(value))

    def _take(self, kind: Kind, earlier: _Taken, more: Sequence[Formula]) -> _Taken | None:
        taken = dict(earlier)
        pending = [part for formula in more for part in f.conjuncts(formula)]
        for formula in pending:
            if formula == FALSE or ~formula in taken:
                return None
            if formula not in taken:
                taken[formula] = None
                pending.extend(f.conjuncts(self._narrow(_consequence(formula), kind)))
        self.spend(5 + len(taken))
        return taken

    def _is_met(self, choice: f.Some, taken: _Taken, answer: Answer) -> bool:
        self.spend(len(choice.parts))
        if any(all(each in taken for each in f.conjuncts(part)) for part in choice.parts):
            return True
        return isinstance(answer, Found) and holds(choice, answer.value) is True

    def _choose(self, kind: Kind, taken: _Taken, choice: f.Some) -> tuple[Answer, list[Formula]]:
        best: Answer = UNSAT
        blamed: dict[Formula, None] = {choice: None}
        for option in choice.parts:
            if ~option in taken:
                continue
            answer, causes = self._search(kind, taken, [option])
            if isinstance(answer, Found):
                return answer, []
            best = answer if isinstance(best, Unsat) else best
            causes = [cause for cause in causes if cause in taken]
            # If other choices fail whatever this one is, trying its other options would only repeat the failure.
            if isinstance(answer, Unsat) and not blamed.keys() >= set(causes):
                apart = {each: None for each in taken if not isinstance(each, f.Some) or each in causes}
                if isinstance(self._search(kind, apart, [])[0], Unsat):
                    return UNSAT, causes
            blamed.update(dict.fromkeys(causes))
        return best, list(blamed)


def _consequence(literal: Formula) -> Formula:
    match literal:
        case f.Opaque(implies=Formula() as implied):
            return implied
        case f.Not(f.Reads(_, reading)):
            return reading.readable
        case f.Not(f.Member(kind, name, value)):
            return f.Has(kind, name) & f.Member(kind, name, ~value)
    return TRUE
