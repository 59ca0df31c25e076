from contextlib import closing

import pytest

from clusterbook.errors import ClusterbookError, Conflict
from clusterbook.store import backup
from clusterbook.store.database import Database
from clusterbook.store.definitions import labels, records
from clusterbook.store.migrate import migrate
from tests.support.history import ADMIN, RESNET, execute, populate
from tests.support.servers import Terminal


@pytest.fixture
def other(tmp_path):
    opened = Database(tmp_path / "other.db")
    migrate(opened)
    yield opened
    opened.close()


def test_an_installation_moves_from_sqlite_to_either_database_and_is_the_same(database, other):
    populate(other)
    lines = list(backup.export(other))
    assert backup.restore(database, lines).entries == 9
    assert list(backup.export(database)) == lines
    with pytest.raises(Conflict, match="not empty"):
        backup.restore(database, lines)


def test_an_export_is_of_one_moment_while_saves_go_on(database, other):
    populate(database)
    lines = backup.export(database)
    begun = [next(lines), next(lines)]
    labels.set_label(database, ADMIN, RESNET, "prod", "3")
    backup.restore(other, [*begun, *lines])
    assert records.open_version(other, ADMIN, RESNET).labels == {"prod": 1}


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: [*lines[:-3], lines[-3][:40]], "damaged"),
        (lambda lines: [line.replace(b"run-1", b"run-2") for line in lines], "checksum"),
        (lambda lines: [lines[0].replace(b'"version":2', b'"version":3'), *lines[1:]], "newer release"),
        (lambda lines: [lines[0].replace(b'"database":"0', b'"database":"9'), *lines[1:]], "newer release"),
        (lambda lines: [b"\x89PNG"], "not a Clusterbook export"),
    ],
)
def test_a_damaged_export_restores_nothing(database, other, damage, reason):
    populate(other)
    lines, empty = list(backup.export(other)), list(backup.export(database))
    with pytest.raises(ClusterbookError, match=reason):
        backup.restore(database, damage(lines))
    assert list(backup.export(database)) == empty


def test_an_export_of_an_altered_history_is_refused(database, other):
    populate(other)
    execute(other, "UPDATE versions SET author = 'other'")
    with pytest.raises(ClusterbookError, match="altered"):
        backup.restore(database, backup.export(other))


def test_another_programs_table_is_neither_exported_nor_dropped(database, other):
    populate(other)
    execute(database, "CREATE TABLE guest (secret TEXT)", "INSERT INTO guest VALUES ('kept')")
    backup.restore(database, backup.export(other))
    assert b"guest" not in b"".join(backup.export(database))
    with database.read() as session:
        assert session.connection().exec_driver_sql("SELECT secret FROM guest").all() == [("kept",)]


def test_an_export_does_not_replace_the_database_itself(tmp_path):
    with closing(Database(tmp_path / "clusterbook.db")) as database:
        migrate(database)
    operator = Terminal(tmp_path, CLUSTERBOOK_DATA_DIR=tmp_path)
    assert "database itself" in operator.run("export", "clusterbook.db", status=1).stderr
    operator.run("audit", "verify")
