"""The solver: it finds a value that satisfies a formula, or proves that there is none.

For each kind of value in turn, it drops the atoms about other kinds, and then searches by backtracking:

1. Assume every part of the conjunction. A part that contradicts an assumption ends this branch.
2. Find a value for the assumed literals alone. That calls the solver again for an array's or object's contents.
3. If the value also satisfies every disjunction, it is the answer. Otherwise pick one that it does not satisfy, and go
   back to step 1 with each of its options.
"""

from collections.abc import Sequence

from validator.compatibility.prover.logic import arrays, numbers, objects, strings
from validator.compatibility.prover.logic import formulas as f
from validator.compatibility.prover.logic.answers import UNSAT, Answer, Facts, Found, Undecided, Unsat, first_found
from validator.compatibility.prover.logic.formulas import FALSE, TRUE, Formula, Kind, holds

STEPS_FOR_ONE_QUESTION = 400_000
STEPS_IN_ALL = 4_000_000
MAX_NESTING = 40

# The formulas that are assumed true in one branch of the search, as an ordered set.
_Assumptions = dict[Formula, None]


class OutOfSteps(Exception):
    """The search used up its budget of steps."""


class Solver:
    """Solves formulas, and caches the answers. Work is limited in steps and not in time, so answers are repeatable."""

    def __init__(self) -> None:
        self._spent = 0
        self._spent_outside = 0
        self._limit = 0
        self._answers: dict[Formula, Answer] = {}
        self._narrowed: dict[tuple[int, Kind], Formula] = {}
        # The formulas being solved, and whether each has been met again inside itself.
        self._open: dict[Formula, bool] = {}

    def ask(self, formula: Formula) -> Answer:
        """Answers one question within a budget of steps. Code outside `logic` calls this, and not `solve`."""
        self._limit = min(self._spent + STEPS_FOR_ONE_QUESTION, STEPS_IN_ALL)
        try:
            return self.solve(formula)
        except OutOfSteps:
            return Undecided("the search for a proof reached its limit of steps")
        except RecursionError:
            return Undecided("the schema is nested too deeply")

    def refutes(self, formula: Formula) -> bool:
        """Whether there is a proof that no value satisfies the formula."""
        return isinstance(self.ask(formula), Unsat)

    def spend(self, steps: int) -> None:
        self._spent += steps
        if self._spent > self._limit:
            raise OutOfSteps

    def afford(self, steps: int) -> bool:
        """Counts work outside the solver, and says whether it may go on. Its separate budget cannot starve a proof."""
        self._spent_outside += steps
        return self._spent_outside <= STEPS_IN_ALL

    def solve(self, formula: Formula) -> Answer:
        if (known := self._answers.get(formula)) is not None:
            return known
        if formula in self._open:
            # The smallest value for a recursive formula does not contain another such value, so this branch can end.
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
        """Drops the cached answers that may rest on an unproved guess that a recursive formula is unsatisfiable."""
        for formula in list(self._answers)[count:]:
            if not isinstance(self._answers[formula], Found):
                del self._answers[formula]

    def _narrow(self, formula: Formula, kind: Kind) -> Formula:
        """Simplifies the formula for a value that is known to be of this kind."""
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

    def _search(self, kind: Kind, earlier: _Assumptions, more: Sequence[Formula]) -> tuple[Answer, list[Formula]]:
        """Returns the answer for one branch and, if it is `Unsat`, the disjunctions that were split to show that."""
        assumed = self._assume(kind, earlier, more)
        if assumed is None:
            return UNSAT, []
        answer = self._find(kind, Facts([each for each in assumed if not isinstance(each, f.Some)]))
        if isinstance(answer, Unsat):
            return answer, []
        choices = [each for each in assumed if isinstance(each, f.Some) and not self._is_met(each, assumed, answer)]
        if not choices:
            return answer, []
        choice = min(choices, key=lambda each: sum(~part not in assumed for part in each.parts))
        return self._choose(kind, assumed, choice)

    def _find(self, kind: Kind, facts: Facts) -> Answer:
        """Finds a value of this kind that satisfies a plain list of true and false atoms."""
        if kind is Kind.STRING:
            return strings.find(facts, self)
        if kind is Kind.NUMBER:
            return numbers.find(facts, self)
        if kind in (Kind.OBJECT, Kind.ARRAY):
            if UNSAT in facts.readings(self).values():
                return UNSAT
            return objects.find(facts, self) if kind is Kind.OBJECT else arrays.find(facts, self)
        values = (True, False) if kind is Kind.BOOLEAN else (None,)
        return first_found(Found(value) for value in values if facts.allow(value))

    def _assume(self, kind: Kind, earlier: _Assumptions, more: Sequence[Formula]) -> _Assumptions | None:
        """Adds formulas and their consequences to the assumptions. Returns None on a contradiction."""
        assumed = dict(earlier)
        pending = [part for formula in more for part in f.conjuncts(formula)]
        for formula in pending:
            if formula == FALSE or ~formula in assumed:
                return None
            if formula not in assumed:
                assumed[formula] = None
                pending.extend(f.conjuncts(self._narrow(_consequence(formula), kind)))
        self.spend(5 + len(assumed))
        return assumed

    def _is_met(self, choice: f.Some, assumed: _Assumptions, answer: Answer) -> bool:
        self.spend(len(choice.parts))
        if any(all(each in assumed for each in f.conjuncts(part)) for part in choice.parts):
            return True
        return isinstance(answer, Found) and holds(choice, answer.value) is True

    def _choose(self, kind: Kind, assumed: _Assumptions, choice: f.Some) -> tuple[Answer, list[Formula]]:
        """Tries each option of a disjunction."""
        best: Answer = UNSAT
        conflicts: dict[Formula, None] = {choice: None}
        for option in choice.parts:
            if ~option in assumed:
                continue
            answer, causes = self._search(kind, assumed, [option])
            if isinstance(answer, Found):
                return answer, []
            best = answer if isinstance(best, Unsat) else best
            causes = [cause for cause in causes if cause in assumed]
            # Backjump: if other disjunctions fail whatever this one is, its other options would only fail again.
            if isinstance(answer, Unsat) and not conflicts.keys() >= set(causes):
                apart = {each: None for each in assumed if not isinstance(each, f.Some) or each in causes}
                if isinstance(self._search(kind, apart, [])[0], Unsat):
                    return UNSAT, causes
            conflicts.update(dict.fromkeys(causes))
        return best, list(conflicts)


def _consequence(literal: Formula) -> Formula:
    match literal:
        case f.Opaque(implies=Formula() as implied):
            return implied
        case f.Not(f.Reads(_, reading)):
            return reading.readable
        case f.Not(f.Member(name, value)):
            return f.Has(name) & f.Member(name, ~value)
    return TRUE
