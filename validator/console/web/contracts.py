"""What the pages say about a contract: its description, a pasted event's verdict, and what a cause means."""

from dataclasses import dataclass
from functools import lru_cache

from validator.console.index import CauseRow, StreamRow
from validator.console.web.view import UserView
from validator.contract.history import History
from validator.contract.model import Contract
from validator.contract.version import Version
from validator.errors import InfrastructureError, Place, Problem, UsageError, suggest
from validator.export import Entry, Field, Guarantee, describe_history
from validator.files.events.model import EventFile, FileRecord
from validator.files.events.validation import FileChecker
from validator.verdict import Code, Verdict

_CONVERSIONS = {"number": "double", "integer": "int", "decimal": "decimal", "string": "string", "boolean": "bool"}


@dataclass(frozen=True)
class Expectation:
    """The part of a contract that a cause is about."""

    field: Field | None = None
    rule: Guarantee | None = None
    # A `set` expression that often repairs such a cause.
    repair: str = ""


def history_of(view: UserView, stream: StreamRow, name: str | None) -> History:
    """Returns the stream's contract with this name, or else its first."""
    histories = view.contracts(stream)
    if (history := histories.get(name or next(iter(histories), ""))) is None:
        raise UsageError(Problem(None, "the stream has no such contract", suggest(name or "", histories)))
    return history


def entry_of(view: UserView, history: History) -> Entry:
    return _described(history, view.derived_contracts(history.name))


def verdict_for(history: History, version: str | None, event: str) -> tuple[Contract, Verdict]:
    """Checks an event in JSON as `validator validate` does, whichever format the contract has on the wire."""
    active = {contract.number: contract for contract in history.active}
    number = Version.parse(version) if version else history.newest.number
    if number is None or number not in active:
        hint = suggest("", (contract.version for contract in history.active))
        raise UsageError(Problem(Place("version"), "the contract has no such version in force", hint))
    checker = FileChecker(active[number], EventFile("the event", iter(())))
    return active[number], checker.inspect_record(FileRecord(event.encode(errors="replace"), 1))[1]


def expectation_of(view: UserView, stream: StreamRow, row: CauseRow) -> Expectation:
    """Describes the version that the records broke. It is empty if that version cannot be loaded."""
    cause = row.cause
    try:
        history = view.contracts(stream).get(cause.contract)
    except (UsageError, InfrastructureError):
        return Expectation()
    number = Version.parse(cause.version)
    if history is None or number is None or number not in history.versions:
        return Expectation()
    entry = _described_version(history, number)
    field = next((it for it in entry.fields if it.path == cause.field), None)
    rule = next((it for it in entry.guarantees if it.name == cause.rule), None)
    conversion = field and cause.code is Code.TYPE and _CONVERSIONS.get(field.type)
    return Expectation(field, rule, f"{cause.field}={conversion}(value)" if conversion else "")


# Comparing versions can take seconds. A reload makes new histories, so these caches cannot go stale.
@lru_cache(maxsize=64)
def _described(history: History, derived: tuple[History, ...]) -> Entry:
    return describe_history(history, [it.newest for it in derived])[0]


@lru_cache(maxsize=64)
def _described_version(history: History, number: Version) -> Entry:
    return describe_history(History([history.versions[number]]), [])[0]
