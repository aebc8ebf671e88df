"""What an SQL function or operator does with a column that may hold the whole event as JSON."""

import re
from enum import Enum, auto

from sqlglot import exp


class Effect(Enum):
    # Its result holds the same document, as that of `trim` or `coalesce` does.
    KEEPS = auto()
    # It reads no field: it takes only numbers or times, or it compares or counts whole values.
    IGNORES = auto()
    # It may read any field.
    UNKNOWN = auto()


_KEEPING = re.compile(
    r"coalesce|nullif|nvl2?|ifnull|if|case|greatest|least|min|max|(arg|any_?)(min|max|value)|(first|last|nth)_?(value)?"
    r"|lag|lead|[lr]?trim|upper|lower|concat|tochar|tostring|to_(varchar|variant|jsonb?)|jsonformat|json|json_unquote"
    r"|(try_)?parse_json|convert|convert_from|from_?utf8|decode|from_?base64|base64_?decode_?string|collate"
)
_OF_NUMBERS_OR_TIMES = re.compile(
    r"(?!json).*(date|time|unix|tsords).*|extract|year|quarter|month|week|day(of.*)?|hour|minute|second|lastday"
    r"|count|countif|sum|avg|median|stddev.*|variance.*|abs|round|floor|ceil|sqrt|pow|ln|log|exp|sign|safedivide"
)
# sqlglot derives some names from its classes, which makes J_S_O_N_TABLE of JSON_TABLE.
_SPELT_OUT = re.compile(r"(?<=[A-Z])(?<![A-Z]{2})_(?=[A-Z]_)")
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Is, exp.In)
_IGNORING = (*_COMPARISONS, exp.Between, exp.Connector, exp.Not, exp.Mul, exp.Div, exp.Mod, exp.Interval)
_KEEPING_OPERATORS = (exp.Add, exp.Sub, exp.DPipe, exp.Kwarg)


def effect_of(node: exp.Expr) -> Effect:
    if isinstance(node, _IGNORING):
        return Effect.IGNORES
    if isinstance(node, exp.Anonymous):
        # A user's function can have any name, so `order_date(payload)` is not taken for a function of times.
        return Effect.KEEPS if _KEEPING.fullmatch(node.name.lower()) else Effect.UNKNOWN
    if isinstance(node, _KEEPING_OPERATORS) or _KEEPING.fullmatch(node.key):
        return Effect.KEEPS
    if isinstance(node, exp.Func) and _OF_NUMBERS_OR_TIMES.fullmatch(node.key):
        return Effect.IGNORES
    is_operation = isinstance(node, exp.Func | exp.Binary | exp.Predicate | exp.Bracket | exp.JSONValue)
    # What remains is syntax around a value, such as DISTINCT or a window.
    return Effect.UNKNOWN if is_operation else Effect.KEEPS


def name_of(node: exp.Expr) -> str:
    """The function or operator, as a report names it."""
    if isinstance(node, exp.Dot):
        node = node.expression
    if isinstance(node, exp.Anonymous):
        return f"{node.name}()"
    if (node.key.startswith("json") and "extract" in node.key) or isinstance(node, exp.Bracket | exp.JSONValue):
        return "a path that can lead to any field"
    if isinstance(node, exp.Func):
        return f"{_SPELT_OUT.sub('', node.sql_name()).lower()}()"
    return node.key.upper()
