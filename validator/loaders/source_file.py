"""One file to load, with all that a loader needs to follow its references."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import PurePath

from validator.files.documents.nodes import Node
from validator.loaders.sources import Sources, beside

# Where to find, locally, what a schema refers to by name or address.
Refs = Mapping[str, str | PathLike[str]]

_WITH_FRAGMENT = re.compile(r"(.+\.(?:proto|ya?ml))#([^/]+)", re.IGNORECASE)


@dataclass(frozen=True)
class SourceFile:
    path: str
    sources: Sources
    refs: Refs | None = None
    # The JSON Schema draft to assume for a schema that names none.
    draft: str | None = None
    # The part of the file that is meant, which a path gives as in `orders.proto#shop.Order`.
    fragment: str | None = None

    def __post_init__(self) -> None:
        if match := _WITH_FRAGMENT.fullmatch(self.path):
            object.__setattr__(self, "path", match[1])
            object.__setattr__(self, "fragment", match[2])

    @cached_property
    def root(self) -> Node:
        return self.sources.read_nodes(self.path)

    @property
    def suffix(self) -> str:
        return PurePath(self.path).suffix.lower()

    def beside(self, reference: str) -> "SourceFile":
        return replace(self, path=beside(self.path, reference), fragment=None)
