"""Tells which contracts a file that does not load belongs to, so that only their streams are affected.

If the file cannot say, its path does. Where that leaves a doubt, a contract counts as broken, because running it
without one of its versions would give wrong verdicts.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import PurePath

from validator.contract.model import Contract
from validator.errors import ContractError
from validator.files.documents.nodes import ListNode, MapNode
from validator.loaders.contract_file import Dialect, dialect_of
from validator.loaders.native.section import peek
from validator.loaders.schema_names import dotted_name, file_stem, schema_name
from validator.loaders.sources import SourceFile

_NAME_LINE = re.compile(r"""^(?:name|dataset) *: +["']?([\w.-]+)["']? *(?:#.*)?\r?$""", re.MULTILINE)
_VERSION_AT_END = re.compile(r"(?:^|[-_.@ ]+)[vV]?[0-9]+(?:[._][0-9]+)*$")


def stated_names(file: SourceFile) -> set[str]:
    """Returns the names of the contracts that the file itself says it holds, as far as it can be read."""
    try:
        dialect = dialect_of(file)
    except ContractError:
        with suppress(ContractError):
            text = file.sources.read_text(file.path)
            # The name at the top of an ODCS document is not that of its tables.
            return set() if "apiVersion" in text else set(_NAME_LINE.findall(text))
        return set()
    if dialect is Dialect.SCHEMA:
        return {schema_name(file)}
    if dialect is Dialect.ODCS:
        tables = file.root.entries.get("schema") if isinstance(file.root, MapNode) else None
        names = [peek(table, "name") or "" for table in tables.items] if isinstance(tables, ListNode) else []
        return set(names) if all(names) else set()
    return {name for key in ("name", "dataset") if (name := peek(file.root, key))}


class Owners:
    """Finds the contracts that a broken file may be a version of, among the `known` ones under `root` and by path."""

    def __init__(self, root: str, known: Iterable[Contract]) -> None:
        self._root = root
        self._names: set[str] = set()
        self._by_file: dict[str, set[str]] = defaultdict(set)
        self._by_folder: dict[PurePath, set[str]] = defaultdict(set)
        # For each folder, the contracts in it whose files are not named after them.
        self._named_freely: dict[PurePath, set[str]] = defaultdict(set)
        # For each folder, the contract that its numbered schemas make up.
        self._schema_folders: dict[PurePath, set[str]] = defaultdict(set)
        for contract in known:
            path = os.path.normpath(contract.place.file)
            self._names.add(contract.name)
            self._by_file[path].add(contract.name)
            self._by_folder[PurePath(path).parent].add(contract.name)
            if contract.bare and contract.has_version:
                self._schema_folders[PurePath(path).parent].add(contract.name)
            if not _starts_with(file_stem(path), contract.name):
                self._named_freely[PurePath(path).parent].add(contract.name)

    def of(self, path: str, stated: Collection[str]) -> set[str]:
        path = os.path.normpath(path)
        stem, owners = _stem(path), {*stated, *self._by_file[path]}
        folders = PurePath(os.path.relpath(path, self._root)).parent.parts
        of_folder = {*folders[-1:], dotted_name(folders)} - {""}
        # A file such as orders/2.yaml is a version of `orders` even if the mistake is in its name.
        if not stem:
            owners |= of_folder
        if stated:
            return owners if stem else owners | self._schema_folders[PurePath(path).parent]
        if stem:
            # The file orders-draft.yaml may belong to `orders`, unless a contract has that longer name.
            prefixes = (name for name in self._names if _starts_with(stem, name))
            owners |= {stem, file_stem(path), max(prefixes, key=len, default=stem)}
        neighbours = (self._named_freely if stem else self._by_folder)[PurePath(path).parent]
        return owners | (self._names & {*folders, *of_folder}) | neighbours


def _stem(path: str) -> str:
    """Returns the file's name without its suffix and version: `orders` for orders-v2.yaml, and nothing for 2.yaml."""
    return _VERSION_AT_END.sub("", file_stem(path))


def _starts_with(stem: str, name: str) -> bool:
    return stem.startswith(name) and not stem[len(name) : len(name) + 1].isalnum()
