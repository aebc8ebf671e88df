"""Runs a server for the length of a test."""

import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tests.support.ports import LOOPBACK
from tests.support.waiting import wait_until

# These make a JVM start sooner, at the cost of a top speed that a short test never reaches.
QUICK_JAVA = ("-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")


@contextmanager
def running_server(command: Sequence[str | Path], port: int) -> Iterator[Path]:
    """Starts `command`, waits until it listens on the loopback `port`, and gives the path of its log."""
    with tempfile.TemporaryDirectory(prefix="server-") as folder, (log := Path(folder, "log")).open("wb") as output:
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

        def listens() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{command[0]} exited:\n{log.read_text(errors='replace')[-4000:]}")
            with socket.socket() as client:
                return client.connect_ex((LOOPBACK, port)) == 0

        try:
            wait_until(listens, f"{command[0]} to listen", timeout=240, interval=0.02)
            yield log
        finally:
            process.kill()
            process.wait()
