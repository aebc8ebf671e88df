"""Gives each node its type, and finds what an expression reads of the event."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from validator.contract.shape import ANYTHING, EACH, FieldPath, FieldType, Shape, dotted
from validator.errors import suggest
from validator.validation.cel import extensions
from validator.validation.cel.decimals import combines_numbers, promote_together, promoted
from validator.validation.cel.parser import parse
from validator.validation.cel.signatures import (
    common_type,
    folded,
    no_clock,
    require_bool,
    require_known,
    result_type,
)
from validator.validation.cel.syntax import (
    BOOL,
    DYN,
    Call,
    CompileError,
    Has,
    Kind,
    ListOf,
    Literal,
    Loop,
    MapOf,
    Node,
    Select,
    Type,
    Variable,
    children,
    walk,
)
from validator.validation.cel.time_layouts import with_layouts_read
from validator.validation.cel.values import TYPE_NAMES, TypeName, type_name

Scope = Mapping[str, Type]

_KINDS = {
    FieldType.STRING: Kind.STRING,
    FieldType.UUID: Kind.STRING,
    FieldType.INTEGER: Kind.INT,
    FieldType.NUMBER: Kind.DOUBLE,
    FieldType.DECIMAL: Kind.DECIMAL,
    FieldType.BOOLEAN: Kind.BOOL,
    FieldType.TIMESTAMP: Kind.TIMESTAMP,
    FieldType.DATE: Kind.TIMESTAMP,
    FieldType.BYTES: Kind.BYTES,
    FieldType.ARRAY: Kind.LIST,
    FieldType.OBJECT: Kind.MAP,
    FieldType.MAP: Kind.MAP,
    FieldType.ANY: Kind.DYN,
}


@dataclass(frozen=True)
class Reads:
    # These values are used with everything in them.
    whole: frozenset[FieldPath]
    # Of these values, only the presence, the size or the keys matter.
    outline: frozenset[FieldPath]


def check(text: str, variables: Scope, *, extended: bool = False) -> tuple[Node, list[CompileError]]:
    """Parses and type-checks an expression. The tree is usable only if the list of errors is empty.

    An `extended` expression may also call the functions that Confluent adds to CEL.
    """
    try:
        tree = parse(text)
    except CompileError as error:
        return Literal(None), [error]
    checker = _TypeChecker(extended)
    return checker.typed(tree, variables), checker.errors


class _TypeChecker:
    def __init__(self, extended: bool) -> None:
        self._extended = extended
        self.errors: list[CompileError] = []

    def typed(self, node: Node, scope: Scope) -> Node:
        try:
            return self._typed(node, scope)
        except CompileError as error:
            if all(error.message != earlier.message for earlier in self.errors):
                self.errors.append(error)
            # The node becomes dynamic, so that one error does not cause others.
            return Variable("", DYN)

    def _typed(self, node: Node, scope: Scope) -> Node:
        if (name := _dotted_name(node)) in TYPE_NAMES and name.partition(".")[0] not in scope:
            return Literal(TypeName(name), Type(Kind.TYPE))
        match node:
            case Literal(value):
                return replace(node, type=Type(Kind.NULL if value is None else Kind(type_name(value))))
            case Variable():
                return Variable(node.name, _variable_type(node.name, scope))
            case Select() | Has():
                operand = self.typed(node.operand, scope)
                found = _field_type(operand.type, node.field)
                return replace(node, operand=operand, type=found if isinstance(node, Select) else BOOL)
            case ListOf():
                items = promote_together(tuple(self.typed(item, scope) for item in node.items))
                return ListOf(items, Type(Kind.LIST, common_type([item.type for item in items])))
            case MapOf():
                entries = tuple((self.typed(key, scope), self.typed(value, scope)) for key, value in node.entries)
                return MapOf(entries, Type(Kind.MAP, common_type([value.type for _, value in entries])))
            case Loop():
                return self._loop(node, scope)
            case Call():
                return self._call(node, scope)

    def _call(self, call: Call, scope: Scope) -> Node:
        if self._extended and (extension := _as_extension(call)):
            return replace(extension, arguments=tuple(self.typed(argument, scope) for argument in extension.arguments))
        # The name is checked first. It may be a misspelt macro, and errors about its variable would mislead.
        require_known(call.function)
        call = replace(call, arguments=tuple(self.typed(argument, scope) for argument in call.arguments))
        match call:
            case Call("in", (Literal(str(name)), container)) if container.type.kind is Kind.MAP:
                _field_type(container.type, name)
        call = with_layouts_read(call)
        # Types are checked before numbers become decimals, so that an error names the types that were written.
        call = replace(call, type=result_type(call))
        if call.function == "decimal":
            call = replace(call, arguments=tuple(map(promoted, call.arguments)))
        elif combines_numbers(call):
            call = replace(call, arguments=promote_together(call.arguments))
        return folded(call)

    def _loop(self, loop: Loop, scope: Scope) -> Node:
        over, macro = self.typed(loop.over, scope), "filter" if loop.filters else loop.macro
        if over.type.kind not in (Kind.LIST, Kind.MAP, Kind.DYN):
            raise CompileError(f"'{macro}' cannot go through a value of type {over.type.kind}", "Use a list or a map.")
        keys = Type(Kind.STRING) if over.type.kind is Kind.MAP and over.type.path is not None else DYN
        inner = {**scope, loop.variable: (over.type.element or DYN) if over.type.kind is Kind.LIST else keys}
        condition = self.typed(loop.condition, inner)
        require_bool(condition, f"the condition of '{macro}'")
        result = loop.result and self.typed(loop.result, inner)
        gives = BOOL if result is None else Type(Kind.LIST, result.type)
        return replace(loop, over=over, condition=condition, result=result, type=gives)


def _as_extension(call: Call) -> Call | None:
    name, arguments = call.function, call.arguments
    if call.method and arguments[0] == Variable(extensions.NAMESPACE):
        name, arguments = f"{extensions.NAMESPACE}.{name}", arguments[1:]
    name = extensions.PREFIX + name
    return Call(name, arguments) if (name, len(arguments)) in extensions.EXTENSIONS else None


def _dotted_name(node: Node) -> str:
    if isinstance(node, Select):
        return f"{_dotted_name(node.operand)}.{node.field}"
    return node.name if isinstance(node, Variable) else ""


def _variable_type(name: str, scope: Scope) -> Type:
    if name in scope:
        return scope[name]
    if name == "now":
        raise no_clock()
    owners = [owner for owner, known in scope.items() if known.shape is not None and name in known.shape.fields]
    if owners:
        hint = f"Did you mean '{owners[-1]}.{name}'?"
    elif name.lower() in ("true", "false", "null"):
        hint = f"Did you mean '{name.lower()}'?"
    else:
        hint = suggest(name, scope)
    raise CompileError(f"there is no variable '{name}'", hint)


def type_of(shape: Shape, path: FieldPath = ()) -> Type:
    """Returns the CEL type of a part of the event."""
    kind = _KINDS[shape.type]
    is_uniform = kind is Kind.LIST or (kind is Kind.MAP and shape.element is not None and not shape.fields)
    element = type_of(shape.element or ANYTHING, (*path, EACH)) if is_uniform else None
    return Type(kind, element, path, shape)


def _field_type(container: Type, name: str) -> Type:
    if container.kind not in (Kind.MAP, Kind.DYN):
        subject = f"'{dotted(container.path)}'" if container.path else "the value"
        raise CompileError(
            f"{subject} is of type {container.kind} and has no field '{name}'", _field_hint(container, name)
        )
    shape, path = container.shape, container.path
    if container.element is not None or shape is None or path is None:
        return container.element or DYN
    if name in shape.fields:
        return type_of(shape.fields[name], (*path, name))
    if shape.fields and shape.element is None and not shape.opaque and container.kind is Kind.MAP:
        raise CompileError(f"the contract declares no field '{dotted((*path, name))}'", suggest(name, shape.fields))
    return Type(Kind.DYN, None, (*path, name), ANYTHING)


def _field_hint(container: Type, name: str) -> str:
    if name in ("size", "length"):
        return f"Write size({container.as_written() or 'value'})."
    if container.kind is Kind.LIST:
        return "Pick an item with [0], or test each with .all(item, ...)."
    return f"Remove '.{name}'."


def reads(tree: Node) -> Reads:
    """Finds the parts of the event that a typed expression reads."""
    whole: set[FieldPath] = set()
    outline: set[FieldPath] = set()
    for node in walk(tree):
        if isinstance(node, Has):
            outline.update(_sources(_field_type(node.operand.type, node.field), inner=False))
        for position, child in enumerate(children(node)):
            if _uses_outline(node, position):
                outline.update(_sources(child.type, inner=False))
            elif not isinstance(node, Select | Has):
                whole.update(_sources(child.type, inner=True))
    return Reads(frozenset(whole | set(_sources(tree.type, inner=True))), frozenset(outline))


def _sources(known: Type, *, inner: bool) -> list[FieldPath]:
    """Returns the event path of a value. With `inner`, a list from `filter` or `map` gives the path of its items."""
    if known.path is not None:
        return [known.path]
    return _sources(known.element, inner=True) if inner and known.element is not None else []


def _uses_outline(node: Node, position: int) -> bool:
    container = children(node)[position].type
    match node, position:
        case Call("size"), 0:
            return True
        case Call("in"), 1:
            return container.kind is Kind.MAP
        case Loop(), 0:
            return container.kind is not Kind.DYN
        case Call("[]"), 0:
            return container.element is not None
        case Loop(), 2:
            # What `map` picks is read even if nothing looks at the list's items: it may be absent.
            return True
    return False
