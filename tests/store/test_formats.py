"""Stored data opens, whole, in every later release. Each release adds to fixtures/, and changes none."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from clusterbook.errors import ClusterbookError
from clusterbook.store import backup
from clusterbook.store.audit_log.verify import verify
from clusterbook.store.callers import credentials
from clusterbook.store.database import Database
from clusterbook.store.definitions import history, records
from clusterbook.store.launching import boards, fetches
from clusterbook.store.migrate import migrate
from clusterbook.store.tables import metadata
from clusterbook.wire.json_writer import to_json
from tests.support.cases import server_def
from tests.support.history import ADMIN, RESNET, execute, populate, save

each_release = pytest.mark.parametrize(
    "release", sorted(Path(__file__).with_name("fixtures").iterdir()), ids=lambda p: p.name
)


def assert_whole(database, release):
    def rows(lines):
        return [item for item in map(json.loads, lines) if "row" in item]

    written = rows((release / "export.jsonl").read_bytes().splitlines())
    exported = rows(backup.export(database))
    for table in {item["table"] for item in written}:
        before, after = (
            [item["row"] for item in items if item["table"] == table] for items in (written, exported)
        )
        for then, now in zip(before, after, strict=True):
            assert then.items() <= now.items()
    [head] = (item["row"]["hash"] for item in written if item["table"] == "head")
    with database.read() as session:
        assert verify(session).head == head

    options = {
        "protocol": "grpc",
        "default_session_config": {"rpc_options": {"compression_algorithm": "gzip"}},
    }
    assert to_json(records.open_version(database, ADMIN, RESNET, "prod").message) == server_def(
        options, worker=["a:1", "b:1"]
    )
    assert [item["version"] for item in history.blame(database, ADMIN, RESNET)["items"][:2]] == [1, 3]
    assert boards.board(database, ADMIN, RESNET, "run-1")["fetched"] == ["worker/1"]
    assert (
        credentials.by_hash(database, credentials.digest(b"the-token-of-a-stored-fixture")).caller.role
        == "admin"
    )
    assert save(database, RESNET, {"worker": ["z:1"]}, seen_stamps="*").version.number == 4


@each_release
def test_a_released_database_opens(release, tmp_path):
    with closing(Database(Path(shutil.copy(release / "clusterbook.db", tmp_path)))) as database:
        migrate(database)
        assert_whole(database, release)


@each_release
def test_a_released_export_imports(release, database):
    backup.restore(database, (release / "export.jsonl").read_bytes().splitlines())
    assert_whole(database, release)


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    with database.read() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), metadata()) == []


def test_a_database_from_a_newer_release_is_refused(database):
    execute(database, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ClusterbookError, match="newer release"):
        migrate(database)


def test_pruning_drops_an_idle_board_and_keeps_its_pin(database):
    populate(database)
    fetches.prune(database)
    assert boards.board(database, ADMIN, RESNET, "run-1")["fetched"] == ["worker/1"]
    execute(database, "UPDATE launches SET last_fetch_at = '2020-01-01T00:00:00.000000Z'")
    fetches.prune(database)
    board = boards.board(database, ADMIN, RESNET, "run-1")
    assert (board["version"], board["pruned"], board["fetched"], board["missing"]) == (2, True, [], [])
