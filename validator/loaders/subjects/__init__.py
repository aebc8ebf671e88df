"""Loads a Schema Registry subject as a contract, or as the schema of one. Start at `contracts.py`."""
