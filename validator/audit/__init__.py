"""`validator audit`: computes every quality check of a contract exactly, over a file or a topic.

Start at `audit.py`. `files.py` and `topics.py` read the records into DuckDB (see `warehouse/`), and `checks.py` runs
each check there. `notifying.py` tells the contract's owners of failures.
"""
