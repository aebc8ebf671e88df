"""Compiles a `.proto` file with all that it imports, wherever those come from."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from validator.contract.schemas import ProtobufSchema
from validator.errors import ContractError, Place, Problem
from validator.files.text import decode_text
from validator.formats.protobuf.descriptors import messages_in, own_file, pool_of
from validator.loaders.protobuf import leniency
from validator.loaders.protobuf.protoc import CompileError, Diagnostic, run_protoc
from validator.loaders.protobuf.statements import CustomOption, Import, ProtoText
from validator.loaders.protobuf.validate_proto import PROTOVALIDATE, VALIDATE_PROTO, validate_proto

MAX_FILES = 1000
# protoc reports only the first bad option of each declaration, so a lenient compilation can take several runs.
_MAX_RUNS = 10

# These files define only options, in the given package. Builds fetch them, so few repositories hold a copy.
# An import may have more folders in front, as Go's `github.com/gogo/protobuf/gogoproto/gogo.proto` does.
_OPTION_FILES = {
    VALIDATE_PROTO: PROTOVALIDATE,
    "validate/validate.proto": "validate.",
    "gogoproto/gogo.proto": "gogoproto.",
    "scalapb/scalapb.proto": "scalapb.",
    "protoc-gen-openapiv2/options/annotations.proto": "grpc.gateway.protoc_gen_openapiv2.options.",
}
_IMPORT_PATH = re.compile(r"(?!.*(?:^|/)\.\.?(?:/|$))(?:[^/\\:\0\n]{1,80}/){0,20}[^/\\:\0\n]{1,80}")
# A Schema Registry writes a map as its entry type, with an option that protoc refuses in source text. Another option
# stands in for it during compilation.
_MAP_ENTRY = re.compile(r"(?<=option )map_entry(?= *= *true)")
_MAP_ENTRY_STAND_IN = "no_standard_descriptor_accessor"
_HINTS = {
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
    "later than the maximum supported edition": "Check the edition, or upgrade the packages grpcio-tools and protobuf.",
    "Expected": "Correct the syntax here or at the end of the line before.",
}
_PLAIN_NAME = re.compile(r"(?:\w+/)+\w+\.proto", re.ASCII)
# For each family of bundled imports: the Python package that ships it, and its import root within that package.
_BUNDLED = {
    "google/protobuf/": ("grpc_tools", "_proto"),
    "google/": ("google.type", "../.."),
    "confluent/": ("validator.loaders.protobuf", "include"),
}


@dataclass(frozen=True)
class ProtoFile:
    # The path that error messages show.
    path: str
    content: ProtoText | FileDescriptorProto


# Finds a file, given the name in an import and the file that imports it.
Finder = Callable[[str, ProtoFile], ProtoFile | None]


@dataclass(frozen=True)
class Compiled:
    # Imports come first. A file that was compiled from text has its source information.
    descriptors: tuple[FileDescriptorProto, ...]
    files: Mapping[str, ProtoFile]
    # The options of a registered schema that protoc refused, and that it was therefore compiled without.
    ignored: tuple[Problem, ...] = ()
    # The protovalidate options, as written, if the files were compiled without them.
    unread_options: tuple[str, ...] = ()

    @property
    def own(self) -> FileDescriptorProto:
        return own_file(self.descriptors)

    def schema(self, message: str) -> ProtobufSchema:
        plain = FileDescriptorSet(file=self.descriptors)
        for file in plain.file:
            file.ClearField("source_code_info")
        content = self.files[self.own.name].content
        lists_map_entries = not isinstance(content, ProtoText) or _MAP_ENTRY.search(content.code) is not None
        return ProtobufSchema(
            plain.SerializeToString(deterministic=True), message, lists_map_entries, unread_options=self.unread_options
        )


def compile_schema(source: str, references: Mapping[str, str], label: str = "schema") -> ProtobufSchema:
    """Compiles a schema from a Schema Registry, for its first message. Raises `ContractError` at `label`.

    `references` has every import at any depth by name. Each is text, or a FileDescriptorProto in base64.
    """

    def find(name: str, importer: ProtoFile) -> ProtoFile | None:
        return ProtoFile(name, content_of(references[name])) if name in references else None

    compiled = compile_file("registered schema.proto", ProtoFile(label, content_of(source)), find, registered=True)
    for name, _, _ in messages_in(compiled.own):
        return compiled.schema(name)
    raise no_message(label)


def no_message(path: str) -> ContractError:
    return ContractError(Problem(Place(path), "the file defines no message", "Add the message that an event is."))


def content_of(source: str) -> ProtoText | FileDescriptorProto:
    """Some registries return a schema as its serialiser sent it, which can be a descriptor in base64."""
    try:
        return FileDescriptorProto.FromString(base64.b64decode(source.strip(), validate=True))
    except (ValueError, DecodeError):
        return ProtoText(source.lstrip("\ufeff"))


def compile_file(name: str, root: ProtoFile, find: Finder, *, registered: bool = False) -> Compiled:
    """Compiles a file and its imports. Raises `ContractError`, or `InfrastructureError` if protoc cannot run.

    A `registered` schema can no longer be corrected, so it may also have the mistakes that a registry lets through:
    options that nothing defines, imports that are missing and unused, and fields that are reserved.
    """
    files, absent_packages, missing = _gather(name, root, find, registered)
    order = _imports_first(files)
    descriptors = dict(_already_compiled(files))
    compilation = _Compilation(files, absent_packages, FileDescriptorSet(file=descriptors.values()).SerializeToString())
    try:
        descriptors |= {file.name: _with_map_entries(file) for file in compilation.run(registered)}
    except CompileError as error:
        raise ContractError(*(missing or _problems(error.diagnostics, files, root))) from None
    compiled = Compiled(
        tuple(descriptors[name] for name in order),
        compilation.files(),
        tuple(compilation.ignored),
        compilation.unread_options(),
    )
    try:
        pool_of(compiled.descriptors)
    except TypeError as error:
        raise ContractError(Problem(Place(root.path), str(error), "Correct the schema.")) from None
    return compiled


class _Compilation:
    """Runs protoc on the files that are text. It runs again without whatever Confluent's parser would have let pass."""

    def __init__(self, files: Mapping[str, ProtoFile], absent_packages: tuple[str, ...], compiled: bytes) -> None:
        self._files = files
        self._absent_packages = absent_packages
        self._compiled = compiled
        self._texts = {name: file.content for name, file in files.items() if isinstance(file.content, ProtoText)}
        self._with_free_names: set[str] = set()
        self.ignored: list[Problem] = []

    def files(self) -> dict[str, ProtoFile]:
        """Returns the files as they were compiled, so that the positions in the descriptors fit their texts."""
        return {name: replace(file, content=self._texts.get(name, file.content)) for name, file in self._files.items()}

    def unread_options(self) -> tuple[str, ...]:
        texts = self._texts.values() if PROTOVALIDATE in self._absent_packages else ()
        options = (option for text in texts for option in text.custom_options())
        return tuple(f"{it.name} = {it.value}" for it in options if it.extension.startswith(PROTOVALIDATE))

    def run(self, registered: bool) -> list[FileDescriptorProto]:
        for _ in range(_MAX_RUNS - 1):
            try:
                return self._run_once()
            except CompileError as error:
                if not self._relax(error.diagnostics, registered):
                    raise
        return self._run_once()

    def _run_once(self) -> list[FileDescriptorProto]:
        texts = tuple((name, self._for_compiler(name)) for name in self._texts)
        files = list(FileDescriptorSet.FromString(run_protoc(texts, self._compiled) if texts else b"").file)
        for file in files:
            if file.name in self._with_free_names:
                leniency.restore_enums(file)
        return files

    def _for_compiler(self, name: str) -> str:
        text = self._texts[name]
        undefined = [option for option in text.custom_options() if option.extension.startswith(self._absent_packages)]
        return _MAP_ENTRY.sub(_MAP_ENTRY_STAND_IN, text.without(undefined) if undefined else text.text)

    def _relax(self, diagnostics: list[Diagnostic], registered: bool) -> bool:
        """Rewrites the files that have errors, and returns whether any of them changed."""
        before, absent_before = dict(self._texts), self._absent_packages
        for name, text in before.items():
            own = [diagnostic for diagnostic in diagnostics if diagnostic.file == name]
            if name not in self._with_free_names and leniency.is_about_names(own):
                self._with_free_names.add(name)
                self._texts[name] = leniency.with_free_names(text)
            elif registered and (options := leniency.refused_options(text, own)):
                if any(option.extension.startswith(PROTOVALIDATE) for option in options):
                    # The option may be one that switches others off, so none of protovalidate's can be trusted.
                    self._absent_packages += (PROTOVALIDATE,)
                else:
                    self._texts[name] = ProtoText(text.without(options))
                self.ignored += (_ignored(self._files[name].path, option) for option in options)
            elif registered and own:
                self._texts[name] = leniency.without_unchecked(text)
        is_rewritten = any(text.text != before[name].text for name, text in self._texts.items())
        return is_rewritten or set(self._absent_packages) != set(absent_before)


