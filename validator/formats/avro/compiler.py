"""Compiles a writer's and a reader's schema into Python functions, one for each record.

The source is put together from the fixed text in this file and from numbered names. Whatever comes from a schema is
bound to such a name, and reaches the code as a constant in its syntax tree or as a global.

In the generated code `data` is the record, `at` is the position in it, `depth` is the nesting around the function's
value, and `state` is the `DecodeState`.
"""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import count
from traceback import walk_tb
from typing import Any

from validator.formats import memory
from validator.formats.avro import wire
from validator.formats.avro.from_python import default_of
from validator.formats.avro.logical import converter
from validator.formats.avro.nodes import NO_DEFAULT, Field, Node
from validator.formats.avro.resolution import Pair, reading_branch
from validator.formats.codec import MAX_DEPTH, too_deep
from validator.formats.faults import DecodeState, PastLimit
from validator.verdict import Code

# Most numbers and lengths fit in one byte, so that case is inlined and the others call a function.
_VARINT = """\
{value} = data[at]
if {value} < 128:
    {value} = ZIGZAG[{value}]
    at += 1
else:
    {value}, at = {read}(data, at)"""
_SPAN = """\
size = SPAN_SIZES[data[at]]
if size:
    start = at + 1
    at += size
else:
    start, at = read_span(data, at)
{value} = data[start:at]"""
_PRIMITIVES = {
    "null": "{value} = None",
    "boolean": """\
{value} = data[at]
if {value} > 1:
    raise Malformed("a boolean that is neither 0 nor 1")
{value} = {value} == 1
at += 1""",
    "int": _VARINT.replace("{read}", "read_int"),
    "long": _VARINT.replace("{read}", "read_long"),
    "float": "{value} = shortest_float(unpack_float(data, at)[0])\nat += 4",
    "double": "{value}, = unpack_double(data, at)\nat += 8",
    "bytes": _SPAN,
    "string": _SPAN + ".decode()",
}
_BLOCK = """\
{count} = data[at]
if {count} & 129:
    {count}, at, {end} = read_block(data, at)
else:
    {count} >>= 1
    at += 1
    {end} = 0
if not {count}:
    break"""
_CHARGE = """\
state.values_left -= {count}
state.memory_left -= {size}
if state.values_left < 0 or state.memory_left < 0:
    raise PastLimit"""
# Python allows 20 nested loops and 100 indents; deeper collections get a function of their own.
_MAX_INLINE_LEVELS = 3
# Past this many branches a union is searched by halves, since each `elif` nests the syntax tree.
_MAX_CHAINED_BRANCHES = 8
# The memory that a value of each type takes. A logical type takes at most as much as a decimal.
_MEMORY = {
    **dict.fromkeys(("null", "boolean", "enum", "record"), 0),
    **dict.fromkeys(("int", "long", "float", "double"), memory.NUMBER_BYTES),
    **dict.fromkeys(("string", "bytes", "fixed"), memory.STRING_BYTES),
    "array": memory.ARRAY_BYTES,
    "map": memory.OBJECT_BYTES,
}


def _memory_of(pair: Pair) -> int:
    """Returns an upper bound for one value, without a collection's items. A record counts itself when it is read."""
    readers = (reading_branch(writer, pair.reader) or writer for writer in pair.writer.branches)
    return max((_MEMORY.get(it.logical or it.kind, memory.DECIMAL_BYTES) for it in readers), default=0)


def default_memory(default: object) -> int:
    """Estimates a default's memory. Each event gets its own copy of the arrays and objects, and shares the rest."""
    if isinstance(default, dict):
        return memory.OBJECT_BYTES + sum(memory.FIELD_BYTES + default_memory(it) for it in default.values())
    if isinstance(default, list):
        return memory.ARRAY_BYTES + sum(memory.ITEM_BYTES + default_memory(it) for it in default)
    return 0


def _bytes_to_text(raw: bytes, state: DecodeState) -> Any:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return state.fault(Code.TYPE, "expected string, found bytes that are not UTF-8", raw)


