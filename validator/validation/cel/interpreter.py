"""Interprets a type-checked expression. This module defines what a rule means.

The tree is turned into nested functions once, and each evaluation calls them. Errors are values and not exceptions, as
in CEL, because `false && x` is false even if `x` fails.

cel-expr-python only parses. Its evaluation is about 35 times slower, has no decimals, and treats absent fields
differently.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from validator.validation.budget import MAX_STEPS, OutOfSteps, current_budget
from validator.validation.cel import library
from validator.validation.cel.cost import CALL_STEPS, CHARACTERS_PER_STEP, LIBRARY_STEPS, iteration_steps, price, weight
from validator.validation.cel.decimals import as_decimal, combines_numbers, is_exact, promoted
from validator.validation.cel.operations import COMPARISONS, own_operation
from validator.validation.cel.syntax import (
    EQUALITIES,
    Call,
    Has,
    Kind,
    ListOf,
    Literal,
    Loop,
    Macro,
    MapOf,
    Node,
    Select,
    Variable,
    children,
    walk,
)
from validator.validation.cel.values import (
    NO_SUCH_KEY,
    TOO_DEEP,
    DecimalText,
    ErrorValue,
    Fields,
    ProtobufFields,
    UInt,
    mismatch,
)

TOO_COSTLY = ErrorValue(f"the record needs more than {MAX_STEPS:,} steps")

_PLAIN = frozenset({bool, int, float, Decimal})
_DECIMALS = frozenset({Decimal, DecimalText})
_NUMBERS = frozenset({int, UInt, float, *_DECIMALS})


class _State:
    """The state of one evaluation."""

    __slots__ = ("read_absent", "spend", "variables")

    def __init__(self, variables: Mapping[str, object]) -> None:
        self.variables = dict(variables)
        self.spend = current_budget().spend
        self.read_absent = False

    def type_error(self, function: str, value: object) -> ErrorValue:
        """Returns the error for a value of the wrong type. A value that is already an error stays as it is."""
        self.read_absent |= value is None
        return value if isinstance(value, ErrorValue) else mismatch(function, value)


@dataclass(frozen=True, slots=True)
class _PartlyKnown:
    """The result of `filter` or `map` when an item lacks a field. An item of unknown value is an ErrorValue.

    Only operations that may have a result without the unknown items receive this. All others receive `error`.
    """

    error: ErrorValue
    certain: list[Any]
    # These items may or may not be in the list, depending on what the absent field would hold.
    possible: list[Any]


_Evaluate = Callable[[_State], Any]
# This computes a call's result from operands of which none is an error.
_Apply = Callable[[_State, list[Any]], Any]


class Program:
    def __init__(self, tree: Node) -> None:
        self._root = _compile(tree, in_loop=False)

    def run(self, variables: Mapping[str, object]) -> tuple[Any, bool]:
        """Returns the value or an ErrorValue, and whether the evaluation read an absent field or a null."""
        state = _State(variables)
        try:
            return self._root(state), state.read_absent
        except OutOfSteps:
            return TOO_COSTLY, False
        except RecursionError:
            return TOO_DEEP, False
        except ValueError:
            return ErrorValue("a string is not valid Unicode, or a number has too many digits"), False


def _compile(node: Node, *, in_loop: bool) -> _Evaluate:
    def part(child: Node) -> _Evaluate:
        return _compile(child, in_loop=in_loop)

    match node:
        case Literal(value):
            return lambda state: value
        case Variable(name):
            return lambda state: state.variables[name]
        case Select():
            return _select(part(node.operand), node.field)
        case Has():
            return _has(node, in_loop=in_loop)
        case ListOf():
            return _strict(lambda state, items: items, list(map(part, node.items)))
        case MapOf():
            return _strict(_build_map, [part(child) for entry in node.entries for child in entry])
        case Loop():
            items = _collection(node, in_loop=in_loop)
            return (lambda state: _known(items(state))) if node.macro is Macro.MAP else items
        case Call() if answer := _on_partly_known(node, in_loop=in_loop):
            return answer
        case Call():
            return _call(node, list(map(part, node.arguments)), in_loop=in_loop)


def _collection(node: Node, *, in_loop: bool) -> _Evaluate:
    """Works like `_compile`, but the value may be `_PartlyKnown`."""
    if isinstance(node, Loop):
        return _loop(node, _collection(node.over, in_loop=in_loop))
    return _compile(node, in_loop=in_loop)


def _known(value: Any) -> Any:
    return value.error if type(value) is _PartlyKnown else value


def _makes_list(node: Node) -> bool:
    return isinstance(node, Loop) and node.macro is Macro.MAP


def _counted_list(node: Node) -> Node | None:
    """Returns the `filter` or `map` inside `size(...)`, or None for any other node."""
    is_size = isinstance(node, Call) and node.function == "size"
    return children(node)[0] if is_size and _makes_list(children(node)[0]) else None


def _on_partly_known(call: Call, *, in_loop: bool) -> _Evaluate | None:
    """Compiles a test of a list from `filter` or `map`, so that it has a result if the known items decide it."""
    is_search = call.function == "in" and _makes_list(call.arguments[1])
    counted = list(map(_counted_list, call.arguments))
    if not (is_search or (call.function in COMPARISONS and (any(counted) or any(map(_makes_list, call.arguments))))):
        return None
    steps = [_collection(inner or side, in_loop=in_loop) for inner, side in zip(counted, call.arguments, strict=True)]
    apply, read = _application(call, in_loop=in_loop), _read_positions(call)

    def answer(state: _State) -> Any:
        values = [step(state) for step in steps]
        sides = list(zip(counted, values, strict=True))
        operands = [len(value) if inner and type(value) is list else _known(value) for inner, value in sides]
        result = _result(state, apply, operands, read)
        if is_search and type(values[1]) is _PartlyKnown:
            known = [item for item in values[1].certain if type(item) is not ErrorValue]
            return _result(state, apply, [operands[0], known], read) is True or result
        if is_search or _PartlyKnown not in map(type, values):
            return result
        are_numbers = {inner is not None or type(value) in (int, float) for inner, value in sides}
        left, right = map(_size_limits, values)
        if not (left and right and len(are_numbers) == 1):
            return result
        settled = _by_size(call.function, left, right, of_lists=not are_numbers.pop())
        return result if settled is None else settled

    return answer


def _by_size(sign: str, left: tuple[float, float], right: tuple[float, float], *, of_lists: bool) -> bool | None:
    """Returns the result of a comparison if it is the same for all sizes within the limits, and otherwise None."""
    if sign in EQUALITIES and (left[1] < right[0] or right[1] < left[0]):
        return sign == "!="
    if of_lists or (sign in EQUALITIES and len({*left, *right}) > 1):
        return None
    answers = {COMPARISONS[sign](one, other) for one in left for other in right}
    return answers.pop() if len(answers) == 1 else None


def _size_limits(value: Any) -> tuple[float, float] | None:
    """Returns the fewest and the most items that a list can have. A number is both of its own limits."""
    if type(value) is _PartlyKnown:
        return len(value.certain), len(value.certain) + len(value.possible)
    size = len(value) if type(value) is list else value
    return (size, size) if type(size) in (int, float) else None


def _read_positions(call: Call) -> list[int]:
    return [position for position, argument in enumerate(call.arguments) if not isinstance(argument, Literal)]


def _select(container: _Evaluate, field: str) -> _Evaluate:
    def select(state: _State) -> Any:
        value = container(state)
        if not isinstance(value, dict):
            return state.type_error(f".{field}", value)
        if field in value:
            return value[field]
        if type(value) is ProtobufFields:
            return value.default(field)
        state.read_absent |= type(value) is Fields
        return NO_SUCH_KEY

    return select


def _has(node: Has, *, in_loop: bool) -> _Evaluate:
    """Compiles `has()`. `has(event.a.b)` is false when `a` is absent too, where plain CEL would fail."""
    root, fields = node.operand, [node.field]
    while isinstance(root, Select):
        fields.insert(0, root.field)
        root = root.operand
    container = _compile(root, in_loop=in_loop)

    def has(state: _State) -> Any:
        value = container(state)
        for field in fields:
            if value is None:
                return False
            if not isinstance(value, dict):
                return state.type_error("has", value)
            if field not in value:
                return False
            value = value[field]
        return True

    return has


def _call(call: Call, arguments: list[_Evaluate], *, in_loop: bool) -> _Evaluate:
    if call.function == "?:":
        choice = _choice(*arguments)
        if call.type.kind is Kind.DECIMAL:
            return _strict(lambda state, values: as_decimal(_charge_by_weight(state, values)), [choice])
        return choice
    if call.function in ("&&", "||"):
        return lambda state: _logical(state, call.function, (argument(state) for argument in arguments))
    apply, read = _application(call, in_loop=in_loop), _read_positions(call)
    if call.function in COMPARISONS:
        return _comparison(COMPARISONS[call.function], apply, arguments, read)
    return _strict(apply, arguments, read)


def _application(call: Call, *, in_loop: bool) -> _Apply:
    own, by_size = own_operation(call.function, len(call.arguments)), price(call, in_loop=in_loop)
    convert = _conversion(call)

    def apply(state: _State, operands: list[Any]) -> Any:
        if in_loop or by_size:
            state.spend(CALL_STEPS * in_loop + (by_size(operands) if by_size else 0))
        if convert:
            operands = convert(operands)
        result = own(*operands)
        if result is not NotImplemented:
            return result
        state.spend(LIBRARY_STEPS * in_loop)
        return library.call(call.function, call.method, *operands)

    return apply


def _conversion(call: Call) -> Callable[[list[Any]], list[Any]] | None:
    """Returns a function that makes an exact call's operands decimals. With a dynamic operand, the event decides."""
    if is_exact(call):
        return lambda operands: list(map(as_decimal, operands))
    if not (combines_numbers(call) and any(node.type.kind is Kind.DYN for node in walk(call))):
        return None
    constants = {
        position: Program(promoted(argument)).run({})[0]
        for position, argument in enumerate(call.arguments)
        if not any(isinstance(node, Variable) or node.type.kind is Kind.DYN for node in walk(argument))
        and any(node.type.kind is Kind.DOUBLE for node in walk(argument))
    }
    constants = {position: value for position, value in constants.items() if type(value) is not ErrorValue}

    def convert(operands: list[Any]) -> list[Any]:
        if _DECIMALS.isdisjoint(map(type, operands)):
            return operands
        operands = [constants.get(position, value) for position, value in enumerate(operands)]
        return list(map(as_decimal, operands)) if _NUMBERS.issuperset(map(type, operands)) else operands

    return convert


