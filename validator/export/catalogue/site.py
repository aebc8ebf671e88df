"""Exports the catalogue: compares each contract's versions, traces its consumers, and keeps a folder up to date."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from validator.check import RevisionChecker
from validator.clock import present
from validator.compatibility.report import Report
from validator.contract.history import History
from validator.contract.model import Contract
from validator.contract.version import Version
from validator.errors import Place, Problem, UsageError
from validator.export.catalogue.entries import entry_of
from validator.export.catalogue.index import GENERATOR, Entry, Index
from validator.export.catalogue.pages import INDEX_FILE, PAGE_SUFFIXES, site_files
from validator.export.catalogue.text import PAGE, visible
from validator.export.files import read_histories, save
from validator.lineage.consumers import ConsumerScanner, derived_assets
from validator.settings.model import Connection


def read_index(path: str, title: str, connection: Connection | None = None) -> tuple[Index, list[str]]:
    """Returns the index, and a message for each consumer's file that could not be read."""
    histories = read_histories(path, connection)
    newest = [history.newest for history in histories.values()]
    entries, failures = [], []
    for name in sorted(histories, key=lambda it: (it.casefold(), it)):
        entry, unread = describe_history(histories[name], newest)
        entries.append(entry)
        failures += unread
    return Index(title=visible(title), contracts=tuple(entries)), list(dict.fromkeys(failures))


def describe_history(history: History, others: Iterable[Contract]) -> tuple[Entry, list[str]]:
    """Returns one contract's entry, with those of `others` that derive from it, and the files that were not read."""
    scanner = ConsumerScanner([history.newest])
    scanner.add(history.newest, history.newest.consumers)
    assets = [*scanner.scan.assets, *derived_assets(history.name, others, scanner)]
    return entry_of(history, dict(_reports(history, present(None))), assets), list(scanner.scan.failures)


def save_site(index: Index, output: str) -> Path:
    """Replaces an earlier catalogue, leaves all other files alone, and returns the front page."""
    folder, files = Path(output), site_files(index)
    if (
        not output
        or any(it.is_file() for it in (folder, *folder.parents))
        or folder.suffix in (".html", ".md", ".json")
    ):
        raise UsageError(
            Problem(None, f"this export is several files, and '{output}' is no folder", "Give --output a folder.")
        )
    earlier = _earlier_pages(folder)
    _refuse_to_overwrite(folder, files, earlier)
    for name in (earlier or set()) - files.keys():
        (folder / name).unlink(missing_ok=True)
    # The index is written first, so that an interrupted run leaves a folder that is recognised as a catalogue.
    for name, text in files.items():
        save(text, str(folder / name))
    return folder / "index.html"


def _reports(history: History, now: datetime) -> Iterator[tuple[Version, Report]]:
    """Compares each version with the one before, as of the day it took effect, so that history does not change."""
    versions, checker = list(history.versions.values()), RevisionChecker(strict=False, now=now)
    for at, version in enumerate(versions[1:]):
        then = replace(checker, now=version.effective_from.to_datetime()) if version.effective_from else checker
        yield version.number, then.compare(versions[at], version, versions[:at])


def _earlier_pages(folder: Path) -> set[str] | None:
    """Lists the pages of the catalogue in the folder, or returns None if there is none."""
    try:
        index = json.loads((folder / INDEX_FILE).read_bytes())
        pages = [entry["page"] for entry in index["contracts"] if PAGE.fullmatch(entry["page"])]
        names = {page + suffix for page in pages for suffix in PAGE_SUFFIXES}
        return names if index["generator"] == GENERATOR else None
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None


def _refuse_to_overwrite(folder: Path, files: Mapping[str, str], earlier: set[str] | None) -> None:
    for name in files:
        is_ours = earlier is not None and (name in earlier or not PAGE.fullmatch(name))
        if not is_ours and (folder / name).exists():
            hint = "Give --output a folder of its own."
            raise UsageError(Problem(Place(str(folder / name)), "the catalogue would write over this file", hint))
