"""Gives a schema file that stands alone its contract name and version, which come from its path.

The file `orders.json` is the contract `orders`, and `orders/1.2.0.json` is version 1.2.0 of it.
"""

import os
import re
from contextlib import suppress
from pathlib import PurePath

from validator.contract.version import Version
from validator.errors import ContractError
from validator.loaders.native.section import peek
from validator.loaders.sources import SourceFile

# Only a known suffix is dropped from a contract's name, because a JSON Schema file may be called `orders.v2`.
_KNOWN_SUFFIX = re.compile(r"(?<=.)(\.schema)?(\.(json|jsonschema|ya?ml|avsc|avro|proto))?$", re.IGNORECASE)


def file_stem(path: str) -> str:
    return _as_text(_KNOWN_SUFFIX.sub("", PurePath(path).name))


def version_in_name(path: str) -> str | None:
    """Returns the version that a file is named after, as `1.2.0.yaml` and `v2.avsc` are."""
    version = file_stem(path).removeprefix("v")
    return version if Version.parse(version) else None


def schema_name(file: SourceFile) -> str:
    """Returns the name of the contract that a schema file is by itself."""
    folders = PurePath(os.path.abspath(file.path)).parts[1:-1]  # noqa: PTH100 - without following links, as git would
    if version_in_name(file.path) is None or not folders:
        return file_stem(file.path)
    with suppress(ContractError):
        # An `$id` such as /shop/order/placed/1.0.0 says how many of the folders make up the name.
        root, *stated = (peek(file.root, "$id") or "").split("/")[:-1] or [""]
        if not root and stated and tuple(stated) == folders[-len(stated) :]:
            return dotted_name(stated)
    return _as_text(folders[-1])


def dotted_name(folders: list[str] | tuple[str, ...]) -> str:
    """Joins folders into a contract's name. It has dots, so that a topic's name can hold it."""
    return _as_text(".".join(folders))


def _as_text(name: str) -> str:
    # A file's name need not be UTF-8, but a contract's name goes into headers, labels and exports.
    return name.encode(errors="replace").decode()
