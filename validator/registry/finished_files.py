"""Tells whether files have been written completely, since half of a YAML or CSV file often parses."""

import os
import signal
import sys
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from validator.loaders.sources import is_hidden

if sys.platform == "linux":
    import fcntl

QUIET_SECONDS = 2.0
# A stalled writer usually stops in the middle of a line. Some editors end a finished file that way too.
UNENDED_LINE_SECONDS = 10.0
# A program may keep a finished file open.
OPEN_FILE_SECONDS = 60.0
# Not every file system changes a folder's time with each new file, so folders are listed at least this often.
_MAX_IDLE_SECONDS = 20.0
_CLOCK_TICK_SECONDS = 2.0

_LINE_BASED = (".yaml", ".yml", ".csv", ".tsv")
# The zero byte ends a line break in UTF-16.
_LINE_ENDS = (b"\n", b"\r", b"\0")


class WriteWatch:
    """Tracks when each file of a set last changed."""

    def __init__(self, finished: dict[str, object] | None = None) -> None:
        """`finished` holds the `file_fingerprints` of files that are known to be complete."""
        self._fingerprints = finished
        self._changed_at: dict[str, float] = {}

    def unfinished(self, paths: Collection[str]) -> str | None:
        """Returns a file that may still be being written, if any. Deleting a file counts as writing."""
        now, before, self._fingerprints = time.monotonic(), self._fingerprints, file_fingerprints(paths)
        for path in {*self._fingerprints, *(before or ())}:
            if before is None:
                self._changed_at[path] = now - _age(path)
            elif before.get(path) != self._fingerprints.get(path):
                # Use this process's clock, since a file server's may differ.
                self._changed_at[path] = now
        self._changed_at = {path: at for path, at in self._changed_at.items() if not _is_finished(path, now - at)}
        return min(self._changed_at, default=None)


class IdleFiles:
    """Tells cheaply that nothing in a folder has changed. It lists no folder, since a new file changes its folder."""

    def __init__(self, root: str, files: Collection[str]) -> None:
        folders = {str(Path(file).parent) for file in files}
        for folder, inside, _ in os.walk(root):
            inside[:] = [name for name in inside if not is_hidden(name)]
            folders.add(folder)
        self._fingerprints = file_fingerprints({root, *folders, *files})
        # A second change within one tick of the file system's clock would leave a folder's time as it is.
        is_recent = any(_age(folder) < _CLOCK_TICK_SECONDS for folder in folders)
        self._until = time.monotonic() + (0 if is_recent else _MAX_IDLE_SECONDS)

    def is_unchanged(self) -> bool:
        return time.monotonic() < self._until and file_fingerprints(self._fingerprints) == self._fingerprints


def file_fingerprints(paths: Iterable[str]) -> dict[str, object]:
    """Returns a value for each file that changes when it does, also when Kubernetes swaps a volume's link."""
    fingerprints: dict[str, object] = {}
    for path in paths:
        try:
            found = os.stat(path)  # noqa: PTH116 - a Path costs as much as the call, for each file at each poll
            fingerprints[path] = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        except (OSError, ValueError):
            fingerprints[path] = None
    return fingerprints


def ends_mid_line(path: str) -> bool:
    if path.lower().endswith(_LINE_BASED):
        with suppress(OSError), Path(path).open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read() not in _LINE_ENDS
    return False


def _is_finished(path: str, quiet_seconds: float) -> bool:
    return (
        quiet_seconds >= QUIET_SECONDS
        and (quiet_seconds >= UNENDED_LINE_SECONDS or not ends_mid_line(path))
        and (quiet_seconds >= OPEN_FILE_SECONDS or not is_open_for_writing(path))
    )


def _age(path: str) -> float:
    try:
        return max(0.0, time.time() - Path(path).stat().st_mtime)
    except OSError:
        return OPEN_FILE_SECONDS


def is_open_for_writing(path: str) -> bool:
    """Asks Linux for a read lease, which it refuses while the file is open for writing.

    This works only for the file's owner, and sees only writers on this host.
    """
    # Opening a pipe would wait for its writer.
    if sys.platform == "linux" and Path(path).is_file():
        with suppress(OSError), Path(path).open("rb") as file:
            # A writer that arrives while we hold the lease would otherwise end this process with SIGIO.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            try:
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
    return False
