"""What a checked expression means. Faults travel as values, since `false && x` is false whatever `x` comes to."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from validator.validation.budget import MAX_STEPS, OutOfSteps, current_budget
from validator.validation.cel import library
from validator.validation.cel.cost import CALL_STEPS, CHARACTERS_PER_STEP, LIBRARY_STEPS, price, turn_steps, weight
from validator.validation.cel.decimals import as_decimal, combines_numbers, is_exact, promoted
from validator.validation.cel.operations import own_operation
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
from validator.validation.cel.values import NO_SUCH_KEY, TOO_DEEP, DecimalText, ErrorValue, Fields, UInt, mismatch

TOO_COSTLY = ErrorValue(f"the record needs more than {MAX_STEPS:,} steps")

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_PLAIN = frozenset({bool, int, float, Decimal})
_DECIMALS = frozenset({Decimal, DecimalText})
_NUMBERS = frozenset({int, UInt, float, *_DECIMALS})


class _Run:
    """The state of one evaluation."""

    __slots__ = ("met_absent", "spend", "variables")

    def __init__(self, variables: Mapping[str, object]) -> None:
        self.variables = dict(variables)
        self.spend = current_budget().spend
        self.met_absent = False

    def refuse(self, function: str, value: object) -> ErrorValue:
        """The fault for a value that is not of the type that its place needs."""
        self.met_absent |= value is None
        return value if isinstance(value, ErrorValue) else mismatch(function, value)


@dataclass(frozen=True, slots=True)
class _PartlyKnown:
    """The list that `filter` or `map` gives when an item lacks a field. An item of unknown value is a Fault.

    Only what can answer without the unknown part is given one. Everything else gets `fault`.
    """

    fault: ErrorValue
    certain: list[Any]
    # These are in the list or not, depending on what the absent field would hold.
    possible: list[Any]


_Step = Callable[[_Run], Any]
# Gives the result for operands of which none is a fault.
_Apply = Callable[[_Run, list[Any]], Any]


class Program:
    def __init__(self, tree: Node) -> None:
        self._root = _compile(tree, in_loop=False)

    def run(self, variables: Mapping[str, object]) -> tuple[Any, bool]:
        """The value or Fault, and whether an absent field or a null was read on the way to it."""
        run = _Run(variables)
        try:
            return self._root(run), run.met_absent
        except OutOfSteps:
            return TOO_COSTLY, False
        except RecursionError:
            return TOO_DEEP, False
        except ValueError:
            return ErrorValue("a string is not valid Unicode, or a number has too many digits"), False


def _compile(node: Node, *, in_loop: bool) -> _Step:
    def part(child: Node) -> _Step:
        return _compile(child, in_loop=in_loop)

    match node:
        case Literal(value):
            return lambda run: value
        case Variable(name):
            return lambda run: run.variables[name]
        case Select():
            return _select(part(node.operand), node.field)
        case Has():
            return _has(node, in_loop=in_loop)
        case ListOf():
            return _strict(lambda run, items: items, list(map(part, node.items)))
        case MapOf():
            return _strict(_build_map, [part(child) for entry in node.entries for child in entry])
        case Loop():
            items = _collection(node, in_loop=in_loop)
            return (lambda run: _known(items(run))) if node.macro is Macro.MAP else items
        case Call() if answer := _on_partly_known(node, in_loop=in_loop):
            return answer
        case Call():
            return _call(node, list(map(part, node.arguments)), in_loop=in_loop)


def _collection(node: Node, *, in_loop: bool) -> _Step:
    """Like `_compile`, but the value may be `_PartlyKnown`."""
    if isinstance(node, Loop):
        return _loop(node, _collection(node.over, in_loop=in_loop))
    return _compile(node, in_loop=in_loop)


def _known(value: Any) -> Any:
    return value.fault if type(value) is _PartlyKnown else value


def _makes_list(node: Node) -> bool:
    return isinstance(node, Loop) and node.macro is Macro.MAP


def _counted_list(node: Node) -> Node | None:
    """The `filter` or `map` whose size the node is, if it is one."""
    is_size = isinstance(node, Call) and node.function == "size"
    return children(node)[0] if is_size and _makes_list(children(node)[0]) else None


def _on_partly_known(call: Call, *, in_loop: bool) -> _Step | None:
    """Compiles a test of a list from `filter` or `map`, so that it has an answer if the known items settle it."""
    is_search = call.function == "in" and _makes_list(call.arguments[1])
    counted = list(map(_counted_list, call.arguments))
    if not (is_search or (call.function in _COMPARISONS and (any(counted) or any(map(_makes_list, call.arguments))))):
        return None
    steps = [_collection(inner or side, in_loop=in_loop) for inner, side in zip(counted, call.arguments, strict=True)]
    apply, read = _application(call, in_loop=in_loop), _read_positions(call)

    def answer(run: _Run) -> Any:
        values = [step(run) for step in steps]
        sides = list(zip(counted, values, strict=True))
        operands = [len(value) if inner and type(value) is list else _known(value) for inner, value in sides]
        result = _result(run, apply, operands, read)
        if is_search and type(values[1]) is _PartlyKnown:
            known = [item for item in values[1].certain if type(item) is not ErrorValue]
            return _result(run, apply, [operands[0], known], read) is True or result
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
    """The answer of a comparison, if it is the same for all sizes within the limits."""
    if sign in EQUALITIES and (left[1] < right[0] or right[1] < left[0]):
        return sign == "!="
    if of_lists or (sign in EQUALITIES and len({*left, *right}) > 1):
        return None
    answers = {_COMPARISONS[sign](one, other) for one in left for other in right}
    return answers.pop() if len(answers) == 1 else None


def _size_limits(value: Any) -> tuple[float, float] | None:
    """The least and the most items that a list can have. A number stands for itself."""
    if type(value) is _PartlyKnown:
        return len(value.certain), len(value.certain) + len(value.possible)
    size = len(value) if type(value) is list else value
    return (size, size) if type(size) in (int, float) else None


def _read_positions(call: Call) -> list[int]:
    return [position for position, argument in enumerate(call.arguments) if not isinstance(argument, Literal)]


def _select(container: _Step, field: str) -> _Step:
    def select(run: _Run) -> Any:
        held = container(run)
        if not isinstance(held, dict):
            return run.refuse(f".{field}", held)
        if field in held:
            return held[field]
        run.met_absent |= type(held) is Fields
        return NO_SUCH_KEY

    return select


def _has(node: Has, *, in_loop: bool) -> _Step:
    """`has(event.a.b)` is false when `a` is absent too, where plain CEL would fail."""
    root, fields = node.operand, [node.field]
    while isinstance(root, Select):
        fields.insert(0, root.field)
        root = root.operand
    container = _compile(root, in_loop=in_loop)

    def has(run: _Run) -> Any:
        held = container(run)
        for field in fields:
            if held is None:
                return False
            if not isinstance(held, dict):
                return run.refuse("has", held)
            if field not in held:
                return False
            held = held[field]
        return True

    return has


def _call(call: Call, arguments: list[_Step], *, in_loop: bool) -> _Step:
    if call.function == "?:":
        choice = _choice(*arguments)
        return _strict(_chosen_decimal, [choice]) if call.type.kind is Kind.DECIMAL else choice
    if call.function in ("&&", "||"):
        return lambda run: _decide(run, call.function, (argument(run) for argument in arguments))
    apply, read = _application(call, in_loop=in_loop), _read_positions(call)
    if call.function in _COMPARISONS:
        return _comparison(_COMPARISONS[call.function], apply, arguments, read)
    return _strict(apply, arguments, read)


def _application(call: Call, *, in_loop: bool) -> _Apply:
    own, by_size = own_operation(call.function, len(call.arguments)), price(call, in_loop=in_loop)
    convert = _conversion(call)

    def apply(run: _Run, operands: list[Any]) -> Any:
        if in_loop or by_size:
            run.spend(CALL_STEPS * in_loop + (by_size(operands) if by_size else 0))
        if convert:
            operands = convert(operands)
        result = own(*operands)
        if result is not NotImplemented:
            return result
        run.spend(LIBRARY_STEPS * in_loop)
        return library.call(call.function, call.method, *operands)

    return apply


def _conversion(call: Call) -> Callable[[list[Any]], list[Any]] | None:
    """Makes decimals of the operands of an exact call. With a dynamic operand, the event decides whether it is one."""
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


def _chosen_decimal(run: _Run, values: list[Any]) -> Any:
    run.spend(weight(values[0]))
    return as_decimal(values[0])


def _comparison(holds: Callable[[Any, Any], bool], apply: _Apply, arguments: list[_Step], read: Sequence[int]) -> _Step:
    """Most loops only compare plain values of one type, which needs none of the general handling."""
    first, second = arguments

    def comparison(run: _Run) -> Any:
        left, right = first(run), second(run)
        kind = type(left)
        if kind is type(right) and (len(left) < CHARACTERS_PER_STEP if kind is str else kind in _PLAIN):
            return holds(left, right)
        return _result(run, apply, [left, right], read)

    return comparison


def _strict(apply: _Apply, arguments: list[_Step], read: Sequence[int] = ()) -> _Step:
    # All are read even after a fault, so that `met_absent` does not depend on their order.
    return lambda run: _result(run, apply, [argument(run) for argument in arguments], read)


def _result(run: _Run, apply: _Apply, operands: list[Any], read: Sequence[int]) -> Any:
    """`read` gives the operands in which a null is an absent item of a list."""
    for result in operands:
        if type(result) is ErrorValue:
            break
    else:
        result = apply(run, operands)
    if type(result) is ErrorValue and any(operands[position] is None for position in read):
        run.met_absent = True
    return result


def _build_map(_run: _Run, parts: list[Any]) -> dict[Any, Any] | ErrorValue:
    keys = parts[::2]
    if not all(type(key) in (str, int, UInt, bool) for key in keys):
        return ErrorValue("a map's key is not a string, an integer or a boolean")
    built = dict(zip(keys, parts[1::2], strict=True))
    return built if len(built) == len(keys) else ErrorValue("a map repeats a key")


def _choice(condition: _Step, then: _Step, otherwise: _Step) -> _Step:
    def choice(run: _Run) -> Any:
        holds = condition(run)
        if type(holds) is not bool:
            return run.refuse("?:", holds)
        return then(run) if holds else otherwise(run)

    return choice


def _decide(run: _Run, function: str, answers: Iterator[Any]) -> Any:
    """One decisive answer settles it, even after a fault."""
    decisive = function in ("||", Macro.EXISTS)
    result: Any = not decisive
    for answer in answers:
        if answer is decisive:
            return decisive
        if type(answer) is not bool:
            fault = run.refuse(function, answer)
            result = result if type(result) is ErrorValue else fault
    return result


def _paid_by_weight(run: _Run, values: list[Any]) -> Any:
    run.spend(weight(values[0]))
    return values[0]


def _answers(loop: Loop) -> Callable[[_Run, Any], Iterator[Any]]:
    """Gives the answer of the loop's condition for each item, with the loop's variable set to that item."""
    condition = _compile(loop.condition, in_loop=True)
    steps, name = turn_steps(loop), loop.variable
    # With this answer, an item makes no difference to the result.
    neutral = loop.macro is Macro.ALL

    def answers(run: _Run, items: Any) -> Iterator[Any]:
        spend, variables = run.spend, run.variables
        is_partly_known = type(items) is _PartlyKnown
        run.met_absent |= is_partly_known
        for item in items.certain if is_partly_known else items:
            spend(steps)
            variables[name] = item
            yield condition(run)
        for item in items.possible if is_partly_known else ():
            spend(steps)
            variables[name] = item
            yield neutral if condition(run) is neutral else items.fault

    return answers


def _loop(loop: Loop, over: _Step) -> _Step:
    answers = _answers(loop)
    result = _compile(loop.result or Literal(True), in_loop=True)
    if loop.result is not None and not loop.filters:
        # A list that holds one large value many times is cheap to make, but not to use.
        result = _strict(_paid_by_weight, [result])

    def collect(run: _Run, items: Any) -> Any:
        met_absent, run.met_absent = run.met_absent, False
        certain, possible, fault = [], [], None
        for answer in answers(run, items):
            if answer is True:
                certain.append(value := result(run))
            elif answer is not False:
                value = run.refuse(loop.macro, answer)
                lacks_field = run.met_absent
                possible.append(result(run))
                run.met_absent = lacks_field
            else:
                continue
            if fault is None and type(value) is ErrorValue:
                fault = value
        lacks_field, run.met_absent = run.met_absent, run.met_absent or met_absent
        if fault is None:
            return certain
        return _PartlyKnown(fault, certain, possible) if lacks_field else fault

    def exactly_one(run: _Run, items: Any) -> Any:
        """Two matches settle it even if another item lacks a field, since no value of that field could undo them."""
        met_absent, run.met_absent = run.met_absent, False
        found = [answer for answer in answers(run, items) if answer is not False]
        faults = [run.refuse(loop.macro, answer) for answer in found if answer is not True]
        matches = len(found) - len(faults)
        is_settled = not faults or (matches > 1 and run.met_absent)
        run.met_absent |= met_absent
        return matches == 1 if is_settled else faults[0]

    def repeat(run: _Run) -> Any:
        items = over(run)
        if not isinstance(items, list | dict | _PartlyKnown):
            return run.refuse(loop.macro, items)
        shadowed = run.variables.get(loop.variable)
        if loop.macro in (Macro.ALL, Macro.EXISTS):
            value = _decide(run, loop.macro, answers(run, items))
        else:
            value = collect(run, items) if loop.macro is Macro.MAP else exactly_one(run, items)
        run.variables[loop.variable] = shadowed
        return value

    return repeat
