"""What lineage knows about SQL functions and operators.

`extraction` recognises those that take a part out of a struct or a JSON document. `effect_of` says what any other does
with a column that may hold the whole event as JSON.
"""

import re
from enum import Enum, auto

from sqlglot import exp

from validator.contract.shape import EACH


class Effect(Enum):
    # The result holds the same document, as that of `trim` or `coalesce` does.
    KEEPS = auto()
    # The function reads no field: it takes only numbers or times, or it compares or counts whole values.
    IGNORES = auto()
    # The function may read any field.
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
_EXTRA_UNDERSCORE = re.compile(r"(?<=[A-Z])(?<![A-Z]{2})_(?=[A-Z]_)")
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Is, exp.In)
_IGNORING = (*_COMPARISONS, exp.Between, exp.Connector, exp.Not, exp.Mul, exp.Div, exp.Mod, exp.Interval)
_KEEPING_OPERATORS = (exp.Add, exp.Sub, exp.DPipe, exp.Kwarg)
Steps = list[str]

_WITH_A_PATH = (
    exp.JSONExtract,
    exp.JSONExtractScalar,
    exp.JSONExtractArray,
    exp.JSONBExtract,
    exp.JSONBExtractScalar,
    exp.JSONValueArray,
    exp.StructExtract,
    exp.GetExtract,
)
# An SQL file does not name its dialect, so sqlglot leaves many functions as a name with arguments.
_NAMED_WITH_A_PATH = re.compile(
    r"json_(value|query|extract|extract_string)(_array)?|jsonb_path_query(_first|_array)?"
    r"|get|get_path|get_json_object|(try_)?variant_get"
)
_NAMED_WITH_KEYS = re.compile(r"jsonb?_extract_path(_text)?|jsonhas|jsonextract(string|u?int|float|bool|raw|arrayraw)?")
_ROOT = re.compile(r"\s*(?:(?:lax|strict)\s+)?\$(?=[.\[]|$)")
_STEP = re.compile(r"""\.(?P<a>[\w-]+)|\."(?P<b>[^"]*)"|\[["'](?P<c>[^"']*)["']\]|\[(?:\d+|\*)\]""")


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
    """Returns the name of the function or operator, for a report."""
    if isinstance(node, exp.Dot):
        node = node.expression
    if isinstance(node, exp.Anonymous):
        return f"{node.name}()"
    if (node.key.startswith("json") and "extract" in node.key) or isinstance(node, exp.Bracket | exp.JSONValue):
        return "a path that can lead to any field"
    if isinstance(node, exp.Func):
        return f"{_EXTRA_UNDERSCORE.sub('', node.sql_name()).lower()}()"
    return node.key.upper()


def extraction(node: exp.Expr) -> tuple[exp.Expr, Steps] | None:
    """Returns the node's operand and the path that it takes into it, or None if it does anything else."""
    if isinstance(node, exp.Anonymous):
        steps = _steps_of_call(node.name.lower(), node.expressions[1:])
        return None if steps is None else (node.expressions[0], steps)
    if (steps := _steps_of_node(node)) is None:
        return None
    return node.this.expression if isinstance(node.this, exp.Kwarg) else node.this, steps


def arrow_in(node: exp.Lambda) -> exp.Expr | None:
    """Returns the JSON extraction that was meant if sqlglot parsed an argument like `address -> 'zip'` as a lambda."""
    whole = exp.Paren(this=node.this.copy())
    key = whole.this
    while isinstance(key.this, exp.Expr):
        key = key.this
    if len(node.expressions) != 1 or not key.is_string:
        return None
    key.replace(exp.JSONExtract(this=exp.column(node.expressions[0].name), expression=key.copy()))
    return whole


def _steps_of_node(node: exp.Expr) -> Steps | None:
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        return [node.expression.name.lower()]
    if isinstance(node, exp.Bracket) and len(node.expressions) == 1:
        [key] = node.expressions
        return [key.name.lower() if key.is_string else EACH] if isinstance(key, exp.Literal | exp.Column) else None
    if isinstance(node, exp.Explode) and not node.expressions:
        return [EACH]
    if isinstance(node, _WITH_A_PATH) and not node.expressions:
        return _steps(node.expression)
    if isinstance(node, exp.JSONValue) and not node.args.get("on_condition"):
        return _steps(node.args.get("path"))
    return None


def _steps_of_call(name: str, arguments: list[exp.Expr]) -> Steps | None:
    # These functions take the type of their result as the last argument.
    if name == "jsonextract" or (name.endswith("variant_get") and len(arguments) == 2):
        arguments = arguments[:-1]
    if _NAMED_WITH_A_PATH.fullmatch(name) and len(arguments) == 1:
        return _steps(arguments[0])
    if _NAMED_WITH_KEYS.fullmatch(name) and arguments and all(isinstance(it, exp.Literal) for it in arguments):
        return [_key(it.name) for it in arguments]
    return None


def _steps(path: exp.Expr | None) -> Steps | None:
    # BigQuery's "$.email" is a string, which other dialects read as a column's name.
    if isinstance(path, exp.Literal | exp.Column) and (root := _ROOT.match(path.name)):
        return _parsed(path.name[root.end() :])
    if isinstance(path, exp.Literal):
        # This is one key, or PostgreSQL's '{address,zip}'.
        return list(map(_key, path.name.strip("{}").split(",")))
    if not isinstance(path, exp.JSONPath):
        return None
    steps = []
    for part in path.expressions:
        if isinstance(part, exp.JSONPathKey) and isinstance(part.this, str):
            steps += [] if part.this == "$" else [part.this.lower()]
        elif isinstance(part, exp.JSONPathSubscript):
            steps.append(EACH)
        elif not isinstance(part, exp.JSONPathRoot):
            return None
    return steps


def _parsed(path: str) -> Steps | None:
    """Parses a JSONPath. Returns None if it has a wildcard key, a filter or `..`, which can lead anywhere."""
    found = list(_STEP.finditer(path))
    if "".join(it[0] for it in found) != path:
        return None
    return [it[it.lastgroup].lower() if it.lastgroup else EACH for it in found]


def _key(text: str) -> str:
    return EACH if text.isdigit() else text.strip().lower()
