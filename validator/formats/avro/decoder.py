"""Decodes Avro strictly. The compiled reader tries first, and the generated Python decides whatever it leaves."""

import struct
from functools import cached_property
from typing import Any

from validator import _speedups
from validator.contract.schemas import AvroSchema
from validator.contract.shape import FieldType, Shape
from validator.formats.avro.compiler import Program, compile_decoder
from validator.formats.avro.parsing import parse_schema
from validator.formats.avro.resolution import Pair, reader_around, reader_within
from validator.formats.avro.wire import Malformed
from validator.formats.codec import CompiledReader, DecodeError, ReadOptions, too_many_bytes
from validator.formats.faults import (
    ABSENT,
    FREE_VALUES,
    VALUES_PER_BYTE,
    DecodeState,
    PastLimit,
    raise_faults,
    too_many_values,
)
from validator.formats.memory import BINARY_TEXT_FACTOR, memory_limit, too_much_memory
from validator.verdict import Code


class AvroDecoder:
    """Decodes one writer's schema. Building it takes milliseconds, so keep it. Raises `InvalidSchema`.

    With a `reader`, the event has the reader's names, types and defaults, and a field that does not resolve is a
    violation. The contract checks the bytes that are forwarded, so the writer's other fields stay in the event, and no
    default fills a field that `declared` requires. With `row_field`, both describe only that field of the writer's.
    """

    def __init__(
        self,
        writer: AvroSchema,
        options: ReadOptions,
        reader: AvroSchema | None = None,
        declared: Shape | None = None,
        row_field: str | None = None,
    ) -> None:
        written = parse_schema(writer.definition).root
        if declared is not None and row_field is not None:
            declared = Shape(FieldType.OBJECT, fields={row_field: declared})
        wanted = reader_within(written, declared) if reader is None else parse_schema(reader.definition).root
        if reader is not None and row_field is not None:
            wanted = reader_around(written, row_field, wanted)
        self._root = Pair(written, wanted, declared)
        self._reject_repeated_keys = options.reject_repeated_keys
        speedups = _speedups.load("avro")
        self._max_bytes = options.max_record_bytes
        self.compiled = CompiledReader(speedups.reader_for(self._root), self._max_bytes) if speedups else None
        self._max_memory = memory_limit(options)

    @cached_property
    def _program(self) -> Program:
        """Is generated at its first use, since that is slow and most versions of a subject never need it."""
        return compile_decoder(self._root, reject_repeated_keys=self._reject_repeated_keys)

    def decode(self, value: bytes, start: int = 0) -> Any:
        """Returns the event that fills `value` from `start` on. Raises `DecodeError` or `SchemaMismatch`."""
        size = len(value)
        if size > self._max_bytes:
            raise too_many_bytes(self._max_bytes, size)
        if self.compiled is not None and (event := self.compiled.reader.try_decode(value, start)) is not ABSENT:
            return event
        state = DecodeState(FREE_VALUES + VALUES_PER_BYTE * size, self._max_memory - BINARY_TEXT_FACTOR * size)
        event, end = self._run(value, start, state)
        if end != size:
            raise _malformed(f"{size - end:,} more byte{'s' if size - end > 1 else ''} after the event's end")
        return raise_faults(event) if state.faults else event

    def end_of(self, data: bytes, start: int) -> int:
        """Returns where the event at `start` ends, when more events follow it. Raises `DecodeError`."""
        return self._run(
            data, start, DecodeState(FREE_VALUES + VALUES_PER_BYTE * (len(data) - start), self._max_memory)
        )[1]

    def _run(self, data: bytes, start: int, state: DecodeState) -> tuple[Any, int]:
        try:
            result = self._program.read(data, start, 0, state)
        except PastLimit:
            if state.values_left < 0:
                raise too_many_values(f"{FREE_VALUES:,} values and {VALUES_PER_BYTE} more for each byte") from None
            raise too_much_memory(self._max_memory) from None
        except (Malformed, UnicodeDecodeError, IndexError, struct.error) as error:
            found = "text that is not UTF-8" if isinstance(error, UnicodeDecodeError) else "the end of the bytes"
            found = str(error) if isinstance(error, Malformed) else found
            field = self._program.field_at(error)
            raise _malformed(f"{found} in field '{field}'" if field else found) from None
        # Short strings are sliced without a check. If one ran past the end, so did the position.
        if result[1] > len(data):
            raise _malformed("the end of the bytes in the last field")
        return result


def _malformed(found: str) -> DecodeError:
    return DecodeError(Code.MALFORMED, f"expected Avro that fits the schema, found {found}")
