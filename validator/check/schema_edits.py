"""Names the schema files through which a version was edited. Such a file is often shared by several contracts."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

from validator.compatibility.diff.change import format_list
from validator.compatibility.edits import has_same_schema
from validator.compatibility.report import Finding
from validator.contract.model import Contract
from validator.errors import ContractError, Place
from validator.loaders.contract_file import read_contracts
from validator.loaders.sources import DiskSources, MemorySources, RecordingSources, SourceFile, Sources, beside


def with_edited_files(finding: Finding, old: Contract, new: Contract, earlier: Sources | None) -> Finding:
    """Rewrites a `version_edited` finding to name the schema files that caused it, if any did."""
    files = [] if has_same_schema(old, new) else list(_edited_files(old, new, earlier or DiskSources()))
    if not files:
        return finding
    names = format_list(files)
    return replace(
        finding,
        summary=f"Version {old.version} already exists, and an edit to {names} changes its schema.",
        advice=(
            f"Restore {names}, make the edit in a copy, and have a new version use the copy. If the contract is kept "
            f"in one file, you can raise 'version' in '{new.place.file}' instead."
        ),
        place=Place(files[0]),
    )


def _edited_files(old: Contract, new: Contract, earlier: Sources) -> Iterator[str]:
    """Yields each file whose former content, put back by itself, gives the contract another schema."""
    recording = RecordingSources(DiskSources())
    _schema_survives(new, recording)
    folder = PurePath(new.place.file).parent
    for path, content in recording.files.items():
        # The contract may have moved, with or without this file.
        candidates = (beside(old.place.file, os.path.relpath(path, folder)), path)
        former = next((earlier.read_bytes(it) for it in candidates if earlier.is_file(it)), content)
        is_changed = former != content and path != os.path.normpath(new.place.file)
        if is_changed and not _schema_survives(new, MemorySources(recording.files | {path: former})):
            yield path


def _schema_survives(contract: Contract, sources: Sources) -> bool:
    """Whether the contract loads from these files with the schema that it has."""
    with suppress(ContractError):
        loaded = read_contracts(SourceFile(contract.place.file, sources))
        return any(it.name == contract.name and has_same_schema(it, contract) for it in loaded)
    return False
