"""Reads users' files, and reports each problem with its file and line.

Start at text.py, which turns bytes into text. documents/ parses YAML and JSON, events/ reads files of events,
csv_file.py and csv_values.py read CSV, and rows.py turns a table's row into an event.
yaml_writer.py writes YAML, for `init` and `export`.
"""
