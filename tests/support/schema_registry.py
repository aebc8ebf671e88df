"""A proxy in front of a real Schema Registry, through which a test records requests and injects failures."""

import json
import threading
import uuid
from collections import namedtuple
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import urllib3

from tests.support.ports import LOOPBACK
from validator.registry.schema_registry.client import SchemaRegistry
from validator.registry.schema_registry.lookups import RegistrySchemas
from validator.settings.model import SchemaRegistrySettings

Request = namedtuple("Request", "method path headers body")
_CONTENT_TYPE = "application/vnd.schemaregistry.v1+json"


def error(status, code):
    return status, {"error_code": code, "message": "as the registry words it"}


def frame(schema_id, body=b"", indexes=b""):
    return (
        (b"\1" + schema_id.bytes if isinstance(schema_id, uuid.UUID) else b"\0" + schema_id.to_bytes(4))
        + indexes
        + body
    )


def client(url, *, sleeps=True, clock=None, **settings):
    """The product's client. `settings` are named without their prefix, and `clock` has `now` and `sleep`."""
    named = {f"schema_registry_{key}": str(value) for key, value in settings.items()}
    timing = {"clock": clock.now, "sleep": clock.sleep} if clock else {}
    return RegistrySchemas(
        SchemaRegistry(SchemaRegistrySettings(schema_registry=url, **named)), sleeps=sleeps, **timing
    )


class SleepingClock:
    """Moves on when it is slept on, and a little whenever it is read."""

    seconds = 0.0

    def now(self):
        self.seconds += 1e-6
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds


def protobuf_client(url, text):
    """A client for confluent-kafka's Protobuf serialiser that registers `text`.

    The serialiser sends a descriptor, which Confluent's registry turns into text and AxonOps refuses.
    """
    from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

    client = SchemaRegistryClient({"url": url})
    register = client.register_schema_full_response
    client.register_schema_full_response = lambda subject, _, **more: register(
        subject, Schema(text, "PROTOBUF"), **more
    )
    return client


class RegistryProxy:
    """Passes requests on to the registry at `upstream`. With none, it answers that it has no such schema.

    `interfere(path)` may return (status, body[, headers]) to answer in the registry's place. Only Confluent's own
    registry has GUIDs, and tests cannot start that one, so the proxy adds a GUID for each id.
    """

    def __init__(self, upstream=None, tls=None):
        self.upstream, self.requests = upstream, []
        self.interfere = lambda path: None
        self._tls, self._port = tls, 0
        self.start()
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self._port}"

    def start(self):
        """Again after `stop`, at the same address."""
        self._server = ThreadingHTTPServer((LOOPBACK, self._port), _Handler)
        self._server.proxy, self._port = self, self._server.server_port
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def add(self, schema, kind="AVRO", subject="events-value", **more):
        """Registers a schema and gives its id. `more` holds `references`, a `ruleSet` or `metadata`."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        body = {"schema": text, "schemaType": kind, **more}
        return self.call("POST", f"/subjects/{quote(subject, safe=':')}/versions", body)["id"]

    def ids(self, subject):
        """The ids of a subject's versions, oldest first."""
        status, versions = self._send("GET", path := f"/subjects/{subject}/versions")
        return [] if status == 404 else [self.call("GET", f"{path}/{version}")["id"] for version in versions]

    def call(self, method, path, body=None):
        """Sends a request that must succeed straight to the registry, and gives its JSON."""
        status, answer = self._send(method, path, body)
        assert status == 200, answer
        return answer

    def guid(self, schema_id):
        return uuid.UUID(int=schema_id)

    def answer(self, method, path, body):
        if self.upstream is None:
            return error(404, 40403)
        if path.startswith("/schemas/guids/"):
            guid, rest = path[15:51], path[51:]
            path = f"/schemas/ids/{min(uuid.UUID(guid).int, 2**31 - 1)}{rest}"
        status, answer = self._send(method, path, json.loads(body or "null"))
        if isinstance(answer, dict) and "id" in answer:
            answer["guid"] = str(self.guid(answer["id"]))
        return status, answer

    def _send(self, method, path, body=None):
        with urllib3.PoolManager(headers={"Content-Type": _CONTENT_TYPE}, timeout=60, retries=False) as pool:
            response = pool.request(method, self.upstream + path, body=None if body is None else json.dumps(body))
        try:
            return response.status, response.json()
        except ValueError:
            return response.status, response.data


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        proxy = self.server.proxy
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.requests.append(Request(self.command, self.path, self.headers, sent))
        status, body, *headers = proxy.interfere(self.path) or proxy.answer(self.command, self.path, sent)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        usual = {"Content-Type": _CONTENT_TYPE, "Content-Length": len(content)}
        # The client may have given up.
        with suppress(OSError):
            self.send_response(status)
            for name, value in (usual | dict(*headers)).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_PUT = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *_):
        pass
