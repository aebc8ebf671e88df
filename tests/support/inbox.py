"""A server on loopback that takes notices."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from validator.settings.notify import NotifySettings


class Inbox(ThreadingHTTPServer):
    """Plays Slack and a webhook."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.status, self.posts = 200, []
        url = f"http://127.0.0.1:{self.server_port}"
        self.settings = NotifySettings({"slack_webhook": f"{url}/slack", "webhook_pager": f"{url}/pager"})

    def take(self, path="/pager"):
        posts, self.posts = self.posts, []
        return [body for to, body in posts if to == path]


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.posts.append((self.path, body))
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def running_inbox():
    with Inbox() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
