"""Sets and drops fields in a record, and keeps the record's format, framing and envelope.

Start at `repairs.py`, which turns `--set`, `--drop` and `--repair` into edits. `upgrades.py` does the same for a
contract's `upgrade`. `rewriting.py` takes off the framing and envelope and puts them back, and `bodies.py` edits the
content inside.
"""
