"""Reads a `.proto` file as a contract's schema. Start at `read_protobuf_schema` in reader.py.

compiler.py gathers the imports and has protoc compile them, and shape.py derives the shape. presence.py must not import
the protobuf library, because every contract's load imports it.
"""
