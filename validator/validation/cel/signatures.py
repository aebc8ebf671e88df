"""Checks the argument types of each operator and function, and words the error if they are wrong."""

from collections.abc import Sequence

from validator.contract.timestamps import Instant
from validator.errors import suggest
from validator.validation.cel import library
from validator.validation.cel.decimals import calculates, to_decimal
from validator.validation.cel.operations import BadRegex, operation, searcher
from validator.validation.cel.syntax import (
    ARITHMETIC,
    BOOL,
    DECIMAL,
    DYN,
    EQUALITIES,
    NUMERIC,
    ORDERINGS,
    Call,
    CompileError,
    Kind,
    ListOf,
    Literal,
    Node,
    Select,
    Type,
    Variable,
    walk,
)
from validator.validation.cel.values import ErrorValue

_MACROS = ("has", "all", "exists", "exists_one", "filter", "map")
_NAMES_IN_CEL = {
    "len": "size",
    "length": "size",
    "count": "size",
    "float": "double",
    "str": "string",
    "any": "exists",
    "max": "math.greatest",
    "min": "math.least",
    "lower": "lowerAscii",
    "upper": "upperAscii",
    "toLowerCase": "lowerAscii",
    "toUpperCase": "upperAscii",
}
_TIME_EXAMPLES = {
    "timestamp": "Write it with a time and a zone, as in timestamp('2025-03-01T00:00:00Z').",
    "duration": "Use the units h, m, s, ms, us and ns, as in duration('1h30m'); a week is '168h'.",
}


def common_type(types: Sequence[Type]) -> Type:
    """Returns the type of a value that may have any one of the types."""
    copies = {each.detached() for each in types}
    if len(copies) == 1:
        return copies.pop()
    kinds = {each.kind for each in types}
    return Type(kinds.pop()) if len(kinds) == 1 else DYN


def require_bool(node: Node, place: str) -> None:
    if node.type.kind not in (Kind.BOOL, Kind.DYN):
        hint = "Compare it with something, or test for a field with has()."
        raise CompileError(f"{place} must be true or false, but is of type {node.type.kind}", hint)


def result_type(call: Call) -> Type:
    """Returns the type of a call's result. Raises CompileError if the call cannot work, whatever the event holds."""
    function, arguments = call.function, call.arguments
    if function in ("&&", "||"):
        for argument in arguments:
            require_bool(argument, f"each side of '{function}'")
        return BOOL
    if function == "?:":
        return _choice(call)
    if function == "[]":
        return _index(call)
    if function == "in":
        return _membership(call)
    if function in EQUALITIES:
        _require_comparable(call, *arguments)
        return BOOL
    if function in ORDERINGS:
        _refuse_null(*arguments)
        if all(argument.type.kind in NUMERIC for argument in arguments):
            return BOOL
    return _decimal_result(call) or _function(call)


def _decimal_result(call: Call) -> Type | None:
    """Returns the result type of `decimal()` or of a calculation with a decimal, and None for other calls."""
    kinds = tuple(argument.type.kind for argument in call.arguments)
    if call.function == "decimal":
        if call.method or len(kinds) != 1:
            raise CompileError("'decimal' is not called that way", "Write decimal(value).")
        if kinds[0] not in (*NUMERIC, Kind.STRING, Kind.DYN):
            raise _no_overload(call)
        return DECIMAL
    if call.function in ARITHMETIC and set(kinds) == {Kind.INT, Kind.DOUBLE}:
        # In a repair, `raw.net * 1.19` may turn out to be a decimal, which an integer can join.
        double = call.arguments[kinds.index(Kind.DOUBLE)]
        return DYN if any(isinstance(node, Variable) and node.type == DYN for node in walk(double)) else None
    if not (calculates(call) and Kind.DECIMAL in kinds and {*NUMERIC, Kind.DYN}.issuperset(kinds)):
        return None
    if call.function in ARITHMETIC:
        return DECIMAL
    as_double = _function(call)
    return DECIMAL if as_double.kind is Kind.DOUBLE else as_double


def folded(call: Call) -> Node:
    """Checks a call's literal arguments, and folds a constant timestamp, duration or decimal into a literal."""
    match call:
        case Call("timestamp" | "duration", (Literal(str(text)),)):
            value = operation(call.function, False, 1)(text)
            if isinstance(value, ErrorValue):
                raise CompileError(f"'{text}' is not a {call.function}", _TIME_EXAMPLES[call.function])
            return Literal(value, call.type)
        case Call("-", (Literal(Instant() as end), Literal(Instant() as start))):
            # The CEL specification requires this to fail. Only times from an event may lie further apart.
            if isinstance(library.call("-", False, end, start), ErrorValue):
                raise CompileError("the two timestamps are more than 292 years apart", "Write a shorter duration().")
        case Call("decimal", (Literal(written),)):
            value = to_decimal(written)
            if isinstance(value, ErrorValue):
                raise CompileError(f"'{written}' is not a decimal", "Write it as in decimal('19.99').")
            return Literal(value, DECIMAL)
        case Call("matches", (_, Literal(str(pattern)))):
            try:
                searcher(pattern)
            except BadRegex as error:
                hint = "Use RE2 syntax, which has no look-around and no back-references."
                raise CompileError(f"'{pattern}' is not a valid regular expression ({error})", hint) from None
        case Call(function, (_, Literal(str(zone)))) if function in library.TIME_PARTS:
            if isinstance(operation(function, True, 2)(Instant(0), zone), ErrorValue):
                raise CompileError(f"'{zone}' is not a time zone", "Use a name such as 'Europe/Paris', or '+01:00'.")
    return call


