"""The text reports of every command but `summary`. All text passes through `printable` on its way out."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from validator.commands.terminal import printable
from validator.errors import counted
from validator.gate.quarantine_headers import position_of
from validator.gate.violation_paths import CutViolation
from validator.quarantine.context import Notes
from validator.quarantine.discard import DiscardReport
from validator.quarantine.purge import PurgedPartition, PurgeReport
from validator.quarantine.reading.masking import MASK
from validator.quarantine.replay.attempt import Hold
from validator.quarantine.replay.run import Preview, ReplayReport
from validator.quarantine.report.values import readable, time_in_seconds, time_text
from validator.quarantine.reset_ledger import LedgerReset
from validator.quarantine.show import ShownRecord, ShowReport
from validator.quarantine.storage.records import State
from validator.validation.checker import NO_EVENT
from validator.verdict import Severity, Violation

_LABEL_WIDTH = 9
_EVENT_LENGTH = 4000
_CHANGE_LENGTH = 100
_MAX_CHANGES = 10
_MAX_REASONS = 5
_STOPPED = "Stopped before the end. Run the same command again to go on."
_IF_EVENTS = "If each record is an event of its own, give --semantics events, or put that in the stream's settings."
_IF_UPDATES = "If a later record replaces an earlier one, run discard --superseded. --allow-stale sends them anyway."
_HOLDS = {
    Hold.FAILING: "still invalid",
    Hold.UNREPAIRED: "not repaired",
    Hold.SUPERSEDED: "held back so that old state does not follow new",
    Hold.DUPLICATE: "held back as a repeat",
    Hold.INCOMPLETE: "incomplete",
    Hold.REFUSED: "refused by the broker",
}


def print_line(out: Console, text: str, style: str = "") -> None:
    out.print(Text(printable(text), style), soft_wrap=True)


def labelled(out: Console, indent: int, label: str, text: str | Text) -> None:
    line = Text(" " * indent).append(f"{label:<{_LABEL_WIDTH}}", "dim")
    out.print(line.append(printable(text) if isinstance(text, str) else text), soft_wrap=True)


def print_notes(notes: Notes, out: Console) -> None:
    skipped, lines = notes.skipped, []
    if skipped.first_foreign is not None:
        (partition, offset), why = skipped.first_foreign, next(iter(skipped.foreign))
        lines.append(
            f"Skipped {counted(skipped.foreign.total(), 'record')} that another tool wrote into the topic. "
            f"The first is at partition {partition}, offset {offset}: {why}."
        )
    if skipped.other_streams:
        lines.append(f"Skipped {counted(skipped.other_streams, 'record')} from other source topics.")
    if notes.foreign_in_ledger:
        lines.append(f"Skipped {counted(notes.foreign_in_ledger, 'record')} that another tool wrote into the ledger.")
    if skipped.unsettled:
        partitions = ", ".join(map(str, sorted(skipped.unsettled)))
        lines.append(f"A transaction is still open in partition {partitions}; what lies behind it was not read.")
    for reason, count in notes.unevaluated.most_common():
        lines.append(f"--where could not evaluate {counted(count, 'record')} (left out): {reason}.")
    for reason, count in notes.possible_keys.most_common():
        lines.append(f"--key left out {counted(count, 'record')} that you may have meant: {reason}.")
    if notes.from_gate:
        lines.append(f"Used the gate's values for {', '.join(notes.from_gate)}.")
    if notes.state_unread:
        lines.append(f"Cannot tell whether records have expired or the ledger is whole ({notes.state_unread}).")
    if notes.order_unchecked:
        lines.append(
            f"Superseded records were not looked for ({notes.order_unchecked}). Give --superseded to look anyway."
        )
    if lines:
        out.print()
    for line in lines:
        print_line(out, line, "yellow")


def print_record(shown: ShownRecord, out: Console) -> None:
    record, evidence, resolution = shown.record, shown.record.evidence, shown.resolution
    title = f"{position_of(evidence.origin)}  {time_text(record.time_ms)}  {shown.state}"
    print_line(out, f"{title}  ({evidence.contract} {evidence.version})", "bold")
    if resolution is not None:
        labelled(
            out,
            2,
            "closed",
            f"{time_in_seconds(resolution.at)} by {resolution.by}" + (resolution.reason and f": {resolution.reason}"),
        )
    _print_violations(out, "broke", evidence.violations)
    if evidence.total > len(evidence.violations):
        labelled(out, 2, "", f"and {evidence.total - len(evidence.violations):,} more")
    if shown.superseded is not None:
        labelled(out, 2, "held", f"{shown.superseded.kind.replace('_', ' ')}: {shown.superseded.reason}")
    if evidence.omitted:
        labelled(out, 2, "lacks", f"its {' and '.join(evidence.omitted)}, which the quarantine could not keep")
    if shown.state is not State.DISCARDED:
        is_decoded = shown.decoded_key is not NO_EVENT
        labelled(out, 2, "key", readable(shown.decoded_key, _EVENT_LENGTH) if is_decoded else _bytes(record.key, shown))
        if record.headers:
            labelled(out, 2, "headers", ", ".join(f"{name}: {_bytes(held, shown)}" for name, held in record.headers))
        if shown.event is NO_EVENT:
            labelled(out, 2, "value", _bytes(record.value, shown))
        else:
            labelled(out, 2, "event", readable(shown.event, _EVENT_LENGTH))
    out.print()


def print_show_footer(report: ShowReport, out: Console) -> None:
    more = " There are more: raise --limit, or filter." if report.more else ""
    print_line(out, f"{counted(report.shown, 'record')}.{more}", "dim")
    print_notes(report.notes, out)


def print_replay(report: ReplayReport, out: Console) -> None:
    for preview in report.previews:
        _print_preview(preview, out)
    closed, verb = report.replayed, "Would replay" if report.dry_run else "Replayed"
    headline = f"{verb} {closed.records:,} of {counted(report.chosen, 'chosen record')} to {report.valid}."
    print_line(out, headline if report.chosen else "No open record was chosen.", "bold")
    if report.closed_otherwise:
        print_line(out, f"  {report.closed_otherwise:,} closed already, as a second copy or by another command")
    for hold, words in _HOLDS.items():
        if report.held[hold]:
            print_line(out, f"  {report.held[hold]:,} left open, {words}", "yellow")
            reasons = [(text, count) for (kind, text), count in report.reasons.most_common() if kind is hold]
            for text, count in reasons[:_MAX_REASONS]:
                print_line(out, f"    {count:>{len(f'{reasons[0][1]:,}')},}  {text}")
            if rarer := len(reasons[_MAX_REASONS:]):
                print_line(out, f"    And {counted(rarer, 'more reason')}: filter, or use --format json.", "dim")
    if report.held[Hold.SUPERSEDED]:
        for advice in (_IF_UPDATES,) if report.has_semantics else (_IF_EVENTS, _IF_UPDATES):
            print_line(out, advice)
    print_notes(report.notes, out)
    if report.stopped:
        print_line(out, _STOPPED, "yellow")
    if report.dry_run:
        print_line(out, "This was a dry run: nothing was written.", "dim")
    if closed.first_ms and closed.last_ms:
        need = "would then need" if report.dry_run else "may need"
        print_line(out, f"Consumers {need} to backfill {time_text(closed.first_ms)} to {time_text(closed.last_ms)}.")


def print_discard(report: DiscardReport, out: Console) -> None:
    verb = "Would discard" if report.dry_run else "Discarded"
    print_line(out, f"{verb} {counted(report.discarded, 'record')}.", "bold")
    for reason, count in report.kept.most_common():
        print_line(out, f"  {count:,} left open, since a change could be lost: {reason}", "yellow")
    if report.discarded and not report.dry_run:
        print_line(out, "Their bytes stay in Kafka until 'validator quarantine purge' deletes them.")
    print_notes(report.notes, out)
    if report.stopped:
        print_line(out, _STOPPED, "yellow")


def print_ledger_reset(report: LedgerReset, out: Console) -> None:
    print_line(out, f"{'Would reset' if report.dry_run else 'Reset'} the ledger {report.topic}.", "bold")
    print_line(out, f"  {report.replayed:,} closed again, since the valid topic shows that they were replayed")
    print_line(out, f"  {report.open:,} open")
    if report.open:
        warning = (
            "The open records may include some that were discarded, or replayed and since gone from the valid topic."
        )
        print_line(out, f"{warning} Discard those again before any replay.", "yellow")


def print_purge(report: PurgeReport, out: Console) -> None:
    deleted = sum(partition.deleted for partition in report.partitions)
    verb = "Would delete" if report.dry_run else "Deleted"
    print_line(out, f"{verb} {counted(deleted, 'record')} from {report.topic}.", "bold")
    blocked = [partition for partition in report.partitions if partition.blocked_at is not None]
    for partition in blocked:
        _print_remains(partition, report, out)
    if not blocked:
        print_line(out, "Nothing would remain." if report.dry_run else "Nothing remains.")


def _print_remains(it: PurgedPartition, report: PurgeReport, out: Console) -> None:
    kinds = {"open": it.open, "replayed": it.replayed, "discarded": it.discarded, "from another tool": it.foreign}
    remains = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
    print_line(out, f"Partition {it.partition} keeps {remains}.")
    if it.blocked_by_foreign:
        print_line(out, f"  Offset {it.blocked_at} is from another tool, and only --foreign deletes such a record.")
    elif it.last_closed_ms is not None:
        print_line(out, f"  Offset {it.blocked_at} is open, and Kafka can delete nothing behind a record that stays.")
    if it.last_closed_ms is not None:
        ends_ms = report.retention.ends_ms(it.last_closed_ms)
        expiry = (
            "" if ends_ms is None else f", or until retention removes them: {time_in_seconds(ends_ms)} at the earliest"
        )
        print_line(out, f"  The closed records remain until a later purge gets past it{expiry}.", "yellow")


def _print_preview(preview: Preview, out: Console) -> None:
    print_line(out, preview.position, "bold")
    _print_violations(out, "before", preview.before)
    for number, (path, old, new) in enumerate(preview.changes[:_MAX_CHANGES]):
        change = f"{path or '(whole event)'}: {readable(old, _CHANGE_LENGTH)} -> {readable(new, _CHANGE_LENGTH)}"
        labelled(out, 2, "" if number else "repair", change)
    if preview.hold is Hold.FAILING:
        _print_violations(out, "after", preview.after)
    else:
        labelled(out, 2, "after", f"passes version {preview.version}" if preview.hold is None else preview.hold)
    out.print()


def _print_violations(out: Console, label: str, violations: Iterable[Violation]) -> None:
    for number, violation in enumerate(violations):
        severity = "" if violation.severity is Severity.ERROR else f" ({violation.severity})"
        # The declared field says more than a cut path does: `accounts[].iban` against `/accounts`.
        place = violation.field if isinstance(violation, CutViolation) and "[]." in violation.field else violation.path
        subject = f"{violation.code}{severity} {violation.rule or place}".rstrip()
        labelled(out, 2, "" if number else label, f"{subject}: {violation.message}")


def _bytes(content: bytes | None, shown: ShownRecord) -> str:
    if content is None:
        return "(none)"
    if not shown.unmasked:
        return MASK
    try:
        return readable(content.decode(), _EVENT_LENGTH)
    except UnicodeDecodeError:
        return f"hex:{content[:_EVENT_LENGTH].hex()}{'...' if len(content) > _EVENT_LENGTH else ''}"
