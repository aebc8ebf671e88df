"""A gate or a replay, started through the launcher."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tests.chaos.launcher import Step
from tests.support.downloads import cached
from tests.support.paths import ROOT
from tests.support.processes import plain_environment
from tests.support.tools import run_tool


def released_code(commit: str) -> Path:
    """Returns a folder with the package as it was at that commit. It runs uncompiled, on today's libraries."""

    def unpack(folder: Path) -> None:
        run_tool("git", "archive", f"--output={folder / 'code.tar'}", commit, "validator", cwd=ROOT)
        run_tool("tar", "-xf", "code.tar", cwd=folder)

    return cached(f"releases/{commit}", unpack)


class Process:
    """Keeps its name and its log across restarts."""

    def __init__(self, folder: Path, environment: Mapping[str, str], defect: str = "none") -> None:
        folder.mkdir()
        self.name, self.log = folder.name, folder / "log"
        self._folder, self._environment, self._defect = folder, environment, defect
        self._process: subprocess.Popen[bytes] | None = None
        # False once its end is part of a fault.
        self.should_run = False
        # The folder whose package it runs from its next start on.
        self.code = ROOT

    def start(self, arguments: Sequence[str]) -> None:
        command = [sys.executable, "-m", "tests.chaos.launcher", self._folder, self._defect, self.code, *arguments]
        environment = plain_environment(self._environment)
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=ROOT, env=environment
            )
        self.should_run = True

    @property
    def status(self) -> int | None:
        return self._process.poll()

    def log_since(self, size: int = 0) -> str:
        return self.log.read_bytes()[size:].decode(errors="replace")

    def imported_from(self) -> Path:
        """Returns the folder from which the process says it has imported the package."""
        return Path((self._folder / "code").read_text())

    def set_trap(self, step: Step) -> None:
        (self._folder / "trap").write_text(step)

    def clear_trap(self) -> None:
        (self._folder / "trap").unlink(missing_ok=True)

    def halted(self) -> dict[str, Any] | None:
        """Once, when the kernel reports that the process stands still: what it says of its transaction."""
        with suppress(ChildProcessError):
            if os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WNOHANG):
                return json.loads((self._folder / "halted").read_text())
        return None

    def wake(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def terminate(self) -> None:
        """Only once, since a second signal would end it on the spot."""
        if self.should_run:
            self.should_run = False
            self._process.terminate()

    def kill(self) -> int | None:
        self.should_run = False
        if self._process is None:
            return None
        self._process.kill()
        return self._process.wait()
