"""A private PostgreSQL on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.ports import LOOPBACK, free_port
from tests.support.tools import need_program

PASSWORD = "s3cret/#@word"


@contextmanager
def local_postgres(**settings):
    """Gives its port. The user is `audit`, and `settings` are the server's."""
    # Debian keeps the server's programs off PATH.
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = Path(found[-1] if found else need_program("initdb", "install PostgreSQL (Debian: postgresql)")).parent
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL, timeout=120)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "audit", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--no-locale", "-EUTF8")
        port = free_port()
        options = f"-h {LOOPBACK} -p {port} -c unix_socket_directories= -c fsync=off"
        options += "".join(f" -c {name}={value}" for name, value in settings.items())
        run("pg_ctl", "-l", "log", "-o", options, "--wait", "start")
        try:
            yield port
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
