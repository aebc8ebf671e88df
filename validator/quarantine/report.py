"""The parts that the reports of the quarantine commands share. JSON keys are a released interface."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from json.encoder import encode_basestring_ascii as _quoted
from typing import Any

from validator.commands.report import Block, Span, Styled
from validator.commands.terminal import printable
from validator.contract.timestamps import time_text
from validator.errors import counted
from validator.formats.json.values import to_json_value
from validator.gate.violation_paths import CutViolation
from validator.quarantine.reading.masking import Masked
from validator.quarantine.storage.ledger import ClosedRecords, Resolution
from validator.quarantine.storage.store import Skipped
from validator.transform.paths import ABSENT
from validator.verdict import Severity, Violation, subject_of

_LABEL_WIDTH = 9
# An export formats millions of values, so the usual ones go straight to a built-in function.
_SCALARS: dict[type, Callable[[Any], str]] = {
    **dict.fromkeys((str, Masked), _quoted),
    **dict.fromkeys((bool, type(None)), {True: "true", False: "false", None: "null"}.__getitem__),
    int: str,
}
STOPPED = "Stopped before the end. Run the same command again to go on."
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


@dataclass(frozen=True)
class Notes:
    """The caveats that every report ends with, such as the records that it leaves out."""

    skipped: Skipped
    # By reason, the records for which --where gave neither true nor false.
    unevaluated: Counter[str]
    foreign_in_ledger: int
    # By reason, the records that --key left out although they may have been meant.
    possible_keys: Counter[str]
    # Why the command did not look for superseded records. It is empty if it did, or had no need to.
    order_unchecked: str
    # Why the checkpoint topic could not be read. It is empty if it could.
    state_unread: str
    # The flags whose values the command took from the gate.
    from_gate: tuple[str, ...]
    # What to register, for each schema that the valid topic's subject lacks.
    unregistered: tuple[str, ...] = ()
    # The first problem of the stream's contract, if it is broken.
    broken_contract: str = ""

    def text(self) -> Iterator[Block]:
        skipped, lines = self.skipped, []
        if skipped.first_foreign is not None:
            (partition, offset), why = skipped.first_foreign, next(iter(skipped.foreign))
            lines.append(
                f"Skipped {counted(skipped.foreign.total(), 'record')} that another tool wrote into the topic. "
                f"The first is at partition {partition}, offset {offset}: {why}."
            )
        if skipped.other_streams:
            lines.append(f"Skipped {counted(skipped.other_streams, 'record')} from other source topics.")
        if self.foreign_in_ledger:
            lines.append(
                f"Skipped {counted(self.foreign_in_ledger, 'record')} that another tool wrote into the ledger."
            )
        if skipped.unsettled:
            partitions = ", ".join(map(str, sorted(skipped.unsettled)))
            lines.append(f"A transaction is still open in partition {partitions}; what lies behind it was not read.")
        for reason, count in self.unevaluated.most_common():
            lines.append(f"--where could not evaluate {counted(count, 'record')} (left out): {reason}.")
        for reason, count in self.possible_keys.most_common():
            lines.append(f"--key left out {counted(count, 'record')} that you may have meant: {reason}.")
        if self.from_gate:
            lines.append(f"Used the gate's values for {', '.join(self.from_gate)}.")
        lines += (*self._left_unchecked(), *self.unregistered)
        if lines:
            yield ""
        for line in lines:
            yield Styled(line, "yellow")

    def _left_unchecked(self) -> Iterator[str]:
        if self.state_unread:
            yield f"Cannot tell whether records have expired or the ledger is whole ({self.state_unread})."
        if self.broken_contract:
            yield f"No record was decoded, because the contract is broken: {self.broken_contract}"
        elif self.order_unchecked:
            yield f"Superseded records were not looked for ({self.order_unchecked}). Give --superseded to look anyway."

    def data(self) -> dict[str, Any]:
        return {
            "foreign": self.skipped.foreign.total(),
            "other_streams": self.skipped.other_streams,
            "broken_contract": self.broken_contract or None,
            "settings_from_gate": self.from_gate,
            "unregistered_schemas": self.unregistered,
            "unevaluated": self.unevaluated.total(),
            "possible_keys": self.possible_keys.total(),
            "unsettled_partitions": tuple(sorted(self.skipped.unsettled)),
        }


def labelled(label: str, *text: Span, indent: int = 2) -> list[Span]:
    return [" " * indent, Styled(f"{label:<{_LABEL_WIDTH}}", "dim"), *text]


def violation_lines(label: str, violations: Iterable[Violation]) -> Iterator[Block]:
    for number, violation in enumerate(violations):
        severity = "" if violation.severity is Severity.ERROR else f" ({violation.severity})"
        # The declared field says more than a cut path does: `accounts[].iban` against `/accounts`.
        place = violation.field if isinstance(violation, CutViolation) and "[]." in violation.field else violation.path
        subject = f"{violation.code}{severity} {subject_of(violation.code, place, violation.rule)}".rstrip()
        yield labelled("" if number else label, f"{subject}: {violation.message}")


def resolution_data(resolution: Resolution) -> dict[str, Any]:
    about = {"state": resolution.state, "run": resolution.run, "by": resolution.by, "at": time_text(resolution.at)}
    return {**about, "reason": resolution.reason, "repairs": resolution.repairs}


def time_range(closed: ClosedRecords) -> dict[str, Any]:
    return {"from": optional_time(closed.first_ms), "to": optional_time(closed.last_ms)}


def optional_time(epoch_ms: int | None) -> str | None:
    return None if epoch_ms is None else time_text(epoch_ms)


def json_document(members: dict[str, Any]) -> str:
    """Formats a report with one line for each member, and one for each item of a list."""

    def formatted(value: object) -> str:
        if isinstance(value, list) and value:
            return "[\n" + ",\n".join(f"    {json_text(item)}" for item in value) + "\n  ]"
        return json_text(value)

    return "{\n" + ",\n".join(f"  {json.dumps(name)}: {formatted(value)}" for name, value in members.items()) + "\n}"


def time_in_seconds(epoch_ms: int) -> str:
    return time_text(epoch_ms - epoch_ms % 1000)


def duration_text(ms: int) -> str:
    """Formats a duration in its two largest units, such as 6d 23h."""
    left = max(0, ms // 1000)
    parts: list[str] = []
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}")
    return " ".join(parts[:2]) or "0s"


def json_text(value: Any) -> str:
    """Formats a value as one line of JSON that keeps every digit. It is ASCII, so it cannot control a terminal."""
    if isinstance(value, dict):
        members = [f"{_quoted(str(name))}: {_SCALARS.get(type(it), json_text)(it)}" for name, it in value.items()]
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(json_text, value)) + "]"
    if isinstance(value, str):
        return _quoted(value)
    if isinstance(value, float | Decimal):
        is_finite = value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)
        return str(value) if is_finite else f'"{value}"'
    if (as_text := _SCALARS.get(type(value))) is not None:
        return as_text(value)
    return json.dumps(to_json_value(value, None), default=str)


def readable(value: Any, max_length: int | None = None) -> str:
    """Formats a value for people. It is like JSON, but letters outside ASCII are not escaped."""
    if value is ABSENT:
        return "(absent)"
    text = _readable(value)
    return printable(text if max_length is None or len(text) <= max_length else f"{text[:max_length]}...")


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        members = ((name if isinstance(name, str) else str(name), part) for name, part in value.items())
        return "{" + ", ".join(f"{_readable(name)}: {_readable(part)}" for name, part in members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_readable, value)) + "]"
    if isinstance(value, str):
        return value if isinstance(value, Masked) else json.dumps(value, ensure_ascii=False)
    return json_text(value)