_RUNTIME = {
    "ZIGZAG": tuple((byte >> 1) ^ -(byte & 1) for byte in range(128)),
    # The size of a string or bytes, with its length, by the first byte. It is 0 if the length needs more bytes.
    "SPAN_SIZES": tuple(0 if byte & 129 else 1 + byte // 2 for byte in range(256)),
    "Malformed": wire.Malformed,
    "read_int": wire.read_int,
    "read_long": wire.read_long,
    "read_span": wire.read_span,
    "read_block": wire.read_block,
    "shortest_float": wire.shortest_float,
    "unpack_float": wire.FLOAT.unpack_from,
    "unpack_double": wire.DOUBLE.unpack_from,
    "bytes_to_text": _bytes_to_text,
    "deepcopy": deepcopy,
    "too_deep": too_deep,
    "PastLimit": PastLimit,
}


@dataclass(frozen=True)
class Program:
    # Takes `data`, `at`, `depth` and `state`, and returns the event and the offset of its end.
    read: Callable[[bytes, int, int, DecodeState], tuple[Any, int]]
    fields_by_line: tuple[str, ...]

    def field_at(self, error: Exception) -> str:
        """Names the writer's field that was being read. It uses the traceback, so valid records pay nothing for it."""
        lines = (line for frame, line in walk_tb(error.__traceback__) if frame.f_globals is self.read.__globals__)
        names = [name for line in lines if (name := self.fields_by_line[line - 1])]
        return ".".join(names[-8:])


def compile_decoder(root: Pair, *, reject_repeated_keys: bool) -> Program:
    return _Compiler(reject_repeated_keys).compile(root)


class _Constants(ast.NodeTransformer):
    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = self._values.get(node.id)
        return ast.copy_location(ast.Constant(value), node) if type(value) in (str, int) else node


class _Compiler:
    def __init__(self, reject_repeated_keys: bool) -> None:
        self._reject_repeated_keys = reject_repeated_keys
        self._globals: dict[str, Any] = dict(_RUNTIME)
        self._functions: dict[tuple[Node, Node, int], str] = {}
        self._unwritten: list[tuple[str, Pair]] = []
        self._lines: list[tuple[str, str]] = []
        self._numbers = count()
        self._indent = 0
        self._field = ""

    def compile(self, pair: Pair) -> Program:
        entry = self._function(pair)
        while self._unwritten:
            self._write_function(*self._unwritten.pop())
        tree = _Constants(self._globals).visit(ast.parse("\n".join(line for line, _ in self._lines)))
        exec(compile(tree, "<avro decoder>", "exec"), self._globals)
        return Program(self._globals[entry], tuple(field for _, field in self._lines))

    def _name(self, stem: str) -> str:
        return f"{stem}_{next(self._numbers)}"

    def _bind(self, value: object) -> str:
        name = self._name("bound")
        self._globals[name] = value
        return name

    def _emit(self, text: str) -> None:
        self._lines += [("    " * self._indent + line, self._field) for line in text.split("\n")]

    @contextmanager
    def _indented(self, header: str) -> Iterator[None]:
        self._emit(header)
        self._indent += 1
        yield
        self._indent -= 1

    def _fault(self, code: Code, message: str, *stand_in: str) -> str:
        return f"state.fault({', '.join((self._bind(code), self._bind(message), *stand_in))})"

    def _function(self, pair: Pair) -> str:
        key = pair.identity
        if key not in self._functions:
            self._functions[key] = self._name("read")
            self._unwritten.append((self._functions[key], pair))
        return self._functions[key]

    def _write_function(self, name: str, pair: Pair) -> None:
        with self._indented(f"def {name}(data, at, depth, state):"):
            if pair.writer.kind == "record" and reading_branch(pair.writer, pair.reader) is pair.reader:
                self._record(pair)
            else:
                self._value(pair, "value", 0)
                self._emit("return value, at")

    def _record(self, pair: Pair) -> None:
        unwritten = pair.unwritten_fields()
        self._enter(0)
        fields = len(pair.writer.fields) + len(unwritten)
        size = memory.OBJECT_BYTES + fields * memory.FIELD_BYTES + sum(map(_memory_of, pair.written_fields().values()))
        self._emit(_CHARGE.format(count=1 + fields, size=size + sum(default_memory(it.default) for it in unwritten)))
        entries = {}
        for field, (name, held) in zip(pair.writer.fields, pair.written_fields().items(), strict=True):
            self._field = field.name
            entries[name] = value = self._name("field")
            self._value(held, value, 1)
        self._field = ""
        entries |= {field.name: self._default(field) for field in unwritten if pair.takes_default(field)}
        self._emit(f"return {{{', '.join(f'{self._bind(key)}: {value}' for key, value in entries.items())}}}, at")

    def _default(self, field: Field) -> str:
        default = default_of(field)
        if default is NO_DEFAULT:
            return self._fault(Code.REQUIRED, "expected this field, which has no default; the writer's schema lacks it")
        return f"deepcopy({self._bind(default)})" if isinstance(default, dict | list) else self._bind(default)

    def _enter(self, level: int) -> None:
        self._emit(f"if depth >= {MAX_DEPTH - level}:\n    raise too_deep()")

    def _value(self, pair: Pair, value: str, level: int) -> None:
        """Emits code that reads into the variable `value`, which is nested `level` deep in its function."""
        writer = pair.writer
        if writer.kind == "union":
            self._emit(_PRIMITIVES["int"].format(value="index"))
            self._branches(pair, range(len(writer.members)), value, level)
            return
        reader = reading_branch(writer, pair.reader)
        if reader is None:
            self._value(Pair(writer, writer, None), value, level)
            self._emit(f"{value} = {self._fault(Code.TYPE, f'expected {pair.reader}, found {writer}', value)}")
            return
        pair = Pair(writer, reader, pair.declared)
        if writer.kind == "record" or (writer.members and level >= _MAX_INLINE_LEVELS):
            self._emit(f"{value}, at = {self._function(pair)}(data, at, depth + {level}, state)")
        elif writer.members:
            self._collection(pair, value, level)
        elif writer.kind == "enum":
            self._enum(pair, value)
        else:
            self._scalar(writer, reader, value)

    def _branches(self, pair: Pair, indexes: range, value: str, level: int) -> None:
        if len(indexes) > _MAX_CHAINED_BRANCHES:
            half = len(indexes) // 2
            with self._indented(f"if index < {indexes[half]}:"):
                self._branches(pair, indexes[:half], value, level)
            with self._indented("else:"):
                self._branches(pair, indexes[half:], value, level)
            return
        for index in indexes:
            with self._indented(f"{'if' if index == indexes[0] else 'elif'} index == {index}:"):
                self._value(pair._replace(writer=pair.writer.members[index]), value, level)
        with self._indented("else:" if indexes else "if True:"):
            self._emit('raise Malformed("a union index that names no branch")')

    def _collection(self, pair: Pair, value: str, level: int) -> None:
        is_map = pair.writer.kind == "map"
        held = pair.element()
        size, end, key, item = map(self._name, ("count", "end", "key", "item"))
        self._enter(level)
        self._emit(f"{value} = {'{}' if is_map else '[]'}")
        with self._indented("while True:"):
            self._emit(_BLOCK.format(count=size, end=end))
            if is_map or held.writer.takes_bytes:
                self._emit(f'if {size} > len(data) - at:\n    raise Malformed("more items than there are bytes left")')
            each = _memory_of(held) + (memory.FIELD_BYTES + memory.MAP_KEY_BYTES if is_map else memory.ITEM_BYTES)
            self._emit(_CHARGE.format(count=size, size=f"{size} * {each}"))
            with self._indented(f"for _ in range({size}):"):
                if is_map:
                    self._emit(_PRIMITIVES["string"].format(value=key))
                if is_map and self._reject_repeated_keys:
                    self._emit(f'if {key} in {value}:\n    raise Malformed("a map that repeats a key")')
                self._value(held, item, level + 1)
                self._emit(f"{value}[{key}] = {item}" if is_map else f"{value}.append({item})")
            self._emit(f'if {end} and {end} != at:\n    raise Malformed("a block that is not the size it claims")')

    def _enum(self, pair: Pair, value: str) -> None:
        writer, reader, symbols = pair.writer, pair.reader, pair.symbols()
        self._emit(_PRIMITIVES["int"].format(value="index"))
        self._emit(f'if not 0 <= index < {len(symbols)}:\n    raise Malformed("an enum index that names no symbol")')
        self._emit(f"{value} = {self._bind(symbols)}[index]")
        if None in symbols:
            message = f"expected a symbol of {reader}, found one that only the writer's schema has"
            fault = self._fault(Code.ALLOWED_VALUES, message, f"{self._bind(writer.symbols)}[index]")
            self._emit(f"if {value} is None:\n    {value} = {fault}")

    def _scalar(self, writer: Node, reader: Node, value: str) -> None:
        convert = converter(reader)
        conversion = f"{value} = {self._bind(convert)}({value}, state)" if convert else ""
        if writer.kind == "fixed":
            self._emit(f"start = at\nat += {self._bind(writer.size)}\n{value} = data[start:at]")
            self._emit("if at > len(data):\n    raise IndexError")
        else:
            self._emit(_PRIMITIVES[writer.kind].format(value=value))
        if (writer.kind, reader.kind) == ("bytes", "string"):
            self._emit(f"{value} = bytes_to_text({value}, state)")
            conversion = conversion and f"if type({value}) is str:\n    {conversion}"
        elif (writer.kind, reader.kind) == ("string", "bytes"):
            self._emit(f"{value} = {value}.encode()")
        elif writer.kind in ("int", "long") and reader.kind in ("float", "double"):
            self._emit(f"{value} = float({value})")
        if conversion:
            self._emit(conversion)
