"""Stores and reads contract versions: in plain files, or in a registry that is a folder or a Kafka topic.

Start at `reader.py`, which loads what `--contracts` names and notices changes. `entries.py` has the stored format, and
`store.py` the two kinds of registry. `schema_registry/` is the client of a Confluent Schema Registry, and `subjects.py`
keeps the versions of the subjects that serve as contracts.
"""
