"""Finds the schema inside an AsyncAPI message, or inside the `{schemaFormat, schema}` wrapper of AsyncAPI 3.

Read as JSON Schema, either would be a schema of unknown keywords, and every event would pass.
"""

from typing import NamedTuple

from validator.contract.json_schema import Draft
from validator.errors import Problem
from validator.files.documents.nodes import MapNode, Node, ScalarNode
from validator.loaders.json_schema.drafts import ANY_DRAFT, Holds, draft_named
from validator.loaders.json_schema.keywords import is_schema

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
    def problem(self) -> Problem | None:
        """Says why the payload cannot be read as JSON Schema, if it cannot."""
        if self.is_avro:
            message, hint = "an Avro schema cannot be part of a JSON Schema", "Name it by itself under 'schema'."
        elif self.media_type and not self.media_type.startswith(_JSON_SCHEMA):
            message = f"'schemaFormat' is {self.media_type[:80]!r}, and only JSON Schema and Avro are read here"
            hint = "Save a Protobuf schema as a .proto file, and name that under 'schema'."
        elif not is_schema(self.schema):
            message, hint = "this payload is no schema", 'Write it like {"type": "object"}.'
        else:
            return None
        return Problem(self.schema.place, message, hint)

    @property
    def draft(self) -> Draft | None:
        return draft_named(self.media_type.partition("version=")[2])


def payload_in(node: Node, document: Node) -> Payload | None:
    """Returns what a message or a wrapper holds, or None if `node` is neither. `document` is the file first named."""
    if not isinstance(node, MapNode) or not (held := node.entries.get("schema") or node.entries.get("payload")):
        return None
    if isinstance(stated := node.entries.get("schemaFormat"), ScalarNode):
        return Payload(held, stated.text.lower().replace(" ", ""))
    # AsyncAPI lets `schemaFormat` be left out. A node with a JSON Schema keyword is then a schema itself.
    is_asyncapi = isinstance(document, MapNode) and "asyncapi" in document.entries
    return Payload(held, "") if is_asyncapi and _CONSTRAINING.isdisjoint(node.entries) else None
