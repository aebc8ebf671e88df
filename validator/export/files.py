"""Reads the contracts to export, and saves the output."""

import os
from contextlib import closing
from pathlib import Path, PurePath

from validator.contract.history import History
from validator.contract.model import Contract
from validator.errors import Place, Problem, UsageError
from validator.export.odcs import as_odcs
from validator.export.output import Export
from validator.files.documents.nodes import MapNode, ScalarNode
from validator.loaders.bruin.asset import is_from_bruin, read_asset
from validator.loaders.contract_file import read_contracts
from validator.loaders.folder import load_histories, readable_contracts
from validator.loaders.sources import DiskSources, RecordingSources, SourceFile
from validator.records import TOPIC_PREFIX
from validator.registry.reader import ContractReader
from validator.registry.store import FolderStore
from validator.settings.model import Connection


def newest_contract(path: str) -> Contract:
    """Loads the contract in a file, or the newest version in a folder that holds one contract."""
    return _only(path, _newest_of_each(path))


def read_histories(path: str, connection: Connection | None) -> dict[str, History]:
    with closing(ContractReader(path, connection)) as reader:
        return reader.read()


def export_odcs(path: str) -> Export:
    contracts = _newest_of_each(path)
    if all(it.odcs_text and it.place.file == contracts[0].place.file for it in contracts):
        # An ODCS document says more than the contract model holds, so it is exported unchanged.
        return Export(contracts[0].odcs_text or "")
    contract = _only(path, contracts)
    sources = RecordingSources(DiskSources())
    file = SourceFile(contract.place.file if sources.is_folder(path) else path, sources)
    if is_from_bruin(contract):
        return as_odcs(contract, read_asset(file).native, {})
    read_contracts(file)
    folder = PurePath(file.path).parent
    parts = [part for part in list(sources.files) if contract.bare or part != os.path.normpath(file.path)]
    schema_files = {PurePath(os.path.relpath(part, folder)).as_posix(): sources.read_text(part) for part in parts}
    if not contract.bare:
        return as_odcs(contract, file.root, schema_files)
    reference = path if contract.subject else PurePath(file.path).name + (f"#{file.fragment}" if file.fragment else "")
    written = MapNode(contract.place, {"schema": ScalarNode(contract.place, reference, plain=False)})
    return as_odcs(contract, written, schema_files)


def save(text: str, output: str, source: str | None = None) -> None:
    """Writes a file and its folders. It refuses to overwrite a file of `source`, the contract being exported."""
    target = Path(output)
    if source is not None and target.is_file() and os.path.realpath(target) in _files_read_for(source):
        raise UsageError(Problem(Place(output), "this is what is being exported", "Give --output another path."))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(text.encode())
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        message = f"it cannot be written ({error.strerror})"
        raise UsageError(Problem(Place(output), message, "Give --output the path of a file.")) from None


def _files_read_for(path: str) -> set[str]:
    sources = RecordingSources(DiskSources())
    readable_contracts(path, sources)
    return set(map(os.path.realpath, sources.files))


def _newest_of_each(path: str) -> list[Contract]:
    if path.startswith(TOPIC_PREFIX) or FolderStore(path).holds_entries():
        raise UsageError(Problem(Place(path), "this export does not read a registry", "Name the contract's own file."))
    return [history.newest for history in load_histories(path).values()]


def _only(path: str, contracts: list[Contract]) -> Contract:
    first, *others = contracts
    if others:
        message = f"this holds {len(contracts)} contracts: {', '.join(it.name for it in contracts)}"
        example = f"{first.place.file}#{first.name}" if first.odcs_text else first.place.file
        raise UsageError(Problem(Place(path), message, f"Name one, as in {example}."))
    return first
