"""Protobuf. Start at codec.py, then read decoder.py. nodes.py is the model of a schema that all modules share."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from validator.formats.protobuf.codec import ProtobufBody, ProtobufCodec, framed_writer
    from validator.formats.protobuf.descriptors import root_of
    from validator.formats.protobuf.indexes import (
        both_messages,
        indexes_in,
        is_other_message,
        message_at,
        message_names,
    )

__all__ = [
    "ProtobufBody",
    "ProtobufCodec",
    "both_messages",
    "framed_writer",
    "indexes_in",
    "is_other_message",
    "message_at",
    "message_names",
    "root_of",
]
_MODULES = {
    "root_of": "descriptors",
    **dict.fromkeys(("both_messages", "indexes_in", "is_other_message", "message_at", "message_names"), "indexes"),
}


def __getattr__(name: str) -> Any:
    # These names load on first use, because the protobuf library is slow to import and most runs never need it.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'codec')}"), name)
