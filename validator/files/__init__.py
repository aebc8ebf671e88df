"""Reads users' files: text, YAML and JSON documents, CSV, and files of events."""
