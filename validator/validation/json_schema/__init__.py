"""Checks events against a JSON Schema.

The engine, jsonschema-rs, decides whether an event is valid (`engine`). If it is not, `check` finds the reasons; start
there. As in the specification, `assertions` are the keywords that test a value, and `applicators` are those that apply
subschemas.
"""