def _comparison(
    holds: Callable[[Any, Any], bool], apply: _Apply, arguments: list[_Evaluate], read: Sequence[int]
) -> _Evaluate:
    """Compiles a comparison, with a shortcut for two plain values of one type, which is what most loops compare."""
    first, second = arguments

    def comparison(state: _State) -> Any:
        left, right = first(state), second(state)
        kind = type(left)
        if kind is type(right) and (len(left) < CHARACTERS_PER_STEP if kind is str else kind in _PLAIN):
            return holds(left, right)
        return _result(state, apply, [left, right], read)

    return comparison


def _strict(apply: _Apply, arguments: list[_Evaluate], read: Sequence[int] = ()) -> _Evaluate:
    # All arguments are evaluated even after an error, so that `read_absent` does not depend on their order.
    return lambda state: _result(state, apply, [argument(state) for argument in arguments], read)


def _result(state: _State, apply: _Apply, operands: list[Any], read: Sequence[int]) -> Any:
    """Applies a call, unless an operand is an error. At the positions in `read`, a null counts as an absent item."""
    for result in operands:
        if type(result) is ErrorValue:
            break
    else:
        result = apply(state, operands)
    if type(result) is ErrorValue and any(operands[position] is None for position in read):
        state.read_absent = True
    return result


