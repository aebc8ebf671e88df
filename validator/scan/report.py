"""The report of `validator scan`, as a table and as JSON."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from validator.commands.report import Block, Columns, Paragraph, Styled
from validator.contract.subject import is_subject
from validator.errors import counted
from validator.records import TOPIC_PREFIX
from validator.scan.results import Cause, Scan, TopicResult
from validator.settings.model import Settings
from validator.verdict import Code, subject_of

_TOP_CAUSES = 3
_TOP_PRODUCERS = 2
_SHOWN_SAMPLES = 2
_MAX_CELL = 40
_NAMED_TOPICS = 3
_HEADINGS = ("Topic", "Contract", "Records", "Would fail", "Top causes", "Producers", "Partition:offset")
_RIGHT_ALIGNED = (2, 3)


def scan_text(scan: Scan, settings: Settings) -> Iterator[Block]:
    topics = _worst_first(scan.topics)
    yield _table(topics)
    if subjects := [it.stream.contract for it in topics if it.lacks_contract and is_subject(it.stream.contract)]:
        yield from ("", Styled("The Schema Registry has none of these yet:", "bold"))
        yield from (f"  {subject}" for subject in subjects)
    if commands := [command for it in topics if (command := _init_command(it, settings))]:
        yield from ("", Styled("Draft a contract for each topic that has none:", "bold"))
        yield from (f"  {command}" for command in commands)
    by_error: dict[str, list[str]] = defaultdict(list)
    for result in topics:
        if result.error:
            by_error[str(result.error)].append(result.stream.source)
    for error, names in by_error.items():
        yield from ("", Styled(f"Not checked: {_some(names)}", "bold yellow"))
        yield from (Paragraph(line, 2) for line in error.splitlines())
    if notes := list(_notes(scan, "\n".join(by_error))):
        yield ""
        yield from (Styled(note, "yellow") for note in notes)
    yield ""
    yield from _totals(topics)


def scan_data(scan: Scan, settings: Settings) -> dict[str, Any]:
    topics = [
        {
            "topic": it.stream.source,
            "contract": _contract_names(it) or None,
            "total": it.total,
            "invalid": it.invalid,
            "causes": list(map(_cause_data, it.causes)),
            "stream": it.stream.name,
            "init": _init_command(it, settings),
            "error": str(it.error) if it.error else None,
            "unsettled": it.is_unsettled,
        }
        for it in sorted(scan.topics, key=lambda it: it.stream.source)
    ]
    return {"topics": topics, "skipped": scan.skipped, "unreadable_files": list(map(str, scan.unnamed))}


def _cause_data(cause: Cause) -> dict[str, Any]:
    return {
        "code": cause.code,
        "field": cause.field,
        "rule": cause.rule,
        "message": cause.message,
        "count": cause.count,
        "producers": [{"name": name, "count": count} for name, count in cause.producers.most_common()],
        "samples": [{"partition": partition, "offset": offset} for partition, offset in cause.samples],
    }


def _worst_first(topics: Sequence[TopicResult]) -> list[TopicResult]:
    return sorted(topics, key=lambda it: (-it.invalid / (it.total or 1), not it.contracts, it.stream.source))


def _table(topics: Sequence[TopicResult]) -> Columns:
    causes = [cause for it in topics for cause in it.causes[:_TOP_CAUSES]]
    count_width = max((len(f"{cause.count:,}") for cause in causes), default=0)
    rows: list[list[Styled]] = [[Styled(heading, "bold") for heading in _HEADINGS]]
    for result in topics:
        lines = [_cause_cells(cause, count_width) for cause in result.causes[:_TOP_CAUSES]]
        if rarer := result.causes[_TOP_CAUSES:]:
            lines.append([Styled(f"{'':{count_width}} and {counted(len(rarer), 'rarer cause')}", "dim")])
        first, *further = lines or [[]]
        rows += [[*_topic_cells(result), *first], *([*[Styled("", "")] * 4, *line] for line in further)]
    rows = [row + [Styled("", "")] * (len(_HEADINGS) - len(row)) for row in rows]
    for column in _RIGHT_ALIGNED:
        width = max(len(row[column].text) for row in rows)
        for row in rows:
            row[column] = Styled(row[column].text.rjust(width), row[column].style)
    # A column that would be empty is left out.
    shown = [at for at in range(len(_HEADINGS)) if any(row[at].text for row in rows[1:])]
    return Columns([[row[at] for at in shown] for row in rows])


def _topic_cells(result: TopicResult) -> list[Styled]:
    topic = Styled(result.stream.source, "bold" if result.invalid else "")
    if result.lacks_contract:
        return [topic, Styled("(none)", "yellow"), Styled("-", "dim"), Styled("-", "dim")]
    contract, total = Styled(_contract_names(result) or "", ""), Styled(f"{result.total:,}", "")
    if result.invalid:
        return [topic, contract, total, Styled(_share(result.invalid, result.total), "bold red")]
    if result.error:
        return [topic, contract, Styled("-", "dim"), Styled("not checked", "yellow")]
    return [topic, contract, total, Styled("0%", "green") if result.total else Styled("-", "dim")]


def _cause_cells(cause: Cause, count_width: int) -> list[Styled]:
    subject = (
        f"in {cause.field or 'the event'}"
        if cause.code is Code.UNKNOWN_FIELD
        else subject_of(cause.code, cause.field, cause.rule)
    )
    names = [name or "(unnamed)" for name, _ in cause.producers.most_common()] if any(cause.producers) else []
    samples = " ".join(f"{partition}:{offset}" for partition, offset in cause.samples[:_SHOWN_SAMPLES])
    return [
        Styled(_cut(f"{cause.count:>{count_width},} {cause.code} {subject}".rstrip()), ""),
        Styled(_cut(_some(names, _TOP_PRODUCERS)), ""),
        Styled(samples, "dim"),
    ]


def _contract_names(result: TopicResult) -> str | None:
    if result.contracts:
        return ", ".join(contract.name for contract in result.contracts)
    return None if result.lacks_contract else result.stream.contract


def _init_command(result: TopicResult, settings: Settings) -> str | None:
    """Returns the command that drafts a missing contract under the name that its stream looks for."""
    if not result.lacks_contract or is_subject(result.stream.contract):
        return None
    stream, words = result.stream, ["validator", "init", TOPIC_PREFIX + result.stream.source]
    if settings.origin.path:
        words += ["--config", settings.origin.path]
    else:
        words += ["--bootstrap-servers", settings.bootstrap_servers]
    if stream.contract:
        words += ["--name", stream.contract]
        if settings.contracts and Path(settings.contracts).is_dir():
            words += ["--output", str(Path(settings.contracts, stream.contract, "1.yaml"))]
    return shlex.join(words)


def _notes(scan: Scan, errors: str) -> Iterator[str]:
    if unsettled := [it.stream.source for it in scan.topics if it.is_unsettled]:
        yield f"Read only up to a transaction that is still open: {_some(unsettled)}."
    yield from (f"Not loaded: {problem}" for problem in scan.unnamed if str(problem) not in errors)
    if scan.skipped:
        yield f"Left out as outputs or internal topics: {_some(list(scan.skipped))}."


def _totals(topics: Sequence[TopicResult]) -> Iterator[Block]:
    total, invalid = sum(it.total for it in topics), sum(it.invalid for it in topics)
    checked = [it for it in topics if it.contracts and (it.total or not it.error)]
    if invalid:
        where = f"{sum(it.invalid > 0 for it in topics):,} of {counted(len(checked), 'topic')}"
        share = f"{invalid:,} of {counted(total, 'record')} ({_share(invalid, total)})"
        yield Styled(f"{share} would be quarantined, in {where}.", "bold red")
    elif checked:
        read = f"{counted(total, 'record')} in {counted(len(checked), 'topic')}"
        yield Styled(f"Nothing would be quarantined, of {read}.", "bold green")
    lacking, failed = sum(it.lacks_contract for it in topics), sum(it.error is not None for it in topics)
    if lacking:
        yield f"{counted(lacking, 'topic')} {'has' if lacking == 1 else 'have'} no contract."
    if failed:
        yield Styled(f"{counted(failed, 'topic')} could not be checked.", "bold yellow")
    if invalid:
        yield Styled("--format json gives every cause, with its message.", "dim")


def _share(part: int, whole: int) -> str:
    """Formats a share, and never rounds it to none or all."""
    if part == whole:
        return "100%"
    return "<0.1%" if part / whole < 0.001 else ">99.9%" if part / whole > 0.999 else f"{part / whole:.1%}"


def _some(names: Sequence[str], most: int = _NAMED_TOPICS) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_CELL else f"{text[: _MAX_CELL - 3]}..."
