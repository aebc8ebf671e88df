"""Compares two versions of a contract: what changed, and whom each change can break.

Start at `compare.py`. It lists the changes with `diff` (and with `wire`, for Avro and Protobuf schemas), and asks
`prover` whether backward and forward compatibility hold. `rulebook.py` has a row for each kind of change, which
`classifier.py` combines with the proofs and the consumers. `acknowledgements.py` then applies the contract's sign-offs.
`report.py` has the types of the result, and `edits.py` decides whether two copies of one version are the same.
"""
