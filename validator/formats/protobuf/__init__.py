"""Protobuf. Start at codec.py, then read decoder.py. nodes.py is the model of a schema that all modules share."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from validator.formats.protobuf.codec import ProtobufBody, ProtobufCodec, framed_decoder
    from validator.formats.protobuf.descriptors import root_of
    from validator.formats.protobuf.indexes import indexes_in, message_at

__all__ = ["ProtobufBody", "ProtobufCodec", "framed_decoder", "indexes_in", "message_at", "root_of"]
_MODULES = {"root_of": "descriptors", "indexes_in": "indexes", "message_at": "indexes"}


def __getattr__(name: str) -> Any:
    # These names load on first use, because the protobuf library is slow to import and most runs never need it.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'codec')}"), name)