def _build_map(_state: _State, parts: list[Any]) -> dict[Any, Any] | ErrorValue:
    keys = parts[::2]
    if not all(type(key) in (str, int, UInt, bool) for key in keys):
        return ErrorValue("a map's key is not a string, an integer or a boolean")
    built = dict(zip(keys, parts[1::2], strict=True))
    return built if len(built) == len(keys) else ErrorValue("a map repeats a key")


def _choice(condition: _Evaluate, then: _Evaluate, otherwise: _Evaluate) -> _Evaluate:
    def choice(state: _State) -> Any:
        holds = condition(state)
        if type(holds) is not bool:
            return state.type_error("?:", holds)
        return then(state) if holds else otherwise(state)

    return choice


def _logical(state: _State, function: str, answers: Iterator[Any]) -> Any:
    """Evaluates `&&`, `||`, `all` or `exists`. One decisive operand gives the result, even after an error."""
    decisive = function in ("||", Macro.EXISTS)
    result: Any = not decisive
    for answer in answers:
        if answer is decisive:
            return decisive
        if type(answer) is not bool:
            error = state.type_error(function, answer)
            result = result if type(result) is ErrorValue else error
    return result


def _charge_by_weight(state: _State, values: list[Any]) -> Any:
    state.spend(weight(values[0]))
    return values[0]


