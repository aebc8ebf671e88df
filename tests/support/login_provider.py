"""A real OpenID Connect provider on loopback, whose login page has a button for each user."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.support.downloads import cached
from tests.support.ports import LOOPBACK, free_port

# The provider needs an older Authlib than the console, so it is installed apart, with what our environment lacks.
PACKAGES = """
oidc-provider-mock==0.3.4 authlib==1.6.12 blinker==1.9.0 flask==3.1.3 htpy==26.5.1 httpcore==1.0.9 httpx==0.29.0
werkzeug==3.1.9
"""


@contextmanager
def login_provider(users, log):
    """Gives the issuer. `users` holds the claims of each user."""
    port = free_port()
    command = [sys.executable, "-m", "oidc_provider_mock", f"--host={LOOPBACK}", f"--port={port}"]
    command += ["--require-nonce=true", *(f"--user-claims={json.dumps(claims)}" for claims in users)]
    variables = os.environ | {"PYTHONPATH": str(cached("programs/oidc-provider-mock-0.3.4", _install))}
    with log.open("w") as output, subprocess.Popen(command, env=variables, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + 120
            while not _is_listening(port):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield f"http://{LOOPBACK}:{port}"
        finally:
            process.kill()


def _install(folder):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
    subprocess.run([*pip, "--no-compile", "--target", folder, *PACKAGES.split()], check=True)


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
