"""Recognises an ODCS document. Every contract's file is tested, so this imports little."""

import re
from dataclasses import replace

from validator.loaders.native import values
from validator.loaders.native.section import peek
from validator.loaders.sources import SourceFile

_JSON_WITH_TABLE = re.compile(r"(.*\.json)#([^/]+)", re.IGNORECASE)
API_VERSION = re.compile(r"v?([0-9]{1,3})\.([0-9]{1,3})(?:\.[0-9]+)?")


def resembles_odcs(file: SourceFile) -> bool:
    root = split_table(file)[0].root
    kind, api_version = peek(root, "kind") or "", peek(root, "apiVersion") or ""
    return values.normalized(kind) == "datacontract" or bool(API_VERSION.fullmatch(api_version))


def split_table(file: SourceFile) -> tuple[SourceFile, str | None]:
    match = _JSON_WITH_TABLE.fullmatch(file.path)
    return (replace(file, path=match[1]), match[2]) if match else (file, file.fragment)
