"""A real Kafka Connect worker on loopback, with Debezium's source and JDBC sink, and Apicurio's converters."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import urllib3

from tests.support.maven import INSTALL_JAVA, fetch_archive, fetch_jars
from tests.support.ports import LOOPBACK, free_port
from tests.support.servers import QUICK_JAVA, running_server
from tests.support.tools import need_program
from tests.support.waiting import wait_until

_PLUGINS = (
    "io.debezium:debezium-connector-postgres:3.7.1.Final:tar.gz:plugin",
    "io.debezium:debezium-connector-jdbc:3.6.0.Final:tar.gz:plugin",
)
AVRO_CONVERTER = "io.apicurio.registry.utils.converter.AvroConverter"
JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


class Connect:
    def __init__(self, url, log):
        self._url, self.log = url, log

    def add(self, name, config):
        self._call("PUT", f"/connectors/{name}/config", config)

    def remove(self, name):
        self._call("DELETE", f"/connectors/{name}")

    def wait_until(self, condition, what):
        """Like `waiting.wait_until`, but fails at once, with its trace, if a task fails."""

        def holds():
            for name, connector in self._call("GET", "/connectors?expand=status").items():
                for part in (connector["status"]["connector"], *connector["status"]["tasks"]):
                    assert part["state"] != "FAILED", f"{name} failed: {part['trace']}"
            return condition()

        return wait_until(holds, what, timeout=180, interval=0.25)

    def is_ready(self):
        return urllib3.request("GET", f"{self._url}/health", timeout=120).status == 200

    def _call(self, method, path, body=None):
        response = urllib3.request(method, self._url + path, json=body, timeout=120)
        assert response.status < 300, response.data
        return response.json() if response.data else None


@contextmanager
def local_connect(bootstrap_servers):
    """Gives a standalone worker that has no connectors yet."""
    jars, port = fetch_jars(Path(__file__).with_name("connect.pom.xml")), free_port()
    with tempfile.TemporaryDirectory(prefix="connect-") as name:
        folder = Path(name)
        settings = {
            "bootstrap.servers": bootstrap_servers,
            "listeners": f"http://{LOOPBACK}:{port}",
            "rest.advertised.host.name": LOOPBACK,
            "plugin.path": ",".join(str(fetch_archive(it)) for it in _PLUGINS),
            "plugin.discovery": "service_load",
            "key.converter": JSON_CONVERTER,
            "value.converter": JSON_CONVERTER,
            "offset.storage.file.filename": folder / "offsets",
            "offset.flush.interval.ms": 200,
        }
        (folder / "worker.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        # Apicurio's jar does not list its converters for `service_load`, and any other discovery is slow.
        (services := folder / "META-INF" / "services").mkdir(parents=True)
        (services / "org.apache.kafka.connect.storage.Converter").write_text(AVRO_CONVERTER)
        java = [need_program("java", INSTALL_JAVA), *QUICK_JAVA, "-Dlog4j2.level=WARN", "-cp", f"{jars}/*:{folder}"]
        command = [*java, "org.apache.kafka.connect.cli.ConnectStandalone", folder / "worker.properties"]
        with running_server(command, port) as log:
            connect = Connect(f"http://{LOOPBACK}:{port}", log)
            wait_until(connect.is_ready, "Connect to start", timeout=180, interval=0.2)
            yield connect
