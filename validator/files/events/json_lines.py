"""JSON Lines: each line that is not blank is a record, whatever it holds."""

from collections.abc import Iterator

from validator.files.events.model import FileRecord
from validator.files.events.window import Window


def json_lines(window: Window) -> Iterator[FileRecord]:
    while window.fill(1):
        # A line that runs past the window may be of any size; the whole lines after it are cut in one go.
        end = window.find(b"\n")
        while end and window.data[end - 1] == ord("\r"):
            end -= 1
        for record in window.record(end):
            if record.spilled or record.value.strip():
                yield record
        first = window.line
        for number, line in enumerate(
            window.take(window.data.rfind(b"\n") + 1 or len(window.data)).split(b"\n"), first
        ):
            if line and not line.isspace():
                yield FileRecord(line.rstrip(b"\r"), number)
