"""Decodes quarantined records with their contracts, selects them, and masks personal data.

Start at `events.py`. `filters.py` applies flags such as `--code` and `--where`, and `masking.py` decides what a report
may show.
"""
