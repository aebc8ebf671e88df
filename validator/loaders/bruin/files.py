"""Recognises the files of a Bruin pipeline, and separates an asset's definition from its code."""

import os
import re
from contextlib import suppress
from pathlib import Path, PurePath

from validator.errors import ContractError, Place, Problem
from validator.files.documents.nodes import Node
from validator.files.documents.parsing import yaml_nodes
from validator.loaders.sources import SourceFile, Sources, as_contract_error

PIPELINE_FILES = ("pipeline.yml", "pipeline.yaml")
CODE_SUFFIXES = (".sql", ".py")
_YAML_SUFFIXES = (".asset.yml", ".asset.yaml")
_START = re.compile(r'\s*(?:/\*|""")[ \t]*@bruin\b')
_END = re.compile(r'@bruin[ \t]*(?:\*/|""")')


def may_be_asset(path: str) -> bool:
    return path.lower().endswith((*CODE_SUFFIXES, *_YAML_SUFFIXES))


def is_asset(path: str, sources: Sources) -> bool:
    """Whether the file is named like an asset's YAML, or is code that starts with a `@bruin` comment."""
    if not path.lower().endswith(CODE_SUFFIXES):
        return may_be_asset(path)
    with suppress(ContractError):
        # Only the start is decoded, so that an asset in a wrong encoding is reported and not skipped.
        start = sources.read_bytes(path)[:1000].replace(b"\0", b"").decode("ascii", errors="ignore")
        return _START.match(start) is not None
    return False


def split_asset(file: SourceFile) -> tuple[Node, str]:
    """Returns an asset's definition, with the file's own line numbers, and the code below it."""
    if file.suffix not in CODE_SUFFIXES:
        return file.root, ""
    text = file.sources.read_text(file.path)
    start = _START.match(text)
    end = _END.search(text, start.end()) if start else None
    if not start or not end:
        hint = "End it with a line '@bruin */', or in Python '@bruin\"\"\"'."
        raise ContractError(Problem(Place(file.path, 1), "the @bruin comment is never closed", hint))
    with as_contract_error():
        return yaml_nodes("\n" * start[0].count("\n") + text[start.end() : end.start()], file.path), text[end.end() :]


def name_from_path(path: str) -> str:
    """Returns the name of an asset that states none: `assets/mart/orders.sql` is mart.orders."""
    *folders, name = Path(os.path.normpath(Path(path).absolute())).parts
    below = folders[len(folders) - folders[::-1].index("assets") :] if "assets" in folders else []
    return ".".join((*below, PurePath(name).stem.removesuffix(".asset")))


def pipeline_of(path: str, sources: Sources) -> str | None:
    """Returns the path of the pipeline.yml beside the `assets` folder that holds the file.

    A file of that name elsewhere may belong to another program, and must not be read or stored in a registry.
    """
    folders = (it.parent for it in Path(os.path.normpath(Path(path).absolute())).parents if it.name == "assets")
    files = (folder / name for folder in folders for name in PIPELINE_FILES)
    return next(filter(sources.is_file, map(str if PurePath(path).is_absolute() else os.path.relpath, files)), None)


def asset_files_of(pipeline: str, sources: Sources) -> list[str]:
    """Returns the files that may be assets of a pipeline.yml, or none if the path is that of another file."""
    folder = str(PurePath(pipeline).parent / "assets")
    is_pipeline = PurePath(pipeline).name in PIPELINE_FILES and sources.is_folder(folder)
    return list(filter(may_be_asset, sources.files_under(folder))) if is_pipeline else []
