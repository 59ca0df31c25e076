"""No wait for the database lasts. The deadlines are shortened here, and not in the robustness test."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from filelock import FileLock
from sqlalchemy import text

from clusterbook.errors import Unavailable
from clusterbook.store import database as database_module
from clusterbook.store.backends import postgres as postgres_backend
from clusterbook.store.backends import sqlite as sqlite_backend
from clusterbook.store.database import Database
from tests.support.processes import on_linux
from tests.support.servers import Postgres

pytestmark = pytest.mark.timeout(90)


@pytest.fixture(autouse=True)
def short_deadlines(monkeypatch):
    for module in (database_module, sqlite_backend):
        monkeypatch.setattr(module, "DEADLINE", 3)
    monkeypatch.setattr(postgres_backend, "_WRITER_MAY_STALL", 1)


@pytest.fixture
def url(postgres):
    return postgres.new_database()


def write(database, statement="SELECT 1", **options):
    with database.write(**options) as session:
        session.exec(text(statement))


def test_a_stalled_writer_loses_the_lock_and_its_work(url):
    with closing(Database(url)) as stalled, closing(Database(url)) as other:
        with pytest.raises(Unavailable), stalled.write() as session:
            session.exec(text("CREATE TABLE t (by_the_stalled int)"))
            write(other, "CREATE TABLE t (by_the_other int)")
        write(stalled, "SELECT by_the_other FROM t")


def test_a_stalled_writer_loses_its_rows_too(url):
    with closing(Database(url)) as database:
        write(database, "CREATE TABLE t AS SELECT 1 AS n")
        with pytest.raises(Unavailable), database.write(exclusive=False) as session:
            session.exec(text("UPDATE t SET n = 2"))
            write(database, "UPDATE t SET n = 3", exclusive=False)


@pytest.mark.parametrize("exclusive", [True, False])
@pytest.mark.parametrize("where", ["halfway through a result", "after a batch"])
def test_a_writer_that_postgres_does_not_time_out_is_ended_by_the_next(url, where, exclusive):
    change = "UPDATE t SET n = n + 1"
    with closing(Database(url)) as stalled, closing(Database(url)) as other:
        write(other, "CREATE TABLE t AS SELECT 0 AS n")
        with pytest.raises(Unavailable), stalled.write(exclusive) as session:
            session.connection().execute(text("UPDATE t SET n = :n"), [{"n": 10}, {"n": 20}])
            if where == "halfway through a result":
                driver = session.connection().connection.driver_connection
                driver.pgconn.send_query(b"SELECT repeat('x', 1000000) FROM generate_series(1, 100)")
            with pytest.raises(Unavailable):
                write(other, change, exclusive=exclusive)
            write(other, change, exclusive=exclusive)
        with other.read() as session:
            assert session.exec(text("SELECT n FROM t")).all() == [(1,)]


def test_long_work_keeps_the_lock(url):
    with closing(Database(url)) as importing, closing(Database(url)) as other:
        with importing.write(long=True), pytest.raises(Unavailable):
            write(other)
        write(other)


def test_a_read_of_a_locked_table_is_given_up(url):
    with closing(Database(url)) as database, psycopg.connect(url) as holder:
        write(database, "CREATE TABLE t (n int)")
        holder.execute("LOCK TABLE t")
        with pytest.raises(Unavailable), database.read() as session:
            session.exec(text("SELECT * FROM t"))


@on_linux
def test_a_query_to_a_frozen_database_is_given_up():
    with Postgres() as postgres, closing(Database(postgres.new_database())) as database:
        with database.read() as session, postgres.frozen(), pytest.raises(Exception, match="timeout"):
            session.exec(text("SELECT 1"))
        write(database)


def test_a_queue_of_writers_behind_a_stuck_lock_does_not_take_a_deadline_each(tmp_path):
    with closing(Database(tmp_path / "db")) as database, ThreadPoolExecutor(60) as pool:
        with FileLock(tmp_path / "db.lock"):
            writes = [pool.submit(write, database) for _ in range(60)]
            assert {type(each.exception()) for each in writes} == {Unavailable}
        write(database)


def test_a_write_gives_up_on_another_program_that_holds_sqlites_lock(tmp_path):
    with closing(Database(tmp_path / "db")) as database, closing(sqlite3.connect(tmp_path / "db")) as shell:
        write(database)
        shell.execute("BEGIN IMMEDIATE")
        with pytest.raises(Unavailable):
            write(database)
