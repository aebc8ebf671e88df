"""Builds Go programs from their published modules."""

import shutil
import subprocess
from pathlib import Path

from tests.support.paths import CACHE
from tests.support.tools import Missing, need_program, run_tool


def build_with_go(what: str, folder: Path, module: str, *arguments: str) -> None:
    """Runs `go build ARGUMENTS` in a new module in `folder`, which requires `module`, given as NAME@VERSION."""
    # Where the machine's Go is too old, .ci/run has installed a newer one here.
    go = shutil.which("go", path=CACHE / "go" / "bin") or need_program("go", "install Go 1.26 or later")
    try:
        for step in (("mod", "init", "program"), ("get", module), ("build", *arguments)):
            run_tool(go, *step, cwd=folder, timeout=1800)
    except (RuntimeError, subprocess.TimeoutExpired) as error:
        raise Missing(what, f"let Go 1.26 or later reach its modules ({error})") from error
