"""Finds out which fields of a contract its consumers read, by tracing their SQL files and dbt projects.

Start at `consumers.py`, which turns each consumer into `assets`. `scripts.py` traces one SQL file and `dbt_trace.py` a
dbt project. Both use `queries.py`, which follows columns through one query, and `origins.py` has the types that they
all share. Tracing needs sqlglot, an optional extra.
"""
