"""Recognises the operators and functions that take a part out of a struct or a JSON document."""

import re

from sqlglot import exp

from validator.contract.shape import EACH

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


def extraction(node: exp.Expr) -> tuple[exp.Expr, Steps] | None:
    """The node's operand and the steps that it takes into it, or None if it does anything else."""
    if isinstance(node, exp.Anonymous):
        steps = _steps_of_call(node.name.lower(), node.expressions[1:])
        return None if steps is None else (node.expressions[0], steps)
    if (steps := _steps_of_node(node)) is None:
        return None
    return node.this.expression if isinstance(node.this, exp.Kwarg) else node.this, steps


def arrow_in(node: exp.Lambda) -> exp.Expr | None:
    """Among a function's arguments, `address -> 'zip'` parses as a lambda. This gives the expression that was meant."""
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
    """A path with a wildcard key, a filter or `..` can lead anywhere, so it gives None."""
    found = list(_STEP.finditer(path))
    if "".join(it[0] for it in found) != path:
        return None
    return [it[it.lastgroup].lower() if it.lastgroup else EACH for it in found]


def _key(text: str) -> str:
    return EACH if text.isdigit() else text.strip().lower()
