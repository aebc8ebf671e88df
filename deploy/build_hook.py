"""Compiles the modules of validator/_speedups and adds them to a wheel. Without a C compiler it is pure Python."""

import os
import runpy
import shutil
import subprocess
import sys
from collections.abc import Iterable
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_SPEEDUPS = Path("validator/_speedups")


class CompiledModules(BuildHookInterface):  # type: ignore[type-arg]  # Its parameters differ between releases.
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        root, scratch = Path(self.root), Path(self._scratch.name)
        speedups = runpy.run_path(str(root / _SPEEDUPS / "__init__.py"))
        modules = [_SPEEDUPS / speedups["compiled_file"](source).name for source in speedups["SOURCES"]]
        if version == "editable":
            # Python prefers a compiled module to its source, so an older build would hide later edits.
            # Modules built for another version of Python stay, because another environment uses them.
            for old in list(root.glob(f"validator/**/*{EXTENSION_SUFFIXES[0]}")):
                old.unlink()
        errors = _compile(root, speedups["SOURCES"], scratch)
        if not all((scratch / module).exists() for module in modules):
            self.app.display_warning(f"{errors}\nNothing was compiled. All works, but the gate takes more CPU.")
        elif version == "editable":
            for module in modules:
                shutil.copy(scratch / module, root / module)
        else:
            build_data["force_include"] |= {str(scratch / module): module.as_posix() for module in modules}
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def _compile(root: Path, sources: Iterable[str], scratch: Path) -> str:
    """Compiles a copy of each source as a module of `validator._speedups`, and returns the compiler's errors."""
    (scratch / _SPEEDUPS).mkdir(parents=True)
    for package in (_SPEEDUPS, _SPEEDUPS.parent):
        (scratch / package / "__init__.py").touch()
    for declarations in (root / _SPEEDUPS).glob("*.pxd"):
        shutil.copy(declarations, scratch / _SPEEDUPS)
    copies = [shutil.copy(root / source, scratch / _SPEEDUPS) for source in sources]
    jobs = min(os.cpu_count() or 1, 4)
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "--inplace", "--quiet", f"-j{jobs}", *copies]
    return subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace").stderr[-2000:]
