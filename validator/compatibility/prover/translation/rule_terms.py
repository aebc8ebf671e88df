"""Names for the parts of a rule, equal only where two contracts would compute the same value from any event."""

from collections.abc import Mapping

from validator.contract.shape import FieldPath, Shape
from validator.validation.cel.decimals import is_exact
from validator.validation.cel.projection import scalar_reader
from validator.validation.cel.syntax import (
    Call,
    Has,
    Kind,
    Literal,
    Loop,
    Node,
    Select,
    Variable,
    children,
    walk,
)
from validator.validation.cel.type_check import reads


def term_name(node: Node, event: Shape, variable: str) -> str:
    """Spacing and the names of loop variables do not count. How the fields are read does."""
    read = reads(node)
    # A field of which only the size is read counts too: `size` gives the bytes of a base64 text, not its characters.
    shapes = {path: shape for path in read.whole | read.outline if (shape := event.at(path))}
    shapes |= {path: shape for start in read.whole & shapes.keys() for path, shape in shapes[start].walk(start)}
    readers = {path: _reader(shape) for path, shape in shapes.items() if scalar_reader(shape)}
    return f"{_spelt(node, {variable: 0})} {sorted(readers.items())}"


def _reader(shape: Shape) -> str:
    return f"{shape.type} {epoch_unit(shape)}"


def epoch_unit(shape: Shape) -> str:
    return str(shape.encoding) if str(shape.encoding).startswith("epoch") else ""


def _spelt(node: Node, variables: Mapping[str, object]) -> str:
    match node:
        case Literal(value, _, written):
            return f"{type(value).__name__} {value!r} {written or ''}"
        case Variable(name):
            return f"${variables.get(name, name)}"
        case Loop(macro, variable, over):
            inside = {**variables, variable: f"{len(variables)}{variables.get(variable, '')}+"}
            return f"{macro}({_spelt(over, variables)}, {[_spelt(each, inside) for each in children(node)[1:]]})"
        case Select() | Has():
            label = f"{type(node).__name__} {node.field!r}"
        case Call():
            label = f"exact {node.function}" if is_exact(node) else node.function
        case _:
            label = type(node).__name__
    return f"{label}({', '.join(_spelt(each, variables) for each in children(node))})"


def field_path(node: Node, variable: str) -> FieldPath | None:
    """The steps from the variable, if the node is no more than those."""
    match node:
        case Variable(name) if name == variable:
            return ()
        case Select(operand, field) if operand.type.kind is Kind.MAP:
            start = field_path(operand, variable)
            return None if start is None or field == "[]" else (*start, field)
    return None


def is_strict(node: Node) -> bool:
    """Whether it has no value unless every field in it has."""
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
