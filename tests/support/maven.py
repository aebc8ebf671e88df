"""Jars that Maven fetches once into the ignored cache."""

import fcntl
import hashlib
import subprocess
from pathlib import Path

from tests.support.paths import CACHE
from tests.support.tools import Missing, need_program, run_tool

INSTALL_JAVA = "install Java 17+ and Maven (Debian: apt-get install default-jdk-headless maven)"


def fetch_jars(pom: Path) -> Path:
    """A folder with every dependency of `pom`. It is named for the file's content, so an edit fetches them again."""
    folder = CACHE / "jars" / hashlib.sha256(pom.read_bytes()).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            _copy_dependencies(pom, partial)
            partial.rename(folder)
    return folder


def _copy_dependencies(pom: Path, folder: Path) -> None:
    maven = need_program("mvn", INSTALL_JAVA)
    try:
        run_tool(maven, "-B", "-q", "-f", pom, "dependency:copy-dependencies", f"-DoutputDirectory={folder}")
    except (RuntimeError, subprocess.TimeoutExpired) as error:
        raise Missing(f"the jars in {pom.name}", f"let Maven reach its repository ({error})") from error
