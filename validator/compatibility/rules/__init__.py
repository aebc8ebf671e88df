"""Classifies each change as compatible, in need of review, or breaking.

Start at `rulebook.py`, the table with a row for each kind of change. `classifier.py` combines that row with the proofs
and the consumers, and `acknowledgements.py` applies the contract's sign-offs.
"""
