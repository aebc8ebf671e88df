"""What a test needs from the machine.

A test or fixture that raises `Missing` is left out, and the run ends by saying so and how to get what is missing.
Under CI=true the test fails instead, so that a green run means that every test ran.
"""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.paths import CACHE


class Missing(Exception):
    """A program, service or data set that this machine lacks."""

    def __init__(self, what: str, hint: str) -> None:
        super().__init__(f"{what}: {hint}")


def need_program(name: str, hint: str) -> str:
    """The path of a program on PATH or in .cache/tools/bin."""
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), str(CACHE / "tools" / "bin")]))
    if path is None:
        raise Missing(name, hint)
    return path


def run_tool(*command: str | Path, cwd: Path | None = None, timeout: float = 600) -> str:
    """Run a command that must succeed, and return its standard output."""
    done = subprocess.run(command, cwd=cwd, timeout=timeout, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{(done.stdout + done.stderr)[-4000:]}")
    return done.stdout
