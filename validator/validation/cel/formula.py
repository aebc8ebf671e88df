"""Compiles and runs an upgrade's expressions. Like a rule, each is typed by a contract's fields."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from typing import Any

from validator.contract.shape import ANYTHING, EACH, NUMBERS, FieldPath, FieldType, Shape, dotted
from validator.contract.timestamps import Encoding
from validator.contract.upgrade import Assignment
from validator.errors import ContractError, Problem, suggest
from validator.formats.edits import DROP, EditPath
from validator.validation.budget import OutOfSteps
from validator.validation.cel.decimals import EXACT, promoted
from validator.validation.cel.expression import for_event
from validator.validation.cel.fast_path import generate_value
from validator.validation.cel.interpreter import TOO_COSTLY, Program
from validator.validation.cel.projection import projector
from validator.validation.cel.rule_set import EVENT
from validator.validation.cel.syntax import DYN, Call, CompileError, Kind, Literal, Node, Select, Variable, walk
from validator.validation.cel.type_check import Reads, check, reads, type_of
from validator.validation.cel.values import TOO_DEEP, ErrorValue

# For a path such as `items[].qty`, this variable is the item that the last `[]` stands for.
ITEM = "item"

# No 64-bit integer has more digits than this, so a longer result is not converted to one.
_MAX_DIGITS = 20
_POWERS_OF_TEN = frozenset(10**exponent for exponent in range(10))
_USUAL_ENCODINGS = (Encoding.NUMBER, Encoding.RFC3339)
_NUMBER_KINDS = (Kind.INT, Kind.UINT, Kind.DOUBLE, Kind.DECIMAL)
# The kinds of value that each type of field can hold. Validation decides the rest, such as whether a number is whole.
_HOLDS = {
    **dict.fromkeys(NUMBERS, _NUMBER_KINDS),
    **dict.fromkeys((FieldType.STRING, FieldType.UUID), (Kind.STRING, Kind.TIMESTAMP)),
    **dict.fromkeys((FieldType.TIMESTAMP, FieldType.DATE), (Kind.TIMESTAMP, Kind.STRING, Kind.INT)),
    **dict.fromkeys((FieldType.OBJECT, FieldType.MAP), (Kind.MAP,)),
    FieldType.BOOLEAN: (Kind.BOOL,),
    FieldType.BYTES: (Kind.BYTES, Kind.STRING),
    FieldType.ARRAY: (Kind.LIST,),
}


class Formula:
    """Computes one field of the new version from an event of the old one."""

    def __init__(self, assignment: Assignment, old: Shape, new: Shape, *, json_values: bool) -> None:
        """Raises `ContractError` with every error in the expression."""
        self.target = new.at(assignment.path)
        self._is_for_integer = self.target is not None and self.target.type is FieldType.INTEGER
        self._item = _item_path(assignment.path)
        variables = {EVENT: type_of(old)}
        if self._item:
            variables[ITEM] = type_of(old.at(self._item) or ANYTHING, self._item)
        tree, errors = check(assignment.expression, variables)
        if errors := errors or [*undeclared(self._item, old), *_misfits(tree, self.target)]:
            raise ContractError(*_problems(assignment, errors))
        # The old field that the expression only copies. Such a value is kept as it was written.
        self.source = tree.type.path if _is_copy(tree, self.target) else None
        self._reads_item = any(isinstance(node, Variable) and node.name == ITEM for node in walk(tree))
        inputs = reads(tree)
        self.inputs = inputs.whole | inputs.outline
        self._project = projector(old, inputs, json_values=json_values)
        self._inputs_of = _by_variable(inputs, self._item)
        if self.target is not None and self.target.type is FieldType.DECIMAL:
            tree = promoted(tree)
        self._program = Program(tree)
        self._generated = None if self._item else generate_value(tree)
        self._scaled = _scaled_field(tree) if self._is_for_integer and self._generated else None

    def values(self, event: Any, places: list[EditPath]) -> Iterator[Any]:
        """Yields the field's value for each place that its path stands for, or `DROP` or an `ErrorValue`.

        If the fields that the expression needs are all absent, so is the result. If they are null, it is null.
        """
        try:
            projected = self._project(event)
        except (OutOfSteps, RecursionError) as error:
            yield TOO_COSTLY if isinstance(error, OutOfSteps) else TOO_DEEP
            return
        for place in places:
            steps = place[: len(self._item)]
            item = reduce(_part, steps, projected) if self._reads_item else None
            value, read_absent = self._program.run({EVENT: projected, ITEM: item})
            if isinstance(value, ErrorValue) and (read_absent or (self._reads_item and item is None)):
                yield self._without_input(event, reduce(_part, steps, event), value)
            else:
                yield self._fitted(value)

    def value_in_valid(self, event: Any) -> Any:
        """Does what `values` does for a path with no `[]`, but faster. Every field must have its declared type."""
        if self._scaled is not None:
            # Money becomes cents here, without decimals. No two decimals of up to 15 digits have the same double,
            # so one that gives the field's double is the one that `decimal()` would give.
            name, factor = self._scaled
            amount = event.get(name)
            is_short = (type(amount) is float or type(amount) is int) and -1e15 < amount * factor < 1e15
            if is_short and (units := round(amount * factor)) / factor == amount:
                return units
        if self._generated is not None:
            # The generated code raises for whatever only the interpreter can decide.
            try:
                value = self._generated(event)
            except Exception:
                pass
            else:
                return self._fitted(value)
        return next(self.values(event, [()]))

    def _fitted(self, value: Any) -> Any:
        kind = type(value)
        if kind is Decimal:
            is_short = self._is_for_integer and value.is_finite() and value.adjusted() < _MAX_DIGITS
            if is_short and (whole := int(value)) == value:
                return whole
        elif kind is int or kind is str or kind is bool:
            return value
        elif kind is float and self._is_for_integer and value.is_integer() and abs(value) < 10**_MAX_DIGITS:
            return int(value)
        if kind is Decimal and "E+" in str(value):
            with suppress(ArithmeticError):
                # Adding zero turns 1.0E+3 into 1000.
                value = EXACT.add(value, 0)
        return for_event(value, self.target, calculated=True)

    def _without_input(self, event: Any, item: Any, error: ErrorValue) -> Any:
        held: list[Any] = []
        for holder, paths in zip((event, item), self._inputs_of, strict=True):
            for path in paths:
                held += _held(holder, path)
        if any(value is not None for value in held):
            return ErrorValue(f"{error.reason}. Test an optional field with has()")
        return None if held else DROP


def problems_alone(assignment: Assignment, new: Shape) -> list[Problem]:
    """Finds the mistakes that show without the old version: in the syntax, and in the field's path."""
    names = (EVENT, ITEM) if EACH in assignment.path else (EVENT,)
    errors = check(assignment.expression, dict.fromkeys(names, DYN))[1]
    return _problems(assignment, [*undeclared(assignment.path, new), *errors])


