"""Generates one Python function for a set of rules, which confirms quickly that an event passes them.

It decides nothing else. A rule that is false, raises, or is outside the supported subset goes to the interpreter. So
the one requirement here is that a rule must never pass where the interpreter would find a violation. The code is built
from fixed templates, and a contract's names and literals enter it only as constants.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from decimal import Context, Decimal, DivisionByZero, InvalidOperation, Overflow, Rounded, Underflow
from functools import partial
from math import isfinite
from typing import Any, TypeVar

from validator import _speedups
from validator.contract.shape import FieldType
from validator.contract.timestamps import NANOS_PER_UNIT
from validator.validation.cel import time_order
from validator.validation.cel.cost import CHARACTERS_PER_STEP, affordable_lengths, grows_with_product, price
from validator.validation.cel.decimals import DIVISION, as_decimal, is_exact
from validator.validation.cel.operations import Operation, operation, searcher
from validator.validation.cel.projection import scalar_reader
from validator.validation.cel.syntax import (
    EQUALITIES,
    NUMERIC,
    ORDERINGS,
    Call,
    Has,
    Kind,
    ListOf,
    Literal,
    Loop,
    Macro,
    Node,
    Select,
    Variable,
    walk,
)
from validator.validation.cel.values import MAX_INT, MIN_INT, ErrorValue

Label = TypeVar("Label")
# This maps each loop variable to its name in the generated code.
_Scope = dict[str, str]

_SCALARS = frozenset(
    {Kind.BOOL, Kind.INT, Kind.DOUBLE, Kind.DECIMAL, Kind.STRING, Kind.BYTES, Kind.TIMESTAMP, Kind.DURATION}
)
_COMPARISONS = {sign: f"A {sign} B" for sign in ORDERINGS | EQUALITIES}
# Templates are found by the function and the kind of its first argument. Other calls go to `operations`.
_INLINE = {
    ("&&", Kind.BOOL): "A and B",
    ("||", Kind.BOOL): "A or B",
    ("!", Kind.BOOL): "not A",
    ("?:", Kind.BOOL): "B if A else C",
    **{(sign, Kind.DOUBLE): f"A {sign} B" for sign in "+-*/"},
    **{(sign, Kind.INT): f"fits(A {sign} B)" for sign in "+-*"},
    ("+", Kind.DECIMAL): "add(A, B)",
    ("-", Kind.DECIMAL): "subtract(A, B)",
    ("*", Kind.DECIMAL): "multiply(A, B)",
    ("/", Kind.DECIMAL): "short(divide(A, B))",
    ("double", Kind.INT): "float(A)",
    ("decimal", Kind.INT): "exact(A)",
    ("decimal", Kind.DOUBLE): "exact(A)",
    ("math.abs", Kind.DOUBLE): "abs(A)",
    ("size", Kind.STRING): "len(A)",
    ("startsWith", Kind.STRING): "A.startswith(B)",
    ("endsWith", Kind.STRING): "A.endswith(B)",
    ("contains", Kind.STRING): "B in A",
}
_SHORT = {Kind.INT: "fits(A)", Kind.DECIMAL: "short(A)"}
_LOOPS = {
    Macro.ALL: "all(C for A in B)",
    Macro.EXISTS: "any(C for A in B)",
    Macro.EXISTS_ONE: "sum([C for A in B]) == 1",
}
_FUNCTION = "def undecided(event):\n    left = ()\n    return left"
_TRY_RULE = "try:\n    if not A:\n        left += B\nexcept Exception:\n    left += B"


def generate_fast_path(rules: Sequence[tuple[Node, Label]]) -> Callable[[Any], tuple[Label, ...]]:
    """Returns a function that takes an event, and gives the labels of the rules that it could not confirm."""
    bound = dict(_HELPERS)
    module = ast.parse(_FUNCTION)
    (function,) = (node for node in module.body if isinstance(node, ast.FunctionDef))
    for (tree, label), longest_list in zip(rules, affordable_lengths([tree for tree, _ in rules]), strict=True):
        translator = _Translator(bound, longest_list)
        try:
            passes = translator.rule(tree)
        except NeedsInterpreter:
            passes = ast.Constant(False)
        attempt = _Filler(passes, translator.bind((label,))).visit(ast.parse(_TRY_RULE))
        function.body[-1:-1] = attempt.body
    exec(compile(ast.fix_missing_locations(module), "<rules>", "exec"), bound)
    undecided: Callable[[Any], tuple[Label, ...]] = bound["undecided"]
    return undecided


def generate_value(tree: Node) -> Callable[[Any], Any] | None:
    """Returns a function that computes a scalar from an event, or None if only the interpreter can.

    The function raises for an event that needs the interpreter.
    """
    bound = dict(_HELPERS)
    try:
        value = _Translator(bound, next(iter(affordable_lengths([tree])))).scalar(tree)
    except NeedsInterpreter:
        return None
    function = ast.Expression(_fill("lambda event: A", value))
    compute: Callable[[Any], Any] = eval(compile(ast.fix_missing_locations(function), "<upgrade>", "eval"), bound)
    return compute


class _Filler(ast.NodeTransformer):
    def __init__(self, *parts: ast.expr) -> None:
        self._parts = dict(zip("ABCDE", parts, strict=False))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        part = self._parts.get(node.id, node)
        return ast.Name(part.id, node.ctx) if isinstance(part, ast.Name) else part


def _fill(template: str, *parts: ast.expr) -> ast.expr:
    """Parses the template, and puts the parts in place of A, B, C and so on."""
    filled: ast.expr = _Filler(*parts).visit(ast.parse(template, mode="eval").body)
    return filled


class _Translator:
    def __init__(self, bound: dict[str, Any], longest_list: int) -> None:
        self._bound = bound
        self._longest_list = ast.Constant(longest_list)

    def bind(self, value: object) -> ast.expr:
        name = f"bound{len(self._bound)}"
        self._bound[name] = value
        return ast.Name(name, ast.Load())

    def rule(self, tree: Node) -> ast.expr:
        passes = self._value(tree, {})
        for field in _optional_inputs(tree):
            passes = _fill("A is None or B", self._lookup(field.operand, field.field, {}), passes)
        return passes

    def scalar(self, tree: Node) -> ast.expr:
        return self._value(tree, {})

    def _value(self, node: Node, scope: _Scope) -> ast.expr:
        """Generates code for a scalar as CEL sees it."""
        if node.type.kind not in _SCALARS:
            raise NeedsInterpreter
        if node.type.path is not None:
            return self._field(node, scope)
        match node:
            case Literal(value):
                return ast.Constant(value) if isinstance(value, int | float | str | bytes) else self.bind(value)
            case Has():
                return _fill("A is not None", self._lookup(node.operand, node.field, scope))
            case Loop():
                return self._loop(_LOOPS[node.macro], node, scope)
            case Call():
                return self._call(node, scope)
        raise NeedsInterpreter

    def _field(self, node: Node, scope: _Scope) -> ast.expr:
        shape = node.type.shape
        if shape is None or shape.opaque:
            raise NeedsInterpreter
        raw = self._raw(node, scope)
        if node.type.kind is Kind.DOUBLE:
            return _fill("float(A)", raw)
        if node.type.kind is Kind.DECIMAL:
            return _fill("exact(A)", raw)
        if shape.nullable:
            raw = _fill("present(A)", raw)
        reader = scalar_reader(shape)
        return raw if reader is None else _fill("A(B)", self.bind(reader), raw)

    def _raw(self, node: Node, scope: _Scope) -> ast.expr:
        """Generates code for a part of the event as it was decoded."""
        match node:
            case Variable(name):
                return ast.Name(scope.get(name, "event"), ast.Load())
            case Select(container, field):
                return _fill("A[B]", self._raw(container, scope), ast.Constant(field))
            case Call("[]", (container, key)) if _is_declared(container) and container.type.element is not None:
                return _fill("entry(A, B)", self._raw(container, scope), self._value(key, scope))
            case Loop(filters=True):
                return self._loop("[A for A in B if C]", node, scope)
        raise NeedsInterpreter

    def _list(self, node: Node, scope: _Scope) -> ast.expr:
        if node.type.kind is not Kind.LIST or not (_is_declared(node) or isinstance(node, Loop)):
            raise NeedsInterpreter
        return self._raw(node, scope)

    def _lookup(self, container: Node, field: str, scope: _Scope) -> ast.expr:
        """Generates code for a field's raw value, which is None if it or an object around it is absent."""
        if isinstance(container, Select) and container.type.kind is Kind.MAP and _is_declared(container):
            parent = _fill("A or {}", self._lookup(container.operand, container.field, scope))
        else:
            parent = self._raw(container, scope)
        return _fill("A.get(B)", parent, ast.Constant(field))

    def _loop(self, template: str, loop: Loop, scope: _Scope) -> ast.expr:
        name = f"item{len(self._bound)}"
        self._bound[name] = None
        items = _fill("at_most(A, B)", self._list(loop.over, scope), self._longest_list)
        condition = self._value(loop.condition, {**scope, loop.variable: name})
        return _fill(template, ast.Name(name, ast.Load()), items, condition)

    def _call(self, call: Call, scope: _Scope) -> ast.expr:
        match call:
            case Call("size", (container,)) if container.type.kind is Kind.LIST:
                return _fill("len(A)", self._list(container, scope))
            case Call("in"):
                return self._membership(call, scope)
            case Call(sign, (left, right)) if sign in _COMPARISONS:
                return self._comparison(call, left, right, scope)
            case Call("matches", (text, Literal(str(pattern)))):
                search = self.bind(searcher(pattern))
                return _fill("A(B.encode()) is not None", search, self._operand(text, call, scope))
        if grows_with_product(call):
            raise NeedsInterpreter
        operands = [self._operand(argument, call, scope) for argument in call.arguments]
        kinds = [
            Kind.DECIMAL if is_exact(call) and each.type.kind in NUMERIC else each.type.kind for each in call.arguments
        ]
        inline = _INLINE.get((call.function, kinds[0]))
        if inline is not None and not (call.function == "-" and len(operands) == 1):
            return _fill(inline, *operands)
        if scope:
            # The interpreter charges for long numbers in a loop.
            operands = [_fill(_SHORT.get(kind, "A"), each) for kind, each in zip(kinds, operands, strict=True)]
        apply = partial(_or_raise, operation(call.function, call.method, len(operands)))
        return ast.Call(self.bind(apply), operands, [])

    def _operand(self, node: Node, call: Call, scope: _Scope) -> ast.expr:
        """Generates code for an operand. Text that is long enough to cost steps is left to the interpreter."""
        code = self._value(node, scope)
        if is_exact(call) and node.type.kind in (Kind.INT, Kind.DOUBLE):
            if isinstance(node, Literal) and isinstance(node.value, int):
                return self.bind(Decimal(node.value))
            return _fill("exact(A)", code)
        priced = node.type.kind in (Kind.STRING, Kind.BYTES) and price(call, in_loop=bool(scope))
        if priced and not isinstance(node, Literal):
            return _fill("at_most(A, B)", code, ast.Constant(CHARACTERS_PER_STEP - 1))
        return code

    def _comparison(self, call: Call, left: Node, right: Node, scope: _Scope) -> ast.expr:
        template = _COMPARISONS[call.function]
        if _is_rfc3339(left) and _is_rfc3339(right):
            order = _fill("timestamp_order(A, B)", self._raw(left, scope), self._raw(right, scope))
            return _fill(template, order, ast.Constant(0))
        operands = [self._operand(side, call, scope) for side in (left, right)]
        if left.type.kind is not right.type.kind and not is_exact(call):
            rounded = 0 if left.type.kind is Kind.INT else 1
            operands[rounded] = _fill("float(A)", operands[rounded])
        return _fill(template, *operands)

    def _membership(self, call: Call, scope: _Scope) -> ast.expr:
        value, container = call.arguments
        kind, sought = value.type.kind, self._operand(value, call, scope)
        if container.type.kind is Kind.MAP and _is_declared(container):
            return _fill("A.get(B) is not None", self._raw(container, scope), sought)
        element = container.type.element
        if element is None or element.kind is not kind or kind not in (Kind.STRING, Kind.INT, Kind.DECIMAL):
            raise NeedsInterpreter
        if isinstance(container, ListOf):
            literals = [item.value for item in container.items if isinstance(item, Literal)]
            if len(literals) == len(container.items):
                return _fill("A in B", sought, self.bind(frozenset(literals)))
        if scope or kind is not Kind.STRING:
            raise NeedsInterpreter
        return _fill("A in B", sought, self._list(container, scope))


