"""Recognises files that people give as a contract or a schema and that we do not read, and says how to convert each."""

import re
import shlex
from contextlib import suppress
from pathlib import PurePath

from validator.errors import ContractError, Place, Problem
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode
from validator.loaders.sources import SourceFile

_AVRO_IDL = re.compile(r'^(@namespace\("|protocol \w+ *\{|namespace [\w.]+;)', re.MULTILINE)
_SUFFIX_BY_SCHEMA_TYPE = {"AVRO": ".avsc", "JSON": ".schema.json", "PROTOBUF": ".proto"}
_API_DOCUMENTS = {
    "asyncapi": ("an AsyncAPI", "components/messages"),
    "openapi": ("an OpenAPI", "components/schemas"),
    "swagger": ("an OpenAPI", "definitions"),
}


def refuse_other_formats(file: SourceFile) -> None:
    """Raises `ContractError` if the file is in one of those formats. Any other fault is left for its reader."""
    # A stored version must go on loading, although it may name a whole API document and so enforce nothing.
    if file.pointer or file.suffix in (".avsc", ".proto") or file.sources.is_history:
        return
    found = None
    with suppress(ContractError):
        found = _recognise(file)
    if found:
        raise ContractError(Problem(Place(file.path), f"the file is {found[0]}", found[1]))


def _recognise(file: SourceFile) -> tuple[str, str] | None:
    """Returns what the file is, and what to do."""
    path = shlex.quote(file.path)
    if _AVRO_IDL.search(file.text) or file.suffix == ".avdl":
        return "Avro IDL, not a schema", f"Run `avro-tools idl2schemata {path} .`, and name the event's .avsc file."
    if not isinstance(file.root, MapNode):
        return None
    entries = file.root.entries
    if "protocol" in entries and isinstance(entries.get("types"), ListNode):
        hint = "Save each entry of its 'types' as NAME.avsc, with the protocol's 'namespace', and name the event's."
        return "an Avro protocol, not a schema", hint
    if "dataContractSpecification" in entries:
        hint = f"Convert it to ODCS with the Data Contract CLI: `datacontract export odcs {path} --output odcs.yaml`."
        return "in the Data Contract Specification, which ODCS has replaced", hint
    if suffix := _registered_schema_suffix(file.root):
        target = shlex.quote(PurePath(file.path).stem + suffix)
        return "a Schema Registry's answer, with the schema as text", f"Take it out: `jq -r .schema {path} > {target}`."
    for key, (kind, section) in _API_DOCUMENTS.items():
        if isinstance(entries.get(key), ScalarNode):
            example = f"{PurePath(file.path).name}#/{section}/{_first_name(file.root, section)}"
            return f"{kind} document, which can hold many schemas", f"Pick one, as in {example}."
    return None


def _registered_schema_suffix(root: MapNode) -> str | None:
    """Recognises a registry's answer by a whole schema under `schema`, where a contract has a path."""
    schema, stated = root.entries.get("schema"), root.entries.get("schemaType")
    if "name" in root.entries or not isinstance(schema, ScalarNode) or not re.search(r'[{"]', schema.text):
        return None
    return _SUFFIX_BY_SCHEMA_TYPE.get(stated.text if isinstance(stated, ScalarNode) else "AVRO")


def _first_name(node: Node | None, section: str) -> str:
    for step in section.split("/"):
        node = node.entries.get(step) if isinstance(node, MapNode) else None
    return next(iter(node.entries), "NAME") if isinstance(node, MapNode) else "NAME"
