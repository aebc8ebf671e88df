"""A Schema Registry on loopback that follows the documented REST API, as far as serialisers and the gate use it."""

import json
import re
import threading
import uuid
from collections import namedtuple
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from tests.support.ports import LOOPBACK

Request = namedtuple("Request", "path authorization proxy_authorization")


def error(status, code):
    return status, {"error_code": code, "message": "as the registry words it"}


def frame(schema_id, body=b"", indexes=b""):
    return (
        (b"\1" + schema_id.bytes if isinstance(schema_id, uuid.UUID) else b"\0" + schema_id.to_bytes(4))
        + indexes
        + body
    )


class SchemaRegistryServer:
    """`interfere(path)` may return (status, body[, headers]) to answer in the registry's place."""

    def __init__(self, tls=None):
        self.entries, self.subjects, self.requests = [], {}, []
        self.interfere = lambda path: None
        self._tls, self._lock, self._port = tls, threading.Lock(), 0
        self.start()
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self._port}"

    def start(self):
        """Again after `stop`, at the same address."""
        self._server = ThreadingHTTPServer((LOOPBACK, self._port), _Handler)
        self._server.registry, self._port = self, self._server.server_port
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
        """Gives the id. `more` holds `references` or a `ruleSet`."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        return self._register(subject, {"schema": text, "schemaType": kind, **more})["id"]

    def guid(self, schema_id):
        return uuid.UUID(self.entries[schema_id - 1]["guid"])

    def answer(self, method, path, body):
        parts = [unquote(part) for part in urlsplit(path).path.split("/")[1:]]
        match method, parts:
            case "GET", ["schemas", "ids" | "guids" as key, wanted]:
                # An id that is no 32-bit integer does not match the route.
                if key == "ids" and not (re.fullmatch(r"-?\d+", wanted) and int(wanted) < 2**31):
                    return error(404, 404)
                found = [entry for entry in self.entries if str(entry[key[:-1]]) == wanted]
                return (200, found[0]) if found else error(404, 40403)
            case "POST", ["subjects", subject, "versions"]:
                return 200, self._register(subject, body)
            case _, ["subjects", subject, *_] if subject not in self.subjects:
                return error(404, 40401)
            case "POST", ["subjects", subject]:
                found = [entry for entry in self.subjects[subject] if entry["schema"] == body["schema"]]
                return (200, found[0]) if found else error(404, 40403)
            case "GET", ["subjects", subject, "versions", version]:
                found = self.subjects[subject][-1 if version == "latest" else int(version) - 1 :]
                return (200, found[0]) if found else error(404, 40402)
        return error(404, 404)

    def _register(self, subject, body):
        schema = {key: value for key, value in body.items() if value and (key, value) != ("schemaType", "AVRO")}
        with self._lock:
            entry = next((entry for entry in self.entries if entry.items() >= schema.items()), None)
            if entry is None:
                self.entries.append(entry := {**schema, "id": len(self.entries) + 1, "guid": str(uuid.uuid4())})
            versions = self.subjects.setdefault(subject, [])
            if not any(version["id"] == entry["id"] for version in versions):
                versions.append({**entry, "subject": subject, "version": len(versions) + 1})
            return next(version for version in versions if version["id"] == entry["id"])


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server.registry
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        registry.requests.append(Request(self.path, self.headers["Authorization"], self.headers["Proxy-Authorization"]))
        status, body, *headers = registry.interfere(self.path) or registry.answer(self.command, self.path, sent)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        usual = {"Content-Type": "application/vnd.schemaregistry.v1+json", "Content-Length": len(content)}
        # The client may have given up.
        with suppress(OSError):
            self.send_response(status)
            for name, value in (usual | dict(*headers)).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass
