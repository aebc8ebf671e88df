"""Lists what changed between two versions of a contract. Whether a change matters is decided in `rules`.

Start at `change.py` for the kinds of change. Each other module compares one part of a contract.
"""
