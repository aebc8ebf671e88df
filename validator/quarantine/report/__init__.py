"""Prints the results of the quarantine commands.

`as_json.py` has every JSON report. `summary.py` has the summary as text, and `as_text.py` all the others.
"""
