"""TensorFlow processes, and stand-ins for what lies between a client and its server."""

import json
import os
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from tests.support.cases import ROOT
from tests.support.servers import CLUSTERBOOK, eventually, free_port

# Another interpreter, with Clusterbook installed in it, runs these tests on another TensorFlow.
PYTHON = os.environ.get("TENSORFLOW_PYTHON", sys.executable)
PROGRAMS, EXAMPLES = Path(__file__).with_name("programs"), ROOT / "examples"
PYTHONPATH = os.pathsep.join(map(str, (EXAMPLES, ROOT / "app")))
PATIENCE = 200
SHOW = [sys.executable, "-S", "-c", "import json, os; print(json.dumps(dict(os.environ)))"]


def loopback(count):
    return [f"127.0.0.1:{free_port()}" for _ in range(count)]


def board(server, name, launch="run-1"):
    return server.admin.get(f"/clusters/{name}/launches/{launch}").json()


def board_when(state, server, name, launch="run-1"):
    eventually(lambda: board(server, name, launch).get("state") == state, PATIENCE)
    return board(server, name, launch)


def port_of(address):
    return int(address.rpartition(":")[2])


class Process(subprocess.Popen):
    def __init__(self, command, stem, **options):
        self.out, self.err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self.out.open("w") as out, self.err.open("w") as err:
            super().__init__(command, stdin=subprocess.PIPE, stdout=out, stderr=err, bufsize=0, **options)

    def prints(self, text):
        def has_printed():
            has_ended = self.poll() is not None
            found = text in self.out.read_text()
            assert found or not has_ended, self.err.read_text()[-4000:]
            return found

        eventually(has_printed, PATIENCE)

    def output(self):
        self.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.wait(PATIENCE)
        assert self.returncode == 0, self.out.read_text()[-1000:] + self.err.read_text()[-4000:]
        return self.out.read_text()

    def says(self, text):
        """Waits for it on standard error."""
        eventually(lambda: self.poll() is not None or text in self.err.read_text(), PATIENCE)
        assert text in self.err.read_text()

    def json(self):
        return json.loads(self.output().splitlines()[-1])

    def refusal(self, status=1):
        """The last line of a `run` that started no program."""
        self.wait(PATIENCE)
        errors = self.err.read_text()
        assert (self.returncode, self.out.read_text()) == (status, ""), errors
        assert "Traceback" not in errors
        return errors.splitlines()[-1].removeprefix("error: ")

    def end(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
        self.stdin.close()


class Service(ExitStack):
    """Entering it calls `start`. What that has started is stopped even if it fails halfway."""

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self


class Processes(ExitStack):
    def __init__(self, terminal):
        super().__init__()
        self.terminal, self.count = terminal, 0

    def start(self, *arguments, **variables):
        """Python, with TensorFlow."""
        return self.spawn(PYTHON, *arguments, **{"PYTHONPATH": PYTHONPATH} | variables)

    def run(self, *arguments, program=SHOW, prefix=(), **variables):
        """`clusterbook run`, of a program that by default prints its environment."""
        return self.spawn(*prefix, *CLUSTERBOOK, "run", *arguments, "--", *program, **variables)

    def spawn(self, *command, **variables):
        self.count += 1
        environment = self.terminal.environment | {"PYTHONUNBUFFERED": 1} | variables
        process = Process(
            list(map(str, command)),
            self.terminal.home / f"process-{self.count}",
            env={name: str(value) for name, value in environment.items()},
            cwd=self.terminal.home,
            start_new_session=True,
        )
        self.callback(process.end)
        return process


@contextmanager
def _serving(server):
    server.daemon_threads = True
    thread = threading.Thread(target=server.serve_forever, args=(0.02,))
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


def forwarder(port, listener=None):
    """Relays TCP to a port, and counts the `connections` and the bytes `sent` towards it."""

    def relay(source, target, sizes):
        with suppress(OSError):
            while data := source.recv(65536):
                sizes.append(len(data))
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as target:
                server.connections.append(self.client_address)
                threading.Thread(target=relay, args=(target, self.request, []), daemon=True).start()
                relay(self.request, target, server.sent)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    if listener:
        server.socket.close()
        server.socket = listener
    server.connections, server.sent, server.address = [], [], f"127.0.0.1:{server.server_address[1]}"
    return _serving(server)


def gateway(upstream):
    """Passes requests on to a server. Each first takes one of `faults`, or else `lasting`.

    A request whose body holds `withheld` is passed on, but its 200 never comes back.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.times.append(time.monotonic())
            fault = server.faults.pop(0) if server.faults else server.lasting
            if fault == "silence":
                self.rfile.read()
            elif fault == "trickle":
                self.answer(200, {"content-length": "1000000"}, b"")
                with suppress(OSError):
                    while not threading.Event().wait(0.1):
                        self.wfile.write(b"x")
            elif isinstance(fault, int):
                self.answer(fault, server.fault_headers, b"")
            else:
                sent = {"Authorization": self.headers["Authorization"], "Accept-Encoding": "identity"}
                content = self.rfile.read(int(self.headers.get("content-length", 0)))
                sent["Content-Type"] = "application/json"
                url = upstream.url + self.path
                real = httpx.request(self.command, url, headers=sent, content=content, timeout=PATIENCE)
                if server.withheld and server.withheld in content and real.status_code == 200:
                    self.rfile.read()
                    return
                headers, body = dict(real.headers), real.content
                if fault == "no digest":
                    del headers["clusterbook-sha256"]
                self.answer(real.status_code, headers, body[::-1] if fault == "damage" else body)

        do_PUT = do_POST = do_GET

        def answer(self, status, headers, body):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.faults, server.lasting, server.url = [], None, f"http://127.0.0.1:{server.server_port}"
    server.fault_headers, server.times, server.withheld = {}, [], None
    return _serving(server)
