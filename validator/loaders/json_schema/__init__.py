"""Reads a JSON Schema of any draft. Start at `read_json_schema` in reader.py.

resolver.py finds the target of each `$ref`, linking.py rewrites all the documents as one in draft 2020-12, and shape.py
derives the shape from that.
"""