def _is_declared(node: Node) -> bool:
    """Whether the field checks guarantee the value's type."""
    return node.type.shape is not None and not node.type.shape.opaque


def _is_rfc3339(node: Node) -> bool:
    shape = node.type.shape if _is_declared(node) else None
    return shape is not None and shape.type is FieldType.TIMESTAMP and shape.encoding not in NANOS_PER_UNIT


def _optional_inputs(tree: Node) -> list[Select]:
    """Finds the optional fields without which the rule can only fail with an error, and so does not apply."""
    start = tree.over if isinstance(tree, Loop) else tree
    if any(isinstance(node, Loop) for node in walk(start)):
        return []
    return list(dict.fromkeys(field for field in _inputs(start) if _may_be_absent(field)))


def _inputs(node: Node) -> Iterator[Select]:
    if isinstance(node, Select):
        yield node
    elif isinstance(node, Call) and node.function not in ("&&", "||"):
        for argument in node.arguments[:1] if node.function == "?:" else node.arguments:
            yield from _inputs(argument)


def _may_be_absent(node: Node) -> bool:
    if not isinstance(node, Select):
        return False
    shape = node.type.shape
    return shape is None or shape.nullable or not shape.required or _may_be_absent(node.operand)


# The rest of this module is what the generated code calls. Each helper raises for a value that needs the interpreter.

