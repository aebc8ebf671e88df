"""The image, built by buildah on a local Debian base, and processes that run in it as a container's would."""

import fcntl
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.paths import CACHE, ROOT
from tests.support.processes import ValidatorProcess
from tests.support.tools import Missing, need_program, run_tool

_RELEASE = "bookworm"
_PACKAGES = "python3,python3-venv,ca-certificates"


@dataclass(frozen=True)
class Image:
    root: Path
    # As the OCI image specification names them: User, Env, Entrypoint, Cmd.
    config: Mapping[str, object]

    @property
    def environment(self) -> dict[str, str]:
        return dict(pair.split("=", 1) for pair in self.config["Env"])


class Container(ValidatorProcess):
    """No container engine runs here, so this is a chroot with a read-only root, on the machine's own network."""

    def __init__(
        self,
        folder: Path,
        image: Image,
        command: Sequence[str],
        environment: Mapping[str, str],
        *,
        read_only: Mapping[str, Path],
        writable: Mapping[str, Path],
        user: str,
    ) -> None:
        root = str(image.root)
        steps = [["mount", "--bind", "-o", "ro", root, root]]
        mounts = [("rw", {"/dev": Path("/dev"), "/proc": Path("/proc"), **writable}), ("ro", read_only)]
        for access, folders in mounts:
            for target, source in folders.items():
                Path(root + target).mkdir(parents=True, exist_ok=True)
                steps.append(["mount", "--bind", "-o", access, str(source), root + target])
        # Binding loopback is the one departure from what the image and the chart say.
        variables = {**image.environment, **environment, "VALIDATOR_METRICS_HOST": "127.0.0.1"}
        pairs = [f"{name}={value}" for name, value in variables.items()]
        steps.append(["exec", "chroot", f"--userspec={user}", root, "env", "-i", *pairs, *command])
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.process = subprocess.Popen(
                ["unshare", "--mount", "sh", "-c", " && ".join(map(shlex.join, steps))],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )

    def children(self) -> list[int]:
        pid = self.process.pid
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


@contextmanager
def built_image(folder: Path) -> Iterator[Image]:
    program = need_program("buildah", "install it (Debian: apt-get install buildah)")
    if os.geteuid() != 0:
        raise Missing("root's privileges", "run the image's tests with sudo")
    # Any file system can hold vfs, but that copies the whole image at each step.
    buildah = _with_storage(program, "overlay", folder)
    if subprocess.run([*buildah, "info"], capture_output=True).returncode:
        buildah = _with_storage(program, "vfs", folder)
    try:
        base = run_tool(*buildah, "from", "scratch").strip()
        run_tool("tar", "--extract", "--file", _base_archive(), "-C", run_tool(*buildah, "mount", base).strip())
        run_tool(*buildah, "commit", "--quiet", "--rm", base, "localhost/base")
        run_tool(
            *(*buildah, "build", "--isolation=chroot", "--pull-never", "--tag=localhost/validator"),
            *("--build-arg=BASE_IMAGE=localhost/base", *_this_machines_index(folder), ROOT),
        )
        container = run_tool(*buildah, "from", "--pull-never", "localhost/validator").strip()
        config = json.loads(run_tool(*buildah, "inspect", "--type=image", "localhost/validator"))["OCIv1"]["config"]
        yield Image(Path(run_tool(*buildah, "mount", container).strip()), config)
    finally:
        run_tool(*buildah, "rm", "--all")
        run_tool(*buildah, "rmi", "--all", "--force")


def _with_storage(program: str, driver: str, folder: Path) -> list[str]:
    return [program, f"--storage-driver={driver}", f"--root={folder / driver}", f"--runroot={folder / driver}.run"]


def _this_machines_index(folder: Path) -> list[str]:
    """The build reaches the package index the way that pip does here."""
    listed = (line.split("=", 1) for line in run_tool(sys.executable, "-m", "pip", "config", "list").splitlines())
    settings = {key.rpartition(".")[2]: value.strip("'") for key, value in sorted(listed, reverse=True)}
    lines = [f"{key} = {settings[key]}" for key in ("index-url", "proxy", "trusted-host") if key in settings]
    options = [f"--secret=id=pip,src={folder / 'pip.conf'}"]
    if "cert" in settings:
        lines.append("cert = /run/index.pem")
        options.append(f"--volume={settings['cert']}:/run/index.pem:ro")
    (folder / "pip.conf").write_text("\n".join(["[global]", *lines, ""]))
    return options


def _base_archive() -> Path:
    """Stands in for the Python image, which cannot be pulled here."""
    archive = CACHE / "base-image" / f"{_RELEASE}.tar"
    archive.parent.mkdir(parents=True, exist_ok=True)
    with archive.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            debootstrap = need_program("debootstrap", "install it (Debian: apt-get install debootstrap)")
            tree, partial = archive.with_suffix(".tree"), archive.with_suffix(".partial")
            tree.mkdir(exist_ok=True)
            unused = ("./var/cache/apt", "./var/lib/apt", "./usr/share/doc", "./usr/share/locale", "./usr/share/man")
            steps = [
                # In memory, since dpkg waits for the disk after every file.
                ["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", str(tree)],
                [debootstrap, "--variant=minbase", f"--include={_PACKAGES}", _RELEASE, str(tree)],
                [
                    "tar",
                    "--create",
                    "--file",
                    str(partial),
                    *(f"--exclude={it}" for it in unused),
                    "-C",
                    str(tree),
                    ".",
                ],
            ]
            run_tool("unshare", "--mount", "sh", "-c", " && ".join(map(shlex.join, steps)))
            partial.rename(archive)
    return archive
