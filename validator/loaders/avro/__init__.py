"""Avro schema files."""
