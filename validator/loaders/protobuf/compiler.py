"""Compiles a `.proto` file with all that it imports, wherever those come from."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from validator.contract.schemas import ProtobufSchema
from validator.errors import ContractError, Place, Problem
from validator.formats.protobuf.descriptors import messages_in, pool_of
from validator.loaders.protobuf.protoc import CompileError, Diagnostic, run_protoc
from validator.loaders.protobuf.statements import Import, ProtoText

MAX_FILES = 1000

# Files that define only options, by their package. Builds fetch them, so few repositories hold a copy.
_OPTION_FILES = {
    "buf/validate/validate.proto": "buf.validate.",
    "validate/validate.proto": "validate.",
    "gogoproto/gogo.proto": "gogoproto.",
    "scalapb/scalapb.proto": "scalapb.",
    "protoc-gen-openapiv2/options/annotations.proto": "grpc.gateway.protoc_gen_openapiv2.options.",
}
_IMPORT_PATH = re.compile(r"(?!.*(?:^|/)\.\.?(?:/|$))(?:[^/\\:\0\n]{1,80}/){0,20}[^/\\:\0\n]{1,80}")
# Schema Registries write a map out as its entry type, with an option that the compiler keeps for itself.
_MAP_ENTRY = re.compile(r"(?<=option )map_entry(?= *= *true)")
_MAP_ENTRY_STAND_IN = "no_standard_descriptor_accessor"
_REMEDIES = {
    "is not defined": "Check the spelling, or import the file that defines it.",
    "seems to be defined in": "Import that file here.",
    "has already been used": "Give each field a number of its own.",
    "already defined in file": "Define it once, and import each file by one path only.",
    "already defined": "Rename one of the two.",
    "reserved": "Choose one that is not reserved.",
    'Expected "required"': "Add a label, or start the file with 'syntax = \"proto3\";'.",
    "unknown. Ensure": "Import the file that defines the option.",
    "Invalid control characters": "Remove them; they may be invisible.",
    "non ascii": "Outside strings and comments use ASCII only: look for curly quotes and no-break spaces.",
    "Expected": "Correct the syntax here or at the end of the line before.",
}
_PLAIN_NAME = re.compile(r"(?:\w+/)+\w+\.proto", re.ASCII)
# The package that carries each family of files, and the way from that package to the root of its import paths.
_CARRIERS = {
    "google/protobuf/": ("grpc_tools", "_proto"),
    "google/": ("google.type", "../.."),
    "confluent/": ("validator.loaders.protobuf", "include"),
}


@dataclass(frozen=True)
class ProtoFile:
    # What messages call it.
    path: str
    content: ProtoText | FileDescriptorProto


# Given the name in an import and the file that says it.
Finder = Callable[[str, ProtoFile], ProtoFile | None]


@dataclass(frozen=True)
class Compiled:
    # Imports first, with source information where there was a source.
    descriptors: tuple[FileDescriptorProto, ...]
    files: Mapping[str, ProtoFile]

    def schema(self, message: str) -> ProtobufSchema:
        plain = FileDescriptorSet(file=self.descriptors)
        for file in plain.file:
            file.ClearField("source_code_info")
        return ProtobufSchema(plain.SerializeToString(deterministic=True), message)


def compile_schema(source: str, references: Mapping[str, str], label: str = "schema") -> ProtobufSchema:
    """A schema as a registry holds it, set to its first message. Raises `ContractError`, whose place is `label`.

    `references` has every import at any depth by name. Each is text, or a FileDescriptorProto in base64.
    """

    def find(name: str, importer: ProtoFile) -> ProtoFile | None:
        return ProtoFile(name, _content(references[name])) if name in references else None

    compiled = compile_file("registered schema.proto", ProtoFile(label, _content(source)), find)
    for name, _, _ in messages_in(compiled.descriptors[-1]):
        return compiled.schema(name)
    raise no_message(label)


def no_message(path: str) -> ContractError:
    return ContractError(Problem(Place(path), "the file defines no message", "Add the message that an event is."))


def _content(source: str) -> ProtoText | FileDescriptorProto:
    try:
        return FileDescriptorProto.FromString(base64.b64decode(source.strip(), validate=True))
    except (ValueError, DecodeError):
        return ProtoText(source.lstrip("\ufeff"))


def compile_file(name: str, root: ProtoFile, find: Finder) -> Compiled:
    """Raises `ContractError`, or `InfrastructureError` if the compiler cannot run."""
    files, absent_packages = _gather(name, root, find)
    order = _imports_first(files)
    descriptors = dict(_already_compiled(files))
    texts = tuple(
        (name, _for_compiler(file.content, absent_packages))
        for name, file in files.items()
        if isinstance(file.content, ProtoText)
    )
    try:
        output = run_protoc(texts, FileDescriptorSet(file=descriptors.values()).SerializeToString()) if texts else b""
    except CompileError as refusal:
        raise ContractError(*_problems(refusal.complaints, files, root)) from None
    descriptors |= {file.name: _with_map_entries(file) for file in FileDescriptorSet.FromString(output).file}
    compiled = Compiled(tuple(descriptors[name] for name in order), files)
    try:
        pool_of(compiled.descriptors)
    except TypeError as error:
        raise ContractError(Problem(Place(root.path), str(error), "Correct the schema.")) from None
    return compiled


def _imports(file: ProtoFile) -> list[Import]:
    content = file.content
    return content.imports() if isinstance(content, ProtoText) else [Import(name, 1) for name in content.dependency]


def _gather(name: str, root: ProtoFile, find: Finder) -> tuple[dict[str, ProtoFile], tuple[str, ...]]:
    """Every file by its import name, and the packages of the option files that had to be left empty."""
    files, waiting, absent_packages, problems = {name: root}, [root], [], []
    while waiting and len(files) <= MAX_FILES:
        importer = waiting.pop()
        for wanted in _imports(importer):
            place = Place(importer.path, wanted.line)
            if wanted.name in files:
                continue
            if not _IMPORT_PATH.fullmatch(wanted.name):
                hint = "Write it from the root of the imports, with '/' between names and no '.' or '..'."
                problems.append(Problem(place, f"import {wanted.name[:200]!r} is not a plain path", hint))
            elif found := _find(wanted.name, importer, find):
                files[wanted.name] = found
                waiting.append(found)
            elif wanted.name in _OPTION_FILES:
                files[wanted.name] = ProtoFile(wanted.name, ProtoText('syntax = "proto3";'))
                absent_packages.append(_OPTION_FILES[wanted.name])
            else:
                hint = "Put it at that path under this file's folder or one above it, or give its place in refs."
                problems.append(Problem(place, f"import '{wanted.name}' was not found", hint))
    # The compiler reads them from a disk, whose refusal would look like an outage.
    if clashes := files.keys() & {str(folder) for name in files for folder in PurePosixPath(name).parents}:
        problems.append(Problem(Place(root.path), f"import '{min(clashes)}' is both a file and a folder", "Rename it."))
    if waiting:
        problems.append(Problem(Place(root.path), f"it imports more than {MAX_FILES:,} files", "Import fewer."))
    if problems:
        raise ContractError(*problems)
    return files, tuple(absent_packages)


def _find(name: str, importer: ProtoFile, find: Finder) -> ProtoFile | None:
    text = bundled_text(name)
    bundled = None if text is None else ProtoFile(name, ProtoText(text))
    # These go with the compiler, which an older copy may not suit.
    return (name.startswith("google/protobuf/") and bundled) or find(name, importer) or bundled


def _imports_first(files: Mapping[str, ProtoFile]) -> list[str]:
    graph = {name: [wanted.name for wanted in _imports(file)] for name, file in files.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        line = next(wanted.line for wanted in _imports(files[cycle[0]]) if wanted.name == cycle[1])
        message = f"the imports go round in a circle: {' imports '.join(cycle)}"
        hint = "Move what the files share into one that imports none of them."
        raise ContractError(Problem(Place(files[cycle[0]].path, line), message, hint)) from None


def _already_compiled(files: Mapping[str, ProtoFile]) -> Iterator[tuple[str, FileDescriptorProto]]:
    for name, file in files.items():
        if isinstance(file.content, FileDescriptorProto):
            file.content.name = name
            yield name, file.content


def _for_compiler(text: ProtoText, absent_packages: tuple[str, ...]) -> str:
    undefined = [option for option in text.custom_options() if option.extension.startswith(absent_packages)]
    return _MAP_ENTRY.sub(_MAP_ENTRY_STAND_IN, text.without(undefined) if undefined else text.text)


def _with_map_entries(file: FileDescriptorProto) -> FileDescriptorProto:
    for name, _, message in messages_in(file):
        if message.options.no_standard_descriptor_accessor and name.endswith("Entry"):
            message.options.ClearField("no_standard_descriptor_accessor")
            message.options.map_entry = True
    return file


def _problems(complaints: list[Diagnostic], files: Mapping[str, ProtoFile], root: ProtoFile) -> list[Problem]:
    # A broken import makes each file that uses it complain as well.
    victims = {complaint.file for complaint in complaints if "or had errors" in complaint.message}
    causes = [complaint for complaint in complaints if complaint.file not in victims] or complaints
    problems: dict[Place, Problem] = {}
    for complaint in causes:
        place = Place(files.get(complaint.file, root).path, complaint.line)
        hint = next((hint for sign, hint in _REMEDIES.items() if sign in complaint.message), "Correct this line.")
        problems.setdefault(place, Problem(place, complaint.message, hint))
    return list(problems.values())[:50]


def bundled_text(name: str) -> str | None:
    carrier = next((carrier for prefix, carrier in _CARRIERS.items() if name.startswith(prefix)), None)
    spec = find_spec(carrier[0]) if carrier and _PLAIN_NAME.fullmatch(name) else None
    for folder in (spec and spec.submodule_search_locations) or ():
        try:
            return Path(folder, carrier[1] if carrier else "", name).read_text(encoding="utf-8")
        except OSError:
            continue
    return None
