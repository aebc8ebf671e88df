"""Finds out which fields of a contract its consumers read, and what changed in a dbt project or a Bruin pipeline.

Start at `consumers.py`, which turns each consumer into `assets`. `scripts.py` traces one SQL file, and
`project_trace.py` a `project`, which `dbt_manifest.py` or `bruin.py` builds. Both use `queries.py`, which follows
columns through one query, and `origins.py` has the types that they all share. `table_changes.py` compares two versions
of a project. Tracing needs sqlglot, an optional extra.
"""
