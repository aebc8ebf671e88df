"""Estimates how many steps of the record's budget each part of a rule costs."""

import math
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from validator.contract.shape import FieldPath
from validator.validation.budget import MAX_STEPS
from validator.validation.cel import library
from validator.validation.cel.syntax import Call, Kind, ListOf, Literal, Loop, Node, Variable, children, walk

CHARACTERS_PER_STEP = 256
# In a loop, an operator or function costs this much, unless it only compares two plain values.
CALL_STEPS = 3
# In a loop, a call that is handed to the CEL library costs this much more.
LIBRARY_STEPS = 40

# Multiplying or converting a long number takes more than linear time, so digits cost more than characters.
_DIGITS_PER_STEP = 32
_BITS_PER_STEP = 64
_DECIMAL_STEPS = 2
# Reading a time in a layout such as dd.MM.yyyy costs this much.
_LAYOUT_STEPS = 10
_NODES_PER_STEP = 6
# The fast path does not count its steps, and can run three times for a record, so its share is priced generously.
_FAST_NODE_STEPS = 5
_WITHOUT_LIBRARY = frozenset(
    {"size", "contains", "startsWith", "endsWith", "matches", "double", "decimal", "math.abs", "math.round"}
)
_FREE = frozenset({"size", "[]", "type", "dyn"})
_SEARCHES = frozenset({"matches", "indexOf", "lastIndexOf", "replace", "split", "join"})

Price = Callable[[Sequence[Any]], int]


def grows_with_product(call: Call) -> bool:
    """Whether the time or the result can be as large as one operand times another."""
    return call.function in _SEARCHES and not (call.function == "matches" and isinstance(call.arguments[1], Literal))


def price(call: Call, *, in_loop: bool) -> Price | None:
    """Returns a function for the steps that the operands' sizes add. Outside a loop, linear work is free."""
    if call.function == "split":
        return _pieces
    if grows_with_product(call):
        return _computed_pattern if call.function == "matches" else _product
    if not in_loop or call.function in _FREE:
        return None
    if call.function == "timestamp" and len(call.arguments) == 2:
        return lambda operands: _LAYOUT_STEPS
    if call.function == "in" and call.arguments[1].type.kind is Kind.MAP:
        return None
    if call.function in ("==", "!=") and any(map(_is_plain_literal, call.arguments)):
        return None
    return lambda operands: sum(map(weight, operands))


def _is_plain_literal(node: Node) -> bool:
    return isinstance(node, Literal) and node.type.kind is not Kind.DECIMAL


def iteration_steps(loop: Loop) -> int:
    """Returns the cost of one iteration without its calls. It grows with the length of the loop's body."""
    return 1 + sum(map(_nodes, children(loop)[1:])) // _NODES_PER_STEP


def expression_steps(tree: Node) -> int:
    """Returns the cost of running an expression that, like a loop's body, runs once for each of many values."""
    return 1 + _nodes(tree) // _NODES_PER_STEP + CALL_STEPS * sum(isinstance(node, Call) for node in walk(tree))


def _nodes(node: Node) -> int:
    # An inner loop pays for its own body.
    return _NODES_PER_STEP + _nodes(node.over) if isinstance(node, Loop) else 1 + sum(map(_nodes, children(node)))


def affordable_lengths(trees: Sequence[Node]) -> Iterator[int]:
    """Yields for each rule the longest list that the fast path may loop over. Rules that loop share the budget."""
    depths = list(map(loop_depth, trees))
    share = MAX_STEPS / max(sum(map(bool, depths)), 1)
    for tree, depth in zip(trees, depths, strict=True):
        yield int((share / sum(map(_fast_steps, walk(tree)))) ** (1 / max(depth, 1)))


def _fast_steps(node: Node) -> int:
    if isinstance(node, Call):
        computes_time = node.type.kind in (Kind.TIMESTAMP, Kind.DURATION)
        if computes_time or (node.function in library.FUNCTIONS and node.function not in _WITHOUT_LIBRARY):
            return _FAST_NODE_STEPS * LIBRARY_STEPS
    return _FAST_NODE_STEPS + (weight(node.value) if isinstance(node, Literal) else 0)


def costly_collections(tree: Node) -> set[FieldPath]:
    """Finds the event's lists and maps on which the work grows faster than their length."""
    found: set[FieldPath] = set()
    for loop in (node for node in walk(tree) if isinstance(node, Loop)):
        inside = [node for part in children(loop)[1:] for node in walk(part)]
        for inner in filter(None, map(_traversed, inside)):
            # A list inside the loop's own item is traversed only once in all.
            if not any(isinstance(node, Variable) and node.name == loop.variable for node in walk(inner)):
                found.update(_collections(inner), _collections(loop.over))
    return found


def _traversed(node: Node) -> Node | None:
    if isinstance(node, Call) and node.function == "in" and node.arguments[1].type.kind is Kind.LIST:
        return None if isinstance(node.arguments[1], ListOf) else node.arguments[1]
    return node.over if isinstance(node, Loop) else None


def _collections(tree: Node) -> Iterator[FieldPath]:
    types = (node.type for node in walk(tree))
    return (each.path for each in types if each.path and each.element is not None)


def loop_depth(node: Node) -> int:
    return isinstance(node, Loop) + max(map(loop_depth, children(node)), default=0)


def weight(value: object) -> int:
    """Returns the steps that it costs to go through a whole value."""
    if isinstance(value, str | bytes):
        return len(value) // CHARACTERS_PER_STEP
    if isinstance(value, int):
        return value.bit_length() // _BITS_PER_STEP
    if isinstance(value, Decimal):
        return _DECIMAL_STEPS + (len(str(value)) + abs(value.adjusted())) // _DIGITS_PER_STEP
    if isinstance(value, list):
        return len(value) + sum(map(weight, value))
    return len(value) + sum(map(weight, value.values())) if isinstance(value, dict) else 0


def _product(operands: Sequence[Any]) -> int:
    lengths = (len(value) + 1 for value in operands if isinstance(value, str | list))
    return sum(map(weight, operands)) + math.prod(lengths) // CHARACTERS_PER_STEP


def _computed_pattern(operands: Sequence[Any]) -> int:
    """Prices a match against a pattern from the event, which must be compiled first."""
    return _product(operands) + LIBRARY_STEPS + (len(operands[1]) if type(operands[1]) is str else 0)


def _pieces(operands: Sequence[Any]) -> int:
    """Prices `split`, which also pays for each piece that it makes."""
    text, separator = operands[:2]
    return _product(operands) + (text.count(separator) if type(text) is type(separator) is str else 0)
