"""JSON Schemas written in place, and the cases of the JSON Schema Test Suite."""

import json
from decimal import Decimal

import msgspec

from validator import Validator
from validator.loaders.contract_file import read_contract
from validator.loaders.sources import MemorySources, SourceFile

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
SUITE_DRAFTS = ("draft4", "draft6", "draft7", "draft2019-09", "draft2020-12")

encode = msgspec.json.Encoder(decimal_format="number").encode


def schema_contract(schema, files=None, **options):
    """Loads `schema`, which is data or text, from the file `event`; `files` maps names to others beside it."""
    contents = {"event": schema, **(files or {})}
    sources = MemorySources(
        {name: held.encode() if isinstance(held, str) else encode(held) for name, held in contents.items()}
    )
    return read_contract(SourceFile("event", sources, **options))


def verdict_of(schema, event, **options):
    """`event` is bytes as they are, or data to serialise."""
    return Validator(schema_contract(schema, **options)).validate(event if isinstance(event, bytes) else encode(event))


def suite_groups(corpora, draft):
    """Each group of cases with the name of its file. Numbers keep their digits."""
    folder = corpora / "json-schema-test-suite" / "tests" / draft
    for path in sorted(folder.rglob("*.json")):
        for group in json.loads(path.read_bytes(), parse_float=Decimal):
            yield path.relative_to(folder).as_posix(), group
