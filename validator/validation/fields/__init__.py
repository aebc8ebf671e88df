"""Checks the fields that a contract declares.

Start at `shape_check`, which walks an event. It reads each value as its type (`field_types`) and then tests its
`constraints`. `fast_check` lets valid values skip both.
"""
