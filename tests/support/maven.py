"""Jars and archives that Maven fetches once into the ignored cache."""

import hashlib
import subprocess
from pathlib import Path

from tests.support.downloads import cached
from tests.support.tools import Missing, need_program, run_tool

INSTALL_JAVA = "install Java 17+ and Maven (Debian: apt-get install default-jdk-headless maven)"


def fetch_jars(pom: Path) -> Path:
    """A folder with every dependency of `pom`. It is named for the file's content, so an edit fetches them again."""

    def fill(folder: Path) -> None:
        _maven(f"the jars in {pom.name}", "-f", pom, "dependency:copy-dependencies", f"-DoutputDirectory={folder}")

    return cached(f"jars/{hashlib.sha256(pom.read_bytes()).hexdigest()[:16]}", fill)


def fetch_archive(artifact: str) -> Path:
    """A folder with the unpacked content of `GROUP:NAME:VERSION:tar.gz[:CLASSIFIER]`."""

    def fill(folder: Path) -> None:
        _maven(artifact, "dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}")
        (archive,) = folder.iterdir()
        run_tool("tar", "--no-same-owner", "-xzf", archive, cwd=folder)
        archive.unlink()

    return cached(f"programs/{'-'.join(artifact.split(':')[1:3])}", fill)


def _maven(what: str, *arguments: str | Path) -> None:
    maven = need_program("mvn", INSTALL_JAVA)
    try:
        run_tool(maven, "-B", "-q", *arguments)
    except (RuntimeError, subprocess.TimeoutExpired) as error:
        raise Missing(what, f"let Maven reach its repository ({error})") from error
