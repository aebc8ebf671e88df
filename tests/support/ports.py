"""Loopback ports for servers that tests start, and the ports that a process uses."""

import os
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    # All are held open together, or the kernel could hand out one port twice.
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def free_port() -> int:
    return free_ports(1)[0]


def own_connections() -> dict[int, int]:
    """Returns the file descriptor of each TCP connection that this process has open, by its local port."""
    found = {}
    for entry in Path("/dev/fd").iterdir():
        with suppress(OSError):
            if entry.is_socket():
                with socket.socket(fileno=os.dup(int(entry.name))) as connection:
                    if connection.family != socket.AF_UNIX and connection.getpeername():
                        found[connection.getsockname()[1]] = int(entry.name)
    return found
