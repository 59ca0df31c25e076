import os
from importlib.util import find_spec

import pytest

from tests.boot.support import Processes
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
def processes(terminal):
    require("TENSORFLOW_PYTHON" in os.environ or find_spec("tensorflow"), "TensorFlow")
    with Processes(terminal) as started:
        yield started


@pytest.fixture
def environment(terminal, monkeypatch):
    """Gives this process the terminal's environment, for calls to `clusterbook.fetch`."""
    variables = dict(terminal.environment)
    monkeypatch.setattr("os.environ", variables)
    return variables
