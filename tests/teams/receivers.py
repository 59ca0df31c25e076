"""A webhook's receiver, on a loopback socket."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.servers import eventually

SECRET_PATH = "/services/a-secret-path"


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes
    status: int

    @property
    def event(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Answers with `status`, once `answering` is set."""

    def __init__(self, status=204):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://localhost:{self.server_port}{SECRET_PATH}"
        self.status, self.posts, self.answering = status, [], threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The tests kill its clients."""

    def accepted(self):
        return [post.event for post in self.posts if post.status < 300]

    def wait_for(self, count):
        eventually(lambda: len(self.accepted()) >= count, 60)
        return self.accepted()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        post = Post(self.path, dict(self.headers), self.rfile.read(length), self.server.status)
        if len(post.body) == length:
            self.server.posts.append(post)
        self.server.answering.wait()
        self.send_response(post.status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
