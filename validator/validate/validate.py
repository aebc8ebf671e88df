"""Validates every record of a file, and splits the file as the gate splits a topic."""

import os
from collections.abc import Container, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from validator.contract.quality import with_table_names
from validator.errors import ContractError, Place, Problem, UsageError
from validator.files.csv_file import CsvOptions
from validator.files.events.opening import OnRead, open_events
from validator.files.events.validation import FileChecker
from validator.formats.writer_schemas import WriterSchemas
from validator.loaders.contract_file import read_contract
from validator.loaders.sources import DiskSources, RecordingSources, SourceFile
from validator.quality.checks import Checks
from validator.quality.references import ForeignKey, missing_tables
from validator.records import TOPIC_PREFIX
from validator.validate.blocking_checks import BlockingChecks
from validator.validate.outputs import QuarantineWriter, create_output, refuse_overwriting, valid_writer
from validator.validate.results import FileResult
from validator.validation.checker import require_constraints
from validator.verdict import CLEAN


def validate_file(
    contract_path: str,
    events_path: str,
    *,
    valid_path: str | None = None,
    quarantine_path: str | None = None,
    on_read: OnRead | None = None,
    is_raw: bool = False,
    csv: CsvOptions | None = None,
    references: Sequence[str] = (),
    registry_flags: Mapping[str, str] | None = None,
) -> FileResult:
    """Validates a file. No output is touched until the contract has loaded and the input has been recognised."""
    sources = RecordingSources(DiskSources())
    try:
        contract = read_contract(SourceFile(contract_path, sources))
    except ContractError as error:
        if not events_path.endswith((".yaml", ".yml", ".avsc")):
            raise
        swapped = Problem(None, "the arguments may be the wrong way round", "Give the contract first.")
        raise ContractError(*error.problems, swapped) from None
    require_constraints(contract)
    tables = _table_files(references)
    checks = Checks(replace(contract, quality=with_table_names(contract.quality, tables)))
    inputs = {**dict.fromkeys(tables.values(), "a table"), **dict.fromkeys(sources.files, "the contract")}
    refuse_overwriting({"--valid": valid_path, "--quarantine": quarantine_path}, events_path, inputs)
    table_keys = _read_tables(checks, tables)
    schemas = None if contract.subject else _writer_schemas(registry_flags or {}, is_raw=is_raw)
    with ExitStack() as stack:
        csv = replace(csv or CsvOptions(), names=contract.shape.paths)
        file = stack.enter_context(open_events(events_path, on_read, is_raw=is_raw, csv=csv))
        checker = FileChecker(contract, file, schemas)
        blocking = stack.enter_context(closing(BlockingChecks(checks, table_keys, file))) or None
        valid = quarantine = None
        if valid_path is not None:
            valid = valid_writer(create_output(valid_path, stack), file)
            stack.callback(valid.flush)
        if quarantine_path is not None:
            quarantine = QuarantineWriter(create_output(quarantine_path, stack), contract, file)
        result = FileResult(contract, file.name, file.unit)
        for record in file.records:
            event, verdict = checker.inspect_record(record)
            if blocking is not None:
                verdict = blocking.check(record.value, event, verdict)
            if verdict is CLEAN:
                result.valid += 1
            else:
                result.count(record.position, verdict)
            if verdict is CLEAN or verdict.valid:
                if valid:
                    valid.write(record.value)
            elif quarantine:
                quarantine.write(record, verdict)
    return result


def _table_files(references: Sequence[str]) -> dict[str, str]:
    """Parses --references as `run` does: the flag is repeated, or given once with commas."""
    tables = {}
    for entry in references[0].split(",") if len(references) == 1 else references:
        name, _, path = (part.strip() for part in entry.partition("="))
        if not name or not path or name in tables or path.startswith(TOPIC_PREFIX):
            hint = "Write TABLE=FILE, and each table once. To look in a topic, use `validator audit`."
            raise UsageError(Problem(Place("--references"), f"'{entry}' cannot be used", hint))
        tables[name] = path
    return tables


def _read_tables(checks: Checks, tables: Mapping[str, str]) -> dict[ForeignKey, Container[str]]:
    if problems := list(missing_tables(checks.foreign_keys, tables)):
        raise UsageError(*problems)
    blocking = [key for key in checks.foreign_keys if key.blocks]
    if not blocking:
        return {}
    # This module also reads topics, so it imports the Kafka client and the settings model, which are slow to load.
    from validator.reference_tables import ReferenceFile

    return {key: ReferenceFile(tables[key.target.table], key.target).read() for key in blocking}


def _writer_schemas(flags: Mapping[str, str], *, is_raw: bool) -> WriterSchemas | None:
    """Opens the Schema Registry or the schema map, which only a --raw record can need."""
    if not is_raw:
        if flags:
            message = "JSON and Avro containers hold no schema ids, so they need no registry or schema map"
            raise UsageError(Problem(None, message, "Leave it out, or add --raw for one record as it is in Kafka."))
        return None
    # The settings model and the HTTP client are slow to import, and only --raw needs them.
    from validator.registry.schema_registry.sources import open_writer_schemas
    from validator.settings.loading import registry_settings

    return open_writer_schemas(registry_settings(flags, os.environ))
