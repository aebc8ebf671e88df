"""Adds the compiled modules to a wheel. Without a C compiler the wheel is pure Python."""

import os
import runpy
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_PACKAGE = Path("validator")


class CompiledModules(BuildHookInterface):  # type: ignore[type-arg]  # Its parameters differ between releases.
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        root, scratch = Path(self.root), Path(self._scratch.name)
        listed = runpy.run_path(str(root / _PACKAGE / "extensions.py"))
        sources = [_PACKAGE / source for source in listed["SOURCES"]]
        extensions = [listed["extension_of"](source) for source in sources]
        for extension in extensions if version == "editable" else ():
            # An older build would hide the source's changes.
            (root / extension).unlink(missing_ok=True)
        complaints = _compile(sources, root, scratch)
        if not all((scratch / extension).exists() for extension in extensions):
            self.app.display_warning(f"{complaints}\nNothing was compiled. All works, but the gate takes more CPU.")
        elif version == "editable":
            for extension in extensions:
                shutil.copy(scratch / extension, root / extension)
        else:
            build_data["force_include"] |= {str(scratch / extension): extension.as_posix() for extension in extensions}
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def _compile(sources: Iterable[Path], root: Path, scratch: Path) -> str:
    """Works on copies, to keep the C files out of the checkout."""
    command = [
        sys.executable,
        "-m",
        "Cython.Build.Cythonize",
        "--inplace",
        "--quiet",
        f"-j{min(os.cpu_count() or 1, 4)}",
    ]
    for source in sources:
        (scratch / source).parent.mkdir(parents=True, exist_ok=True)
        for package in source.parents[:-1]:
            (scratch / package / "__init__.py").touch()
        command.append(str(shutil.copy(root / source, scratch / source)))
    return subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace").stderr[-2000:]
