"""Loads one file, in whichever dialect it is written."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from validator.contract.model import Contract
from validator.errors import ContractError, Place, Problem
from validator.loaders.json_schema.recognition import is_surely_schema, may_be_schema
from validator.loaders.native.contract import read_native, resembles_contract
from validator.loaders.odcs.contract import read_odcs, read_odcs_tables, resembles_odcs
from validator.loaders.schema_files import bare_contract, read_avro, read_json, read_protobuf
from validator.loaders.sources import DiskSources, Refs, SourceFile, Sources

GivenRefs = Mapping[str, str | os.PathLike[str] | Mapping[str, Any] | bool]

_ENCODER = msgspec.json.Encoder(decimal_format="number", enc_hook=dict)


@dataclass(frozen=True)
class Dialect:
    # The files of a folder that are worth a look.
    suffixes: tuple[str, ...]
    recognises: Callable[[SourceFile], bool]
    read: Callable[[SourceFile], Contract]
    # A schema, which in a folder is a contract only if no contract refers to it.
    bare: bool = False
    # For a dialect whose files can hold several contracts.
    read_all: Callable[[SourceFile], list[Contract]] | None = None


# The first to recognise a file reads it. Those that go by the name alone come first, as the others parse the file.
DIALECTS = (
    Dialect(
        (".avsc",), lambda file: file.suffix == ".avsc", lambda file: bare_contract(file, read_avro(file)), bare=True
    ),
    Dialect(
        (".proto",),
        lambda file: file.suffix == ".proto",
        lambda file: bare_contract(file, read_protobuf(file)),
        bare=True,
    ),
    Dialect((".yaml", ".yml", ".json"), resembles_odcs, read_odcs, read_all=read_odcs_tables),
    Dialect(
        (".yaml", ".yml", ".json"),
        lambda file: is_surely_schema(file.root),
        lambda file: bare_contract(file, read_json(file)),
        bare=True,
    ),
    Dialect((".yaml", ".yml", ".json"), lambda file: resembles_contract(file.root), read_native),
)


def load_contract(
    path: str | os.PathLike[str], *, refs: GivenRefs | None = None, draft: str | int | None = None
) -> Contract:
    """Raises `ContractError`, which names the file, line and hint of every problem."""
    return read_contract(SourceFile(os.fspath(path), *as_files(refs), None if draft is None else str(draft)))


def dialect_of(file: SourceFile) -> Dialect | None:
    return next((dialect for dialect in DIALECTS if dialect.recognises(file)), None)


def read_contract(file: SourceFile) -> Contract:
    dialect = dialect_of(file)
    if dialect is None and may_be_schema(file.root):
        return bare_contract(file, read_json(file))
    # The native reader is the one to say what a file that fits no dialect lacks.
    return dialect.read(file) if dialect else read_native(file)


def read_contracts(file: SourceFile) -> list[Contract]:
    """Every contract in the file: an ODCS document has one for each table."""
    dialect = dialect_of(file)
    return dialect.read_all(file) if dialect and dialect.read_all else [read_contract(file)]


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
