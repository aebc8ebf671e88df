"""The Python API, for producers that check an event before they send it."""

from collections.abc import Iterable, Mapping
from datetime import date
from functools import cache
from os import PathLike, environ
from typing import Any, ClassVar, Protocol

from validator.clock import note_read, present
from validator.compatibility.report import Report
from validator.contract.model import Contract
from validator.errors import ContractError, Problem, UsageError
from validator.formats.codec import ReadOptions
from validator.formats.codecs import require_readable
from validator.formats.pydantic_models import without_models
from validator.formats.writer_schemas import WriterSchemas
from validator.loaders import contract_file
from validator.loaders.subjects.source import SubjectSource, using_subjects
from validator.records import Headers
from validator.registry.schema_registry.files import SchemaFiles
from validator.validation.checker import Checker
from validator.verdict import CLEAN, Code, Verdict

__all__ = ["Contract", "Report", "Validator", "compare", "load_contract"]

_Text = bytes | str | None
_GivenHeaders = Mapping[str, _Text] | Iterable[tuple[str, _Text]]
_GIVE_SCHEMAS = (
    "Pass schemas= with a Schema Registry's URL or a mapping of ids to files; {} will do to check only mappings."
)


class _Model(Protocol):
    """A Pydantic model. Importing Pydantic's own class would slow the start of a producer that does not use it."""

    __pydantic_serializer__: ClassVar[Any]


def load_contract(
    path: str | PathLike[str],
    *,
    refs: contract_file.GivenRefs | None = None,
    draft: str | int | None = None,
    schema_registry: str | None = None,
) -> Contract:
    """Loads a contract from a file, or from `subject:NAME`. `ContractError` names each problem's file, line and fix.

    `schema_registry` is the URL for a subject. The variable VALIDATOR_SCHEMA_REGISTRY is its default.
    """
    with using_subjects(cache(lambda: _subjects(schema_registry))):
        return contract_file.load_contract(path, refs=refs, draft=draft)


class Validator:
    """Validates events against one version of a contract. It keeps no state, so threads may share it."""

    def __init__(self, contract: Contract, schemas: str | Mapping[Any, str | PathLike[str]] | None = None) -> None:
        """Compiles the contract. For framed records, `schemas` is a Schema Registry's URL, or a schema file by id."""
        if not isinstance(contract, Contract):
            raise TypeError("Validator takes a contract: Validator(load_contract(path))")
        self.contract = contract
        options = ReadOptions(schemas=None if schemas is None else _writer_schemas(schemas))
        require_readable(contract, options, _GIVE_SCHEMAS)
        self._checker = Checker(contract, options)

    def validate(
        self,
        value: bytes | bytearray | memoryview | str | Mapping[str, object] | _Model | None,
        key: _Text = None,
        headers: _GivenHeaders | None = None,
    ) -> Verdict:
        """Returns the verdict, and never raises for bad data.

        None is a tombstone. A mapping or a Pydantic model is checked as if it had been serialised.
        """
        if value is None:
            return CLEAN
        if isinstance(value, bytes | bytearray | memoryview | str):
            if self.contract.subject is not None:
                # The record's version may have been registered only a moment ago.
                note_read()
            return self._checker.check(_as_bytes(value), _as_headers(headers) if headers else None)
        if not isinstance(value, Mapping):
            return self._checker.check_mapping(without_models(value, self.contract))
        verdict = self._checker.check_mapping(value)
        # Few mappings hold a model, so one is only looked for after a value could not be serialised.
        if any(violation.code in (Code.MALFORMED, Code.TYPE) for violation in verdict.violations):
            plain = without_models(value, self.contract)
            return verdict if plain is value else self._checker.check_mapping(plain)
        return verdict


def compare(
    old: Contract,
    new: Contract,
    strict: bool = False,
    history: Iterable[Contract] | None = None,
    now: date | str | None = None,
) -> Report:
    """Checks whether a new version of a contract is compatible, under the old version's compatibility mode.

    `strict` drops the assumption that producers send only declared fields. `history` holds the earlier versions, for
    a transitive mode. `now`, a date, a datetime or ISO 8601 text, is the time that deprecations are checked at.
    """
    # The compatibility check is slow to import, and a producer that only validates does not need it.
    from validator.check import RevisionChecker

    earlier = tuple(history or ())
    if not all(isinstance(contract, Contract) for contract in (old, new, *earlier)):
        raise TypeError("compare takes contracts: compare(load_contract(old_path), load_contract(new_path))")
    try:
        timestamp = present(now)
    except UsageError as error:
        raise ValueError(str(error)) from None
    return RevisionChecker(strict, timestamp).compare(old, new, earlier)


def _subjects(url: str | None) -> SubjectSource | None:
    # The HTTP client and Pydantic are slow to import, and only a contract that names a subject needs them.
    from validator.registry.subjects import Subjects
    from validator.settings.loading import registry_settings

    try:
        settings = registry_settings({} if url is None else {"schema_registry": url}, environ)
        return Subjects(settings) if settings.schema_registry else None
    except UsageError as error:
        raise ContractError(*error.problems) from None


def _writer_schemas(schemas: str | Mapping[Any, str | PathLike[str]]) -> WriterSchemas:
    if isinstance(schemas, Mapping):
        return SchemaFiles.of(schemas)
    # The HTTP client and Pydantic are slow to import, and only a producer with a Schema Registry needs them.
    from validator.registry.schema_registry.client import SchemaRegistry
    from validator.registry.schema_registry.lookups import RegistrySchemas
    from validator.registry.schema_registry.sources import Unbatched
    from validator.settings.model import SchemaRegistrySettings

    try:
        return Unbatched(RegistrySchemas(SchemaRegistry(SchemaRegistrySettings(schema_registry=schemas))))
    except ValueError:
        # The value is not quoted, since it may hold a password.
        raise ContractError(Problem(None, "schemas= is neither an http(s) URL nor a mapping", _GIVE_SCHEMAS)) from None


def _as_bytes(value: bytes | bytearray | memoryview | str) -> bytes:
    # A lone surrogate becomes bytes that are not UTF-8, and so gets a verdict.
    return value.encode(errors="surrogatepass") if isinstance(value, str) else bytes(value)


def _as_headers(headers: _GivenHeaders) -> Headers:
    pairs = headers.items() if isinstance(headers, Mapping) else headers
    return [(name, None if value is None else _as_bytes(value)) for name, value in pairs]
