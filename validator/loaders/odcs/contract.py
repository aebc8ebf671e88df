"""Reads an ODCS document. Each of its tables becomes one contract."""

import re
from dataclasses import replace

from validator.contract.model import Contract
from validator.contract.odcs import OPTION_CONSTRAINTS
from validator.errors import ContractError, Place, Problem, suggest
from validator.files.documents.nodes import MapNode, Node
from validator.loaders.native import values
from validator.loaders.native.contract import read_native
from validator.loaders.native.section import SectionSpec, peek
from validator.loaders.native.values import quoted
from validator.loaders.odcs.entry import DESCRIPTIVE, Draft, Entry, Findings, text_node, to_node
from validator.loaders.odcs.files import API_VERSION, split_table
from validator.loaders.odcs.links import names_of
from validator.loaders.odcs.table import draft_table
from validator.loaders.sources import MemorySources, SourceFile, beside, in_reading_order

_DOCUMENT = SectionSpec(
    (
        *(*DESCRIPTIVE, "apiVersion", "kind", "version", "status", "tenant", "domain", "dataProduct", "context"),
        *("servers", "schema", "support", "price", "team", "roles", "slaDefaultElement", "slaProperties"),
        *("contractCreatedTs", "$schema"),
    ),
    "{apiVersion: v3.1.0, kind: DataContract, version: 1.0.0, schema: [{name: orders}]}",
)
_VERSION = re.compile(r"[vV]?([0-9]{1,18}(?:[.-][0-9]{1,18}){0,2})(?![0-9])(.*)")
_ODCS_WORDS = {f"'{ours}'": f"'{theirs}'" for theirs, ours in reversed(OPTION_CONSTRAINTS.items())}
_OUR_WORD = re.compile("|".join(_ODCS_WORDS))
_EMBEDDED = SectionSpec(("files", "bare", "unenforced"), "{files: [{path: order.avsc, text: ...}]}")
_FILE = SectionSpec(("path", "text"), "{path: order.avsc, text: ...}")


def read_odcs(file: SourceFile) -> Contract:
    """Reads the table that the path names after a #, or else the only one."""
    file, wanted = split_table(file)
    tables = _tables(file)
    names = [peek(table, "name") or "?" for table in tables]
    if wanted is None and len(tables) > 1:
        message = f"the file has {len(tables)} tables: {', '.join(names)}"
        raise ContractError(Problem(Place(file.path), message, f"Pick one, as in {file.path}#{names[0]}."))
    chosen = [table for table in tables if wanted in (None, peek(table, "name"))]
    chosen += [table for table in tables if wanted in names_of(table)]
    if not chosen:
        message = f"the file has no table {quoted(wanted or '')}"
        raise ContractError(Problem(Place(file.path), message, suggest(wanted or "", names)))
    return _read_table(file, chosen[0], tables)


def read_odcs_tables(file: SourceFile) -> list[Contract]:
    """Reads every table, unless the path names one. Raises one `ContractError` for the problems of all."""
    if split_table(file)[1] is not None:
        return [read_odcs(file)]
    contracts, problems = [], list[Problem]()
    tables = _tables(file)
    for table in tables:
        try:
            contracts.append(_read_table(file, table, tables))
        except ContractError as error:
            problems += error.problems
    if problems:
        raise ContractError(*in_reading_order(problems, file.path))
    return contracts


def _tables(file: SourceFile) -> list[Node]:
    """Returns the tables. A document without any gives one empty table, named after the document."""
    document = Entry(file.root, "", _DOCUMENT, Findings())
    if isinstance(file.root, MapNode) and "dataset" in file.root.entries and "schema" not in document:
        problem = Problem(file.root.key_places["dataset"], "this is ODCS 2", "Convert it to ODCS 3.0, 3.1 or 3.2.")
        raise ContractError(problem)
    name = document.text("name") or document.text("id") or "unnamed"
    return document.items("schema") or [to_node({"name": name}, document.place)]


def _read_table(file: SourceFile, table: Node, tables: list[Node]) -> Contract:
    findings = Findings()
    document = Entry(file.root, "", _DOCUMENT, findings)
    _check_api_version(document)
    draft = draft_table(document, table, tables) | {"version": _version(document)}
    embedded = _take_embedded(draft, document)
    schema_file = _with_embedded_files(file, embedded) if embedded else file
    try:
        contract = read_native(schema_file, to_node(draft, table.place))
        if embedded:
            # The exported sentences are kept, because they point at the lines of the original files.
            unenforced = embedded.each("unenforced", values.exact_text)
            bare = bool(embedded.get("bare", values.flag))
            has_version = not bare or contract.version != "1"
            contract = replace(contract, bare=bare, has_version=has_version, unenforced=unenforced)
    except ContractError as error:
        findings.problems += map(_in_odcs_words, error.problems)
    (findings.unenforced if file.sources.is_history else findings.problems).extend(findings.typos)
    if findings.problems:
        raise ContractError(*in_reading_order(findings.problems, file.path))
    if (problem := findings.topic_problem) and file.sources.is_history:
        withdraw = f"validator withdraw {contract.name} {document.text('version')} --reason TEXT"
        hint = f"{problem.hint} Register that as a new version, then run `{withdraw}`."
        problem = Problem(problem.place, problem.message, hint)
    return replace(
        contract,
        version=document.text("version"),
        unenforced=(*contract.unenforced, *map(str, in_reading_order(findings.unenforced, file.path))),
        topic_problem=problem,
        odcs_text=file.sources.read_text(file.path),
    )


def _check_api_version(document: Entry) -> None:
    stated = API_VERSION.fullmatch(document.text("apiVersion"))
    if stated and (int(stated[1]), int(stated[2])) > (3, 2):
        document.skip("apiVersion", f"ODCS {stated[0]} is read as 3.2", "Check that what it adds is not needed.")


def _version(document: Entry) -> Node | None:
    """Reads the leading numbers of the version. ODCS allows any text, such as v2, 1.4.0-rc1 or 2025-03-01."""
    node = document.node("version")
    match = _VERSION.fullmatch(document.text("version"))
    if node is None or match is None:
        return node
    if match[2]:
        message = f"{quoted(match[2])} does not count when versions are compared"
        document.skip("version", message, "Give each revision its own numbers.")
    return text_node(match[1].replace("-", "."), node.place)


def _in_odcs_words(problem: Problem) -> Problem:
    return replace(problem, message=_OUR_WORD.sub(lambda match: _ODCS_WORDS[match[0]], problem.message))


def _take_embedded(draft: Draft, document: Entry) -> Entry | None:
    """Removes `embedded` from the draft. Under that key, `export` puts the files of the contract's source schema."""
    if "embedded" not in draft:
        return None
    return document.child(to_node(draft.pop("embedded"), document.place), _EMBEDDED, "'embedded'")


def _with_embedded_files(file: SourceFile, embedded: Entry) -> SourceFile:
    files = {}
    for part in (embedded.child(node, _FILE) for node in embedded.items("files")):
        path = beside(file.path, part.require("path", values.text) or "")
        files[path] = (part.require("text", values.exact_text) or "").encode(errors="replace")
    return replace(file, sources=MemorySources(files), refs=None)
