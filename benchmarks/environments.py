"""Installs each peer on first use, in a folder of its own under .cache/."""

import hashlib
import shutil
import sys
from functools import cache
from pathlib import Path

from tests.support.downloads import cached
from tests.support.go import build_with_go
from tests.support.maven import INSTALL_JAVA, fetch_jars
from tests.support.paths import CACHE
from tests.support.tools import need_program, run_tool


def python_with(*requirements: str, python: str = sys.executable) -> Path:
    """The Python of a virtual environment with `requirements`. It is moved once built, so its scripts do not run."""

    def install(folder: Path) -> None:
        print(f"Installing {', '.join(requirements)}", file=sys.stderr)
        run_tool(python, "-m", "venv", folder)
        run_tool(folder / "bin" / "python", "-m", "pip", "install", "--disable-pip-version-check", *requirements)

    digest = hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:16]
    return cached(f"peers/python-{digest}", install) / "bin" / "python"


@cache
def java_with(source: Path, pom: Path) -> tuple[str, ...]:
    """The `java` command, with `source` and the classes beside it that it uses compiled and on its class path."""
    jars, classes = fetch_jars(pom), CACHE / "peers" / source.stem
    javac = need_program("javac", INSTALL_JAVA)
    run_tool(javac, "-cp", f"{jars}/*", "-sourcepath", source.parent, "-d", classes, source)
    return need_program("java", INSTALL_JAVA), "-cp", f"{classes}:{jars}/*"


def go_program(source: Path, module: str) -> Path:
    """The program built from `source`. `module` is NAME@VERSION, and its own go.mod fixes every other version."""

    def build(folder: Path) -> None:
        print(f"Building {module}, which takes a few minutes", file=sys.stderr)
        shutil.copy(source, folder)
        build_with_go(module, folder, module, "-mod=mod", "-buildvcs=false", "-o", source.stem)

    digest = hashlib.sha256(module.encode() + source.read_bytes()).hexdigest()[:16]
    return cached(f"peers/{source.stem}-{digest}", build) / source.stem
