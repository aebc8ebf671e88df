"""`validator quarantine replay`: validates quarantined records again, and sends those that now pass exactly once.

Start at `run.py`, which sets up the loop in `loop.py`. For each batch, `revalidation.py` repairs and validates the
records, and gives a `ReplayAttempt` for each. Three guards can then hold back a valid one: `missing_settings.py`,
`uniqueness.py` and `staleness.py`. The last reads records with `changes.py` and orders them with `supersession.py`.
`report.py` prints the outcome.
"""
