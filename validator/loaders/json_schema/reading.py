"""Reads a JSON Schema file, and refuses a bad one with all its problems at once."""

from dataclasses import replace

from validator.contract.json_schema import Draft, JsonSchema, Subschema
from validator.contract.shape import Shape
from validator.errors import ContractError, Place, Problem
from validator.files.documents.nodes import is_null, to_data
from validator.loaders.json_schema.drafts import draft_named
from validator.loaders.json_schema.keywords import is_schema
from validator.loaders.json_schema.library import Library
from validator.loaders.json_schema.linking import Linker
from validator.loaders.json_schema.reference_chains import check_chains
from validator.loaders.json_schema.shape import shape_of
from validator.loaders.source_file import SourceFile


def read_json_schema(file: SourceFile) -> tuple[JsonSchema, Shape, tuple[str, ...]]:
    """The schema, its shape, and a sentence for each thing that it states in vain.

    The path may end in a JSON Pointer, such as `api.yaml#/components/schemas/Order`.
    """
    path, has_pointer, steps = file.path.partition("#/")
    file = replace(file, path=path) if has_pointer else file
    if not has_pointer and not is_schema(file.root):
        message = f"the file {'is empty' if is_null(file.root) else 'is not a JSON Schema'}"
        hint = 'A schema is a mapping, such as {"type": "object"}.'
        raise ContractError(Problem(Place(path, file.root.place.line), message, hint))
    library = Library(file, _assumed_draft(file))
    # What a pointer leaves out may not be meant as a schema at all.
    problems = [] if has_pointer else list(library.problems)
    linker = Linker(library)
    entry = library.resolve(has_pointer + steps, library.root, Place(path))
    linked = linker.link(entry)
    if problems := list(dict.fromkeys(problems + linker.problems)):
        raise ContractError(*sorted(problems, key=lambda problem: _reading_order(problem.place or Place(path), path)))

    def place_of(subschema: Subschema) -> Place:
        return linker.places[id(subschema)][0] if id(subschema) in linker.places else entry.node.place

    dialect = entry.resource.dialect
    documents = {address: to_data(root) for address, root in library.documents.items() if root is not file.root}
    schema = JsonSchema(linked, dialect.draft, dialect.inferred, to_data(file.root), documents)
    check_chains(schema, place_of)
    return schema, shape_of(schema, place_of), (*map(str, library.unenforced), *linker.unenforced.sentences())


def _assumed_draft(file: SourceFile) -> Draft | None:
    draft = draft_named(file.draft)
    if draft is None and file.draft is not None:
        message = f"there is no JSON Schema draft {file.draft!r} that can be read"
        raise ContractError(Problem(Place(file.path), message, f"Set 'draft' to one of: {', '.join(Draft)}."))
    return draft


def _reading_order(place: Place, path: str) -> tuple[bool, str, int]:
    return place.file != path, place.file, place.line or 0
