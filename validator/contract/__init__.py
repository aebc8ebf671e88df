"""The contract model. Every format of contract loads into it, and every feature works from it.

Start at `Contract` in model.py, and at `Shape` in shape.py, which describes an event's fields. history.py holds the
versions of one contract. This package does no I/O.
"""