def _ignored(path: str, option: CustomOption) -> Problem:
    message = f"option {option.name} is ignored, because it does not compile"
    return Problem(Place(path, option.line), message, "Correct it, or import the file that defines it.")


def _imports(file: ProtoFile) -> list[Import]:
    content = file.content
    return content.imports() if isinstance(content, ProtoText) else [Import(name, 1) for name in content.dependency]


def _gather(
    name: str, root: ProtoFile, find: Finder, registered: bool
) -> tuple[dict[str, ProtoFile], tuple[str, ...], list[Problem]]:
    """Returns every file by its import name, the packages of absent option files, and the other missing imports."""
    root = _completed(root)
    files, waiting, absent_packages = {name: root}, [root], []
    problems: list[Problem] = []
    missing = [] if registered else problems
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
                files[wanted.name] = _completed(found)
                waiting.append(files[wanted.name])
            else:
                files[wanted.name] = ProtoFile(wanted.name, ProtoText('syntax = "proto3";'))
                if package := _option_package(wanted.name):
                    absent_packages.append(package)
                else:
                    hint = "Put it at that path under this file's folder or one above it, or give its place in refs."
                    missing.append(Problem(place, f"import '{wanted.name}' was not found", hint))
    # The files are written to disk for protoc, where such a clash would look like an infrastructure failure.
    if clashes := files.keys() & {str(folder) for name in files for folder in PurePosixPath(name).parents}:
        problems.append(Problem(Place(root.path), f"import '{min(clashes)}' is both a file and a folder", "Rename it."))
    if waiting:
        problems.append(Problem(Place(root.path), f"it imports more than {MAX_FILES:,} files", "Import fewer."))
    if problems:
        raise ContractError(*problems)
    return files, tuple(absent_packages), missing


