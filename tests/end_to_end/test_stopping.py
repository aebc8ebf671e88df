"""SIGTERM ends the gate whatever it is doing."""

import subprocess
import sys

from tests.support.gates import Stream, write_contracts
from tests.support.processes import plain_environment

# The real command, with a batch that never ends.
STUCK_GATE = """
import threading
from validator.run import process
from validator.cli.main import main
from validator.gate.router import Router

def route(*arguments):
    print("stuck", flush=True)
    threading.Event().wait()

Router.route, process._STOP_SECONDS = route, 0.2
main()
"""


def test_a_stuck_stream_does_not_outlast_sigterm(kafka, tmp_path):
    stream = Stream(kafka)
    stream.send(10)
    settings = {"source": stream.source, "valid": stream.valid, "quarantine": stream.quarantine, "group": stream.group}
    settings |= {"bootstrap-servers": kafka.bootstrap_servers, "contracts": write_contracts(tmp_path / "contracts")}
    command = [sys.executable, "-c", STUCK_GATE, "run", *(f"--{name}={value}" for name, value in settings.items())]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=plain_environment()) as gate:
        try:
            assert gate.stdout.readline() == b"stuck\n"
            gate.terminate()
            _, log = gate.communicate(timeout=60)
        finally:
            gate.kill()

    assert gate.returncode == 0
    assert b"stop forced" in log
    assert kafka.committed(stream.group, stream.source) == {0: 0}
