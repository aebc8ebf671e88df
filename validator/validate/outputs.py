"""Writes the files for --valid and --quarantine, and keeps them from overwriting an input."""

import gzip
import json
import os
import re
import stat
import sys
from base64 import b64encode
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, cast

from validator.contract.model import Contract
from validator.errors import Place, Problem, UsageError
from validator.files.csv_file import CsvTable
from validator.files.events.avro_container import ContainerWriter
from validator.files.events.model import EventFile, FileRecord
from validator.files.events.opening import STANDARD_STREAM
from validator.verdict import Verdict

QUARANTINE_FORMAT = 1

# Valid JSON has no line break inside a string, so removing these changes no value.
_LINE_BREAK = re.compile(rb"[\r\n]\s*")
# This is a multiple of 3, so that the chunks can be encoded in base64 one at a time.
_CHUNK_BYTES = 3 * 2**18


class LinesWriter:
    """Writes each record as one line."""

    def __init__(self, output: IO[bytes]) -> None:
        self._output = output

    def write(self, value: bytes) -> None:
        self._output.write((_LINE_BREAK.sub(b"", value) if b"\n" in value else value) + b"\n")

    def flush(self) -> None:
        """Does nothing. It exists because the writer of Avro containers, which buffers, is used the same way."""


class RawWriter(LinesWriter):
    def write(self, value: bytes) -> None:
        self._output.write(value)


class CsvWriter(LinesWriter):
    """Writes the row of names, and then each row as it was, with any line break in its cells."""

    def __init__(self, output: IO[bytes], table: CsvTable) -> None:
        super().__init__(output)
        self.write(table.header.text.encode())

    def write(self, value: bytes) -> None:
        self._output.write(value + b"\n")


class QuarantineWriter:
    """Writes one line of JSON for each record. The line is ASCII, so no payload can control a terminal."""

    def __init__(self, output: IO[bytes], contract: Contract, file: EventFile) -> None:
        self._output = output
        self._contract = contract
        self._file = file

    def write(self, record: FileRecord, verdict: Verdict) -> None:
        entry = {
            "format": QUARANTINE_FORMAT,
            "file": self._file.name,
            self._file.unit: record.position,
            "contract": self._contract.name,
            "version": str(self._contract.number),
            "violations": [
                {"code": it.code, "path": it.path, "severity": it.severity, "message": it.message, "rule": it.rule}
                for it in verdict.violations
            ],
            "violations_total": verdict.total,
        }
        if not (self._file.container or self._file.is_msgpack or record.spilled):
            with suppress(UnicodeDecodeError):
                self._output.write(json.dumps(entry | {"value": record.value.decode()}).encode() + b"\n")
                return
        self._output.write(json.dumps(entry).removesuffix("}").encode() + b', "value_base64": "')
        chunk = b""
        while record.spilled and len(chunk := record.spilled.read(_CHUNK_BYTES)) == _CHUNK_BYTES:
            self._output.write(b64encode(chunk))
        self._output.write(b64encode(chunk + record.value) + b'"}\n')


def valid_writer(output: IO[bytes], file: EventFile) -> ContainerWriter | LinesWriter:
    if file.container:
        return ContainerWriter(output, file.container)
    if file.table:
        return CsvWriter(output, file.table)
    return RawWriter(output) if file.is_raw or file.is_msgpack else LinesWriter(output)


def refuse_overwriting(outputs: dict[str, str | None], events_path: str, inputs: Mapping[str, str]) -> None:
    """Raises `UsageError` if an output cannot be created, or is the same file as an input or the other output."""
    taken = {_identity(path, None): what for path, what in inputs.items()}
    taken[_identity(events_path, sys.stdin)] = "the input"
    for flag, path in outputs.items():
        if path is None or path == os.devnull:
            continue
        identity = _identity(path, sys.stdout)
        if identity in taken:
            raise UsageError(Problem(Place(path), f"{flag} would overwrite {taken[identity]}", "Give another path."))
        if path != STANDARD_STREAM and (Path(path).is_dir() or not Path(path).parent.is_dir()):
            message = "is a folder" if Path(path).is_dir() else "is in a folder that does not exist"
            raise UsageError(Problem(Place(path), f"the path for {flag} {message}", "Name a file in a folder."))
        taken[identity] = f"the output of {flag}"


def _identity(path: str, standard_stream: IO[str] | None) -> object:
    """Returns a value that is equal for two names of one file, through links and shell redirections."""
    stream = standard_stream if path == STANDARD_STREAM else None
    with suppress(OSError, ValueError):
        status = os.fstat(stream.fileno()) if stream else Path(path).stat()
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return stream or os.path.realpath(path)


def _open_privately(path: str, flags: int) -> int:
    """Opens a file that only its owner can read. An existing one loses its other permissions first."""
    with suppress(FileNotFoundError):
        mode = Path(path).stat().st_mode
        if stat.S_ISREG(mode) and mode & (stat.S_IRWXG | stat.S_IRWXO):
            Path(path).chmod(mode & stat.S_IRWXU)
    return os.open(path, flags, 0o600)


def create_output(path: str, stack: ExitStack) -> IO[bytes]:
    if path == STANDARD_STREAM:
        stack.callback(sys.stdout.buffer.flush)
        return sys.stdout.buffer
    try:
        output = open(path, "wb", opener=_open_privately)  # noqa: SIM115 - the stack closes it
    except OSError as error:
        message = f"it cannot be written ({error.strerror})"
        raise UsageError(Problem(Place(path), message, "Check the path and its permissions.")) from None
    stack.enter_context(output)
    if path.endswith(".gz"):
        return cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=output, mode="wb", compresslevel=6)))
    return output