def undeclared(path: FieldPath, shape: Shape) -> Iterator[CompileError]:
    """Reports a path that leaves the declared fields. Any path will do below an object that declares none."""
    for depth, step in enumerate(path):
        if (below := shape.at((step,))) is not None:
            shape = below
            continue
        is_open = shape.type in (FieldType.ANY, FieldType.MAP, FieldType.OBJECT, FieldType.ARRAY) and not shape.fields
        if not (is_open or shape.opaque):
            hint = suggest(step, shape.fields) if shape.fields else f"'{dotted(path[:depth])}' has no parts."
            yield CompileError(f"the contract declares no field '{dotted(path[: depth + 1])}'", hint)
        return


def _problems(assignment: Assignment, errors: list[CompileError]) -> list[Problem]:
    return [
        Problem(assignment.place, f"upgrade of '{dotted(assignment.path)}': {it.message}", it.hint) for it in errors
    ]


def _misfits(tree: Node, target: Shape | None) -> Iterator[CompileError]:
    kind = tree.type.kind
    if target is None or target.opaque or target.type is FieldType.ANY or kind in (Kind.DYN, Kind.NULL):
        return
    if kind not in _HOLDS[target.type] and not (kind is Kind.STRING and target.encoding is Encoding.STRING):
        hint = "Convert it, with a function such as string(), int(), decimal() or timestamp()."
        yield CompileError(f"it gives a value of type {kind}, but the field's type is {target.type}", hint)
    elif target.type in (FieldType.NUMBER, FieldType.DECIMAL) and _is_integer_division(tree):
        hint = "Put decimal() around the dividend, as in decimal(event.cents) / 100."
        yield CompileError("it divides two integers, which drops the fraction", hint)


def _is_integer_division(node: Node) -> bool:
    """Whether a quotient of integers is the result, or is only converted to give it."""
    if not isinstance(node, Call):
        return False
    if node.function in ("decimal", "double", "?:"):
        return any(map(_is_integer_division, node.arguments))
    return node.function == "/" and node.type.kind in (Kind.INT, Kind.UINT)


def _scaled_field(tree: Node) -> tuple[str, int] | None:
    """Returns the field and the factor of an expression such as `decimal(event.total) * 100`, or else None."""
    match tree:
        case Call("*", (Call("decimal", (Select(Variable(), name) as field,)), Literal(factor))):
            if field.type.kind is Kind.DOUBLE and type(factor) is int and factor in _POWERS_OF_TEN:
                return name, factor
    return None


def _is_copy(tree: Node, target: Shape | None) -> bool:
    """Whether the expression is just a field, whose value both versions write in the same way."""
    node = tree
    while isinstance(node, Select) and node.type.path and node.type.path[-1] == node.field:
        node = node.operand
    if not isinstance(node, Variable) or tree.type.path is None:
        return False
    return target is None or tree.type.shape in (None, ANYTHING) or _encodings(tree.type.shape) == _encodings(target)


def _encodings(shape: Shape | None) -> dict[FieldPath, Encoding]:
    shapes = [((), shape), *shape.walk()] if shape else []
    return {path: it.encoding for path, it in shapes if it.encoding and it.encoding not in _USUAL_ENCODINGS}


def _item_path(path: FieldPath) -> FieldPath:
    return path[: len(path) - path[::-1].index(EACH)] if EACH in path else ()


def _by_variable(inputs: Reads, item: FieldPath) -> tuple[list[FieldPath], list[FieldPath]]:
    """Splits the paths that an expression reads into those of the event, and those below the item."""
    paths = inputs.whole | inputs.outline
    of_item = {path for path in paths if item and path[: len(item)] == item}
    return list(paths - of_item), [path[len(item) :] for path in of_item]


def _held(holder: Any, path: FieldPath) -> list[Any]:
    """Returns the values at a path, null ones included. A path through a list gives the list."""
    for step in path:
        if step == EACH or holder is None:
            break
        if type(holder) is not dict or step not in holder:
            return []
        holder = holder[step]
    return [holder]


def _part(holder: Any, step: Any) -> Any:
    if isinstance(holder, list):
        return holder[step] if isinstance(step, int) and step < len(holder) else None
    return holder.get(step) if isinstance(holder, dict) else None
