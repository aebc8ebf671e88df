"""Parses an Avro schema's JSON into nodes, and collects all its mistakes in one pass."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple

from validator.errors import suggest
from validator.formats.avro.logical import LOGICAL_TYPES, MAX_PRECISION
from validator.formats.avro.nodes import NAMED, NO_DEFAULT, PRIMITIVES, Field, Node, full_name, namespace_of, qualified
from validator.formats.codec import MAX_DEPTH

_FIXED_SIZES = {"uuid": 16, "duration": 12}
_COMMON_ATTRIBUTES = ("type", "name", "namespace", "doc", "fields", "symbols", "items", "values")
_FOREIGN_NAMES = {"integer": "int", "number": "double", "bool": "boolean", "str": "string", "object": "record"}


class SchemaProblem(NamedTuple):
    # The nearest JSON object. A loader uses it to find the line.
    where: object
    message: str
    hint: str


class InvalidSchema(Exception):
    def __init__(self, mistakes: Sequence[SchemaProblem]) -> None:
        super().__init__("; ".join(mistake.message for mistake in mistakes))
        self.mistakes = mistakes


@dataclass(frozen=True)
class ParsedSchema:
    root: Node
    records: Sequence[Node]
    # The attributes that the schema states and that Avro tells a reader to ignore.
    ignored: Sequence[SchemaProblem]


def parse_schema(definition: Any) -> ParsedSchema:
    """Parses a schema, or raises `InvalidSchema`. It allows any name, since registries hold ones that Avro forbids."""
    parser = _Parser()
    root = parser.parse(definition, "", definition, 0)
    if parser.mistakes:
        raise InvalidSchema(parser.mistakes)
    return ParsedSchema(root, [node for node in parser.named.values() if node.kind == "record"], parser.ignored)


class _Parser:
    def __init__(self) -> None:
        self.named: dict[str, Node] = {}
        self.mistakes: list[SchemaProblem] = []
        self.ignored: list[SchemaProblem] = []

    def parse(self, written: Any, namespace: str, where: object, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise InvalidSchema(
                [SchemaProblem(where, f"the schema nests more than {MAX_DEPTH} types deep", "Flatten it.")]
            )
        if isinstance(written, str):
            return self._by_name(written, namespace, where)
        if isinstance(written, list):
            return self._union(written, namespace, where, depth)
        if not isinstance(written, dict):
            hint = 'Write "null" in quotes.' if written is None else "Write a type's name, an object or a list."
            return self._reject(where, "this is not an Avro type", hint)
        if "type" not in written:
            return self._reject(written, "a type has no 'type'", 'Add one, such as "type": "record".')
        kind = written["type"]
        if kind in ("array", "map"):
            return self._collection(written, namespace, depth)
        if kind in (*NAMED, "error"):
            node = self._define(written, namespace, depth)
        elif kind in PRIMITIVES:
            node = self._by_name(kind, namespace, written)
        else:
            self._ignore_logical_type(written, "it is not on the definition of a primitive or a fixed")
            return self.parse(kind, namespace, written, depth + 1)
        self._annotate(node, written)
        return node

    def _reject(self, where: object, message: str, hint: str) -> Node:
        self.mistakes.append(SchemaProblem(where, message, hint))
        return Node("invalid")

    def _by_name(self, name: str, namespace: str, where: object) -> Node:
        if name in PRIMITIVES:
            return Node(name, takes_bytes=name != "null")
        if node := self.named.get(qualified(name, namespace)) or self.named.get(name):
            return node
        if name in (*NAMED, "array", "map"):
            hint = f'Give it an object of its own: "type": {{"type": "{name}", ...}}.'
            return self._reject(where, f"'{name}' alone is not a type", hint)
        if name in LOGICAL_TYPES:
            hint = f'Write {{"type": "{LOGICAL_TYPES[name][0]}", "logicalType": "{name}"}}.'
            return self._reject(where, f"'{name}' is a logical type, not a type", hint)
        hint = suggest(_FOREIGN_NAMES.get(name, name), [*PRIMITIVES, "record", *self.named])
        if not hint.startswith("Did"):
            hint = "Define it before its first use, or in an .avsc file beside this one."
        return self._reject(where, f"unknown type '{name}'", hint)

    def _union(self, written: list[Any], namespace: str, where: object, depth: int) -> Node:
        members = [self.parse(member, namespace, where, depth + 1) for member in written]
        for label, count in Counter(member.name or member.kind for member in members).items():
            if label == "union":
                self._reject(where, "a union holds another union", "Merge the two lists.")
            elif count > 1 and label != "invalid":
                self._reject(where, f"a union holds '{label}' twice", "Keep one of them.")
        return Node("union", members=members)

    def _collection(self, written: dict[str, Any], namespace: str, depth: int) -> Node:
        kind = written["type"]
        key = "items" if kind == "array" else "values"
        if key not in written:
            return self._reject(written, f"the {kind} has no '{key}'", f'Add its type, such as "{key}": "string".')
        self._ignore_logical_type(written, f"no logical type applies to the {kind}")
        return Node(kind, members=[self.parse(written[key], namespace, written, depth + 1)])

    def _define(self, written: dict[str, Any], namespace: str, depth: int) -> Node:
        kind = "record" if written["type"] == "error" else written["type"]
        if not written.get("name") or not isinstance(written["name"], str):
            return self._reject(written, f"the {kind} has no name", 'Add a "name".')
        name = full_name(written, namespace)
        if name in self.named:
            return self._reject(written, f"'{name}' is defined twice", "Refer to it by name, or rename one of them.")
        node = self.named[name] = Node(kind, name, self._names(written, "aliases"), _doc(written))
        if kind == "record":
            self._fill_record(node, written, depth)
        elif kind == "enum":
            self._fill_enum(node, written)
        elif type(size := written.get("size")) is int and size >= 0:
            node.size, node.takes_bytes = size, size > 0
        else:
            self._reject(written, f"fixed '{name}' has no usable size", 'Give its bytes as a number: "size": 16.')
        return node

    def _fill_record(self, node: Node, written: dict[str, Any], depth: int) -> None:
        if not isinstance(written.get("fields"), list):
            self._reject(written, f"record '{node.name}' has no list of fields", 'Add "fields": [...].')
            return
        seen = set()
        for entry in written["fields"]:
            if not isinstance(entry, dict) or not isinstance(entry.get("name"), str) or "type" not in entry:
                where = entry if isinstance(entry, dict) else written
                self._reject(where, f"a field of '{node.name}' is incomplete", 'Give it a "name" and a "type".')
                continue
            if (name := entry["name"]) in seen:
                self._reject(entry, f"record '{node.name}' has two fields named '{name}'", "Rename one of them.")
            seen.add(name)
            held = self.parse(entry["type"], namespace_of(node.name), entry, depth + 1)
            if "logicalType" in entry:
                message = f"field '{name}' has its logicalType beside the type, so it is a plain {held}"
                self.ignored.append(
                    SchemaProblem(entry, message, 'Move it inside: "type": {"type": ..., "logicalType": ...}.')
                )
            default = entry.get("default", NO_DEFAULT)
            node.fields.append(Field(name, held, default, self._names(entry, "aliases"), _doc(entry), entry))
        node.takes_bytes = any(field.type.takes_bytes for field in node.fields)

    def _fill_enum(self, node: Node, written: dict[str, Any]) -> None:
        node.symbols = self._names(written, "symbols")
        if not written.get("symbols"):
            self._reject(written, f"enum '{node.name}' has no symbols", 'Add "symbols": [...].')
        elif len(set(node.symbols)) < len(node.symbols):
            self._reject(written, f"enum '{node.name}' repeats a symbol", "List each symbol once.")
        node.default_symbol = default = written.get("default")
        if default is not None and default not in node.symbols:
            message = f"the default of enum '{node.name}' is not one of its symbols"
            self._reject(written, message, suggest(str(default), node.symbols))

    def _names(self, written: dict[str, Any], key: str) -> tuple[str, ...]:
        names = written.get(key) or []
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return tuple(names)
        self._reject(written, f"'{key}' is not a list of strings", f'Write "{key}": ["first", "second"].')
        return ()

    def _annotate(self, node: Node, written: dict[str, Any]) -> None:
        if isinstance(connect_name := written.get("connect.name"), str):
            node.connect_name = connect_name
            node.connect_parameters = written.get("connect.parameters") or {"scale": written.get("scale")}
        self._note_typo(written, "logicalType")
        logical = written.get("logicalType")
        if logical == "decimal":
            self._note_typo(written, "scale")
        if not isinstance(logical, str) or logical not in LOGICAL_TYPES:
            self._ignore_logical_type(written, "it is not one that this validator knows")
        elif node.kind not in LOGICAL_TYPES[logical]:
            self._ignore_logical_type(written, f"it applies to {' or '.join(LOGICAL_TYPES[logical])}, not {node.kind}")
        elif node.kind == "fixed" and node.size != _FIXED_SIZES.get(logical, node.size):
            self._ignore_logical_type(written, f"it needs a size of {_FIXED_SIZES[logical]}")
        elif logical != "decimal":
            node.logical = logical
        elif digits := _decimal_digits(written):
            node.logical, (node.precision, node.scale) = logical, digits
        else:
            self._ignore_logical_type(written, f"it needs a precision of 1 to {MAX_PRECISION} and no larger a scale")

    def _note_typo(self, written: dict[str, Any], meant: str) -> None:
        """Lists a likely typo as ignored. It is not an error, because Avro allows any attribute."""
        if meant not in written:
            others = {key[:60].lower(): key[:60] for key in written if key not in _COMMON_ATTRIBUTES}
            for close in get_close_matches(meant.lower(), others, n=1, cutoff=0.8):
                message = f"the attribute {others[close]!r} is unknown, so it is not enforced"
                self.ignored.append(SchemaProblem(written, message, f"Did you mean '{meant}'?"))

    def _ignore_logical_type(self, written: dict[str, Any], reason: str) -> None:
        if "logicalType" in written:
            message = f"logicalType '{written['logicalType']}' is ignored: {reason}"
            self.ignored.append(SchemaProblem(written, message, "Only the type beneath it is checked."))


def _decimal_digits(written: dict[str, Any]) -> tuple[int, int] | None:
    precision, scale = written.get("precision"), written.get("scale", 0)
    if type(precision) is int and type(scale) is int and 0 <= scale <= precision and 0 < precision <= MAX_PRECISION:
        return precision, scale
    return None


def _doc(written: dict[str, Any]) -> str | None:
    doc = written.get("doc")
    return doc if isinstance(doc, str) and doc else None
