"""The ways in which people reach PostgreSQL."""

import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import quote

import pytest
from sqlalchemy import text

from clusterbook.store.database import Database
from tests.support.servers import Postgres, Server, eventually, free_port, require

POOLER = """
[databases]
* = host=127.0.0.1 port={database_port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
"""


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def pgbouncer(postgres):
    program = require(shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer"), "PgBouncer")
    port, settings = free_port(), postgres.folder / "pgbouncer.ini"
    settings.write_text(POOLER.format(database_port=postgres.port, port=port))
    with subprocess.Popen([program, "--quiet", settings], user=postgres.user) as process:
        try:
            eventually(lambda: accepts(port))
            yield port
        finally:
            process.kill()


def ask(url, query):
    with closing(Database(url)) as database, database.read() as session:
        return session.exec(text(query)).scalar_one()


def test_behind_pgbouncer_in_transaction_mode(tmp_path, postgres):
    with pgbouncer(postgres) as port:
        url = postgres.new_database().replace(f":{postgres.port}/", f":{port}/")
        with Server(tmp_path, url) as server, ThreadPoolExecutor(6) as pool:

            def save_and_boot(number):
                server.admin.save(f"c{number}", {"worker": [f"host{number}:1"]})
                booted = server.admin.get(f"/clusters/c{number}/ranks/0?launch=run")
                assert f"host{number}:1".encode() in booted.content

            list(pool.map(save_and_boot, range(60)))
            assert "The database failed" not in server.log.read_text()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://postgres@127.0.0.1:{unused},127.0.0.1:{port}/postgres",
        "postgresql://postgres@/postgres?host=127.0.0.1,127.0.0.1&port={unused},{port}",
        "postgresql://postgres@{quoted_folder}:{port}/postgres",
        "postgresql:///postgres?host={folder}&port={port}&user=postgres",
        "postgres://postgres:a/b%zz+c=@127.0.0.1:{port}/postgres",
        "postgresql+psycopg://postgres@127.0.0.1:{port}/postgres?sslmode=disable\n",
    ],
)
def test_urls_that_libpq_or_sqlalchemy_take(postgres, url):
    folder = str(postgres.folder)
    url = url.format(
        port=postgres.port, unused=free_port(), folder=folder, quoted_folder=quote(folder, safe="")
    )
    assert ask(url, "SHOW application_name") == "clusterbook"


def test_of_several_hosts_the_primary_is_chosen(tmp_path, postgres):
    with Postgres() as standby:
        standby.stop()
        (standby.folder / "data" / "standby.signal").touch()
        standby.start()
        url = postgres.new_database().replace("@", f"@127.0.0.1:{standby.port},")
        with Server(tmp_path, url) as server:
            server.admin.save("c", {"worker": ["a:1"]})
            assert server.admin.get("/clusters/c/ranks/0").is_success


def test_pgappname_names_the_connections(postgres, monkeypatch):
    monkeypatch.setenv("PGAPPNAME", "replica-a")
    assert ask(postgres.new_database(), "SHOW application_name") == "replica-a"
