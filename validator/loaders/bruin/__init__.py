"""Loads a Bruin asset as a contract, by rewriting its definition in our own format.

Start at `read_asset` in `asset.py`. `files.py` finds the definition in a file, `defaults.py` adds the pipeline's
defaults to it, and `columns.py` reads the columns and their checks.
"""
