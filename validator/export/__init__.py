"""Writes a contract as the files that other tools read. Each exporter gives text, and does no I/O."""
