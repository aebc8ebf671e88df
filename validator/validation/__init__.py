"""Validates a record against one version of a contract, and gives a verdict.

Start at `checker.Checker.decode_and_check`. It decodes the value and runs three kinds of check: the contract's JSON
Schema (`json_schema`), its declared fields (`fields`) and its CEL rules (`cel`). Each has a fast check that can only
confirm that an event is valid, and a full check that finds the violations. `collector` gathers those, and `budget`
limits the work that one record can cause.
"""
