import os
from importlib.util import find_spec

import pytest

from tests.boot.machines import Machines
from tests.boot.support import Processes, gateway
from tests.support.cases import server_def
from tests.support.servers import Server, Terminal, require


@pytest.fixture
def terminal(tmp_path, sqlite_server):
    return Terminal(tmp_path / "home", sqlite_server)


@pytest.fixture
def own_server(tmp_path):
    """One that the test may stop."""
    with Server(tmp_path / "server") as running:
        yield running


@pytest.fixture
def tasks(terminal):
    with Processes(terminal) as started:
        yield started


@pytest.fixture
def processes(tasks):
    """For a test that needs TensorFlow."""
    require("TENSORFLOW_PYTHON" in os.environ or find_spec("tensorflow"), "TensorFlow")
    return tasks


@pytest.fixture(scope="session")
def machines(tmp_path_factory, sqlite_server):
    with Machines(tmp_path_factory.mktemp("machines"), sqlite_server) as running:
        yield running


@pytest.fixture
def environment(terminal, monkeypatch):
    """Gives this process the terminal's environment, for calls to `clusterbook.fetch`."""
    variables = dict(terminal.environment)
    monkeypatch.setattr("os.environ", variables)
    return variables


@pytest.fixture
def cache(environment, tmp_path):
    environment["CLUSTERBOOK_CACHE_DIR"] = str(tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def front(sqlite_server, environment, cache, name):
    """The server, behind a gateway that fails on request."""
    options = {"default_session_config": {"rpc_options": {"num_channels_per_target": 2}}}
    sqlite_server.admin.save(name, server_def(options, chief=["c:1"], worker=["w0:1", "w1:1,w1b:2"]))
    with gateway(sqlite_server) as running:
        environment["CLUSTERBOOK_URL"] = running.url
        yield running
