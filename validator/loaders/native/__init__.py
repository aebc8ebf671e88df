"""Reads a contract in our own YAML format. Start at `read_native` in contract.py.

The format is defined by the `SectionSpec` tables in these modules, each beside the code that reads it. A table gives
the keys of one kind of mapping, with their types and descriptions. `export contract-schema` is generated from them.
"""
