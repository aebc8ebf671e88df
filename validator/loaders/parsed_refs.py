"""Lets `refs` give a schema that is already parsed, by passing it off as a file."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec

from validator.errors import ContractError, Place, Problem
from validator.loaders.source_file import Refs
from validator.loaders.sources import DiskSources, Sources

GivenRefs = Mapping[str, str | os.PathLike[str] | Mapping[str, Any] | bool]

_ENCODER = msgspec.json.Encoder(decimal_format="number", enc_hook=dict)


class _SourcesWithParsed(DiskSources):
    def __init__(self, parsed: Mapping[str, object]) -> None:
        self._parsed = parsed

    def read_bytes(self, path: str) -> bytes:
        if path not in self._parsed:
            return super().read_bytes(path)
        try:
            return _ENCODER.encode(self._parsed[path])
        except (TypeError, ValueError, RecursionError):
            hint = "Give a path, or a schema as json.load would."
            raise ContractError(Problem(Place(path), "this holds something that JSON cannot", hint)) from None


def as_files(refs: GivenRefs | None) -> tuple[Sources, Refs]:
    if refs and not isinstance(refs, Mapping):
        raise TypeError("refs maps each address to a file or folder: refs={'https://example.com/': 'schemas'}")
    paths: dict[str, str | os.PathLike[str]] = {}
    parsed = {}
    for name, target in (refs or {}).items():
        if isinstance(target, str | os.PathLike):
            paths[name] = target
        else:
            paths[name] = path = f"refs[{name!r}]"
            parsed[path] = target
    return _SourcesWithParsed(parsed), paths
