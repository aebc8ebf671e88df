"""Translates a contract into formulas.

Start at `contracts.py` for fields: it uses `shapes.py` for a contract's own fields and `json_schemas.py` for a JSON
Schema. Start at `rules.py` for CEL rules: it uses `conditions.py` for each expression.
"""
