"""Programs that are fetched or built once, into the ignored cache."""

import fcntl
import shutil
from collections.abc import Callable
from pathlib import Path

from tests.support.paths import CACHE


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns the folder .cache/NAME. If it is missing, one process fills it while the others wait."""
    folder = CACHE / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = Path(f"{folder}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder
