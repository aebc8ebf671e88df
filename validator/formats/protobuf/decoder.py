"""Decodes Protobuf strictly. The compiled reader tries first, and the protobuf library parses whatever it leaves."""

from typing import Any

from google.protobuf.message import DecodeError as ParserError

from validator import _speedups
from validator.contract.schemas import ProtobufSchema
from validator.contract.shape import Shape
from validator.formats.codec import CompiledReader, DecodeError, ReadOptions, too_many_bytes
from validator.formats.faults import ABSENT, MAX_VALUES, DecodeState, raise_faults
from validator.formats.memory import memory_limit
from validator.formats.protobuf.converter import compile_converter, parser_class
from validator.formats.protobuf.descriptors import root_of
from validator.formats.protobuf.nodes import Message
from validator.formats.protobuf.resolution import resolve
from validator.formats.protobuf.wire_scan import malformed, safe_size, scan_wire
from validator.verdict import Code


class MessageReader:
    def __init__(self, root: Message, options: ReadOptions) -> None:
        self.root = root
        self._parser = parser_class(root)
        self._convert = compile_converter(root)
        self._max_bytes = options.max_record_bytes
        self._max_memory = memory_limit(options)
        self._safe_bytes = min(self._max_bytes, safe_size(root, self._max_memory))
        self._wrong_message = ""
        speedups = _speedups.load("protobuf")
        self.compiled = CompiledReader(speedups.reader_for(root), self._safe_bytes) if speedups else None

    def decode(self, value: bytes, start: int = 0) -> Any:
        """Returns the event that fills `value` from `start` on. Raises `DecodeError` or `SchemaMismatch`."""
        if len(value) > self._safe_bytes:
            if len(value) > self._max_bytes:
                raise too_many_bytes(self._max_bytes, len(value))
            scan_wire(self.root, value, start, self._max_memory)
        if self.compiled is not None and (event := self.compiled.reader.try_decode(value, start)) is not ABSENT:
            return event
        if self._wrong_message:
            raise DecodeError(Code.TYPE, self._wrong_message)
        try:
            parsed = self._parser.FromString(value[start:])
        except ParserError:
            scan_wire(self.root, value, start, self._max_memory)
            raise malformed("bytes that do not parse") from None
        state = DecodeState(MAX_VALUES)
        event = self._convert(parsed, state)
        return raise_faults(event) if state.faults else event


class ProtobufDecoder(MessageReader):
    """Decodes one writer's message. Building it takes milliseconds, so keep it.

    With a `reader`, the event has the reader's names and types, and a field that it would misread is a violation. The
    writer's other fields stay in the event, and no zero fills a field that the writer lacks and `declared` requires.
    """

    def __init__(
        self,
        writer: ProtobufSchema,
        options: ReadOptions,
        reader: ProtobufSchema | None = None,
        declared: Shape | None = None,
    ) -> None:
        written, wanted = root_of(writer), root_of(reader or writer)
        super().__init__(written if written is wanted else resolve(written, wanted, declared), options)
        # Almost any message parses as any other, so only its name can tell a refund from an order.
        if written.short_name != wanted.short_name:
            self._wrong_message = f"expected message {wanted.name}, found message {written.name}"
            self.compiled = None
