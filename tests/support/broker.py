"""One real Apache Kafka broker, from the first source that this machine has.

`python -m tests.support.broker PORT` keeps one running in the foreground.
"""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from tests.support.cluster import QUICK_SETTINGS, local_cluster, replication_settings
from tests.support.ports import LOOPBACK, free_port
from tests.support.tools import Missing, run_tool

ADDRESS_VARIABLE = "KAFKA_BOOTSTRAP_SERVERS"
_IMAGE = "apache/kafka:4.1.1"


@contextmanager
def provided_broker() -> Iterator[str]:
    """The address in $KAFKA_BOOTSTRAP_SERVERS, or else that of a new broker."""
    if address := os.environ.get(ADDRESS_VARIABLE):
        yield address
    else:
        with new_broker(free_port()) as address:
            yield address


@contextmanager
def new_broker(port: int) -> Iterator[str]:
    with ExitStack() as stack:
        try:
            stack.enter_context(_container(port) if _docker_runs() else local_cluster(port=port))
        except Missing as missing:
            hint = f"set {ADDRESS_VARIABLE}, or start Docker, or provide {missing}"
            raise Missing("a Kafka broker", hint) from missing
        yield f"{LOOPBACK}:{port}"


def _docker_runs() -> bool:
    try:
        run_tool("docker", "info", timeout=20)
    except (OSError, RuntimeError, subprocess.TimeoutExpired):
        return False
    return True


@contextmanager
def _container(port: int) -> Iterator[None]:
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    settings = {
        "process.roles": "broker,controller",
        "node.id": "1",
        "controller.quorum.voters": "1@localhost:9093",
        "listeners": "CLIENT://:9092,CONTROLLER://localhost:9093,INTERNAL://localhost:9094",
        "advertised.listeners": f"CLIENT://{LOOPBACK}:{port},INTERNAL://localhost:9094",
        "listener.security.protocol.map": "CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "INTERNAL",
        "controller.listener.names": "CONTROLLER",
        **QUICK_SETTINGS,
        **replication_settings(1),
    }
    container = DockerContainer(_IMAGE).waiting_for(LogMessageWaitStrategy("Kafka Server started"))
    # Docker takes an (address, port) pair, which keeps the broker off the machine's other interfaces.
    container.with_bind_ports(9092, (LOOPBACK, port))  # type: ignore[arg-type]
    for name, value in settings.items():
        container.with_env(f"KAFKA_{name.upper().replace('.', '_')}", value)
    with container:
        yield


def _serve(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        sys.exit(f"Cannot listen on {LOOPBACK}:{port}: {error.strerror}. Choose another port: make broker PORT=...")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Apache Kafka; the first start downloads it.", flush=True)
    try:
        with suppress(KeyboardInterrupt), new_broker(port) as address:
            print(f"Kafka is ready at {address}. Ctrl-C stops it and deletes its data.", flush=True)
            signal.pause()
    except Missing as missing:
        sys.exit(f"Cannot start {missing}")


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
