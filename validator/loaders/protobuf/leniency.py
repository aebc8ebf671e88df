"""Rewrites what Confluent's parser accepts and protoc refuses, so that the bytes on the wire mean the same.

Confluent's parser does not look up options, and leaves out most of protoc's checks of names. Every rewrite here keeps
each statement on its line.
"""

import re
from collections.abc import Iterable, Iterator

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from validator.formats.protobuf.descriptors import enums_in
from validator.loaders.protobuf.protoc import Diagnostic
from validator.loaders.protobuf.statements import CustomOption, ProtoText

_META = "confluent/meta.proto"
_MESSAGE = re.compile(r"\bmessage\s++\w++\s*+\{")
_ENUM = re.compile(r"\benum\s++\w++\s*+\{")
_ENUM_PART = re.compile(r"[{}]|\b(\w++)\s*+=\s*+(-?)\s*+(\w++)\s*+(?=[;\[])")
_RESERVED = re.compile(r"""\breserved\s*+["'\d-][^;{}]*+;""")
_IMPORT = re.compile(r"""\bimport\b[\s\w]*+["'] *+["']\s*+;""")
_ALLOW_JSON_CLASH = " option deprecated_legacy_json_field_conflicts = true;"
# An enum value is compiled under a name that holds its real name and number, and with a number that is surely allowed.
_STAND_IN = re.compile(r"V\d+_(M?)(\d+)__(\w+)")
_NUMBER = re.compile(r"0[xX][0-9a-fA-F]{1,8}|0[0-7]{0,11}|[1-9][0-9]{0,9}")
_NAMING_ERRORS = re.compile(r"JSON|already defined|first enum value|same enum value|alias|same name as")


def with_confluent_import(text: ProtoText) -> ProtoText:
    """Adds the import for Confluent's options, which its ProtobufConverter leaves out."""
    is_needed = any(option.extension.startswith("confluent.") for option in text.custom_options())
    if is_needed and not any(wanted.name.endswith("meta.proto") for wanted in text.imports()):
        return ProtoText(f'{text.text}\nimport "{_META}";')
    return text


def is_about_names(diagnostics: Iterable[Diagnostic]) -> bool:
    """Whether `with_free_names` may help."""
    return any(_NAMING_ERRORS.search(diagnostic.message) for diagnostic in diagnostics)


def with_free_names(text: ProtoText) -> ProtoText:
    """Allows fields of one JSON name, and any names and numbers in enums. `restore_enums` undoes the latter."""
    values = list(_enum_values(text.code))
    names = {value[1] for _, value in values}
    text = ProtoText(text.without(it for it in text.all_options() if _depends_on_enum(it, names)))
    changes = [(match.end(), match.end(), _ALLOW_JSON_CLASH) for match in _MESSAGE.finditer(text.code)]
    for count, (index, value) in enumerate(values):
        number = int(value[3], 16 if "x" in value[3].lower() else 8 if value[3].startswith("0") else 10)
        name = f"V{count}_{'M' if value[2] else ''}{number}__{value[1]}"
        changes.append((*value.span(), f"{name} = {index}" + "\n" * value[0].count("\n")))
    # The new numbers could be reserved ones.
    changes += [
        _blanked(match)
        for start, stop in _enum_bodies(text.code)
        for match in _RESERVED.finditer(text.code, start, stop)
    ]
    return _changed(text, changes)


def restore_enums(file: FileDescriptorProto) -> None:
    for _, enum in enums_in(file):
        for value in enum.value:
            if match := _STAND_IN.fullmatch(value.name):
                value.name, value.number = match[3], -int(match[2]) if match[1] else int(match[2])


def refused_options(text: ProtoText, diagnostics: Iterable[Diagnostic]) -> list[CustomOption]:
    """Returns the options that protoc's errors point into."""
    positions = [text.position_of(it.line, it.column) for it in diagnostics if it.line and it.column]
    return [option for option in text.all_options() if any(option.start <= at <= option.stop for at in positions)]


def without_unchecked(text: ProtoText) -> ProtoText:
    """Removes `reserved` statements and repeated imports, which Confluent's parser does not hold against a schema."""
    imports = list(_IMPORT.finditer(text.code))
    first = {_path_in(text, match): match for match in reversed(imports)}
    repeated = (match for match in imports if first[_path_in(text, match)] is not match)
    return _changed(text, map(_blanked, (*repeated, *_RESERVED.finditer(text.code))))


def _path_in(text: ProtoText, statement: re.Match[str]) -> str:
    return re.split("[\"']", text.text[slice(*statement.span())])[-2]


def _depends_on_enum(option: CustomOption, names: set[str]) -> bool:
    return option.name == "allow_alias" or (option.name == "default" and option.value in names)


def _enum_bodies(code: str) -> Iterator[tuple[int, int]]:
    at = 0
    while enum := _ENUM.search(code, at):
        depth, at = 1, len(code)
        for part in _ENUM_PART.finditer(code, enum.end()):
            depth += (part[0] == "{") - (part[0] == "}")
            if not depth:
                at = part.start()
                break
        yield enum.end(), at


def _enum_values(code: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Yields each `NAME = number` with its position in its enum."""
    for start, stop in _enum_bodies(code):
        parts = (part for part in _ENUM_PART.finditer(code, start, stop) if part[1] and _NUMBER.fullmatch(part[3]))
        yield from enumerate(part for part in parts if _follows_statement(code, part.start()))


def _follows_statement(code: str, at: int) -> bool:
    """Whether a statement starts here. Otherwise the `name = number` is an option."""
    while code[at - 1].isspace():
        at -= 1
    return code[at - 1] in "{;"


def _blanked(match: re.Match[str]) -> tuple[int, int, str]:
    return match.start(), match.end(), re.sub(r"[^\n]", " ", match[0])


def _changed(text: ProtoText, changes: Iterable[tuple[int, int, str]]) -> ProtoText:
    """Replaces each span of the text."""
    parts, at = [], 0
    for start, stop, new in sorted(changes):
        parts += [text.text[at:start], new]
        at = stop
    return ProtoText("".join(parts) + text.text[at:])
