"""Whether every event that one contract accepts passes another.

`translation` turns both contracts into formulas. `breaches` lists each way in which an event could fail the reader,
and the solver in `logic` shows of each that the writer allows no such event, or finds one. `proof` believes an event
only once the real validator has accepted it for the writer and rejected it for the reader.
"""

from validator.compatibility.prover.examples import Examples
from validator.compatibility.prover.proof import prove

__all__ = ["Examples", "prove"]
