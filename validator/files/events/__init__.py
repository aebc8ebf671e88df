"""Reads files of events in bounded memory: JSON Lines, JSON arrays and Avro containers.

Start at `open_events` in opening.py. validation.py validates the records against a contract.
"""
