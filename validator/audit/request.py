"""Works out what to audit from the command line and the settings. It does not need DuckDB."""

import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

from validator.clock import present
from validator.contract.history import History
from validator.contract.model import Contract
from validator.contract.quality import QuarantineRate, quarantine_budget, with_table_names
from validator.contract.subject import SubjectName, is_subject
from validator.contract.timestamps import Instant, parse_duration
from validator.errors import ContractError, Place, Problem, UsageError, suggest
from validator.files.csv_file import CsvOptions
from validator.records import TOPIC_PREFIX
from validator.registry.reader import ContractReader
from validator.settings.loading import CommandSettings
from validator.settings.model import StreamSettings
from validator.streams.validators import named_contracts


@dataclass(frozen=True)
class Request:
    contract: Contract
    # All known contracts. A topic's records may name other versions, and a table may have a contract too.
    histories: Mapping[str, History]
    source: str
    # Each table's source, by the table's name. A source may hold a password.
    tables: Mapping[str, str] = field(repr=False)
    settings: CommandSettings
    now: datetime
    since: datetime | None
    until: datetime | None
    sql_timeout: timedelta
    csv: CsvOptions


def build_request(
    contract: str,
    source: str,
    settings: CommandSettings,
    *,
    tables: Iterable[str],
    now: str | None,
    since: str | None,
    until: str | None,
    sql_timeout: str,
    csv: CsvOptions,
) -> Request:
    if is_url(source):
        hint = "Give a file or kafka:TOPIC. A database can be a --table."
        raise UsageError(Problem(None, "the data to audit cannot be at a URL", hint))
    if (since or until) and topic_of(source) is None:
        hint = "Give the checks a window and a time_column."
        raise UsageError(Problem(None, "--since and --until go by a topic's timestamps, and a file has none", hint))
    if not (timeout := parse_duration(sql_timeout)) or timeout > timedelta(days=1):
        raise UsageError(Problem(Place("--sql-timeout"), "this is no time limit", "Use a time from 1s to 1d."))
    present_time, end = present(now or until), present(until) if until else None
    start = _start(since, present_time) if since else None
    if start and end and start >= end:
        raise UsageError(Problem(None, "--since is not before --until", "Correct one of them."))
    history, histories = _history(contract, settings)
    chosen = history.choose(None, None, Instant.of(present_time).nanos // 10**6)
    audited = chosen if isinstance(chosen, Contract) else history.active[0]
    if audited.is_subject:
        # A subject has no quality checks, so it is held to the share of invalid records that the gate allows.
        audited = replace(audited, quality=(QuarantineRate(name="quarantine_rate", max=quarantine_budget(())),))
    if not audited.quality:
        message = f"contract '{audited.name}' has no quality checks, so any data would pass"
        problem = Problem(audited.place, message, "Add some under 'quality', or use `validator validate`.")
        raise ContractError(problem, *(Problem(None, f"not enforced: {it}", "") for it in audited.unenforced))
    stream = stream_of(settings, topic, audited.name) if (topic := topic_of(source)) else None
    if stream and (subjects := set(filter(is_subject, named_contracts([stream])))):
        histories |= _read(None, settings, subjects)
    known = _tables(tables, settings, stream)
    audited = replace(audited, quality=with_table_names(audited.quality, {*known, audited.name}))
    return Request(audited, histories, source, known, settings, present_time, start, end, timeout, csv)


def topic_of(source: str) -> str | None:
    return source.removeprefix(TOPIC_PREFIX) if source.startswith(TOPIC_PREFIX) else None


def is_url(source: str) -> bool:
    return re.match(r"[\w+]+://", source) is not None


def stream_of(settings: CommandSettings, topic: str, name: str) -> StreamSettings | None:
    """Finds the configured stream that reads or writes this topic and has the contract `name`."""
    for stream in (*settings.streams, *filter(None, (pattern.for_topic(topic) for pattern in settings.patterns))):
        if topic in (stream.source, stream.valid):
            named = filter(None, (stream.contract, *stream.types.values()))
            if name in (SubjectName.parse(it).subject if is_subject(it) else it for it in named):
                return stream
            if not (stream.contract or stream.types):
                return stream.model_copy(update={"contract": name})
    return None


def _start(since: str, now: datetime) -> datetime:
    ago = parse_duration(since)
    return present(since) if ago is None else now - min(ago, timedelta(days=36_500))


def _history(contract: str, settings: CommandSettings) -> tuple[History, dict[str, History]]:
    """Loads the audited contract, and all known ones. `contract` is a name in --contracts, or else a path."""
    is_name = settings.contracts and not is_subject(contract) and not re.search(r"[/\\#]|\.(ya?ml|json)$", contract)
    histories = _read(settings.contracts, settings) if settings.contracts else {}
    if is_name:
        if contract not in histories:
            message = f"{settings.contracts} has no contract named '{contract}'"
            raise UsageError(Problem(None, message, suggest(contract, histories)))
        return histories[contract], histories
    found = _read(contract, settings)
    if len(found) > 1:
        hint = f"Give it to --contracts, and name one of: {', '.join(found)}."
        raise UsageError(Problem(Place(contract), "this holds several contracts", hint))
    return next(iter(found.values())), histories | found


def _read(location: str | None, settings: CommandSettings, only: set[str] | None = None) -> dict[str, History]:
    with closing(ContractReader(location, settings.connection, only)) as reader:
        return reader.read()


def _tables(flags: Iterable[str], settings: CommandSettings, stream: StreamSettings | None) -> dict[str, str]:
    tables = dict(stream.references) if stream else {}
    for (section, name), written in settings.sections.items():
        if section == "tables" and (source := written.text):
            is_file = not (is_url(source) or topic_of(source))
            tables[name] = str(Path(written.place.file).parent / source) if is_file else source
    for flag in flags:
        name, _, source = flag.partition("=")
        if not (name and source) or is_url(name):
            raise UsageError(Problem(Place("--table"), "a table needs a name and a source", "Write NAME=SOURCE."))
        tables[name] = source
    if len({name.lower() for name in tables}) < len(tables):
        raise UsageError(Problem(None, "two tables' names differ only in letter case", "Keep one of them."))
    return tables
