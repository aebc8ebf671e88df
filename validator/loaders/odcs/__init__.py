"""Reads the Open Data Contract Standard (ODCS), 3.0 to 3.2. Start at `read_odcs` in contract.py.

Each table is rewritten as a draft in our own format, with every value still at its line. The native reader then checks
and builds it, so the two formats cannot disagree on what a constraint means.
"""
