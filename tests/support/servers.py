"""Real servers for the tests: Clusterbook as its command starts it, and a throwaway PostgreSQL."""

import itertools
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psycopg
import pytest

from tests.support.processes import descendants, frozen, runs_a_loop

ADMIN_TOKEN = "an-admin-token-for-the-tests"
CLUSTERBOOK = [sys.executable, "-m", "clusterbook"]
_numbers = itertools.count(1)
_ports_given = set()


def unique(prefix="c"):
    return f"{prefix}{next(_numbers)}"


def free_port():
    """One that nothing else will take before it is bound.

    So it is below the ranges of `clusterbook run` and of outgoing connections, in this test process's share.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    while True:
        port = random.SystemRandom().randrange(10_000 + worker, 20_000, workers)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def require(found, what):
    """Skips for want of a system part, except in CI, which installs them all."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return result


def clean_environment(**variables):
    inherited = ("CLUSTERBOOK_", "SLURM_", "OMPI_", "PMIX_", "TF_CONFIG", "VISUAL")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    return kept | {name: str(value) for name, value in variables.items() if value is not None}


def certificate(folder, names="IP:127.0.0.1"):
    """A self-signed certificate, and its key."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName={names}"
    command = [require(shutil.which("openssl"), "OpenSSL"), *request.split(), "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key


class Api(httpx.Client):
    def save(self, name, value, kind="clusters", **params):
        """Saves over whatever is there, and returns the version."""
        path = f"/{kind}/{name}"
        content = value if isinstance(value, bytes | str) else json.dumps(value)
        response = self.put(path, content=content, params=params)
        if response.status_code == 428:
            response = self.put(path, content=content, params=params, headers={"If-Match": "*"})
        assert response.is_success, response.text
        return response.json()


class Server:
    def __init__(
        self, folder, database_url=None, arguments=(), command=CLUSTERBOOK, engine=None, **variables
    ):
        self.folder, self.port = Path(folder), free_port()
        self.folder.mkdir(exist_ok=True)
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = self.folder / f"server-{self.port}.log"
        self.database = {
            "CLUSTERBOOK_DATA_DIR": self.folder / "data",
            "CLUSTERBOOK_DATABASE_URL": database_url,
        }
        self.environment = clean_environment(
            **{"CLUSTERBOOK_ADMIN_TOKEN": ADMIN_TOKEN} | self.database | variables
        )
        self.command = [*command, "serve", "--port", str(self.port), *arguments]
        if engine:
            self.command += ["--engine", engine]
        self.engine = engine or "uvicorn"
        self._transports = []
        self.admin = self.api(ADMIN_TOKEN)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        for transport in self._transports:  # Not the clients themselves, which a restart uses again.
            transport.close()

    def spawn(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def start(self):
        self.spawn()
        try:
            eventually(self.is_listening, 90)
        except BaseException:
            self.__exit__()
            raise
        return self

    def is_listening(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            self.admin.get(f"{self.url}/healthz")
        except (httpx.ConnectError, httpx.TimeoutException):
            return False
        except httpx.TransportError:  # It speaks TLS.
            pass
        return True

    def kill(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        eventually(lambda: not self.holds_its_port())  # Workers may outlive their parent by a moment.

    def holds_its_port(self):
        try:
            socket.create_server(("127.0.0.1", self.port)).close()
        except OSError:
            return True
        return False

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def workers(self):
        """The processes that answer requests, on Linux."""
        return [pid for pid in [self.process.pid, *descendants(self.process.pid)] if runs_a_loop(pid)]

    def peak_memory(self):
        [worker] = self.workers()
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker}/status").read_text())[1]) * 1024

    def metric(self, start):
        lines = self.admin.get(f"{self.url}/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(start))

    def api(self, token):
        """A client, whose connections are closed when the server's block ends."""
        self._transports.append(transport := httpx.HTTPTransport(verify=False))
        return Api(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
            transport=transport,
        )

    def token(self, role, name=None, **more):
        response = self.admin.post("/tokens", json={"name": name or unique(role), "role": role, **more})
        assert response.status_code == 201, response.text
        return response.json()["token"]


class Postgres:
    def __init__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
        self.programs = Path(require(found[-1], "PostgreSQL")).parent
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="clusterbook-postgres-")), free_port()
        self.user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run(
            "initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync"
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -k {self.folder} -c listen_addresses=127.0.0.1"
        self._run("pg_ctl", "start", "--wait", "-l", self.folder / "log", "-o", options)

    def stop(self):
        """As in a crash: it recovers from its log at the next start."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    @contextmanager
    def frozen(self):
        """On Linux. Each of its processes leads a group of its own, so they are stopped one by one."""
        postmaster = int((self.folder / "data" / "postmaster.pid").read_text().split()[0])
        os.kill(postmaster, signal.SIGSTOP)
        with frozen(postmaster, *descendants(postmaster)):
            yield

    def new_database(self):
        name, url = unique("database"), f"postgresql://postgres@127.0.0.1:{self.port}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{url}/{name}"


class Terminal:
    """One user's shell, with a home of its own."""

    def __init__(self, home, server=None, token=ADMIN_TOKEN, **variables):
        self.home = Path(home)
        self.home.mkdir(exist_ok=True)
        folders = {f"XDG_{kind}_HOME": self.home / kind.lower() for kind in ("CONFIG", "CACHE", "DATA")}
        login = {"CLUSTERBOOK_URL": server.url, "CLUSTERBOOK_TOKEN": token} if server else {}
        self.environment = clean_environment(
            **{"HOME": self.home, "TMPDIR": self.home} | folders | login | variables
        )

    def write(self, name, value):
        (self.home / name).write_text(value if isinstance(value, str) else json.dumps(value))
        return name

    def run(self, *arguments, status=0, stdin="", text=True, **variables):
        result = subprocess.run(
            [*CLUSTERBOOK, *map(str, arguments)],
            env=self.environment
            | {name: str(value) for name, value in variables.items() if value is not None},
            cwd=self.home,
            input=stdin if text else stdin.encode(),
            capture_output=True,
            text=text,
        )
        assert result.returncode == status, (result.stdout, result.stderr)
        assert "Traceback" not in str(result.stderr), result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)
