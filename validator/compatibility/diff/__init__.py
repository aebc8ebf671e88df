"""Lists what changed between two versions of a contract. Whether a change matters is decided later.

Start at `change.py` for the result. Each other module compares one part of a contract.
"""
