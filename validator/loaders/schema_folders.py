"""Makes contracts of the folders that hold a schema for each version, such as `orders/1.0.0.json`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from validator.contract.history import newest_by_name
from validator.contract.model import Contract
from validator.errors import Problem
from validator.loaders.schema_names import dotted_name, file_stem, version_in_name


def copies_of_newest(paths: Sequence[str]) -> set[str]:
    """Returns the files called `current` or `latest` that lie beside numbered ones. They are no further version."""
    numbered = {PurePath(path).parent for path in paths if version_in_name(path)}
    return {path for path in paths if file_stem(path) in ("current", "latest") and PurePath(path).parent in numbered}


def tell_apart(contracts: Sequence[Contract], root: str) -> list[Contract]:
    """Names folders of the same name by their paths under `root`, and drops a version's copy in another notation."""
    folders: dict[str, set[PurePath]] = defaultdict(set)
    for contract in filter(_is_numbered_schema, contracts):
        folders[contract.name].add(PurePath(contract.place.file).parent)
    others, schemas = [], dict[object, Contract]()
    for contract in contracts:
        if not _is_numbered_schema(contract):
            others.append(contract)
            continue
        folder, name = PurePath(contract.place.file).parent, contract.name
        if len(folders[name]) > 1:
            name = dotted_name(PurePath(os.path.relpath(folder, root)).parts) or name
        renamed = replace(contract, name=name)
        # Two files that differ stay, so that they are reported as one version given twice.
        if schemas.setdefault((folder, contract.number), renamed).schema != contract.schema:
            others.append(renamed)
    return [*schemas.values(), *others]


def by_other_names(contracts: Sequence[Contract], root: str) -> dict[str, list[Contract]]:
    """Returns each folder's schemas by the further names that a stream may use: its path, or the end of that.

    A name counts only if it fits one folder, and no contract has it.
    """
    folders: dict[str, dict[PurePath, list[Contract]]] = defaultdict(lambda: defaultdict(list))
    for contract in filter(_is_numbered_schema, contracts):
        folder = PurePath(contract.place.file).parent
        steps = PurePath(os.path.relpath(folder, root)).parts
        for name in {dotted_name(steps), "/".join(steps), *steps[-1:]} - {""}:
            folders[name][folder].append(contract)
    taken = {contract.name for contract in contracts}
    # A contract file's versions lie elsewhere too, so its folder may hold only some of them.
    with_files = {contract.name for contract in contracts if not contract.bare}
    found = {name: next(iter(fits.values())) for name, fits in folders.items() if len(fits) == 1}
    return {name: held for name, held in found.items() if name not in taken and held[0].name not in with_files}


def above_contract_files(contracts: Iterable[Contract]) -> Iterator[tuple[Contract, Problem]]:
    """Finds the schemas that would follow a contract file as its next version, and so drop its rules and framing."""
    contracts = list(contracts)
    newest = newest_by_name(it for it in contracts if not it.bare)
    for schema in filter(_is_numbered_schema, contracts):
        if (before := newest.get(schema.name)) and before.number < schema.number:
            message = f"as version {schema.version} of '{schema.name}', it would lack what {before.place.file} states"
            hint = "Add a contract file for this version, which names it under 'schema'."
            yield schema, Problem(schema.place, message, hint)


def _is_numbered_schema(contract: Contract) -> bool:
    return contract.bare and contract.has_version
