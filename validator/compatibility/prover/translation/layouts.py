"""Writes a time in a layout such as dd.MM.yyyy. A part that comes out wrong only costs an example, never a proof."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from validator.contract.timestamps import FIRST_SECOND, LAST_SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PART = re.compile(r"'((?:[^']|'')*)'|([A-Za-z])\2*|[\[\]]")
_NUMBERS = {"d": "%d", "D": "%d", "M": "%m", "H": "%H", "h": "%I", "m": "%M", "s": "%S"}
_NAMES = {"MMM": "%b", "MMMM": "%B", "E": "%a", "EE": "%a", "EEE": "%a", "EEEE": "%A", "a": "%p"}


def in_layout(layout: str, second: int | Decimal) -> str:
    moment = _EPOCH + timedelta(seconds=int(min(max(second, FIRST_SECOND), LAST_SECOND)))

    def written(part: re.Match[str]) -> str:
        run, quoted, letter = part[0], part[1], part[2]
        if quoted is not None:
            return quoted.replace("''", "'") or "'"
        if code := _NAMES.get(run) or _NUMBERS.get(letter):
            return moment.strftime(code)
        if letter in ("y", "u", "Y"):
            return f"{moment.year:04}"[-2 if len(run) == 2 else 0 :]
        return {"S": "0" * len(run), "T": run, None: ""}.get(letter, "Z")

    return _PART.sub(written, layout)
