"""Finds the line, comment and custom options of each message and field in the source."""

from collections.abc import Iterator
from dataclasses import dataclass

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, SourceCodeInfo

from validator.errors import Place
from validator.formats.protobuf.descriptors import messages_in
from validator.loaders.protobuf.compiler import Compiled
from validator.loaders.protobuf.statements import CustomOption, ProtoText


@dataclass(frozen=True)
class Annotation:
    place: Place
    comment: str | None
    options: tuple[CustomOption, ...]


def annotations_of(compiled: Compiled) -> dict[str, Annotation]:
    """Returns the annotations by full name. The options of a oneof count as its message's."""
    annotations = {}
    for descriptor in compiled.descriptors:
        file = compiled.files[descriptor.name]
        located = dict(_locations(descriptor))
        owned: dict[str, list[CustomOption]] = {}
        if isinstance(file.content, ProtoText):
            for option in file.content.custom_options():
                # Outer declarations come first, so the last one around an option is the one that it belongs to.
                around = [name for name, location in located.items() if _holds(location, option)]
                owned.setdefault(around[-1] if around else "", []).append(option)
        for name, location in located.items():
            comment = " ".join((location.leading_comments or location.trailing_comments).lstrip("*/").split())
            place = Place(file.path, location.span[0] + 1)
            annotations[name] = Annotation(place, comment or None, tuple(owned.get(name, ())))
    return annotations


def _locations(file: FileDescriptorProto) -> Iterator[tuple[str, SourceCodeInfo.Location]]:
    by_path = {tuple(location.path): location for location in file.source_code_info.location}
    for name, path, message in messages_in(file):
        paths = {name: path}
        for index, field in enumerate(message.field):
            paths[f"{name}.{field.name}"] = (*path, DescriptorProto.FIELD_FIELD_NUMBER, index)
        yield from ((name, by_path[path]) for name, path in paths.items() if path in by_path)


def _holds(location: SourceCodeInfo.Location, option: CustomOption) -> bool:
    """Returns whether the option lies within the declaration.

    A span is a line and a column, then the last line unless it is the same, then a column. All count from 0.
    """
    first, column, *_, end_column = span = location.span
    last = span[2] if len(span) == 4 else first
    return (first, column) <= (option.line - 1, option.column) < (last, end_column)
