"""Judges every record of a file, and splits the file as the gate splits a topic."""

import gzip
import os
import stat
import sys
from collections.abc import Container, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO, cast

from validator.errors import ContractError, Place, Problem, UsageError
from validator.files.events.avro_container import ContainerWriter
from validator.files.events.model import EventFile
from validator.files.events.opening import STANDARD_STREAM, OnRead, open_events
from validator.files.events.validation import FileChecker
from validator.formats.writer_schemas import WriterSchemas
from validator.loaders.contract_file import read_contract
from validator.loaders.sources import DiskSources, RecordingSources, SourceFile
from validator.quality.checks import Checks
from validator.quality.references import ForeignKey, missing_tables
from validator.reference_tables import ReferenceFile
from validator.validate.blocking_checks import BlockingChecks
from validator.validate.outputs import LinesWriter, QuarantineWriter, RawWriter
from validator.validate.results import FileResult
from validator.validation.checker import require_promises
from validator.verdict import CLEAN


def validate_file(
    contract_path: str,
    events_path: str,
    *,
    valid_path: str | None = None,
    quarantine_path: str | None = None,
    on_read: OnRead | None = None,
    is_raw: bool = False,
    references: Sequence[str] = (),
    registry_flags: Mapping[str, str] | None = None,
) -> FileResult:
    """No output is touched until the contract has loaded and the input has been recognised."""
    sources = RecordingSources(DiskSources())
    try:
        contract = read_contract(SourceFile(contract_path, sources))
    except ContractError as error:
        if not events_path.endswith((".yaml", ".yml", ".avsc")):
            raise
        swapped = Problem(None, "the arguments may be the wrong way round", "Give the contract first.")
        raise ContractError(*error.problems, swapped) from None
    require_promises(contract)
    checks, tables = Checks(contract), _table_files(references)
    inputs = {**dict.fromkeys(tables.values(), "a table"), **dict.fromkeys(sources.files, "the contract")}
    _refuse_overwriting({"--valid": valid_path, "--quarantine": quarantine_path}, events_path, inputs)
    known = _read_tables(checks, tables)
    schemas = _writer_schemas(registry_flags or {}, is_raw=is_raw)
    with ExitStack() as stack:
        file = stack.enter_context(open_events(events_path, on_read, is_raw=is_raw))
        inspect = FileChecker(contract, file, schemas).inspect_record
        blocking = stack.enter_context(closing(BlockingChecks(checks, known, file))) or None
        valid = quarantine = None
        if valid_path is not None:
            valid = _valid_writer(_create(valid_path, stack), file)
            stack.callback(valid.flush)
        if quarantine_path is not None:
            quarantine = QuarantineWriter(_create(quarantine_path, stack), contract, file)
        report = FileResult(contract, file.name, file.unit)
        for record in file.records:
            event, verdict = inspect(record)
            if blocking is not None:
                verdict = blocking.examine(record.value, event, verdict)
            if verdict is CLEAN:
                report.valid += 1
            else:
                report.count(record.position, verdict)
            if verdict is CLEAN or verdict.valid:
                if valid:
                    valid.write(record.value)
            elif quarantine:
                quarantine.write(record, verdict)
    return report


def _table_files(references: Sequence[str]) -> dict[str, str]:
    """Takes the flag as `run` does: repeated, or once with commas."""
    tables = {}
    for entry in references[0].split(",") if len(references) == 1 else references:
        name, _, path = (part.strip() for part in entry.partition("="))
        if not name or not path or name in tables or path.startswith("kafka:"):
            hint = "Write TABLE=FILE, and each table once. To look in a topic, use `validator audit`."
            raise UsageError(Problem(Place("--references"), f"'{entry}' cannot be used", hint))
        tables[name] = path
    return tables


def _read_tables(checks: Checks, tables: Mapping[str, str]) -> dict[ForeignKey, Container[str]]:
    if problems := list(missing_tables(checks.foreign_keys, tables)):
        raise UsageError(*problems)
    return {it: ReferenceFile(tables[it.target.table], it.target).read() for it in checks.foreign_keys if it.blocks}


def _writer_schemas(flags: Mapping[str, str], *, is_raw: bool) -> WriterSchemas | None:
    if not is_raw:
        if flags:
            message = "JSON and Avro containers hold no schema ids, so they need no registry or schema map"
            raise UsageError(Problem(None, message, "Leave it out, or add --raw for one record as it is in Kafka."))
        return None
    # Imported here, so that other files do not wait for an HTTP client.
    from validator.registry.schema_registry.sources import open_writer_schemas
    from validator.settings.loading import registry_settings

    return open_writer_schemas(registry_settings(flags, os.environ))


def _valid_writer(output: IO[bytes], file: EventFile) -> ContainerWriter | LinesWriter:
    if file.container:
        return ContainerWriter(output, file.container)
    return RawWriter(output) if file.is_raw else LinesWriter(output)


def _refuse_overwriting(outputs: dict[str, str | None], events_path: str, inputs: Mapping[str, str]) -> None:
    taken = {_identity(path, None): what for path, what in inputs.items()}
    taken[_identity(events_path, sys.stdin)] = "the input"
    for flag, path in outputs.items():
        if path is None or path == os.devnull:
            continue
        identity = _identity(path, sys.stdout)
        if identity in taken:
            raise UsageError(Problem(Place(path), f"{flag} would overwrite {taken[identity]}", "Give another path."))
        if path != STANDARD_STREAM and (Path(path).is_dir() or not Path(path).parent.is_dir()):
            message = "is a folder" if Path(path).is_dir() else "is in a folder that does not exist"
            raise UsageError(Problem(Place(path), f"the path for {flag} {message}", "Name a file in a folder."))
        taken[identity] = f"the output of {flag}"


def _identity(path: str, standard_stream: IO[str] | None) -> object:
    """Equal for two names of one file, through links and redirections."""
    stream = standard_stream if path == STANDARD_STREAM else None
    with suppress(OSError, ValueError):
        status = os.fstat(stream.fileno()) if stream else Path(path).stat()
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return stream or os.path.realpath(path)


def _open_privately(path: str, flags: int) -> int:
    """Only the owner may read the file. One that exists already loses its other permissions before it is written."""
    with suppress(FileNotFoundError):
        mode = Path(path).stat().st_mode
        if stat.S_ISREG(mode) and mode & (stat.S_IRWXG | stat.S_IRWXO):
            Path(path).chmod(mode & stat.S_IRWXU)
    return os.open(path, flags, 0o600)


def _create(path: str, stack: ExitStack) -> IO[bytes]:
    if path == STANDARD_STREAM:
        stack.callback(sys.stdout.buffer.flush)
        return sys.stdout.buffer
    try:
        output = open(path, "wb", opener=_open_privately)  # noqa: SIM115 - the stack closes it
    except OSError as error:
        message = f"it cannot be written ({error.strerror})"
        raise UsageError(Problem(Place(path), message, "Check the path and its permissions.")) from None
    stack.enter_context(output)
    if path.endswith(".gz"):
        return cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=output, mode="wb", compresslevel=6)))
    return output
