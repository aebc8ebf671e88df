"""Parses YAML and JSON into nodes that keep their line numbers. Start at `parse_nodes` in parsing.py."""
