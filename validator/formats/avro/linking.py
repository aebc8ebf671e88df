"""Makes a schema self-contained, by defining each type from elsewhere at its first use."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

from validator.formats.avro.nodes import NAMED, PRIMITIVES, full_name, namespace_of, qualified
from validator.formats.codec import MAX_DEPTH

_DEFINING = (*NAMED, "error")
_KEYWORDS = (*PRIMITIVES, *_DEFINING, "array", "map")
_INNER_KEYS = ("type", "items", "values")


def definitions(written: Any, namespace: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each type that a schema defines, outermost first, with its full name and an explicit namespace."""
    if isinstance(written, list):
        for member in written:
            yield from definitions(member, namespace)
    elif isinstance(written, dict):
        if _defines(written):
            name = full_name(written, namespace)
            namespace = namespace_of(name)
            yield name, _standalone(written, name)
            fields = written.get("fields")
            inner = [field.get("type") for field in fields if isinstance(field, dict)] if type(fields) is list else []
        else:
            inner = [written.get(key) for key in _INNER_KEYS]
        yield from definitions(inner, namespace)


def link(written: Any, find: Callable[[str], dict[str, Any] | None]) -> Any:
    """Inlines the types that `find` returns for a full name. Mistakes are left for the parser to report."""
    return _Linker(find).link(written, "", 0)


def _defines(written: dict[str, Any]) -> bool:
    return written.get("type") in _DEFINING and isinstance(written.get("name"), str)


def _standalone(written: dict[str, Any], name: str) -> dict[str, Any]:
    # Copying keeps the loader's dict subclass, which knows its line in the file.
    result = copy(written)
    result.update(name=name.rpartition(".")[2], namespace=namespace_of(name))
    return result


class _Linker:
    def __init__(self, find: Callable[[str], dict[str, Any] | None]) -> None:
        self._find = find
        self._defined: dict[str, dict[str, Any]] = {}
        self._has_imported = False

    def link(self, written: Any, namespace: str, depth: int) -> Any:
        if depth > MAX_DEPTH:
            return written
        if isinstance(written, str):
            return self._reference(written, namespace, depth)
        if isinstance(written, list):
            return [self.link(member, namespace, depth + 1) for member in written]
        if not isinstance(written, dict):
            return written
        if _defines(written):
            return self._definition(written, namespace, depth)
        result = copy(written)
        for key in _INNER_KEYS:
            if key in written:
                result[key] = self.link(written[key], namespace, depth + 1)
        return result

    def _reference(self, written: str, namespace: str, depth: int) -> Any:
        names = (qualified(written, namespace), written)
        if written in _KEYWORDS or any(name in self._defined for name in names):
            return written
        found = self._find(names[0]) or self._find(names[1])
        if found is None:
            return written
        self._has_imported = True
        return self._definition(found, namespace, depth)

    def _definition(self, written: dict[str, Any], namespace: str, depth: int) -> Any:
        name = full_name(written, namespace)
        standalone = _standalone(written, name)
        # Two files may each carry the same copy of a type that they share.
        if self._has_imported and self._defined.get(name) == standalone:
            return name
        self._defined[name] = standalone
        result = copy(written)
        if isinstance(written.get("fields"), list):
            result["fields"] = [copy(field) for field in written["fields"]]
            for field in result["fields"]:
                if isinstance(field, dict) and "type" in field:
                    field["type"] = self.link(field["type"], namespace_of(name), depth + 1)
        return result
