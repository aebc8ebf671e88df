"""The temporary DuckDB database that an audit loads and queries. It needs the extra `audit`.

Start at `database.py`, which loads the tables. `measures.py` writes the SQL of the built-in checks, and `sandbox.py`
runs a contract's own SQL.
"""
