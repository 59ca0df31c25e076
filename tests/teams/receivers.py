"""A webhook's receiver and a forward proxy, on loopback sockets."""

import json
import select
import socket
import ssl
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


class _Serving(ThreadingHTTPServer):
    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The tests kill its clients."""


class _Quiet(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass


class Receiver(_Serving):
    """Answers with `status`, once `answering` is set. With a certificate and its key, it speaks TLS."""

    def __init__(self, status=204, certificate=None):
        super().__init__(("127.0.0.1", 0), _Recording)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://localhost:{self.server_port}{SECRET_PATH}"
        self.status, self.posts, self.answering = status, [], threading.Event()
        self.announced_length = 0  # It never sends a body.
        self.answering.set()

    def __exit__(self, *_):
        self.answering.set()
        super().__exit__()

    def accepted(self):
        return [post.event for post in self.posts if post.status < 300]

    def versions(self):
        return [event["data"]["version"] for event in self.accepted()]

    def wait_for(self, count):
        eventually(lambda: len(self.accepted()) >= count, 60)
        return self.accepted()


class _Recording(_Quiet):
    def do_POST(self):
        length = int(self.headers["Content-Length"])
        post = Post(self.path, dict(self.headers), self.rfile.read(length), self.server.status)
        if len(post.body) == length:
            self.server.posts.append(post)
        self.server.answering.wait()
        self.send_response(post.status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(self.server.announced_length))
        self.end_headers()


class Tunnel(_Serving):
    """A proxy that notes where each CONNECT asks to go, and leads them all to one receiver."""

    def __init__(self, receiver):
        super().__init__(("127.0.0.1", 0), _Tunnelling)
        self.url, self.receiver, self.asked = f"http://127.0.0.1:{self.server_port}", receiver, []


class _Tunnelling(_Quiet):
    def do_CONNECT(self):
        self.server.asked.append(self.path)
        self.close_connection = True
        with socket.create_connection(self.server.receiver.server_address) as far:
            self.send_response(200)
            self.end_headers()
            other_end = {far: self.connection, self.connection: far}
            while True:
                ready = select.select(other_end, [], [])[0][0]
                if not (data := ready.recv(65536)):
                    return
                other_end[ready].sendall(data)
