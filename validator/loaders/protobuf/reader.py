"""Reads a `.proto` file, finds its imports, and chooses the message that describes an event."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import PurePath

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from validator.contract.schemas import ProtobufSchema
from validator.contract.shape import Shape
from validator.errors import ContractError, Place, Problem, suggest
from validator.formats.protobuf.descriptors import messages_in, root_of
from validator.formats.protobuf.nodes import Message
from validator.loaders.protobuf.annotations import Annotation, annotations_of
from validator.loaders.protobuf.compiler import Compiled, ProtoFile, compile_file, content_of, no_message
from validator.loaders.protobuf.shape import shape_of
from validator.loaders.protobuf.statements import CustomOption, ProtoText
from validator.loaders.protobuf.validate_proto import PROTOVALIDATE
from validator.loaders.sources import SourceFile, UnreadableFile, beside

# Every root file gets this name, so that a schema equals its copy. No import can have it by chance.
_ROOT_NAME = "contract schema.proto"
_CONSTRAINING = re.compile(r"valid|constrain|rule|required|field_behavior|field_info", re.IGNORECASE)
# An import is relative to a root that no file names, so this many parent folders are tried as that root.
_LEVELS_ABOVE = 8


def read_protobuf_schema(file: SourceFile) -> tuple[ProtobufSchema, Shape, tuple[str, ...], Message]:
    """Returns the schema, its shape, a sentence for each thing that is not enforced, and the event's message."""
    text = content_of(file.sources.read_text(file.path))
    find = partial(find_import, file)
    compiled = compile_file(_ROOT_NAME, ProtoFile(file.path, text), find, registered=file.sources.is_history)
    wanted = file.fragment
    names = [_named(compiled, wanted, file.path)] if wanted else _likely_events(compiled.own, file.path)
    schema = compiled.schema(names[0])
    root, annotations = root_of(schema), annotations_of(compiled)
    remarks = [*compiled.ignored, *_unenforced(root, annotations, schema)]
    if len(names) > 1:
        remark = f"events are validated as {names[0]}, and not as {' or '.join(names[1:6])}"
        remarks.append(Problem(Place(file.path), remark, f"Choose with {PurePath(file.path).name}#{names[0]}."))
    return schema, shape_of(root, annotations), tuple(map(str, remarks)), root


def _named(compiled: Compiled, wanted: str, path: str) -> str:
    """Finds a message by name, with or without its package. The file's own messages precede imported ones."""
    own, *imported = (
        [name for name, _, message in messages_in(file) if not message.options.map_entry]
        for file in (compiled.own, *compiled.descriptors)
    )
    wanted = wanted.lstrip(".")
    if any(wanted in names for names in (own, *imported)):
        return wanted
    package = compiled.own.package
    endings = [name for name in own if name == f"{package}.{wanted}"] or [n for n in own if n.endswith(f".{wanted}")]
    if len(endings) == 1:
        return endings[0]
    if not own:
        raise no_message(path)
    known = endings or (own if "." in wanted else [name.removeprefix(f"{package}.") for name in own])
    message = f"the file has {'several messages' if endings else 'no message'} called '{wanted}'"
    raise ContractError(Problem(Place(path), message, suggest(wanted, known)))


def _likely_events(file: FileDescriptorProto, path: str) -> list[str]:
    """Returns the message that the file is named after, or else those that are not part of another."""
    messages = list(messages_in(file))
    outermost = [name for name, position, _ in messages if len(position) == 2]
    if not outermost:
        raise no_message(path)
    stem = re.sub(r"[\W_]", "", PurePath(path).stem).lower()
    same_name = [name for name in outermost if name.rpartition(".")[2].lower() in (stem, stem.removesuffix("s"))]
    parts = {
        field.type_name[1:]
        for name, _, message in messages
        for field in message.field
        if not f".{name}.".startswith(f"{field.type_name}.")
    }
    return same_name[:1] or [name for name in outermost if name not in parts] or outermost


def _unenforced(root: Message, annotations: Mapping[str, Annotation], schema: ProtobufSchema) -> Iterator[Problem]:
    for message in root.reachable():
        subjects = {message.name: f"message {message.short_name}"}
        subjects |= {field.full_name: f"field '{field.name}'" for field in message.fields}
        for name in filter(annotations.__contains__, subjects):
            for option in filter(_constrains, annotations[name].options):
                if option.extension.startswith(PROTOVALIDATE) and not schema.unread_options:
                    continue
                place = Place(annotations[name].place.file, option.line)
                hint = "State it in the contract, under 'fields' or 'rules'."
                yield Problem(place, f"option {option.name} of {subjects[name]} is not enforced", hint)
        for field in message.fields:
            if field.message and field.message.name == "google.protobuf.Any" and field.full_name in annotations:
                remark = f"what field '{field.name}' holds as an Any is not checked"
                yield Problem(annotations[field.full_name].place, remark, "Use a oneof of the messages that it may be.")


def _constrains(option: CustomOption) -> bool:
    if option.extension.startswith("confluent."):
        return bool(re.search(r"\bprecision\b", option.name + option.value))
    return bool(_CONSTRAINING.search(option.name))


def find_import(root: SourceFile, name: str, importer: ProtoFile) -> ProtoFile | None:
    refs = {key: os.fspath(target) for key, target in (root.refs or {}).items()}
    if name in refs:
        return ProtoFile(refs[name], content_of(root.sources.read_text(refs[name])))
    for path in dict.fromkeys(_candidates(name, refs, (importer.path, root.path))):
        try:
            # `import "common.proto"` in acme/common.proto means the one in a folder above.
            if path != os.path.normpath(importer.path):
                return ProtoFile(path, ProtoText(root.sources.read_text(path)))
        except UnreadableFile:
            continue
    return None


def _candidates(name: str, refs: dict[str, str], neighbours: tuple[str, ...]) -> Iterator[str]:
    for key, folder in refs.items():
        for below in (name.removeprefix(key.rstrip("/") + "/"), name):
            yield os.path.normpath(f"{folder}/{below}")
    for file in neighbours:
        for level in range(_LEVELS_ABOVE + 1):
            yield beside(file, "../" * level + name)
