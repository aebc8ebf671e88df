"""Supplies protovalidate's `validate.proto`, which builds fetch and few repositories hold."""

from functools import cache

from google.protobuf.descriptor_pb2 import FileDescriptorProto

VALIDATE_PROTO = "buf/validate/validate.proto"
# The names of its options start with this.
PROTOVALIDATE = "buf.validate."


@cache
def validate_proto() -> FileDescriptorProto:
    """Returns the file as the protovalidate package has it, so that both know the same rules."""
    # The package is slow to import, and only a schema that imports this file needs it.
    import protovalidate

    return FileDescriptorProto.FromString(protovalidate.ViolationPb.desc().file.proto.to_binary())
