"""The stored format of a registry, which holds an append-only log of entries for each contract."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

import msgspec

from validator.contract.version import Version
from validator.errors import ContractError, Place, Problem

FORMAT = 1


class _Entry(msgspec.Struct, frozen=True, kw_only=True, tag_field="action"):
    format: int = FORMAT
    name: str
    # The position in the contract's log. Only one entry can take it, so its writer has seen all the earlier ones.
    sequence: Annotated[int, msgspec.Meta(ge=1)]
    version: str
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    author: str

    @property
    def number(self) -> Version:
        if (number := Version.parse(self.version)) is None:
            raise ValueError("the version is not a version number")
        return number


class Registration(_Entry, frozen=True, kw_only=True, tag="register"):
    digest: str
    # Which of `files` is the contract.
    main: str
    # The text of every file that loading it reads, by relative path.
    files: dict[str, str]
    # The fields that a consumer's SQL or dbt models read, by its name. "" stands for any field.
    consumers: dict[str, list[str]] = {}


class Withdrawal(_Entry, frozen=True, kw_only=True, tag="withdraw"):
    reason: str


Entry = Registration | Withdrawal


class DamagedEntry(ContractError):
    """The bytes are not an entry that any release would have written."""


class _Heading(msgspec.Struct):
    format: int


def digest_of(main: str, files: dict[str, str]) -> str:
    content = json.dumps({"files": files, "main": main}, sort_keys=True, separators=(",", ":"))
    return f"sha256:{hashlib.sha256(content.encode()).hexdigest()}"


def encode_entry(entry: Entry) -> bytes:
    return msgspec.json.format(msgspec.json.encode(entry), indent=2) + b"\n"


def decode_entry(stored: bytes | str, place: Place) -> Entry:
    """Parses and checks an entry. Unknown keys are ignored, so a later release can add some."""
    try:
        if (written := msgspec.json.decode(stored, type=_Heading).format) > FORMAT:
            message = f"the registry entry has format {written}, and this release reads only {FORMAT}"
            raise ContractError(Problem(place, message, "Upgrade the validator."))
        entry: Entry = msgspec.json.decode(stored, type=Entry)
        _ = entry.number
        if isinstance(entry, Registration) and entry.digest != digest_of(entry.main, entry.files):
            raise ValueError("its files do not match its digest")
    except (ValueError, RecursionError) as error:
        hint = "Restore it. To change a contract, register a new version."
        raise DamagedEntry(Problem(place, f"the registry entry is damaged or was edited: {error}", hint)) from None
    return entry


@dataclass
class ContractLog:
    registered: dict[Version, Registration] = field(default_factory=dict)
    withdrawn: dict[Version, Withdrawal] = field(default_factory=dict)
    length: int = 0

    @property
    def in_force(self) -> list[Registration]:
        """The versions that were not withdrawn, oldest first."""
        return [self.registered[number] for number in sorted(self.registered.keys() - self.withdrawn.keys())]


def contract_logs(entries: Iterable[Entry], registry: str) -> dict[str, ContractLog]:
    """Groups entries by contract name. A gap in a log is an error, since a withdrawal could be missing."""
    logs: dict[str, ContractLog] = defaultdict(ContractLog)
    for entry in sorted(entries, key=lambda entry: (entry.name, entry.sequence)):
        log = logs[entry.name]
        if entry.sequence != log.length + 1:
            fault = f"{entry.sequence} is there twice" if entry.sequence == log.length else f"{log.length + 1} is gone"
            message = f"in the log of '{entry.name}', entry {fault}"
            raise ContractError(Problem(Place(registry), message, "Restore the registry from a copy."))
        log.length += 1
        if isinstance(entry, Registration):
            log.registered.setdefault(entry.number, entry)
        else:
            log.withdrawn.setdefault(entry.number, entry)
    return dict(logs)
