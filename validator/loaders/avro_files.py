"""Recognises and parses the file of an Avro schema. Every contract's file is tested, so this imports little."""

import re
from contextlib import suppress

from validator.errors import ContractError
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode
from validator.files.documents.parsing import json_nodes
from validator.loaders.sources import SourceFile, as_contract_error

# Avro's own parser allows comments, so schemas in use have them.
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"?|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
# For each of Avro's named types, the key that holds its parts. JSON Schema has none of these types.
_NAMED_TYPES = {"record": "fields", "enum": "symbols", "fixed": "size"}
_STATES_NAMED_TYPE = re.compile(r'"type"\s*:\s*"(record|enum|fixed)"')


def holds_avro_schema(file: SourceFile) -> bool:
    """Recognises an Avro schema by its content, because many are saved as `.json`, as `.avro` or with no suffix."""
    with suppress(ContractError):
        if file.pointer:
            from validator.loaders.json_schema.reader import pointed_schema

            pointed = pointed_schema(file)
            return pointed.is_avro or _defines_named_type(pointed.schema)
        return bool(_STATES_NAMED_TYPE.search(file.text)) and _defines_named_type(schema_root(file))
    return False


def schema_root(file: SourceFile) -> Node:
    if file.pointer:
        from validator.loaders.json_schema.reader import pointed_schema

        return pointed_schema(file).schema
    with as_contract_error():
        return json_nodes(_STRING_OR_COMMENT.sub(_blank_comment, file.text), file.path)


def _defines_named_type(node: Node) -> bool:
    """Whether the node is a record, enum or fixed type, or a union, array or map of one."""
    if not isinstance(node, MapNode):
        return isinstance(node, ListNode) and any(map(_defines_named_type, node.items))
    stated = node.entries.get("type")
    kind = stated.text if isinstance(stated, ScalarNode) else ""
    if kind in _NAMED_TYPES:
        return node.entries.keys() >= {"name", _NAMED_TYPES[kind]}
    element = node.entries.get({"array": "items", "map": "values"}.get(kind, ""))
    return element is not None and _defines_named_type(element)


def _blank_comment(match: re.Match[str]) -> str:
    return match[0] if match[0].startswith('"') else re.sub(r"[^\n]", " ", match[0])
