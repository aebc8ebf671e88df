"""Reads and rewrites the custom options in a compiled Protobuf schema."""

from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message_factory import GetMessageClass

from validator.contract.schemas import ProtobufSchema
from validator.formats.protobuf.descriptors import messages_in, pool_of


class Options:
    """Finds an option by the full name of its message, field or oneof.

    The library's own classes do not know the schema's extensions, so options are parsed again with the schema's.
    """

    def __init__(self, schema: ProtobufSchema) -> None:
        self.files = FileDescriptorSet.FromString(schema.descriptors).file
        self.pool: Any = pool_of(self.files)
        self._declarations: dict[str, Any] = {}
        for file in self.files:
            self._declarations |= {f"{file.package}.{it.name}".lstrip("."): it for it in file.extension}
            for name, _, message in messages_in(file):
                self._declarations[name] = message
                inner: tuple[Any, ...] = (*message.field, *message.oneof_decl, *message.extension)
                self._declarations |= {f"{name}.{it.name}": it for it in inner}

    def of(self, full_name: str, extension: str) -> Any:
        """Returns a copy of the option's value, or None if it is not set."""
        declaration = self._declarations.get(full_name)
        if declaration is None or not declaration.HasField("options"):
            return None
        try:
            found = self.pool.FindExtensionByName(extension)
        except KeyError:
            return None
        options = self._parsed(declaration, found)
        return options.Extensions[found] if options.HasExtension(found) else None

    def replace(self, full_name: str, extension: str, value: Any) -> None:
        """Changes an option in `files`."""
        declaration, found = self._declarations[full_name], self.pool.FindExtensionByName(extension)
        options = self._parsed(declaration, found)
        options.Extensions[found].CopyFrom(value)
        declaration.options.ParseFromString(options.SerializeToString())

    def _parsed(self, declaration: Any, extension: Any) -> Any:
        return GetMessageClass(extension.containing_type).FromString(declaration.options.SerializeToString())
