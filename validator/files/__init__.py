"""Reads users' files, and reports each problem with its file and line.

Start at text.py, which turns bytes into text. documents/ parses YAML and JSON, events/ reads files of events, and
csv_file.py reads CSV. yaml_writer.py writes YAML, for `init` and `export`.
"""
