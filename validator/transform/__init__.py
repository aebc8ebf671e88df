"""Sets and drops fields in a record, and keeps the record's format, framing and envelope.

Start at `repairs.py`, which turns `--set`, `--drop` and `--repair` into edits. `rewriting.py` takes off the framing and
envelope and puts them back, and `bodies.py` edits the content inside.
"""
