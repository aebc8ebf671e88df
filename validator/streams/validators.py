"""Builds a stream's validator from its settings. The gate and replay both start here, so they cannot disagree."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from validator.contract.history import ContractSet, History
from validator.contract.model import Framing
from validator.contract.quality import with_table_names
from validator.contract.subject import SubjectName, is_subject
from validator.errors import ContractError, Place, Problem, UsageError, suggest
from validator.formats.codec import ReadOptions
from validator.formats.codecs import require_readable
from validator.formats.writer_schemas import WriterSchemas
from validator.gate.choices import EventTypes
from validator.gate.validators import KeyValidator, StreamValidator
from validator.gate.versions import VersionPolicy, VersionSelector, VersionValidator
from validator.loaders.subjects.source import no_such_subject
from validator.registry.reader import ContractReader
from validator.settings.model import Settings, StreamSettings
from validator.validation.checker import require_constraints

# The settings that `validator_for` reads. Streams that agree in them can share a validator.
VALIDATOR_SETTINGS = (
    *("contract", "types", "type_header", "type_field", "key_contract", "shadow", "references"),
    *("version", "version_header", "version_field", "upgrade_to", "max_record_bytes", "reject_repeated_keys"),
)


class MissingContract(UsageError):
    """No contract has the name that a stream asks for."""


def open_contracts(settings: Settings, streams: Iterable[StreamSettings], *, sleeps: bool = True) -> ContractReader:
    """Opens the contracts of the streams. A broken one raises only in `validator_for`, for a stream that uses it."""
    streams = list(streams)
    reader = ContractReader(settings.contracts, settings, needed_contracts(streams), isolating=True, sleeps=sleeps)
    reader.want_subjects(named_contracts(streams))
    return reader


def named_contracts(streams: Iterable[StreamSettings]) -> set[str]:
    """Returns the names that the streams give for the contracts of their values and keys."""
    return {name for it in streams for name in (it.contract, *it.types.values(), it.key_contract) if name}


def needed_contracts(streams: Iterable[StreamSettings]) -> set[str] | None:
    """Returns the names of the contracts that the streams read, or None if one takes whichever contract there is."""
    needed: set[str] = set()
    for stream in streams:
        if (names := contract_names(stream)) is None:
            return None
        # A table's rows are read by the contract with its name, if there is one.
        needed |= names | stream.references.keys()
    return needed


def contract_names(stream: StreamSettings) -> set[str] | None:
    """Returns the names of the stream's contracts, or None if it takes whichever contract there is."""
    return named_contracts([stream]) if stream.contract or stream.types else None


def validator_for(
    stream: StreamSettings,
    histories: Mapping[str, History],
    schemas: WriterSchemas | None = None,
    shadows: Mapping[str, History] | None = None,
    *,
    reads_source: bool = True,
) -> StreamValidator:
    """Compiles the stream's contracts. It needs no broker, so its errors can come before any other.

    Without `reads_source`, a contract that would misread the source topic is accepted, so that what it has already
    quarantined can still be looked at.
    """
    ContractSet.of(histories).require_unbroken(needed_contracts([stream]))
    options = read_options(stream, schemas)
    policy = VersionPolicy(stream.version_header, stream.version_field, stream.version, stream.upgrade_to)
    default = default_contract(stream, histories)
    names = dict.fromkeys(filter(None, (default, *stream.types.values())))
    usable = partial(_usable, reads_source=reads_source)
    versions = {
        name: VersionSelector(_with_tables(usable(name, histories, options), stream), policy, options) for name in names
    }
    by_type = {kind.encode(): versions[name] for kind, name in stream.types.items()}
    key = stream.key_contract and usable(stream.key_contract, histories, replace(options, is_key=True))
    return StreamValidator(
        versions[default] if default else None,
        EventTypes(by_type, stream.type_header, stream.type_field) if by_type else None,
        KeyValidator(key, options) if key else None,
        shadow_for(stream, shadows, schemas) if shadows else None,
    )


def looks_up_by_topic(validator: StreamValidator) -> bool:
    """Whether it reads schema ids in its topic's context, in which case no other topic can share it."""
    shadows = [validator.shadow.contract] if validator.shadow else []
    contracts = (*validator.contracts, *validator.key_contracts, *shadows)
    return any(it.framing is Framing.CONFLUENT and it.subject is None for it in contracts)


def _with_tables(history: History, stream: StreamSettings) -> History:
    """Lets a `ref` such as `mart.customers.id` find the stream's table `mart.customers`."""
    if not any("." in table for table in stream.references):
        return history
    versions = (
        replace(it, quality=with_table_names(it.quality, stream.references)) for it in history.versions.values()
    )
    return History(versions, history.withdrawn)


def read_options(stream: StreamSettings, schemas: WriterSchemas | None) -> ReadOptions:
    return ReadOptions(stream.max_record_bytes, stream.reject_repeated_keys, schemas, topic=stream.source)


def default_contract(stream: StreamSettings, histories: Mapping[str, History]) -> str | None:
    if stream.contract or stream.types:
        return stream.contract
    of_values = {name for name in histories if not is_subject(name)} - {stream.key_contract}
    # One that is named like a table is there to decode that table's rows, unless it refers to itself.
    candidates = sorted(of_values - stream.references.keys() or of_values)
    if len(candidates) != 1:
        message = f"stream '{stream.name}' does not say which contract validates it"
        raise UsageError(Problem(None, message, f"Give --contract with one of: {', '.join(candidates or histories)}."))
    return candidates[0]


def shadow_for(
    stream: StreamSettings, shadows: Mapping[str, History], schemas: WriterSchemas | None
) -> VersionValidator:
    enforced, options = (
        sorted(set(filter(None, (stream.contract, *stream.types.values())))),
        read_options(stream, schemas),
    )
    names = list(shadows) if len(shadows) == 1 and not stream.types else [name for name in shadows if name in enforced]
    if len(names) != 1:
        hint = f"Name the file of one that is called {' or '.join(enforced)}." if enforced else "Name one file."
        raise UsageError(Problem(Place(stream.shadow or ""), "it is not clear which contract is the shadow", hint))
    contract = _usable(names[0], shadows, options).newest
    return VersionValidator(contract, options)


def _usable(name: str, histories: Mapping[str, History], options: ReadOptions, *, reads_source: bool = True) -> History:
    if name not in histories and is_subject(name):
        ContractSet.of(histories).require_unbroken([name])
        raise MissingContract(no_such_subject(SubjectName.parse(name), None))
    if name not in histories:
        missing = Problem(None, f"there is no contract named '{name}'", suggest(name, histories))
        raise MissingContract(missing, *ContractSet.of(histories).unnamed)
    for contract in histories[name].active:
        if contract.topic_problem and reads_source:
            raise ContractError(contract.topic_problem)
        require_constraints(contract)
        require_readable(contract, options)
    return histories[name]
