"""Reads the keywords of one schema, and tells a schema from a contract or an event by its keywords."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from validator.errors import Place, Problem, suggest
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode, is_null
from validator.loaders.json_schema.drafts import ANY_DRAFT, Holds, draft_named
from validator.validation.patterns import pattern_problem, usable_pattern

TYPE_NAMES = ("null", "boolean", "integer", "number", "string", "array", "object")

# Exact arithmetic on a number takes time and memory in proportion to its exponent.
_MAX_EXPONENT = 1000
_TYPE_SYNONYMS = {
    **dict.fromkeys(("int", "long"), "integer"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("str", "text"), "string"),
    **dict.fromkeys(("dict", "map", "record"), "object"),
    "list": "array",
}
_BOUND_ADVICE = "Draft 4 has true or false here, beside the bound; later drafts have the bound itself. Check '$schema'."
_ADVICE = {
    "required": "List the names on the object that has these fields, as in required: [id].",
    "items": "Draft 2020-12 calls a list of schemas 'prefixItems'.",
    "exclusiveMinimum": _BOUND_ADVICE,
    "exclusiveMaximum": _BOUND_ADVICE,
}
_CONTRACT_KEYS = ("fields", "schema")
_STRUCTURE = {"properties", "patternProperties", "items", "allOf", "anyOf", "oneOf", "$defs", "definitions"}


@dataclass
class Keywords:
    # Subschemas are still nodes; everything else is plain data.
    values: dict[str, Any] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


class _InvalidKeyword(Exception):
    def __init__(self, node: Node, message: str, hint: str | None = None) -> None:
        super().__init__()
        self.place: Place = node.place
        self.message = message
        self.hint = hint


def read_keywords(schema: MapNode, known: Mapping[str, Holds]) -> Keywords:
    """Reads the `known` keywords of a schema, and leaves out the others."""
    keywords = Keywords()
    for keyword, node in schema.entries.items():
        try:
            if keyword in known:
                keywords.values[keyword] = _READERS[known[keyword]](node)
        except _InvalidKeyword as invalid:
            if known[keyword] is not Holds.ANNOTATION:
                hint = invalid.hint or _ADVICE.get(keyword, "Correct it.")
                keywords.problems.append(Problem(invalid.place, f"'{keyword}' {invalid.message}", hint))
    return keywords


def is_schema(node: Node) -> bool:
    return isinstance(node, MapNode) or (isinstance(node, ScalarNode) and isinstance(node.value, bool))


def _expected(what: str, node: Node, hint: str | None = None) -> _InvalidKeyword:
    if not isinstance(node, ScalarNode):
        found = "a list" if isinstance(node, ListNode) else "a mapping"
    elif isinstance(node.value, str):
        found = f"the text {node.text[:60]!r}"
    else:
        found = node.text[:60] or "nothing"
    return _InvalidKeyword(node, f"must hold {what}, not {found}", hint)


def _value(node: Node) -> Any:
    if isinstance(node, MapNode):
        return {key: _value(held) for key, held in node.entries.items()}
    if isinstance(node, ListNode):
        return [_value(item) for item in node.items]
    return _exact(node) if isinstance(node.value, float) else node.value


def _exact(node: ScalarNode) -> int | float | Decimal:
    try:
        number = Decimal(node.text)
    except ArithmeticError:
        raise _expected("a number that JSON has", node) from None
    if abs(number.adjusted()) > _MAX_EXPONENT:
        raise _expected(f"a number between 1e-{_MAX_EXPONENT} and 1e{_MAX_EXPONENT}", node)
    if number == number.to_integral_value():
        return int(number)
    return float(number) if Decimal(repr(float(number))) == number else number


def _scalar(what: str, fits: Callable[[Any], bool]) -> Callable[[Node], Any]:
    def read(node: Node) -> Any:
        if not fits(value := _value(node)):
            raise _expected(what, node)
        return value

    return read


def _is_number(value: object) -> bool:
    return type(value) in (int, float, Decimal)


def _text(node: Node) -> str:
    if isinstance(node, ScalarNode) and isinstance(node.value, str):
        return node.text
    raise _expected("text", node, "Put it in quotes." if isinstance(node, ScalarNode) else None)


def _pattern(node: Node) -> str:
    if problem := pattern_problem(pattern := usable_pattern(_text(node))):
        raise _InvalidKeyword(node, f"cannot be {pattern[:60]!r}: {problem}", "Check its brackets and escapes.")
    return pattern


def _items(what: str, node: Node) -> list[Node]:
    if not isinstance(node, ListNode):
        raise _expected(f"a list of {what}", node)
    return node.items


def _named(what: str, read: Callable[[Node], Any]) -> Callable[[Node], dict[str, Any]]:
    def read_all(node: Node) -> dict[str, Any]:
        if not isinstance(node, MapNode):
            raise _expected(f"a mapping from names to {what}", node)
        return {name: read(held) for name, held in node.entries.items()}

    return read_all


def _schema(node: Node) -> Node:
    if not is_schema(node):
        raise _expected("a schema", node, None if isinstance(node, ListNode) else 'Write it like {"type": "string"}.')
    return node


def _schemas(node: Node) -> list[Node]:
    if not (items := _items("schemas", node)):
        raise _InvalidKeyword(node, "is empty", "List at least one schema, or remove it.")
    return [_schema(item) for item in items]


def _names(node: Node) -> list[str]:
    return list(dict.fromkeys(map(_text, _items("names", node))))


def _type_name(node: Node) -> str:
    if is_null(node):
        raise _expected("the name of a type", node, 'Write "null" in quotes.')
    if (name := _text(node)) not in TYPE_NAMES:
        raise _InvalidKeyword(
            node, f"cannot be {name[:60]!r}", suggest(_TYPE_SYNONYMS.get(name.lower(), name), TYPE_NAMES)
        )
    return name


def _types(node: Node) -> str | list[str]:
    if not isinstance(node, ListNode):
        return _type_name(node)
    if not node.items:
        raise _InvalidKeyword(node, "is empty", "List at least one type, or remove it.")
    return list(dict.fromkeys(map(_type_name, node.items)))


_READERS: dict[Holds, Callable[[Node], Any]] = {
    Holds.SCHEMA: _schema,
    Holds.SCHEMAS: _schemas,
    Holds.SCHEMA_OR_SCHEMAS: lambda node: (
        list(map(_schema, node.items)) if isinstance(node, ListNode) else _schema(node)
    ),
    Holds.NAMED_SCHEMAS: _named("schemas", _schema),
    Holds.DEPENDENCIES: _named("schemas", lambda node: _names(node) if isinstance(node, ListNode) else _schema(node)),
    Holds.NAMES: _names,
    Holds.NAMED_NAMES: _named("lists of names", _names),
    Holds.TYPES: _types,
    Holds.TEXT: _text,
    Holds.PATTERN: _pattern,
    Holds.FLAG: _scalar("true or false", lambda value: isinstance(value, bool)),
    Holds.COUNT: _scalar("a whole number of 0 or more", lambda value: type(value) is int and value >= 0),
    Holds.NUMBER: _scalar("a number", _is_number),
    Holds.NUMBER_OR_FLAG: _scalar("true, false or a number", lambda value: type(value) is bool or _is_number(value)),
    Holds.STEP: _scalar("a number above 0", lambda value: _is_number(value) and value > 0),
    Holds.LIST: lambda node: list(map(_value, _items("values", node))),
    Holds.VALUE: _value,
    Holds.ANNOTATION: _value,
}


def may_be_schema(root: Node) -> bool:
    """A loose test, for a file that the user named and that is not a contract. Nearly any mapping is a valid schema."""
    if not isinstance(root, MapNode):
        return is_schema(root)
    known = root.entries.keys() & ANY_DRAFT.keys()
    return len(known) == len(root.entries) or any(
        ANY_DRAFT[keyword] is not Holds.ANNOTATION for keyword in known - {"id"}
    )


def may_accept_anything(root: Node) -> bool:
    """Recognises the schemas that say too little for the strict test, such as `{}` and `{"type": "object"}`."""
    if not isinstance(root, MapNode):
        return is_schema(root)
    return root.entries.keys() <= ANY_DRAFT.keys() - {"id"} and ("type" not in root.entries or _has_type(root))


def is_surely_schema(root: Node) -> bool:
    """A strict test. An event can have a `type`, `items` or `$schema` too, and a schema can have a `name`."""
    if not isinstance(root, MapNode) or not root.entries.keys().isdisjoint(_CONTRACT_KEYS):
        return False
    stated, properties = root.entries.get("$schema"), root.entries.get("properties")
    # With a name and no type, the file is a contract that has `properties` in place of `fields`.
    is_named = "name" in root.entries
    return (
        (isinstance(stated, ScalarNode) and ("json-schema.org" in stated.text or draft_named(stated.text) is not None))
        or (_has_type(root) and not root.entries.keys().isdisjoint(_STRUCTURE | {"required"}))
        or (isinstance(properties, MapNode) and any(map(_has_type, properties.entries.values())) and not is_named)
        or not root.entries.keys().isdisjoint(("$ref", "$defs", "allOf", "anyOf", "oneOf"))
    )


def _has_type(node: Node) -> bool:
    stated = node.entries.get("type") if isinstance(node, MapNode) else None
    names = stated.items if isinstance(stated, ListNode) else [stated]
    return any(isinstance(name, ScalarNode) and name.text in TYPE_NAMES for name in names)
