"""Dotted field paths, checked against the fields that the contract has."""

from collections.abc import Callable, Collection

from validator.contract.shape import EACH, FieldType, Shape
from validator.files.documents.nodes import Node
from validator.loaders.native import values
from validator.loaders.native.field_types import UNKNOWN
from validator.loaders.native.values import Mistake, quoted


def path_in(shape: Shape, types: Collection[FieldType] = ()) -> Callable[[Node], str]:
    """A reader of paths. With `types`, the field must have one of them, or `any`."""

    def read(node: Node) -> str:
        path = values.exact_text(node)
        if path not in shape.paths:
            _refuse(path, shape)
        elif types and (field := shape.at(shape.paths[path])) and field.type not in (*types, FieldType.ANY):
            raise Mistake(f"is {quoted(path)}, of type {field.type}", f"Name a field of type {' or '.join(types)}.")
        return path

    return read


def _refuse(path: str, shape: Shape) -> None:
    """Raises, unless the path leads into something that could not be read."""
    parent_path = max((known for known in shape.paths if path.startswith((f"{known}.", f"{known}["))), default="")
    parent = shape.at(shape.paths.get(parent_path, ()))
    if parent is UNKNOWN or (parent is not None and parent.element is UNKNOWN):
        return
    hint = values.nearest(path, shape.paths) if shape.paths else "Declare it under 'fields'."
    if parent_path and parent is not None and all(steps[-1] == EACH for steps, _ in parent.walk()):
        hint = f"Name {quoted(parent_path)} itself, or declare what it holds."
    elif "," in path:
        hint = "Write several fields as a list: [one, two]."
    elif path.removeprefix("event.") in shape.paths:
        hint = "Leave out 'event.', which only rules use."
    raise Mistake(f"is {quoted(path)}, which is not a field", hint)