def _choice(call: Call) -> Type:
    condition, *branches = call.arguments
    require_bool(condition, "the condition before '?'")
    kinds = [branch.type.kind for branch in branches]
    if Kind.DECIMAL in kinds and NUMERIC.issuperset(kinds):
        return DECIMAL
    if kinds[0] is not kinds[1] and not {Kind.DYN, Kind.NULL}.intersection(kinds):
        message = f"the branches of '?:' are of different types, {kinds[0]} and {kinds[1]}"
        raise CompileError(message, _hint(call.function, kinds))
    return common_type([branch.type for branch in branches])


def _index(call: Call) -> Type:
    container, key = (argument.type for argument in call.arguments)
    is_position = container.kind is Kind.LIST and key.kind in (Kind.INT, Kind.DYN)
    if is_position or container.kind is Kind.DYN or (container.kind is Kind.MAP and _may_be_key(container, key)):
        return container.element or DYN
    hint = "Index a list with an integer, and an object or a map with a string."
    raise CompileError(f"a value of type {container.kind} cannot be indexed by one of type {key.kind}", hint)


def _may_be_key(container: Type, key: Type) -> bool:
    return container.path is None or key.kind in (Kind.STRING, Kind.DYN)


def _membership(call: Call) -> Type:
    value, container = call.arguments
    if container.type.kind is Kind.LIST:
        for item in container.items if isinstance(container, ListOf) else ():
            _refuse_null(value, item)
        _require_comparable(call, value, Literal(..., container.type.element or DYN))
    elif container.type.kind not in (Kind.MAP, Kind.DYN) or not _may_be_key(container.type, value.type):
        raise _no_overload(call)
    return BOOL


def _refuse_null(left: Node, right: Node) -> None:
    for field, other in ((left, right), (right, left)):
        if other.type.kind is Kind.NULL and isinstance(field, Select) and field.type.path is not None:
            test = f"has({field.type.as_written()})"
            raise CompileError(
                "a field cannot be compared with null, which counts as absent", f"Use {test} or !{test}."
            )


def _require_comparable(call: Call, left: Node, right: Node) -> None:
    _refuse_null(left, right)
    kinds = [left.type.kind, right.type.kind]
    if not (kinds[0] is kinds[1] or NUMERIC.issuperset(kinds) or {Kind.DYN, Kind.NULL}.intersection(kinds)):
        raise CompileError(f"'{call.function}' cannot compare {kinds[0]} with {kinds[1]}", _hint(call.function, kinds))


def _function(call: Call) -> Type:
    kinds = tuple(argument.type.kind for argument in call.arguments)
    kind = library.result_kind(call.function, call.method, kinds) if len(kinds) <= library.MAX_ARGUMENTS else None
    if kind is None or (Kind.NULL in kinds and call.function not in ("type", "dyn")):
        raise _no_overload(call)
    generic = call.function.startswith("math.") or (call.function in ARITHMETIC and Kind.DOUBLE not in kinds)
    if generic and Kind.DYN in kinds:
        # The library answers for the first overload that fits, as if every dynamic number were an integer.
        return DYN
    if call.function == "+" and kind is Kind.LIST and Kind.DYN not in kinds:
        return common_type([argument.type for argument in call.arguments])
    return Type(kind, Type(Kind.STRING) if call.function == "split" else None)


def no_clock() -> CompileError:
    hint = "Compare with another field, or use a 'freshness' quality check."
    return CompileError("there is no 'now', since an event must get the same verdict when it is replayed", hint)


def require_known(function: str) -> None:
    if function.replace(".", "_").isidentifier() and function not in (*library.FUNCTIONS, "in"):
        raise _unknown_function(function)


def _unknown_function(name: str) -> CompileError:
    if name in _MACROS:
        example = "has(event.field)" if name == "has" else f"event.items.{name}(item, ...)"
        return CompileError(f"'{name}' is given the wrong arguments", f"Write it as in {example}.")
    if name == "now":
        return no_clock()
    if name in ("sum", "reduce"):
        return CompileError(f"there is no function '{name}': CEL cannot add up a list", "Test each item with all().")
    meant = _NAMES_IN_CEL.get(name, f"math.{name}" if f"math.{name}" in library.FUNCTIONS else name)
    return CompileError(f"there is no function '{name}'", suggest(meant, (*_MACROS, *library.FUNCTIONS)))


def _no_overload(call: Call) -> CompileError:
    kinds = tuple(argument.type.kind for argument in call.arguments)
    could_swap = call.function in library.FUNCTIONS and 0 < len(kinds) <= library.MAX_ARGUMENTS
    if could_swap and library.result_kind(call.function, not call.method, kinds):
        usage = f"{call.function}(value)" if call.method else f"value.{call.function}(...)"
        return CompileError(f"'{call.function}' is not called that way", f"Write {usage}.")
    found = " and ".join(kinds) or "no arguments"
    return CompileError(f"'{call.function}' does not take {found}", _hint(call.function, kinds))


def _hint(function: str, kinds: Sequence[Kind]) -> str:
    if set(kinds) == {Kind.INT, Kind.DOUBLE}:
        return "Convert the integer with double(), or write a literal as 2.0 in place of 2."
    if set(kinds) == {Kind.TIMESTAMP, Kind.STRING}:
        return "Convert the text, as in timestamp('2025-03-01T00:00:00Z')."
    if {Kind.TIMESTAMP, Kind.DURATION}.intersection(kinds) and NUMERIC.intersection(kinds):
        return "Write a length of time as in duration('90s'), and a point in time with timestamp()."
    if function == "in" and Kind.STRING in kinds[1:] and Kind.STRING in kinds[:1]:
        return "Use text.contains(part) to look inside a string."
    if function == "contains" and Kind.LIST in kinds[:1]:
        return "Use 'item in list' to look inside a list."
    return "Check the types, or convert with int(), double(), decimal(), string() or timestamp()."
