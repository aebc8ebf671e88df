"""Makes rules compare dates and times that have their own layout, such as dd.MM.yyyy, as times and not as text.

Such a field stays a string, so that `startsWith` and `matches` work on it. Where a rule compares or calculates with it,
it is wrapped in a call of `timestamp` that has the layout as a second argument, which a rule itself cannot write.
The layout is then part of the rule, so the compatibility check never takes two layouts for the same.
"""

from dataclasses import replace

from validator.contract.time_formats import TimeFormat, time_format
from validator.validation.cel.syntax import (
    BOOL,
    EQUALITIES,
    ORDERINGS,
    Call,
    Kind,
    ListOf,
    Literal,
    Loop,
    Macro,
    Node,
    Type,
    Variable,
)

_TIMESTAMP = Type(Kind.TIMESTAMP)
_TIMESTAMPS = Type(Kind.LIST, _TIMESTAMP)
_ON_TIMES = frozenset({*ORDERINGS, *EQUALITIES, "in", "-"})


def with_layouts_read(call: Call) -> Call:
    """Converts a call's arguments to timestamps, if one has a layout and the others are times too."""
    layouts = [layout for argument in call.arguments for layout in _layouts(argument)]
    if not layouts or len({layout.has_date for layout in layouts}) > 1:
        return call
    if call.function == "in" and call.arguments[1].type.kind is not Kind.LIST:
        return call
    kinds = [argument.type.kind for argument in call.arguments]
    if Kind.TIMESTAMP in kinds and not all(it.has_date and (it.has_zone or not it.has_time) for it in layouts):
        # The text may be in local time, so the rule has to say with timestamp() that it means UTC.
        return call
    if call.function in _ON_TIMES or call.function == "timestamp" or (call.function == "+" and Kind.DURATION in kinds):
        times = tuple(filter(None, (_as_time(argument, layouts[0]) for argument in call.arguments)))
        if len(times) == len(call.arguments):
            return replace(call, arguments=times)
    return call


def _layout_of(known: Type) -> str | None:
    name = known.shape.constraints.format if known.shape and known.kind is Kind.STRING else None
    return name if name and time_format(name) else None


def _layouts(node: Node) -> list[TimeFormat]:
    match node:
        case Call("?:", (_, *parts)) | ListOf([*parts]):
            return [layout for part in parts for layout in _layouts(part)]
    name = _layout_of(node.type.element or node.type)
    return [layout] if name and (layout := time_format(name)) else []


def _as_time(node: Node, layout: TimeFormat) -> Node | None:
    """Converts a node to a time or a list of times, or returns None. A literal may be in `layout` or in ISO 8601."""
    if (node.type.element or node.type).kind in (Kind.TIMESTAMP, Kind.DURATION):
        return node
    match node:
        case Literal(str(text)):
            instant = layout.read_limit(text)
            return None if instant is None else Literal(instant, _TIMESTAMP)
        case Call("?:", (condition, then, otherwise)) if node.type.kind is Kind.STRING:
            first, second = _as_time(then, layout), _as_time(otherwise, layout)
            return Call("?:", (condition, first, second), type=_TIMESTAMP) if first and second else None
        case ListOf(items):
            times = tuple(filter(None, (_as_time(item, layout) for item in items)))
            return ListOf(times, _TIMESTAMPS) if len(times) == len(items) else None
    if node.type.kind is Kind.LIST and node.type.element is not None:
        each = _as_time(Variable("item", node.type.element), layout)
        return each and Loop(Macro.MAP, "item", node, Literal(True, BOOL), each, _TIMESTAMPS)
    name = _layout_of(node.type)
    return Call("timestamp", (node, Literal(name, Type(Kind.STRING))), type=_TIMESTAMP) if name else None
