"""Evaluates a CEL expression that was given to a command, over variables with no declared type."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal, DecimalException
from typing import Any

from validator.contract.shape import FieldType, Shape
from validator.errors import Place, Problem, UsageError
from validator.formats.json.values import part_of
from validator.validation.cel.decimals import EXACT, as_decimal, promoted
from validator.validation.cel.interpreter import Program
from validator.validation.cel.syntax import ARITHMETIC, DYN, Call, walk
from validator.validation.cel.type_check import check
from validator.validation.cel.values import TOO_DEEP, DecimalText, Duration, ErrorValue, TypeName, UInt, type_name
from validator.validation.fields.field_types import DECIMAL_TEXT


class _NotAnEventValue(Exception):
    pass


class Expression:
    """One compiled expression. Unlike a rule, it sees null as a value, and fails if it reads an absent field."""

    def __init__(self, text: str, variables: Iterable[str], place: Place | None = None) -> None:
        """Compiles the text. Raises UsageError with every error in it."""
        self.text = text
        self._names = tuple(variables)
        tree, errors = check(text, dict.fromkeys(self._names, DYN))
        if errors:
            raise UsageError(*(Problem(place, f"in '{text}': {each.message}", each.hint) for each in errors))
        self._program, self._exact_program = Program(tree), Program(promoted(tree))
        self._calculates = any(isinstance(node, Call) and node.function in ARITHMETIC for node in walk(tree))

    def evaluate(self, variables: Mapping[str, object], target: Shape | None = None) -> Any:
        """Returns a value that an event can hold, or an ErrorValue. A copied value keeps its type and its digits.

        `target` is the field that the value is for. For a decimal field, the whole calculation is exact.
        """
        is_exact = target is not None and target.type is FieldType.DECIMAL
        program = self._exact_program if is_exact else self._program
        value, _ = program.run({name: variables[name] for name in self._names})
        return for_event(value, target, calculated=self._calculates)

    def holds(self, variables: Mapping[str, object]) -> bool | ErrorValue:
        value, _ = self._program.run({name: variables[name] for name in self._names})
        return as_bool(value)


def for_event(value: Any, target: Shape | None, *, calculated: bool) -> Any:
    """Turns an expression's result into a value that an event can hold, or an ErrorValue."""
    if target is not None and calculated and type(value) is Decimal:
        return _fit_to_field(value, target)
    try:
        return _event_value(value)
    except _NotAnEventValue as error:
        return ErrorValue(f"it gives a {error}, which an event cannot hold")
    except RecursionError:
        return TOO_DEEP


def with_decimals(raw: Any, shape: Shape | None) -> Any:
    """Prepares a raw event for an expression, so that its decimal fields count as decimals however they are written."""
    if shape is None:
        return raw
    if type(raw) is dict:
        names = raw if shape.element else shape.fields_with_decimals
        return raw | {name: with_decimals(raw[name], part_of(shape, name)) for name in names if name in raw}
    if type(raw) is list:
        return [with_decimals(item, shape.element) for item in raw]
    if shape.type is not FieldType.DECIMAL:
        return raw
    return DecimalText(raw) if type(raw) is str and DECIMAL_TEXT.fullmatch(raw) else as_decimal(raw)


def _fit_to_field(number: Decimal, target: Shape) -> Decimal | float:
    """Drops the zeros that a calculation added beyond the field's scale, as in 10.00 * 1.25. No decimal is rounded."""
    if target.type is FieldType.NUMBER:
        return float(number)
    if (scale := target.constraints.scale) is not None and int(number.as_tuple().exponent) < -scale:
        with suppress(DecimalException):
            return EXACT.quantize(number, Decimal((0, (1,), -scale)))
    return number


def as_bool(value: object) -> bool | ErrorValue:
    if isinstance(value, bool | ErrorValue):
        return value
    return ErrorValue(f"it gives a value of type {type_name(value)}, not true or false")


def _event_value(value: object) -> object:
    if isinstance(value, list):
        return list(map(_event_value, value))
    if isinstance(value, dict):
        return {_event_value(key): _event_value(item) for key, item in value.items()}
    if isinstance(value, Duration | TypeName):
        raise _NotAnEventValue("duration" if isinstance(value, Duration) else "type")
    if isinstance(value, DecimalText):
        return str(value)
    return int(value) if isinstance(value, UInt) else value
