import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import Postgres, Server, unique

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Under nohup or in the background, the programs that tests start would inherit ignored signals.
# They do not inherit a handler, even one that does nothing.
for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def sqlite_server(tmp_path_factory):
    """Shared between tests, each of which uses names of its own."""
    with Server(tmp_path_factory.mktemp("sqlite")) as running:
        yield running


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory, postgres):
    """On the other engine, so that two servers cover both databases and both engines."""
    with Server(tmp_path_factory.mktemp("postgres"), postgres.new_database(), engine="granian") as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def server(request):
    """A shared server on SQLite and uvicorn, then one on PostgreSQL and granian."""
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """An empty database of each kind in turn. None stands for SQLite."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


@pytest.fixture(params=["uvicorn", "granian"])
def engine(request):
    return request.param


@pytest.fixture
def name():
    return unique()
