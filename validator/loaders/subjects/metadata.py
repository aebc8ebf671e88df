"""Reads the owner and the PII tags from the `metadata` of a subject's version, and the tags in any schema."""

import re
from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any

from validator.contract.json_schema import JsonSchema
from validator.contract.model import Contract, Owner
from validator.contract.schema_rules import INLINE_TAGS
from validator.contract.schemas import AvroSchema, SourceSchema
from validator.contract.shape import EACH, FieldPath, Shape
from validator.loaders.subject_rules import tags_by_field

# Confluent suggests the tags PII, Private and Sensitive. Teams add to them, as in PII_EMAIL.
_PERSONAL_TAG = re.compile(
    r"(?<![a-z])(?<!non.)(pii|phi|pci|private|sensitive|personal|confidential)(?![a-z])", re.IGNORECASE
)


def owner_of(metadata: Mapping[str, Any]) -> Owner | None:
    """Reads the properties that Confluent's documentation uses for an owner, except those marked sensitive.

    An owner is shown in headers and alerts, so a URL is left out too: a Slack webhook's is a secret.
    """
    properties, sensitive = metadata.get("properties"), metadata.get("sensitive")
    hidden = sensitive if isinstance(sensitive, list) else ()
    stated = {
        name.lower().replace("-", "_").replace(".", "_"): " ".join(text.split())
        for name, text in (properties.items() if isinstance(properties, dict) else ())
        if isinstance(text, str) and name not in hidden and "://" not in text
    }
    email = next((it for it in (stated.get("owner_email"), stated.get("email")) if it and "@" in it.strip("@")), None)
    team = stated.get("owner") or stated.get("team") or email
    return Owner(team, email, stated.get("owner_slack") or stated.get("slack") or None) if team else None


def has_inline_tags(schema: SourceSchema) -> bool:
    """Tells quickly whether a schema may tag its own fields, which most do not."""
    if isinstance(schema, AvroSchema):
        return INLINE_TAGS in repr(schema.definition)
    if isinstance(schema, JsonSchema):
        return any(INLINE_TAGS in part for part in schema.walk())
    return b"confluent/meta.proto" in schema.descriptors


def tagged_shape(contract: Contract, metadata: Mapping[str, Any]) -> Shape:
    """Returns the contract's shape, with `pii` on each field that its schema or the metadata tags as personal."""
    personal = {
        path for path, tags in tags_by_field(contract, metadata).items() if any(map(_PERSONAL_TAG.search, tags))
    }
    return _with_pii(contract.shape, personal, ()) if personal else contract.shape


def _with_pii(shape: Shape, personal: Set[FieldPath], path: FieldPath) -> Shape:
    return replace(
        shape,
        pii=True if path in personal else shape.pii,
        fields={name: _with_pii(child, personal, (*path, name)) for name, child in shape.fields.items()},
        element=shape.element and _with_pii(shape.element, personal, (*path, EACH)),
    )
