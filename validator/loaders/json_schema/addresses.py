"""Finds the local file that a schema's address stands for. Nothing is ever fetched."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote, unquote

from validator.errors import ContractError
from validator.files.documents.nodes import MapNode, ScalarNode
from validator.loaders.sources import SourceFile, UnreadableFile, beside

SUFFIXES = (".json", ".yaml", ".yml")

_LOCAL = "file://"
_RELATIVE_FILE = re.compile(r"file:(?://)?(?!/|localhost/)(.+)", re.IGNORECASE)
_PARTS = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*:)?(//[^/?]*)?([^?]*)(.*)", re.DOTALL)


def address_of(path: str) -> str:
    """Returns the base URI of a file that has no `$id`."""
    return _LOCAL + quote(os.fsencode(os.path.abspath(path)))  # noqa: PTH100 - as git would, without following links


def _split(address: str) -> tuple[str, str, str, str]:
    match = _PARTS.fullmatch(address)
    assert match is not None
    return (match[1] or "").lower(), match[2] or "", match[3], match[4]


def is_absolute(address: str) -> bool:
    return bool(_split(address)[0])


def as_relative_path(address: str) -> str | None:
    """Returns the path in `file://other.json` or `file:other.json`, which many tools read as a file beside this one."""
    match = _RELATIVE_FILE.fullmatch(address)
    return match and f"./{match[1]}"


def join(base: str, reference: str) -> str:
    """Resolves a reference without a fragment, by RFC 3986. `urljoin` ignores the base if its scheme is unknown."""
    scheme, host, path, query = _split(reference)
    base_scheme, base_host, base_path, base_query = _split(base)
    if not scheme and not host:
        host = base_host
        if not path:
            path, query = base_path, query or base_query
        elif not path.startswith("/"):
            path = (base_path[: base_path.rfind("/") + 1] or ("/" if host else "")) + path
    if {".", ".."} & set(path.split("/")):
        path = posixpath.normpath(path).rstrip("/") + ("/" if path.endswith(("/", "/.", "/..")) else "")
    return (scheme or base_scheme) + host + path + query


class Finder:
    def __init__(self, file: SourceFile) -> None:
        self._sources = file.sources
        self._refs = {key.removesuffix("#"): os.fspath(target) for key, target in (file.refs or {}).items()}

    def mapped(self, address: str, written: str) -> str | None:
        """Looks an address up in `refs`: as a whole, by a prefix, or by the `$id` of a mapped file."""
        names = (address, address.removeprefix(_LOCAL), written)
        for key in sorted(self._refs, key=len, reverse=True):
            target = self._refs[key]
            for rest in (name[len(key) :] for name in names if name.startswith(key)):
                if not rest and not self._sources.is_folder(target):
                    return target
                if found := self._existing(os.path.normpath(f"{target}/{unquote(rest)}")):
                    return found
        return next((self._identified[name] for name in names if name in self._identified), None)

    def nearby(self, address: str, written: str, base: str, referrer: str) -> str | None:
        """Looks for the file whose path relative to `referrer` is that of `address` relative to `base`, its URI."""
        (*origin, path, _), (*base_origin, base_path, _) = _split(address), _split(base)
        routes = [] if is_absolute(written) or written.startswith("/") else [written]
        if origin == base_origin and path.startswith("/") and base_path.startswith("/"):
            routes.append(posixpath.relpath(path, posixpath.dirname(base_path)))
        for found in filter(None, (self._existing(beside(referrer, unquote(route))) for route in routes)):
            # A web address matches a file only if the file's `$id` agrees. The same name is not enough.
            if not is_absolute(written) or address.startswith(_LOCAL) or self._identifier(found) == address:
                return found
        return None

    def _existing(self, path: str) -> str | None:
        for candidate in (path + suffix for suffix in ("", *SUFFIXES, ".schema.json")):
            with suppress(UnreadableFile):
                self._sources.read_bytes(candidate)
                return candidate
        return None

    @cached_property
    def _identified(self) -> dict[str, str]:
        return {identifier: path for path in self._mapped_files() if (identifier := self._identifier(path))}

    def _mapped_files(self) -> Iterator[str]:
        for target in self._refs.values():
            if self._sources.is_folder(target):
                yield from (path for path in self._sources.files_under(target) if path.lower().endswith(SUFFIXES))
            else:
                yield target

    def _identifier(self, path: str) -> str | None:
        with suppress(ContractError):
            root = self._sources.read_nodes(path)
            named = (root.entries.get("$id") or root.entries.get("id")) if isinstance(root, MapNode) else None
            return named.text.removesuffix("#") if isinstance(named, ScalarNode) else None
        return None
