"""Apache Kafka run from its own jars on loopback, with nodes that a test can kill and restart."""

import subprocess
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.maven import INSTALL_JAVA, fetch_jars
from tests.support.ports import LOOPBACK, free_ports
from tests.support.security import ADMIN, Security
from tests.support.tools import need_program, run_tool
from tests.support.waiting import wait_until

QUICK_SETTINGS = {
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "log.cleaner.backoff.ms": "1000",
    "log.index.size.max.bytes": "262144",
    "log.segment.delete.delay.ms": "1000",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
}
_JAVA_OPTIONS = ("-Xmx768m", "-XX:+UseSerialGC", "-Dlog4j2.level=INFO")
_STARTED = "Kafka Server started"


@dataclass
class Node:
    """A broker, a controller or both. It keeps its ports and data across restarts."""

    id: int
    folder: Path
    java: Sequence[str]
    client_port: int
    internal_port: int
    controller_port: int
    peer_port: int
    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)

    @property
    def log(self) -> Path:
        return self.folder / "broker.log"

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def format(self, settings: Mapping[str, str], arguments: Sequence[str]) -> None:
        self.folder.mkdir()
        self._settings_file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        run_tool(*self.java, "kafka.tools.StorageTool", "format", "-c", self._settings_file, *arguments)

    def start(self) -> None:
        """Returns at once, since a node is not ready until most of the cluster is up; see `wait_until_ready`."""
        if not self.running:
            with self.log.open("wb") as log:
                command = [*self.java, "kafka.Kafka", str(self._settings_file)]
                self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def wait_until_ready(self) -> None:
        def started() -> bool:
            log = self.log.read_text(errors="replace")
            if not self.running:
                raise RuntimeError(f"Kafka node {self.id} exited:\n{log[-4000:]}")
            return _STARTED in log

        wait_until(started, f"Kafka node {self.id} to start", timeout=240, interval=0.2)

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    @property
    def _settings_file(self) -> Path:
        return self.folder / "server.properties"


@dataclass(frozen=True)
class Cluster:
    # The brokers.
    nodes: Sequence[Node]
    controller: Node
    security: Security | None

    @property
    def bootstrap_servers(self) -> str:
        return ",".join(f"{LOOPBACK}:{node.client_port}" for node in self.nodes)

    def client_settings(self, user: str = ADMIN) -> dict[str, str]:
        """The librdkafka settings that a client needs besides the address."""
        return self.security.client_settings(user) if self.security else {}

    def start(self) -> None:
        """Start every node that is down, and wait for all."""
        for node in (self.controller, *self.nodes):
            node.start()
        for node in (self.controller, *self.nodes):
            node.wait_until_ready()


@contextmanager
def local_cluster(
    size: int = 1,
    *,
    users: Sequence[str] = (),
    port: int | None = None,
    settings: Mapping[str, str] | None = None,
    advertise: Callable[[int], int] = lambda port: port,
    between: Callable[[int], int] | None = None,
) -> Iterator[Cluster]:
    """A running cluster. Naming `users` turns on SASL/SCRAM over TLS and ACLs; `port` is the first node's.

    Several brokers have their controller in a process of its own.
    Given a node's client port, `advertise` names the one that clients are sent to, such as a proxy's. `between` does
    the same for the ports at which the nodes reach each other.
    """
    jars = fetch_jars(Path(__file__).with_name("broker.pom.xml"))
    java = (need_program("java", INSTALL_JAVA), *_JAVA_OPTIONS, "-cp", f"{jars}/*")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kafka-")))
        security = Security(folder, users) if users else None
        # Brokers that restart along with their controller first act on the leadership that they had before. Kafka's
        # group coordinator can then take the end of that load for the end of the next one, and is of no more use.
        count = 1 if size == 1 else size + 1
        ports = free_ports(4 * count)
        ports[0] = port or ports[0]
        nodes = [Node(n + 1, folder / f"node-{n + 1}", java, *ports[4 * n : 4 * n + 4]) for n in range(count)]
        cluster = Cluster(nodes[:size], nodes[-1], security)
        arguments = [f"--cluster-id={uuid.uuid4().hex[:22]}", *(security.format_arguments() if security else ())]
        for node in nodes:
            own = _node_settings(node, cluster, advertise)
            node.format(
                {**own, **(_detour(node, cluster, own, between) if between else {}), **(settings or {})}, arguments
            )
            stack.callback(node.kill)
        cluster.start()
        yield cluster


def replication_settings(size: int) -> dict[str, str]:
    replicas, in_sync = str(min(size, 3)), str(min(size, 3) // 2 + 1)
    return {
        "default.replication.factor": replicas,
        "min.insync.replicas": in_sync,
        "offsets.topic.num.partitions": replicas,
        "offsets.topic.replication.factor": replicas,
        "transaction.state.log.min.isr": in_sync,
        "transaction.state.log.num.partitions": replicas,
        "transaction.state.log.replication.factor": replicas,
    }


def _node_settings(node: Node, cluster: Cluster, advertise: Callable[[int], int]) -> dict[str, str]:
    internal = f"INTERNAL://{LOOPBACK}:{node.internal_port}"
    protocol = "SASL_SSL" if cluster.security else "PLAINTEXT"
    listeners, advertised = {}, {}
    if node in cluster.nodes:
        listeners["broker"] = f"CLIENT://{LOOPBACK}:{node.client_port},{internal}"
        advertised["advertised.listeners"] = f"CLIENT://{LOOPBACK}:{advertise(node.client_port)},{internal}"
    if node is cluster.controller:
        listeners["controller"] = f"CONTROLLER://{LOOPBACK}:{node.controller_port}"
    return {
        "process.roles": ",".join(listeners),
        "node.id": str(node.id),
        "log.dirs": str(node.folder / "data"),
        "controller.quorum.voters": f"{cluster.controller.id}@{LOOPBACK}:{cluster.controller.controller_port}",
        "listeners": ",".join(listeners.values()),
        **advertised,
        "listener.security.protocol.map": f"CLIENT:{protocol},INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "INTERNAL",
        "controller.listener.names": "CONTROLLER",
        **QUICK_SETTINGS,
        **replication_settings(len(cluster.nodes)),
        **(cluster.security.broker_settings() if cluster.security else {}),
    }


def _detour(node: Node, cluster: Cluster, own: Mapping[str, str], between: Callable[[int], int]) -> dict[str, str]:
    """Sends the traffic between nodes to other ports. It gets its own listener, so that INTERNAL stays direct."""
    controller = f"{LOOPBACK}:{between(cluster.controller.controller_port)}"
    voters = {"controller.quorum.voters": f"{cluster.controller.id}@{controller}"}
    if node is cluster.controller:
        return {**voters, "advertised.listeners": f"CONTROLLER://{controller}"}
    return {
        **voters,
        "listeners": f"{own['listeners']},PEER://{LOOPBACK}:{node.peer_port}",
        "advertised.listeners": f"{own['advertised.listeners']},PEER://{LOOPBACK}:{between(node.peer_port)}",
        "listener.security.protocol.map": f"{own['listener.security.protocol.map']},PEER:PLAINTEXT",
        "inter.broker.listener.name": "PEER",
    }