def _option_package(name: str) -> str | None:
    return next((package for end, package in _OPTION_FILES.items() if f"/{name}".endswith(f"/{end}")), None)


def _completed(file: ProtoFile) -> ProtoFile:
    if isinstance(file.content, ProtoText):
        return replace(file, content=leniency.with_confluent_import(file.content))
    return file


def _find(name: str, importer: ProtoFile, find: Finder) -> ProtoFile | None:
    if name == VALIDATE_PROTO:
        return find(name, importer) or ProtoFile(name, validate_proto())
    text = bundled_text(name)
    bundled = None if text is None else ProtoFile(name, ProtoText(text))
    # The bundled well-known types take precedence, because an older copy may not suit this protoc.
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


def _with_map_entries(file: FileDescriptorProto) -> FileDescriptorProto:
    for name, _, message in messages_in(file):
        if message.options.no_standard_descriptor_accessor and name.endswith("Entry"):
            message.options.ClearField("no_standard_descriptor_accessor")
            message.options.map_entry = True
    return file


def _problems(diagnostics: list[Diagnostic], files: Mapping[str, ProtoFile], root: ProtoFile) -> list[Problem]:
    # A broken import also causes an error in each file that uses it. Only the cause is reported.
    importers = {diagnostic.file for diagnostic in diagnostics if "or had errors" in diagnostic.message}
    causes = [diagnostic for diagnostic in diagnostics if diagnostic.file not in importers] or diagnostics
    problems: dict[Place, Problem] = {}
    for diagnostic in causes:
        place = Place(files.get(diagnostic.file, root).path, diagnostic.line)
        hint = next((hint for sign, hint in _HINTS.items() if sign in diagnostic.message), "Correct this line.")
        problems.setdefault(place, Problem(place, diagnostic.message, hint))
    return list(problems.values())[:50]


def bundled_text(name: str) -> str | None:
    """Returns the text of an import that every schema may use without supplying it."""
    family = next((prefix for prefix in _BUNDLED if name.startswith(prefix)), None)
    if family is None or not _PLAIN_NAME.fullmatch(name):
        return None
    package, root = _BUNDLED[family]
    spec = find_spec(package)
    for folder in (spec and spec.submodule_search_locations) or ():
        with suppress(OSError):
            return decode_text(Path(folder, root, name).read_bytes(), name)
    return None
