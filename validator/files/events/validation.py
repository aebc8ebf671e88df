"""Validates the records of a file against a contract, in whichever format the file has them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.schemas import AvroSchema
from validator.errors import Place, Problem, UsageError
from validator.files.csv_file import CsvRow, CsvTable
from validator.files.events.model import EventFile, FileRecord
from validator.files.rows import csv_event_reader, for_rows
from validator.formats.avro.codec import AvroCodec, connect_schema
from validator.formats.avro.decoder import AvroDecoder
from validator.formats.avro.from_python import from_python
from validator.formats.codec import ReadOptions, despite_mismatches
from validator.formats.codecs import codec_for, require_readable, within_envelope
from validator.formats.envelopes.connect import ConnectCodec
from validator.formats.envelopes.debezium import row_field_of
from validator.formats.json.codec import JsonCodec
from validator.formats.writer_schemas import WriterSchemas
from validator.validation.change_rules import with_change_conditions
from validator.validation.checker import NO_EVENT, Checker
from validator.verdict import Verdict

_Reader = Callable[[bytes], Any]
_OPTIONS = ReadOptions()


class FileChecker(Checker):
    def __init__(self, contract: Contract, file: EventFile, schemas: WriterSchemas | None = None) -> None:
        options = ReadOptions(schemas=schemas)
        self._read_value: _Reader | None = None
        self._read_row: Callable[[CsvRow], Any] | None = None
        if file.is_raw:
            require_readable(contract, options)
        elif file.table:
            contract = for_rows(contract)
            self._read_row = _row_reader(contract, file.table)
        elif file.is_msgpack:
            if contract.format.needs_schema or contract.envelope in (Envelope.CONNECT, Envelope.DEBEZIUM):
                message = f"the file holds MessagePack, which contract '{contract.name}' cannot describe"
                raise UsageError(Problem(Place(file.name), message, "Give the events as JSON, or one with --raw."))
            # A file has no headers, so it holds only the data of a CloudEvent.
            contract = replace(contract, format=Format.MSGPACK, framing=Framing.NONE, envelope=Envelope.NONE)
        elif file.container:
            if contract.format is Format.PROTOBUF and contract.schema is not None:
                message = f"the file is an Avro container, and contract '{contract.name}' has a Protobuf schema"
                raise UsageError(Problem(Place(file.name), message, "Give the events as JSON, or one with --raw."))
            contract = replace(contract, format=Format.AVRO, framing=Framing.NONE)
            self._read_value = _container_reader(contract, file.container.schema)
        else:
            # Framing belongs to Kafka records; JSON in a file has none.
            contract = replace(contract, framing=Framing.NONE)
            # JSON stands for a MessagePack event as it is, unless a CloudEvent may hold that event in base64.
            if contract.envelope is Envelope.NONE:
                contract = replace(contract, format=contract.format.schema_format)
            self._read_value = _json_reader(contract)
        super().__init__(contract, options)
        if self._whole_change and self._read_value:
            self._whole_change = FileChecker(self._whole_change.contract, file)
        elif self._whole_change and not file.is_raw:
            self._whole_change = Checker(replace(self._whole_change.contract, framing=Framing.NONE))

    def inspect_record(self, record: FileRecord) -> tuple[Any, Verdict]:
        """Returns the decoded event, or `NO_EVENT`, and the verdict."""
        if record.damage:
            return NO_EVENT, Verdict((record.damage,), 1)
        if self._read_row:
            return self.read_and_check(self._read_row, record.row)
        if not self._read_value:
            return self.decode_and_check(record.value)
        event, verdict = self.read_and_check(self._read_value, record.value)
        if isinstance(self._whole_change, FileChecker) and event is not NO_EVENT:
            verdict = with_change_conditions(verdict, self._whole_change.inspect_record(record)[1])
        return event, verdict


def _row_reader(contract: Contract, table: CsvTable) -> Callable[[CsvRow], Any]:
    read, codec = csv_event_reader(contract, table), codec_for(contract, replace(_OPTIONS, keep_small_fractions=True))
    return lambda row: codec.from_python(read(row))


def _container_reader(contract: Contract, writer: AvroSchema) -> _Reader:
    schema = contract.schema if isinstance(contract.schema, AvroSchema) else None
    if contract.envelope not in (Envelope.CONNECT, Envelope.DEBEZIUM):
        return AvroDecoder(writer, _OPTIONS, schema, contract.declared).decode
    decode = AvroDecoder(writer, _OPTIONS, schema, contract.declared, row_field_of(contract, _OPTIONS)).decode
    codec, writer_schema = ConnectCodec(contract, _OPTIONS, codec_for(contract, _OPTIONS)), connect_schema(writer)
    return lambda value: codec.opened(despite_mismatches(decode, value), writer_schema)


def _json_reader(contract: Contract) -> _Reader | None:
    """Returns a decoder for JSON records, or None if the contract's own codec can decode them."""
    has_own_schema = contract.format.needs_schema and contract.schema is not None
    # A file has no headers, so it holds only the data of a CloudEvent in binary mode.
    if not has_own_schema and contract.envelope is not Envelope.CLOUDEVENTS:
        return None
    if isinstance(contract.schema, AvroSchema):
        codec = within_envelope(contract, _OPTIONS, _AvroAsJson(contract.schema, _OPTIONS))
    else:
        codec = codec_for(contract, replace(_OPTIONS, keep_small_fractions=True))
    parse = JsonCodec(_OPTIONS, exact_numbers=True).decode
    return lambda value: codec.from_python(parse(value))


class _AvroAsJson(AvroCodec):
    def from_python(self, mapping: Mapping[str, object]) -> Any:
        return from_python(self._root, mapping, from_json=True)
