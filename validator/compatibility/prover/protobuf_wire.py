"""The part of the oracle that needs the protobuf library. It is imported only for Protobuf contracts."""

from typing import Any

from validator.contract.schemas import ProtobufSchema
from validator.contract.shape import Shape
from validator.formats.codec import ReadOptions
from validator.formats.protobuf.decoder import MessageReader
from validator.formats.protobuf.descriptors import root_of
from validator.formats.protobuf.encoding import encode
from validator.formats.protobuf.from_python import from_python
from validator.formats.protobuf.resolution import resolve


class ProtobufWire:
    """Encodes events with the writer's Protobuf message, and decodes them with the reader's."""

    def __init__(self, writer: ProtobufSchema, reader: ProtobufSchema, declared: Shape | None) -> None:
        self._root = root_of(writer)
        self.decoder = MessageReader(resolve(self._root, root_of(reader), declared), ReadOptions())

    def encode(self, event: Any) -> bytes:
        return encode(self._root, from_python(self._root, event))
