"""Loads the contract in one file: our own format, ODCS, a Bruin asset, or a schema by itself."""

import os
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

import msgspec

from validator.contract.model import Contract, Format
from validator.contract.subject import is_subject
from validator.errors import ContractError, Place, Problem
from validator.loaders.avro_files import holds_avro_schema
from validator.loaders.bruin.files import is_asset
from validator.loaders.json_schema.keywords import is_surely_schema, may_be_schema
from validator.loaders.native.contract import read_native, resembles_contract
from validator.loaders.odcs.files import resembles_odcs
from validator.loaders.other_formats import refuse_other_formats
from validator.loaders.schema_files import bare_contract, format_of
from validator.loaders.sources import DiskSources, Refs, SourceFile, Sources

GivenRefs = Mapping[str, str | os.PathLike[str] | Mapping[str, Any] | bool]

_ENCODER = msgspec.json.Encoder(decimal_format="number", enc_hook=dict)


class Dialect(Enum):
    """The language that a contract's file is written in."""

    NATIVE = auto()
    ODCS = auto()
    BRUIN = auto()
    # A JSON Schema, Avro or Protobuf file. By itself it is a contract too.
    SCHEMA = auto()


def load_contract(
    path: str | os.PathLike[str], *, refs: GivenRefs | None = None, draft: str | int | None = None
) -> Contract:
    """Loads a contract. Raises `ContractError`, which names the file, line and hint of every problem."""
    return read_contract(SourceFile(os.fspath(path), *_as_files(refs), None if draft is None else str(draft)))


def dialect_of(file: SourceFile) -> Dialect | None:
    if is_asset(file.path, file.sources):
        return Dialect.BRUIN
    # The suffix is tried first, because the other tests parse the file as YAML or JSON.
    if is_subject(file.path) or file.suffix in (".avsc", ".proto") or holds_avro_schema(file):
        return Dialect.SCHEMA
    # A folder's name can end in # too.
    if file.pointer and not file.sources.is_file(file.path):
        return Dialect.SCHEMA
    if resembles_odcs(file):
        return Dialect.ODCS
    if is_surely_schema(file.root):
        return Dialect.SCHEMA
    return Dialect.NATIVE if resembles_contract(file.root) else None


def read_contract(file: SourceFile) -> Contract:
    # The readers of the other dialects are imported when they are needed, so that a producer starts quickly.
    if is_subject(file.path):
        from validator.loaders.subjects.contracts import read_subject

        return read_subject(file.path)
    if is_asset(file.path, file.sources):
        from validator.loaders.bruin.asset import read_asset

        return read_asset(file).contract
    refuse_other_formats(file)
    dialect = dialect_of(file)
    if dialect is Dialect.SCHEMA or (dialect is None and may_be_schema(file.root)):
        return bare_contract(file, format_of(file) or Format.JSON)
    if dialect is Dialect.ODCS:
        from validator.loaders.odcs.contract import read_odcs

        return read_odcs(file)
    # If the file fits no dialect, the reader of our own format reports what it lacks.
    return read_native(file)


def read_contracts(file: SourceFile) -> list[Contract]:
    """Reads every contract in the file. An ODCS document has one for each table."""
    if dialect_of(file) is not Dialect.ODCS:
        return [read_contract(file)]
    from validator.loaders.odcs.contract import read_odcs_tables

    return read_odcs_tables(file)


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


def _as_files(refs: GivenRefs | None) -> tuple[Sources, Refs]:
    """Gives each parsed schema in `refs` a made-up path, so that the loaders can read it like a file."""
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
