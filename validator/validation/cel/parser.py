"""Parses an expression into our syntax tree, using the parser of cel-expr-python.

The library gives its tree only as Protobuf bytes and ships no classes for them, so they are read by field number, as in
cel-spec's `syntax.proto`.
"""

import re
import struct
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from typing import Any

from validator.validation.cel import library
from validator.validation.cel.syntax import (
    Call,
    CompileError,
    Has,
    ListOf,
    Literal,
    Loop,
    Macro,
    MapOf,
    Node,
    Select,
    Variable,
)
from validator.validation.cel.values import UInt

_RENAMED = {"_[_]": "[]", "_?_:_": "?:", "@in": "in", "math.@max": "math.greatest", "math.@min": "math.least"}
_LIBRARY_ERROR = re.compile(r"<input>:(\d+):(\d+): (?:Syntax error: )?(.*)")
_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_NUMBER = re.compile(r"[-\s]*([0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]{1,4})?)(?![0-9.eE])")
# These match the syntax of SQL, Python and JavaScript that people write by habit.
_SYNTAX_HINTS = {
    r"(?i)\bis\s+(not\s+)?null\b": "Test for a field with has(event.field).",
    r"(?i)\bnot\s+in\b": "Write !(x in list).",
    r"(?i)\s(and|or)\s|(^|[\s(])not\s": "Write &&, || and ! for and, or and not.",
    r"[=!]==|<>|(?<![=!<>])=(?!=)": "Write == for equal and != for not equal.",
    r"[‘’“”]": "Use straight quotes.",  # noqa: RUF001
    r"\bhas\([^()]*\]\s*\)": "Write 'key' in event.map to test for a key.",
}


@lru_cache(maxsize=1024)
def parse(text: str) -> Node:
    """Parses an expression, or raises CompileError. Trees are cached, as contract versions share most rules."""
    if not text.strip():
        raise CompileError("it is empty", "Write a CEL expression, such as event.total > 0.")
    try:
        serialised = library.parse(text)
    except (RuntimeError, TypeError, ValueError) as error:
        raise _syntax_error(text, str(error)) from None
    parsed = _Message(serialised, {}).message(2)
    return _node(_Message(parsed.fields[2][0], _written_numbers(text, parsed.message(3))))


def _written_numbers(text: str, source_info: "_Message") -> dict[int, str]:
    """Maps node ids to the digits that were written there, because the library keeps only the nearest double."""
    starts = ((each.fields.get(1, [0])[0], each.fields.get(2, [0])[0]) for each in source_info.messages(4))
    return {node: found[1] for node, start in starts if start < len(text) and (found := _NUMBER.match(text, start))}


def _syntax_error(text: str, error_text: str) -> CompileError:
    if "limit" in error_text.partition("\n")[0]:
        return CompileError("it is too long or too deeply nested", "Split it into smaller expressions.")
    code = _QUOTED.sub("''", text)
    hint = next(
        (hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, code)), "Correct the CEL syntax."
    )
    found = _LIBRARY_ERROR.search(error_text)
    if found is None:
        return CompileError("it is not valid CEL", hint)
    line, column, reason = found.groups()
    if "escape" in reason:
        hint = r"Double the backslash, or use a raw string such as r'\d+'."
    where = f"line {line}, column {column}" if "\n" in text.strip() else f"column {column}"
    return CompileError(f"it is not valid CEL at {where}: {reason.removesuffix(' [INVALID_ARGUMENT]')}", hint)


class _Message:
    """A Protobuf message that is read by field number."""

    def __init__(self, data: bytes, numbers: Mapping[int, str]) -> None:
        # Protobuf is slow to import, and a JSON contract without rules does not need it.
        from google.protobuf import empty_pb2, unknown_fields

        self.numbers = numbers
        self.fields: dict[int, list[Any]] = {}
        message = empty_pb2.Empty.FromString(data)
        for field in unknown_fields.UnknownFieldSet(message):  # type: ignore[attr-defined]
            self.fields.setdefault(field.field_number, []).append(field.data)

    def messages(self, number: int) -> list["_Message"]:
        return [_Message(data, self.numbers) for data in self.fields.get(number, ())]

    def message(self, number: int) -> "_Message":
        return _Message(self.fields[number][0], self.numbers)

    def text(self, number: int) -> str:
        return bytes(self.fields[number][0]).decode()


def _node(expr: _Message) -> Node:
    (number,) = expr.fields.keys() & _NODES.keys()
    node = _NODES[number](expr.message(number))
    if isinstance(node, Literal) and type(node.value) is float and (digits := expr.numbers.get(expr.fields[2][0])):
        shortest = Decimal(repr(node.value))
        written = Decimal(digits).copy_sign(shortest)
        return node if written == shortest else replace(node, written=written)
    return node


def _literal(constant: _Message) -> Node:
    ((number, (data,)),) = constant.fields.items()
    return Literal(_CONSTANTS[number](data))


def _select(select: _Message) -> Node:
    return (Has if 3 in select.fields else Select)(_node(select.message(1)), select.text(2))


def _call(call: _Message) -> Node:
    written = call.text(2)
    function = _RENAMED.get(written, written if any(map(str.isalnum, written)) else written.strip("_"))
    receiver, arguments = tuple(map(_node, call.messages(1))), tuple(map(_node, call.messages(3)))
    match function, receiver, arguments:
        case _, (Variable("math"),), _:
            return Call(f"math.{function}", arguments)
        case "[]", _, (container, Literal(str(key))):
            return Select(container, key)
    return Call(function, receiver + arguments, method=bool(receiver))


def _map(struct_: _Message) -> Node:
    if 1 in struct_.fields:
        raise CompileError("it builds a Protobuf message", "Use a map, timestamp() or duration().")
    return MapOf(tuple((_node(entry.message(3)), _node(entry.message(4))) for entry in struct_.messages(2)))


def _loop(comprehension: _Message) -> Node:
    """Recovers a macro. The library has expanded it into a comprehension, whose step shows which macro it was."""
    variable, over = comprehension.text(1), _node(comprehension.message(2))
    match _node(comprehension.message(6)):
        case Call("&&", (_, condition)):
            return Loop(Macro.ALL, variable, over, condition)
        case Call("||", (_, condition)):
            return Loop(Macro.EXISTS, variable, over, condition)
        case Call("+", (_, ListOf((result,)))):
            return Loop(Macro.MAP, variable, over, Literal(True), result)
        case Call("?:", (condition, Call("+", (_, ListOf((result,)))), _)):
            return Loop(Macro.MAP, variable, over, condition, result)
        case Call("?:", (condition, Call("+", (_, Literal(1))), _)):
            return Loop(Macro.EXISTS_ONE, variable, over, condition)
    raise CompileError("it uses an unknown macro", "Use all, exists, exists_one, filter or map.")


_NODES: dict[int, Callable[[_Message], Node]] = {
    3: _literal,
    4: lambda ident: Variable(ident.text(1)),
    5: _select,
    6: _call,
    7: lambda items: ListOf(tuple(map(_node, items.messages(1)))),
    8: _map,
    9: _loop,
}
_CONSTANTS: dict[int, Callable[[Any], object]] = {
    1: lambda _: None,
    2: bool,
    3: lambda bits: bits - 2**64 if bits >= 2**63 else bits,
    4: UInt,
    5: lambda bits: struct.unpack("<d", bits.to_bytes(8, "little"))[0],
    6: bytes.decode,
    7: bytes,
}
