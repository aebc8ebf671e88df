"""Reads a YAML 1.2 or JSON document as nodes. Every fault is a `DocumentError`."""

from validator.files.documents.json_syntax import NotJson, json_nodes
from validator.files.documents.nodes import Node
from validator.files.documents.yaml_syntax import yaml_nodes

_JSON_SUFFIXES = (".json", ".avsc")


def parse_nodes(text: str, file: str) -> Node:
    """A tree that knows each value's line and text. An empty YAML file gives a null scalar."""
    named_json = file.lower().endswith(_JSON_SUFFIXES)
    if named_json or text.lstrip().startswith(("{", "[")):
        try:
            return json_nodes(text, file)
        except NotJson:
            if named_json:
                raise
    return yaml_nodes(text, file)
