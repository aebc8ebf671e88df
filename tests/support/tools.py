"""What a test needs from the machine.

A test or fixture that raises `Missing` is left out, and the run ends by saying so and naming the hint.
Under CI=true a `MissingTool` fails the test instead, because `.ci/run` is meant to install every tool.
"""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.paths import CACHE


class Missing(Exception):
    def __init__(self, what: str, hint: str) -> None:
        super().__init__(f"{what}: {hint}")


class MissingTool(Missing):
    """A program or service that can be installed."""


class MissingData(Missing):
    """Test data that is kept outside the repository."""


def need_program(name: str, hint: str) -> str:
    """The path of a program on PATH or in .cache/tools/bin."""
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), str(CACHE / "tools" / "bin")]))
    if path is None:
        raise MissingTool(name, hint)
    return path


def run_tool(*command: str | Path, cwd: Path | None = None, timeout: float = 600) -> str:
    """Run a command that must succeed, and return its standard output."""
    done = subprocess.run(command, cwd=cwd, timeout=timeout, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{(done.stdout + done.stderr)[-4000:]}")
    return done.stdout
