"""Proves that one contract (the reader) accepts every event that another (the writer) does, or finds a counterexample.

Both contracts are translated into formulas, which are logical statements about a JSON value. The reader's formula is
split into failure cases, such as "`amount` is below 1". For each case, a solver searches for an event that satisfies
both the case and the writer's formula. If every case is unsatisfiable, that is a proof. If the solver finds an event,
it is only a candidate, because formulas approximate some things, such as arithmetic in rules. The candidate goes to the
oracle, which is the real validator, and counts as a counterexample only if the oracle accepts it for the writer and
rejects it for the reader. With neither a proof nor a counterexample, the answer is `unknown`.

So where the writer's formula or a failure case is approximate, it must be true of too many events and never of too few.
The oracle catches a false counterexample, but nothing catches a false proof.

The solver is our own, so that it covers constraints, rules and every dialect, and counts steps in place of time.

Start at `prove` in `proof.py`. `translation` builds the formulas, and `logic` has the solver. `examples.py` and
`repair.py` turn the solver's answers into valid events, which test fixtures use too. `resolution.py` adds Avro's and
Protobuf's schema resolution, and `blind_spots.py` covers what the formulas cannot express.
"""

from validator.compatibility.prover.examples import Examples
from validator.compatibility.prover.proof import prove

__all__ = ["Examples", "prove"]
