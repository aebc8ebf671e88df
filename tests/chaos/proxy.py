"""Stands between Kafka's clients and its brokers on loopback, to lose, delay and block what they send."""

import select
import socket
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from tests.support.ports import LOOPBACK

_CHUNK = 1 << 18
_ANSWER_SECONDS = 1.0


@dataclass(eq=False)
class Connection:
    client: socket.socket
    broker: socket.socket
    client_port: int
    broker_port: int
    # From the header of the first request. Under TLS it means nothing.
    client_id: bytes | None = None
    # While this is set, the next request is kept back and the client loses the connection.
    delays: bool = False
    kept: bytes = b""
    released: threading.Event = field(default_factory=threading.Event)
    answered: threading.Event = field(default_factory=threading.Event)


class Proxy:
    def __init__(self, connect_seconds: float = 0) -> None:
        self._connect_seconds = connect_seconds
        # While set, requests still reach the brokers and their answers are thrown away.
        self.losing_answers = False
        self.bytes_lost = 0
        # Nothing moves on a connection for which this is true. Like TCP, it delivers everything afterwards.
        self.blocks: Callable[[Connection], bool] = lambda _: False
        self.ports: list[int] = []
        self._listeners: list[socket.socket] = []
        self._connections: set[Connection] = set()

    def front(self, port: int, host: str = LOOPBACK) -> int:
        """Opens a port that leads to that one."""
        listener = socket.create_server((LOOPBACK, 0))
        self._listeners.append(listener)
        self.ports.append(listener.getsockname()[1])
        threading.Thread(target=self._accept, args=(listener, (host, port)), daemon=True).start()
        return self.ports[-1]

    def cut(self) -> int:
        """Ends every connection, and says how many there were. New ones work."""
        clients = [connection.client for connection in list(self._connections)]
        _shut(*clients)
        self.losing_answers = False
        return len(clients)

    @contextmanager
    def delaying(self, client_ports: Collection[int], broker_port: int) -> Iterator[list[Connection]]:
        """Keeps back the next request on each of these connections, and delivers it when the block ends."""
        chosen = [it for it in list(self._connections) if it.client_port in client_ports]
        chosen = [it for it in chosen if it.broker_port == broker_port]
        for connection in chosen:
            connection.delays = True
        try:
            yield chosen
        finally:
            for connection in chosen:
                connection.delays = False
                connection.released.set()
        deadline = time.monotonic() + _ANSWER_SECONDS
        for connection in chosen:
            if connection.kept:
                connection.answered.wait(max(0, deadline - time.monotonic()))

    def close(self) -> None:
        _shut(*self._listeners)
        self.cut()

    def _accept(self, listener: socket.socket, address: tuple[str, int]) -> None:
        with listener, suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(listener.accept()[0], address), daemon=True).start()

    def _serve(self, client: socket.socket, address: tuple[str, int]) -> None:
        time.sleep(self._connect_seconds)
        with client, suppress(OSError), socket.create_connection(address) as broker:
            for end in (client, broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection = Connection(client, broker, client.getpeername()[1], address[1])
            self._connections.add(connection)
            answers = threading.Thread(target=self._pass_answers, args=(connection,), daemon=True)
            answers.start()
            self._pass_requests(connection)
            answers.join()
            self._connections.discard(connection)

    def _pass_requests(self, connection: Connection) -> None:
        with suppress(OSError):
            while data := connection.client.recv(_CHUNK):
                if connection.client_id is None:
                    connection.client_id = data[14 : 14 + int.from_bytes(data[12:14])]
                if connection.delays:
                    _deliver_late(connection, data)
                    break
                self._wait_while_blocked(connection)
                connection.broker.sendall(data)
        _shut(connection.client, connection.broker)

    def _pass_answers(self, connection: Connection) -> None:
        with suppress(OSError):
            while data := connection.broker.recv(_CHUNK):
                self._wait_while_blocked(connection)
                if connection.kept:
                    if connection.released.is_set():
                        connection.answered.set()
                elif self.losing_answers:
                    self.bytes_lost += len(data)
                else:
                    connection.client.sendall(data)
        _shut(connection.client, connection.broker)

    def _wait_while_blocked(self, connection: Connection) -> None:
        while self.blocks(connection):
            time.sleep(0.05)


def _deliver_late(connection: Connection, start: bytes) -> None:
    connection.kept = start
    # A large request arrives in pieces.
    while select.select([connection.client], [], [], 0.02)[0] and (more := connection.client.recv(_CHUNK)):
        connection.kept += more
    _shut(connection.client)
    connection.released.wait()
    connection.broker.sendall(connection.kept)
    connection.answered.wait(_ANSWER_SECONDS)


def _shut(*ends: socket.socket) -> None:
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
