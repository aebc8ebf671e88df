"""Compares two versions of a contract: what changed, and whom each change can break.

Start at `compare.py`. It lists the changes with `diff` (and with `wire`, for Avro and Protobuf schemas), asks `prover`
whether backward and forward compatibility hold, and has `rules` classify each change. `report.py` has the types of the
result.
"""
