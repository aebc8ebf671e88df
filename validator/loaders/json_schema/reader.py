"""Reads a JSON Schema file. An invalid one is refused with all its problems at once."""

from collections.abc import Callable, Iterator

from validator.contract.json_schema import IN_PLACE, Draft, JsonSchema, Subschema, subschemas
from validator.contract.shape import Shape
from validator.errors import ContractError, Place, Problem
from validator.files.documents.nodes import MapNode, ScalarNode, is_null
from validator.loaders.json_schema.asyncapi import Payload, payload_in
from validator.loaders.json_schema.drafts import draft_named
from validator.loaders.json_schema.keywords import is_schema
from validator.loaders.json_schema.linking import Linker
from validator.loaders.json_schema.resolver import Resolver
from validator.loaders.json_schema.shape import shape_of
from validator.loaders.sources import SourceFile, in_reading_order

MAX_CHAIN = 64
MAX_APPLIED = 100_000


def read_json_schema(file: SourceFile) -> tuple[JsonSchema, Shape, tuple[str, ...]]:
    """Returns the schema, its shape, and a sentence for each thing that is not enforced.

    The path may end in a JSON Pointer, such as `api.yaml#/components/schemas/Order`.
    """
    pointer, file = file.pointer, file.document
    path = file.path
    if not pointer and not is_schema(file.root):
        message = f"the file {'is empty' if is_null(file.root) else 'is not a JSON Schema'}"
        hint = 'A schema is a mapping, such as {"type": "object"}.'
        raise ContractError(Problem(Place(path, file.root.place.line), message, hint))
    resolver = Resolver(file, _assumed_draft(file))
    # With a pointer, the rest of the document need not be a schema, so its problems do not count.
    problems = [] if pointer else list(resolver.problems)
    linker = Linker(resolver)
    entry = resolver.resolve(pointer, resolver.root, Place(path))
    linked = linker.link(entry)
    if problems := problems + linker.problems:
        raise ContractError(*in_reading_order(problems, path))

    def place_of(subschema: Subschema) -> Place:
        return linker.places[id(subschema)][0] if id(subschema) in linker.places else entry.node.place

    dialect = entry.resource.dialect
    schema = JsonSchema(linked, dialect.draft, dialect.inferred)
    check_chains(schema, place_of)
    return schema, shape_of(schema, place_of), (*map(str, resolver.unenforced), *linker.unenforced.sentences())


def _assumed_draft(file: SourceFile) -> Draft | None:
    draft = draft_named(file.draft)
    if draft is None and file.draft is not None:
        message = f"there is no JSON Schema draft {file.draft!r} that can be read"
        raise ContractError(Problem(Place(file.path), message, f"Set 'draft' to one of: {', '.join(Draft)}."))
    return draft


def check_chains(schema: JsonSchema, place_of: Callable[[Subschema], Place]) -> None:
    """Refuses references that would apply to one value endlessly, or too often, without descending into it."""
    # For each subschema: the longest chain that starts at it, and how many subschemas it applies to one value.
    measured: dict[int, tuple[int, int]] = {}
    chain: list[int] = []

    def error(at: Subschema, message: str, hint: str) -> ContractError:
        return ContractError(Problem(place_of(at), message, hint))

    def measure(at: Subschema) -> tuple[int, int]:
        if id(at) in chain:
            message = "this schema refers back to itself without going into a field or an item, so it has no meaning"
            raise error(at, message, "Break the loop of '$ref's.")
        if id(at) not in measured and len(chain) <= MAX_CHAIN:
            chain.append(id(at))
            parts = [measure(part) for part in _in_place(schema, at)]
            chain.pop()
            measured[id(at)] = 1 + max((length for length, _ in parts), default=0), 1 + sum(size for _, size in parts)
        length, size = measured.get(id(at), (1, 1))
        if len(chain) + length > MAX_CHAIN:
            message = f"references and combinations nest deeper than the limit of {MAX_CHAIN} for one value"
            raise error(at, message, "Flatten them.")
        if size > MAX_APPLIED:
            message = f"this schema applies more than the limit of {MAX_APPLIED:,} subschemas to one value"
            raise error(at, message, "Refer to each shared part once.")
        return length, size

    for subschema in schema.walk():
        measure(subschema)


def _in_place(schema: JsonSchema, at: Subschema) -> Iterator[Subschema]:
    if isinstance(at, dict):
        yield from (child for keyword, child in subschemas(at) if keyword in IN_PLACE)
        if "$ref" in at:
            yield schema.resolve(at["$ref"])


def pointed_schema(file: SourceFile) -> Payload:
    """Follows the path's JSON Pointer through each `$ref` and AsyncAPI wrapper, to show which language it ends in."""
    resolver = Resolver(file.document, None)
    at, media_type = resolver.locate(file.pointer, resolver.root, Place(file.document.path)), ""
    for _ in range(MAX_CHAIN):
        reference = at.node.entries.get("$ref") if isinstance(at.node, MapNode) else None
        if isinstance(reference, ScalarNode):
            at = resolver.locate(reference.text, at.resource, reference.place)
        elif payload := payload_in(at.node, resolver.root.root):
            at, media_type = at.child(payload.schema), payload.media_type or media_type
        else:
            break
    return Payload(at.node, media_type)
