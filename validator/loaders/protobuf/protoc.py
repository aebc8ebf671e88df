"""Runs protoc, which grpcio-tools ships.

protoc reads only from disk and reports only to standard error, so it gets a temporary folder and a subprocess.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from validator.errors import InfrastructureError

_TIME_LIMIT_SECONDS = 60
_PROGRAM = (
    "import os, sys; from grpc_tools._protoc_compiler import run_main; "
    "sys.exit(2 * run_main([os.fsencode(argument) for argument in sys.argv]))"
)
# The program doubles protoc's exit status of 1, to tell it from Python's own.
_REFUSED = 2
_DIAGNOSTIC = re.compile(r"(?:in/)?(.+?):(?:(\d+):(\d+):)? (.+)")


@dataclass(frozen=True)
class Diagnostic:
    file: str
    line: int | None
    column: int | None
    message: str


class CompileError(Exception):
    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__()
        self.diagnostics = diagnostics


@lru_cache(maxsize=64)
def run_protoc(texts: tuple[tuple[str, str], ...], compiled: bytes) -> bytes:
    """Returns the FileDescriptorSet of `texts`, with source information. They may import the files in `compiled`."""
    try:
        with TemporaryDirectory(prefix="validator-") as folder:
            for name, text in texts:
                path = Path(folder, "in", name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8", errors="replace")
            Path(folder, "compiled").write_bytes(compiled)
            options = ["-Iin", "--descriptor_set_in=compiled", "--include_source_info", "-oout"]
            command = [sys.executable, "-P", "-c", _PROGRAM, *options, *(f"in/{name}" for name, _ in texts)]
            result = subprocess.run(command, cwd=folder, capture_output=True, timeout=_TIME_LIMIT_SECONDS, check=False)
            if result.returncode == 0:
                return Path(folder, "out").read_bytes()
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = getattr(error, "strerror", None) or f"it took more than {_TIME_LIMIT_SECONDS} s"
        hint = "It needs a temporary folder that it can write to; TMPDIR names one."
        raise InfrastructureError(f"The Protobuf compiler could not run: {cause}. {hint}") from None
    report = result.stderr.decode(errors="replace")
    if result.returncode == _REFUSED and (diagnostics := list(_diagnostics(report))):
        raise CompileError(diagnostics)
    last_line = report.strip().rpartition("\n")[2]
    raise InfrastructureError(f"The Protobuf compiler stopped with status {result.returncode}. {last_line}")


def _diagnostics(report: str) -> Iterator[Diagnostic]:
    for match in map(_DIAGNOSTIC.fullmatch, report.splitlines()):
        # protoc's own log lines look like errors, because they name a file of its source code.
        if match and not match[4].startswith("warning:") and not re.match(r"WARNING|[IWE]\d{4} ", match[0]):
            yield Diagnostic(match[1], int(match[2]) if match[2] else None, int(match[3] or 0) or None, match[4])
