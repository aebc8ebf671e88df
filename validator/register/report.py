"""What `register`, `versions` and `withdraw` print."""

import json
from collections.abc import Sequence
from datetime import UTC

from validator.check import CheckResult, describe
from validator.commands.report import Block, Columns, Styled, print_text
from validator.commands.terminal import ReportFormat, printable
from validator.compatibility.rulebook import Status
from validator.errors import counted
from validator.register.admission import Outcome
from validator.register.register import RegisterResult
from validator.register.versions import ListedVersion, State, Withdrawn
from validator.registry.entries import Entry, Registration

_STYLES: dict[str, str] = {
    Outcome.REGISTERED: "green",
    Outcome.REFUSED: "red",
    State.CURRENT: "green",
    State.PENDING: "cyan",
    State.WITHDRAWN: "yellow",
    State.BROKEN: "red",
}
_SHORT_DIGEST = len("sha256:") + 12


def print_registered(result: RegisterResult, registry: str, report_format: ReportFormat) -> None:
    checked = describe(CheckResult(tuple(result.revisions), f"against {registry}"))
    if report_format is ReportFormat.JSON:
        report = {
            "versions": [_version(entry) | {"outcome": outcome} for entry, outcome in result.versions],
            "errors": list(map(str, result.errors)),
            "warnings": list(map(str, result.warnings)),
            "check": checked.data,
        }
        print(json.dumps(report, indent=2))
        return
    text: list[Block] = []
    if any(it.old or it.status is not Status.COMPATIBLE for it in result.revisions):
        text += [*checked.text, ""]
    for label, style, problems in (("warning", "yellow", result.warnings), ("error", "red", result.errors)):
        text += ([Styled(f"{label}: ", style), str(problem)] for problem in problems)
    rows = [(_styled(outcome), it.name, it.version, it.digest[:_SHORT_DIGEST]) for it, outcome in result.versions]
    added = sum(outcome is Outcome.REGISTERED for _, outcome in result.versions)
    closing = f"Added {counted(added, 'version')} to {registry}." if added else f"Nothing was added to {registry}."
    print_text([*text, Columns(rows), Styled(closing, "bold red" if result.refused else "bold")])


def print_versions(versions: Sequence[ListedVersion], report_format: ReportFormat) -> None:
    if report_format is ReportFormat.JSON:
        print(json.dumps({"versions": list(map(_listed, versions))}, indent=2))
    elif not versions:
        print("The registry is empty.")
    else:
        rows = [
            (it.name, it.version, _styled(listed.state), _time(it), it.author, it.digest[:_SHORT_DIGEST], _note(listed))
            for listed in versions
            for it in [listed.entry]
        ]
        print_text([Columns([("CONTRACT", "VERSION", "STATE", "REGISTERED", "BY", "DIGEST", ""), *rows])])


def print_withdrawn(done: Withdrawn, report_format: ReportFormat) -> None:
    entry, newest = done.withdrawal, done.newest.version
    if report_format is ReportFormat.JSON:
        withdrawn = _time_and_author(entry) | {"reason": entry.reason}
        print(json.dumps({"name": entry.name, "version": entry.version, "withdrawn": withdrawn, "newest": newest}))
    elif done.just_now:
        print(printable(f"Withdrew {entry.name} {entry.version}. The newest version is now {newest}."))
        print("Records that it quarantined stay there: `validator quarantine replay` validates them again.")
    else:
        before = f"{entry.name} {entry.version} was already withdrawn, by {entry.author} at {_time(entry)}."
        print(printable(f"{before} The newest version is {newest}."))


def _styled(state: Outcome | State) -> Styled:
    return Styled(state, _STYLES.get(state, ""))


def _note(listed: ListedVersion) -> str:
    if withdrawal := listed.withdrawal:
        return f"withdrawn by {withdrawal.author} at {_time(withdrawal)}: {withdrawal.reason}"
    return f"effective from {listed.effective_from}" if listed.effective_from else ""


def _listed(listed: ListedVersion) -> dict[str, object]:
    withdrawal = listed.withdrawal
    return {
        **_version(listed.entry),
        **_time_and_author(listed.entry),
        "state": listed.state,
        "effective_from": listed.effective_from and str(listed.effective_from),
        "withdrawn": withdrawal and _time_and_author(withdrawal) | {"reason": withdrawal.reason},
    }


def _version(entry: Registration) -> dict[str, str]:
    return {"name": entry.name, "version": entry.version, "digest": entry.digest}


def _time_and_author(entry: Entry) -> dict[str, str]:
    return {"time": _time(entry), "author": entry.author}


def _time(entry: Entry) -> str:
    return f"{entry.time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
