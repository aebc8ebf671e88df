"""Prometheus, Alertmanager and their tools, on loopback."""

import json
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from ruamel.yaml import YAML

from tests.support.paths import ROOT
from tests.support.ports import LOOPBACK, free_port
from tests.support.tools import Missing, need_program, run_tool
from tests.support.waiting import wait_until

ORDERS = Path(__file__).with_name("orders.yaml")
DEFAULT_RULES = ROOT / "deploy/prometheus/alerts.yaml"
ROUTING = ROOT / "deploy/prometheus/alertmanager.yaml"
GRAFANA = ROOT / "deploy/grafana"

_PROMETHEUS, _ALERTMANAGER = "install Prometheus", "install Alertmanager"


def read_yaml(source):
    return YAML(typ="safe").load(source)


def write_yaml(path, document):
    path.write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8")
    return path


def promtool(*arguments):
    return run_tool(need_program("promtool", _PROMETHEUS), *arguments)


def amtool(*arguments):
    return run_tool(need_program("amtool", _ALERTMANAGER), *arguments)


class Server:
    def __init__(self):
        self.address = f"{LOOPBACK}:{free_port()}"

    def get(self, path, **parameters):
        with build_opener(ProxyHandler({})).open(
            f"http://{self.address}{path}?{urlencode(parameters)}", timeout=30
        ) as answer:
            return answer.read()

    def data(self, path, **parameters):
        return json.loads(self.get(f"/api/v1/{path}", **parameters))["data"]

    def query(self, query):
        """Each series as its labels and its value."""
        return [(series["metric"], float(series["value"][1])) for series in self.data("query", query=query)["result"]]

    def is_ready(self):
        with suppress(OSError):
            return bool(self.get("/-/ready"))
        return False


@contextmanager
def _serving(folder, program, config, *flags):
    folder.mkdir()
    server, file = Server(), write_yaml(folder / "config.yaml", config)
    command = [program, f"--config.file={file}", f"--web.listen-address={server.address}", *flags]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        wait_until(lambda: server.is_ready() or process.poll() is not None, f"{program} to start")
        assert process.poll() is None, (folder / "log").read_text()
        yield server
    finally:
        process.kill()
        process.wait()


def prometheus(folder, config):
    return _serving(folder, need_program("prometheus", _PROMETHEUS), config, "--storage.tsdb.path=data")


def alertmanager(folder, config):
    try:
        program = need_program("prometheus-alertmanager", _ALERTMANAGER)  # Debian's name for it
    except Missing:
        program = need_program("alertmanager", _ALERTMANAGER)
    return _serving(folder, program, config, "--storage.path=data", "--cluster.listen-address=")


@contextmanager
def webhook():
    """Gives its URL, and a list that gains each alert sent to it, with the `receiver` that sent it."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.extend({**alert, "receiver": message["receiver"]} for alert in message["alerts"])
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}", received
        finally:
            server.shutdown()
