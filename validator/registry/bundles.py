"""Packs a contract with every file that it needs, so that it loads the same anywhere."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from validator.contract.model import Consumer, Contract
from validator.errors import ContractError, Place, Problem
from validator.loaders.contract_file import read_contracts
from validator.loaders.sources import MemorySources, RecordingSources, SourceFile, Sources
from validator.registry.entries import Registration


@dataclass(frozen=True)
class Bundle:
    main: str
    files: dict[str, str]


def make_bundle(path: str, sources: Sources) -> Bundle:
    """Collects the files. The result does not depend on the working folder, encodings or line endings."""
    recording = RecordingSources(sources)
    file = SourceFile(path, recording)
    read_contracts(file)
    texts = {}
    for read in recording.files:
        # A loader may have tried a neighbouring file that is not text, and gone on without it.
        with suppress(ContractError):
            texts[_absolute(read)] = recording.read_text(read)
    root = os.path.commonpath([each.parent for each in texts])
    main = _absolute(file.path).relative_to(root).as_posix() + (f"#{file.fragment}" if file.fragment else "")
    return Bundle(main, {each.relative_to(root).as_posix(): text for each, text in sorted(texts.items())})


def load_registered(entry: Registration) -> Contract:
    """Loads the contract from the entry alone. Problems have places such as `orders@2/contract.yaml:7`."""
    root = f"{entry.name}@{entry.version}"
    sources = MemorySources({f"{root}/{path}": text.encode() for path, text in entry.files.items()}, is_history=True)
    for contract in read_contracts(SourceFile(f"{root}/{entry.main}", sources)):
        if contract.bare and not contract.odcs_text:
            # A schema's name and version came from folders that the entry does not keep.
            return replace(contract, name=entry.name, version=entry.version, number=entry.number)
        if (contract.name, contract.number) == (entry.name, entry.number):
            return contract
    raise ContractError(Problem(Place(root), "the registry entry holds another contract", "Withdraw this version."))


def with_stored_reads(contract: Contract, entry: Registration) -> Contract:
    """Replaces each consumer's SQL files, which a registry lacks, with the fields that they read."""

    def resolved(consumer: Consumer) -> Consumer:
        if (reads := entry.consumers.get(consumer.name)) is None:
            return consumer
        return replace(consumer, reads=None if "" in reads else tuple(reads), sql=(), dbt=None)

    return replace(contract, consumers=tuple(map(resolved, contract.consumers)))


def _absolute(path: str) -> PurePath:
    return PurePath(os.path.normpath(Path(path).absolute()))
