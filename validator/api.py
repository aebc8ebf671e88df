"""The Python API, for producers that check an event before they send it."""

import re
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from dataclasses import replace
from datetime import date
from functools import cache
from os import PathLike, environ, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from validator.clock import SystemClock, note_read, present
from validator.contract.model import Contract, Format, Framing
from validator.contract.shape import EACH, dotted
from validator.errors import ContractError, Problem, UsageError
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.codecs import require_readable
from validator.formats.json.codec import encode_json
from validator.formats.pydantic_models import without_models
from validator.formats.writer_schemas import WriterSchemas
from validator.loaders import contract_file
from validator.loaders.subjects.source import SubjectSource, using_subjects
from validator.records import TOPIC_PREFIX, Headers
from validator.validation.checker import Checker
from validator.verdict import CLEAN, Code, InvalidEvent, Verdict, combined

if TYPE_CHECKING:
    from validator.compatibility.report import Report
    from validator.gate.validators import KeyValidator

__all__ = ["Contract", "ValidatingSerializer", "Validator", "compare", "load_contract"]

_Text = bytes | str | None
_GivenHeaders = Mapping[str, _Text] | Iterable[tuple[str, _Text]]
_GIVE_SCHEMAS = (
    "Pass schemas= with a Schema Registry's URL or a mapping of ids to files; {} will do to check only mappings."
)


class _Model(Protocol):
    """A Pydantic model. Importing Pydantic's own class would slow the start of a producer that does not use it."""

    __pydantic_serializer__: ClassVar[Any]


_Value = bytes | bytearray | memoryview | str | Mapping[str, object] | _Model | None


def load_contract(
    path: str | PathLike[str],
    *,
    refs: contract_file.GivenRefs | None = None,
    draft: str | int | None = None,
    schema_registry: str | None = None,
    name: str | None = None,
    kafka: Mapping[str, object] | None = None,
) -> Contract:
    """Loads a contract from a file, or from `subject:NAME`. `ContractError` names each problem's file, line and fix.

    From a folder or a registry it loads the version in force now. `name` chooses among several contracts there, and
    `kafka` holds the client properties for a registry in `kafka:TOPIC`.

    `schema_registry` is the URL for a subject. The variable VALIDATOR_SCHEMA_REGISTRY is its default.
    """
    with using_subjects(cache(lambda: _subjects(schema_registry))):
        if (location := fspath(path)).startswith(TOPIC_PREFIX) or Path(location).is_dir():
            if refs or draft:
                raise TypeError("refs and draft apply to one file. In a folder, write them in the contract")
            # This is slow to import, and one file does not need it.
            from validator.registry.in_force import contract_in_force

            return contract_in_force(location, name, kafka)
        return contract_file.load_contract(path, refs=refs, draft=draft)


class Validator:
    """Validates events against one version of a contract. It keeps no state, so threads may share it."""

    def __init__(
        self,
        contract: Contract,
        schemas: str | Mapping[Any, str | PathLike[str]] | None = None,
        *,
        key_contract: Contract | None = None,
    ) -> None:
        """Compiles the contract. For framed records, `schemas` is a Schema Registry's URL, or a schema file by id."""
        if not (isinstance(contract, Contract) and isinstance(key_contract, Contract | None)):
            raise TypeError("Validator takes a contract: Validator(load_contract(path))")
        self.contract = contract
        options = self._options = ReadOptions(schemas=None if schemas is None else _writer_schemas(schemas))
        require_readable(contract, options, _GIVE_SCHEMAS)
        self._checker = Checker(contract, options)
        self._key = None if key_contract is None else _key_validator(key_contract, options)

    def validate(
        self,
        value: _Value,
        key: _Text = None,
        headers: _GivenHeaders | None = None,
    ) -> Verdict:
        """Returns the verdict, and never raises for bad data.

        None is a tombstone. A mapping or a Pydantic model is checked as if it had been serialised. `key` is checked if
        there is a key contract.
        """
        if self._key is None:
            return self._check_value(value, headers)
        pairs = _as_headers(headers) if headers else None
        note_read()
        of_key = self._key.check(None if key is None else _as_bytes(key), pairs, SystemClock().epoch_ms())
        of_value = self._check_value(value, pairs)
        return of_value if of_key is CLEAN else combined(of_key, of_value)

    def _check_value(self, value: _Value, headers: _GivenHeaders | None) -> Verdict:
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


