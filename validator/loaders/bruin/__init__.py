"""Loads a Bruin asset as a contract, by rewriting its definition in our own format.

Start at `read_asset` in `asset.py`. `files.py` finds the definition in a file, and `columns.py` reads the columns and
their checks.
"""
