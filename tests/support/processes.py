"""The `validator` command as a separate process, the way users run it."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from tests.support.waiting import wait_until

T = TypeVar("T")

VALIDATOR = Path(sys.executable).with_name("validator")


def plain_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """This environment, less what would change the command's settings or colour its output."""
    ignored = ("VALIDATOR_", "FORCE_COLOR", "GITHUB_ACTIONS", "PYTHONPATH")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    return {**inherited, "COLUMNS": "200", **(extra or {})}


def run_validator(
    *arguments: object,
    input: str = "",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float = 120,
) -> subprocess.CompletedProcess[str]:
    """Run the command to its end; the caller checks `returncode`, `stdout` and `stderr`."""
    return subprocess.run(
        [VALIDATOR, *map(str, arguments)],
        input=input,
        env=plain_environment(env),
        cwd=cwd,
        timeout=timeout,
        capture_output=True,
        encoding="utf-8",
    )


class ValidatorProcess:
    """The command running in the background. Its output goes to files, so that no full pipe can block it."""

    def __init__(
        self, folder: Path, *arguments: object, env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> None:
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.process = subprocess.Popen(
                [VALIDATOR, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=plain_environment(env),
                cwd=cwd,
            )

    @property
    def stdout(self) -> str:
        return self._stdout.read_text("utf-8", errors="replace")

    @property
    def stderr(self) -> str:
        return self._stderr.read_text("utf-8", errors="replace")

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def wait_until(
        self, condition: Callable[[], T | None], what: str, *, timeout: float = 60, interval: float = 0.05
    ) -> T:
        """Like `waiting.wait_until`, but fails at once if the process ends first."""

        def holds() -> T | None:
            was_running = self.running
            if not (result := condition()) and not was_running:
                raise RuntimeError(f"exit status {self.process.returncode} while waiting for {what}:\n{self.stderr}")
            return result

        return wait_until(holds, what, timeout=timeout, interval=interval)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Hold the process with SIGSTOP, as a long pause of its machine would."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def wait(self, timeout: float = 120) -> int:
        return self.process.wait(timeout)

    def stop(self, timeout: float = 60) -> int:
        """Send SIGTERM and return the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.wait(timeout)

    def kill(self) -> int:
        """Send SIGKILL and return the exit status."""
        self.process.kill()
        return self.wait()
