"""Finds a writer's schema by its id, in a Confluent-compatible Schema Registry or in files. Start at `sources.py`."""
