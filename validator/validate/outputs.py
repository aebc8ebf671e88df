"""The two files into which a file of events is split."""

import json
import re
from base64 import b64encode
from contextlib import suppress
from typing import IO

from validator.contract.model import Contract
from validator.files.events.model import EventFile, FileRecord
from validator.verdict import Verdict

QUARANTINE_FORMAT = 1

# Valid JSON has no line break inside a string, so this touches no value.
_LINE_BREAK = re.compile(rb"[\r\n]\s*")
# A multiple of 3, so that the pieces of base64 join up.
_PIECE_BYTES = 3 * 2**18


class LinesWriter:
    def __init__(self, output: IO[bytes]) -> None:
        self._output = output

    def write(self, value: bytes) -> None:
        self._output.write((_LINE_BREAK.sub(b"", value) if b"\n" in value else value) + b"\n")

    def flush(self) -> None:
        """Nothing is held back."""


class RawWriter(LinesWriter):
    def write(self, value: bytes) -> None:
        self._output.write(value)


class QuarantineWriter:
    """One line of JSON for each record. It is ASCII, so no payload can steer a terminal that shows it."""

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
        if not self._file.container and not record.spilled:
            with suppress(UnicodeDecodeError):
                self._output.write(json.dumps(entry | {"value": record.value.decode()}).encode() + b"\n")
                return
        self._output.write(json.dumps(entry).removesuffix("}").encode() + b', "value_base64": "')
        piece = b""
        while record.spilled and len(piece := record.spilled.read(_PIECE_BYTES)) == _PIECE_BYTES:
            self._output.write(b64encode(piece))
        self._output.write(b64encode(piece + record.value) + b'"}\n')