def _answers(loop: Loop) -> Callable[[_State, Any], Iterator[Any]]:
    """Returns a function that sets the loop's variable to each item, and yields the result of the condition."""
    condition = _compile(loop.condition, in_loop=True)
    steps, name = iteration_steps(loop), loop.variable
    # With this answer, an item makes no difference to the result.
    neutral = loop.macro is Macro.ALL

    def answers(state: _State, items: Any) -> Iterator[Any]:
        spend, variables = state.spend, state.variables
        is_partly_known = type(items) is _PartlyKnown
        state.read_absent |= is_partly_known
        for item in items.certain if is_partly_known else items:
            spend(steps)
            variables[name] = item
            yield condition(state)
        for item in items.possible if is_partly_known else ():
            spend(steps)
            variables[name] = item
            yield neutral if condition(state) is neutral else items.error

    return answers


def _loop(loop: Loop, over: _Evaluate) -> _Evaluate:
    answers = _answers(loop)
    result = _compile(loop.result or Literal(True), in_loop=True)
    if loop.result is not None and not loop.filters:
        # A list that holds one large value many times is cheap to make, but not to use.
        result = _strict(_charge_by_weight, [result])

    def collect(state: _State, items: Any) -> Any:
        read_absent, state.read_absent = state.read_absent, False
        certain, possible, error = [], [], None
        for answer in answers(state, items):
            if answer is True:
                certain.append(value := result(state))
            elif answer is not False:
                value = state.type_error(loop.macro, answer)
                lacks_field = state.read_absent
                possible.append(result(state))
                state.read_absent = lacks_field
            else:
                continue
            if error is None and type(value) is ErrorValue:
                error = value
        lacks_field, state.read_absent = state.read_absent, state.read_absent or read_absent
        if error is None:
            return certain
        return _PartlyKnown(error, certain, possible) if lacks_field else error

    def exactly_one(state: _State, items: Any) -> Any:
        """Evaluates `exists_one`. Two matches make it false even if another item lacks a field."""
        read_absent, state.read_absent = state.read_absent, False
        found = [answer for answer in answers(state, items) if answer is not False]
        errors = [state.type_error(loop.macro, answer) for answer in found if answer is not True]
        matches = len(found) - len(errors)
        is_settled = not errors or (matches > 1 and state.read_absent)
        state.read_absent |= read_absent
        return matches == 1 if is_settled else errors[0]

    def repeat(state: _State) -> Any:
        items = over(state)
        if not isinstance(items, list | dict | _PartlyKnown):
            return state.type_error(loop.macro, items)
        shadowed = state.variables.get(loop.variable)
        if loop.macro in (Macro.ALL, Macro.EXISTS):
            value = _logical(state, loop.macro, answers(state, items))
        else:
            value = collect(state, items) if loop.macro is Macro.MAP else exactly_one(state, items)
        state.variables[loop.variable] = shadowed
        return value

    return repeat
