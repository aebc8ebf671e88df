"""Finds the schema inside an AsyncAPI message, or inside the `{schemaFormat, schema}` wrapper of AsyncAPI 3.

Read as JSON Schema, either would be a schema of unknown keywords, and every event would pass.
"""

from typing import NamedTuple

from validator.contract.json_schema import Draft
from validator.errors import ContractError, Problem
from validator.files.documents.nodes import MapNode, Node, ScalarNode
from validator.loaders.json_schema.drafts import ANY_DRAFT, Holds, draft_named

_AVRO, _OPENAPI = "application/vnd.apache.avro", "application/vnd.oai.openapi"
_JSON_SCHEMA = ("application/schema+", "application/vnd.aai.asyncapi", _OPENAPI)
_CONSTRAINING = {keyword for keyword, holds in ANY_DRAFT.items() if holds is not Holds.ANNOTATION} - {"id", "$id"}


class Payload(NamedTuple):
    schema: Node
    # The `schemaFormat` in lower case, or "" if none is stated.
    media_type: str

    @property
    def is_avro(self) -> bool:
        return self.media_type.startswith(_AVRO)

    @property
    def is_openapi(self) -> bool:
        return self.media_type.startswith(_OPENAPI)

    @property
    def draft(self) -> Draft | None:
        return draft_named(self.media_type.partition("version=")[2])


def payload_in(node: Node) -> Payload | None:
    """Returns what a message or a wrapper holds, or None if `node` is neither. Refuses a format that we do not read."""
    if not isinstance(node, MapNode):
        return None
    stated = node.entries.get("schemaFormat")
    held = node.entries.get("schema") or node.entries.get("payload")
    # `schemaFormat` may be left out. The lack of any JSON Schema keyword then shows that the node is no schema itself.
    if held is None or not (stated or (isinstance(held, MapNode) and _CONSTRAINING.isdisjoint(node.entries))):
        return None
    payload = Payload(held, stated.text.lower().replace(" ", "") if isinstance(stated, ScalarNode) else "")
    if stated and not payload.is_avro and not payload.media_type.startswith(_JSON_SCHEMA):
        message = f"'schemaFormat' is {payload.media_type[:80]!r}, and only JSON Schema and Avro are read from AsyncAPI"
        hint = "Save a Protobuf schema as a .proto file, and name that under 'schema'."
        raise ContractError(Problem(stated.place, message, hint))
    return payload