class _Context(Protocol):
    """confluent-kafka's `SerializationContext`. Importing it would slow the start of a program that only validates."""

    field: Any
    headers: Any


class ValidatingSerializer:
    """Serializes an event with `inner`, and raises `InvalidEvent` unless those bytes satisfy the contract.

    Without `inner`, bytes and text are sent as they are, and other values as JSON or MessagePack. Threads may share it.
    """

    def __init__(
        self,
        contract: Contract,
        inner: Callable[[Any, Any], bytes | None] | None = None,
        *,
        schemas: str | Mapping[Any, str | PathLike[str]] | None = None,
        version_header: str | None = "contract-version",
    ) -> None:
        """`schemas` is as for `Validator`. As a key's serializer it takes the key's contract, and sets no header.

        `version_header=None` says that the gate learns the version in another way, such as from a field.
        """
        self._contract, self._inner = contract, inner
        self._of_values = Validator(contract, schemas)
        self._of_keys = cache(lambda: _key_validator(contract, self._of_values._options))
        # The records of a subject name their version by their schema id.
        has_version = contract.has_version and not contract.is_subject
        self._header = version_header if has_version else None
        self._converted = _converted_field(contract) if self._header else None

    def __call__(self, obj: Any, ctx: _Context | None = None) -> bytes | None:
        """Returns the bytes to send. If the context has headers, it adds the contract's version to them."""
        is_key = ctx is not None and ctx.field == "key"
        data = self._inner(obj, ctx) if self._inner is not None else self._serialized(obj)
        # The headers are read only now, since `inner` may have put the schema id there.
        headers = None if ctx is None else ctx.headers
        if is_key:
            note_read()
            self._of_keys().check(data, _as_headers(headers or ()), SystemClock().epoch_ms()).raise_for_invalid()
        elif data is not None:
            self._of_values.validate(data, headers=headers).raise_for_invalid()
            if headers is not None and self._header is not None:
                _set_header(headers, self._header, self._contract.version.encode())
            elif ctx is not None and self._converted is not None:
                raise TypeError(
                    f"without its version header, this event may be taken for an old one and have '{self._converted}' "
                    "converted. Pass headers=[] when you produce it, or version_header=None to the serializer"
                )
        return data

    def _serialized(self, obj: Any) -> bytes | None:
        contract = self._contract
        if obj is None or isinstance(obj, bytes | bytearray | memoryview):
            return None if obj is None else bytes(obj)
        if isinstance(obj, str):
            return obj.encode(errors="surrogatepass")
        if contract.format.needs_schema or contract.framing is not Framing.NONE:
            raise TypeError(f"contract '{contract.name}' needs a serializer that knows its schema: pass one as inner=")
        event = without_models(obj, contract)
        try:
            if contract.format is Format.JSON:
                return encode_json(event)
            from validator.formats.msgpack.writer import encode_msgpack

            return encode_msgpack(event, contract.shape)
        except DecodeError as error:
            raise InvalidEvent(Verdict((error.violation,), 1)) from None


def compare(
    old: Contract,
    new: Contract,
    strict: bool = False,
    history: Iterable[Contract] | None = None,
    now: date | str | None = None,
) -> "Report":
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


def _converted_field(contract: Contract) -> str | None:
    """Names a field that the upgrade computes from itself, so that old and new events may look alike."""
    for assignment in contract.upgrade.sets if contract.upgrade else ():
        if assignment.path[-1] == EACH or re.search(rf"\b{re.escape(assignment.path[-1])}\b", assignment.expression):
            return dotted(assignment.path)
    return None


def _key_validator(contract: Contract, options: ReadOptions) -> "KeyValidator":
    # The gate's package is slow to import, and only a producer with a key contract needs it.
    from validator.contract.history import History
    from validator.gate.validators import KeyValidator

    require_readable(contract, replace(options, is_key=True), _GIVE_SCHEMAS)
    return KeyValidator(History([contract]), options)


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
    # These are slow to import, the HTTP client and Pydantic most of all, and only framed records need them.
    if isinstance(schemas, Mapping):
        from validator.registry.schema_registry.files import SchemaFiles

        return SchemaFiles.of(schemas)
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


def _set_header(headers: Any, name: str, content: bytes) -> None:
    if isinstance(headers, MutableMapping):
        headers[name] = content
    elif isinstance(headers, list):
        headers[:] = [*(header for header in headers if header[0] != name), (name, content)]
