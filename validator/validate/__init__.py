"""`validator validate`: checks a file of events against a contract, without a broker.

Start at `validate_file` in `validate.py`. Like the gate, it applies the blocking quality checks after the contract,
and splits the records into valid and quarantined ones, which `outputs.py` writes.
"""
