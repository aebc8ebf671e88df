"""Adds the compiled Avro and Protobuf readers to a wheel. Without a C compiler the wheel is pure Python."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_SOURCE = Path("validator/formats/compiled/steps.py")
_EXTENSION = _SOURCE.with_name(_SOURCE.stem + sysconfig.get_config_var("EXT_SUFFIX"))


class CompiledReaders(BuildHookInterface):  # type: ignore[type-arg]  # Its parameters differ between releases.
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        root, scratch = Path(self.root), Path(self._scratch.name)
        if version == "editable":
            # An older build would hide the source's changes.
            (root / _EXTENSION).unlink(missing_ok=True)
        if failure := _compile(root, scratch):
            self.app.display_warning(f"{failure}\nAvro and Protobuf will be read by Python, which takes more CPU.")
        elif version == "editable":
            shutil.copy(scratch / _EXTENSION, root / _EXTENSION)
        else:
            build_data["force_include"][str(scratch / _EXTENSION)] = _EXTENSION.as_posix()
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def _compile(root: Path, scratch: Path) -> str:
    """Returns why it failed. It works on a copy, to keep the C file out of the checkout."""
    (scratch / _SOURCE).parent.mkdir(parents=True)
    for package in _SOURCE.parents[:-1]:
        (scratch / package / "__init__.py").touch()
    shutil.copy(root / _SOURCE, scratch / _SOURCE)
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "--inplace", str(_SOURCE)]
    run = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace")
    return "" if (scratch / _EXTENSION).exists() else f"The readers were not compiled:\n{run.stderr[-2000:]}"
