"""Formulas about JSON values, and a solver that finds a value that satisfies one or shows that it is unsatisfiable.

Start at `formulas.py`, then read `solver.py`. The solver handles "and", "or" and "not", and leaves the atoms to one
module for each kind of value: `strings`, `numbers`, `arrays` and `objects`. `vocabulary.py` builds common formulas.
Nothing here knows about contracts.
"""
