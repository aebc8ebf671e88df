"""Finds the contracts that one derives from, and those that derive from it, near its file."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from validator.contract.model import Contract
from validator.errors import ContractError
from validator.loaders.folder import readable_contracts
from validator.loaders.sources import DiskSources, is_hidden


def neighbours_of(contract: Contract) -> Iterator[Contract]:
    """From the files beside it and one folder down; for `contracts/<name>/1.yaml`, from `contracts/`."""
    folder = Path(contract.place.file).parent
    if folder.resolve().name == contract.name:
        folder = Path(os.path.normpath(folder / ".."))
    disk, texts = DiskSources(), {}
    for file in sorted(file for pattern in ("*.y*ml", "*/*.y*ml") for file in folder.glob(pattern)):
        with suppress(ContractError):
            if file.is_file() and not any(map(is_hidden, file.relative_to(folder).parts)):
                texts[str(file)] = disk.read_text(str(file))
    # Loading every file of a large folder would take longer than the check.
    deriving = (file for file, text in texts.items() if "upstream" in text and contract.name in text)
    names = {it.name for file in deriving for it in readable_contracts(file, disk)[0]} - {contract.name}
    names |= {upstream.contract for upstream in contract.upstream}
    related = (file for file, text in texts.items() if any(name in text for name in names))
    return (it for file in related for it in readable_contracts(file, disk)[0] if it.name in names)
