"""Makes SQL of a Jinja template without running it, as far as that can be done."""

import re
import zlib
from collections.abc import Iterable, Iterator

from validator.lineage.project import Node

_CALL = re.compile(r"\{\{-?\s*(ref|source)\s*\(([^()]*)\)\s*-?\}\}")
_REFERENCE = re.compile(r"\b(ref|source)\s*\(([^()]*)\)")
_SILENT = re.compile(r"\{#.*?#\}|\{\{-?\s*config\s*\(.*?\)\s*-?\}\}", re.DOTALL)
_QUOTED = re.compile(r"""["']([^"']+)["']""")
# A first run builds the whole table, so its branch is the one that gives the columns.
_INCREMENTAL = re.compile(
    r"\{%-?\s*if\s+(?:is_incremental\(\)|not\s+full_refresh)\s*-?%\}(?:(?!\{%).)*"
    r"(?:\{%-?\s*else\s*-?%\}((?:(?!\{%).)*))?\{%-?\s*endif\s*-?%\}",
    re.DOTALL,
)
_SET = re.compile(r"\{%-?\s*set\s+(\w+)\s*=((?:(?!%\}).)*)%\}", re.DOTALL)
_EXPRESSION = re.compile(r"\{\{((?:(?!\{\{|\}\}).)*)\}\}", re.DOTALL)
_UNIQUE_KEY = re.compile(r"""\bunique_key\s*=\s*(\[[^\]]*\]|"[^"]*"|'[^']*')""")


def references(text: str) -> Iterator[str]:
    """Yields the name that each `ref(...)` or `source(...)` call gives. A source's is SOURCE.TABLE."""
    for function, arguments in _REFERENCE.findall(_SILENT.sub("", text)):
        if names := _QUOTED.findall(arguments):
            yield ".".join(names) if function == "source" else names[-1]


def filled(template: str, parents: Iterable[Node]) -> str:
    """Puts each parent's table in place of its `ref` or `source`, and drops the Jinja that gives no SQL."""
    tables = {it.name: ".".join(it.relation[-2:]) for it in parents}
    return _CALL.sub(lambda call: tables.get(next(references(call[0]), ""), call[0]), _SILENT.sub("", template))


def plain_sql(text: str) -> str | None:
    """Returns the text if it is SQL with no Jinja left."""
    return text if text.strip() and not re.search(r"\{[{%]", text) else None


def outline(text: str) -> str | None:
    """Puts a call of a made-up function in place of each Jinja expression. Equal expressions give equal calls.

    Returns None if the template has a loop or a condition, since those can give any SQL.
    """
    variables: dict[str, str] = {}

    def checksum(expression: str) -> str:
        values = (variables.get(word, "") for word in re.findall(r"\w+", expression))
        return f"{zlib.crc32(''.join(''.join((expression, *values)).split()).encode()):x}"

    # A variable may be set from earlier ones, so its checksum covers theirs.
    for name, value in _SET.findall(text):
        variables[name] = variables.get(name, "") + checksum(value)

    def placeholder(expression: re.Match[str]) -> str:
        return f"jinja_{checksum(expression[1])}()"

    return plain_sql(_EXPRESSION.sub(placeholder, _INCREMENTAL.sub(lambda it: it[1] or "", _SET.sub("", text))))


def unique_key_in(template: str) -> tuple[str, ...]:
    """Returns the `unique_key` that a model's `config(...)` sets."""
    stated = _UNIQUE_KEY.search(template)
    return tuple(_QUOTED.findall(stated[1])) if stated else ()