# The fast path counts no steps, so it leaves results with more digits than these to the interpreter.
_SHORT_DECIMALS = Context(
    100, None, -100, 100, clamp=0, traps=[Rounded, InvalidOperation, DivisionByZero, Overflow, Underflow]
)
timestamp_order = (_speedups.load("time_order") or time_order).timestamp_order


class NeedsInterpreter(Exception):
    """The fast path cannot handle this expression or, at run time, this value."""


def _present(value: object) -> object:
    if value is None:
        raise NeedsInterpreter
    return value


def _entry(container: Any, key: Any) -> object:
    if isinstance(key, int) and key < 0:
        raise NeedsInterpreter
    return _present(container[key])


def _fits(number: int) -> int:
    if MIN_INT <= number <= MAX_INT:
        return number
    raise NeedsInterpreter


def _exact(value: Any) -> Any:
    kind = type(value)
    if kind is float and isfinite(value):
        return Decimal(repr(value))
    if kind is not Decimal:
        value = Decimal(_fits(value)) if kind is int else Decimal(value) if kind is str else as_decimal(value)
        if type(value) is not Decimal:
            raise NeedsInterpreter
    return value


def _at_most(value: Any, length: int) -> object:
    if len(value) > length:
        raise NeedsInterpreter
    return value


def _or_raise(apply: Operation, *operands: object) -> object:
    result = apply(*operands)
    if type(result) is ErrorValue:
        raise NeedsInterpreter
    return result


_HELPERS: dict[str, Any] = {
    "present": _present,
    "entry": _entry,
    "fits": _fits,
    "exact": _exact,
    "short": _SHORT_DECIMALS.create_decimal,
    "add": _SHORT_DECIMALS.add,
    "subtract": _SHORT_DECIMALS.subtract,
    "multiply": _SHORT_DECIMALS.multiply,
    "divide": DIVISION.divide,
    "at_most": _at_most,
    "timestamp_order": timestamp_order,
}
