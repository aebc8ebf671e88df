"""Gives CEL expressions canonical names. Two names are equal only if they compute the same value from every event."""

from collections.abc import Mapping

from validator.contract.shape import FieldPath, Shape
from validator.validation.cel.decimals import is_exact
from validator.validation.cel.projection import scalar_reader
from validator.validation.cel.syntax import Call, Has, Kind, Literal, Loop, Node, Select, Variable, children, walk
from validator.validation.cel.type_check import reads


def term_name(node: Node, event: Shape, variable: str) -> str:
    """Returns the canonical name. Spacing and loop variables' names do not count, but the fields' types do."""
    read = reads(node)
    # A field of which only the size is read counts too: `size` gives the bytes of a base64 text, not its characters.
    shapes = {path: shape for path in read.whole | read.outline if (shape := event.at(path))}
    shapes |= {path: shape for start in read.whole & shapes.keys() for path, shape in shapes[start].walk(start)}
    readers = {path: _reader(shape) for path, shape in shapes.items() if scalar_reader(shape)}
    return f"{_canonical(node, {variable: 0})} {sorted(readers.items())}"


def _reader(shape: Shape) -> str:
    return f"{shape.type} {epoch_unit(shape)}"


def epoch_unit(shape: Shape) -> str:
    return str(shape.encoding) if str(shape.encoding).startswith("epoch") else ""


def _canonical(node: Node, variables: Mapping[str, object]) -> str:
    match node:
        case Literal(value, _, written):
            return f"{type(value).__name__} {value!r} {written or ''}"
        case Variable(name):
            return f"${variables.get(name, name)}"
        case Loop(macro, variable, over):
            inside = {**variables, variable: f"{len(variables)}{variables.get(variable, '')}+"}
            return (
                f"{macro}({_canonical(over, variables)}, {[_canonical(each, inside) for each in children(node)[1:]]})"
            )
        case Select() | Has():
            label = f"{type(node).__name__} {node.field!r}"
        case Call():
            label = f"exact {node.function}" if is_exact(node) else node.function
        case _:
            label = type(node).__name__
    return f"{label}({', '.join(_canonical(each, variables) for each in children(node))})"


def field_path(node: Node, variable: str) -> FieldPath | None:
    """Returns the path from `variable` if the node only selects fields, as `event.a.b` does."""
    match node:
        case Variable(name) if name == variable:
            return ()
        case Select(operand, field) if operand.type.kind is Kind.MAP:
            start = field_path(operand, variable)
            return None if start is None or field == "[]" else (*start, field)
    return None


def is_strict(node: Node) -> bool:
    """Whether the expression has a value only if every field in it has one."""
    return not any(
        isinstance(each, Has | Loop) or (isinstance(each, Call) and each.function in ("&&", "||", "?:"))
        for each in walk(node)
    )


def free_variables(node: Node) -> set[str]:
    if isinstance(node, Variable):
        return {node.name}
    if isinstance(node, Loop):
        inside = set().union(*map(free_variables, children(node)[1:]))
        return free_variables(node.over) | (inside - {node.variable})
    return set().union(*map(free_variables, children(node)))
