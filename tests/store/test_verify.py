import zlib
from contextlib import closing

import pytest

from clusterbook.errors import ClusterbookError
from clusterbook.store.audit_log import audit
from clusterbook.store.audit_log.verify import Broken, verify
from clusterbook.store.database import Database
from clusterbook.store.definitions import labels, records
from tests.support.history import ADMIN, RESNET, execute, populate


def verified(database, head=None):
    with database.read() as session:
        return verify(session, head)


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("UPDATE audit SET actor = 'other' WHERE sequence = 3", "entry 3 .* altered"),
        ("UPDATE audit SET detail = '{}' WHERE sequence = 4", "entry 4 .* altered"),
        ("DELETE FROM audit WHERE sequence = 5", "entry 5 was removed"),
        ("DELETE FROM audit WHERE sequence = 9", "entry 9 was removed"),
        ("UPDATE versions SET message = 'other' WHERE number = 2", 'Version 2 of cluster "resnet".* message'),
        ("UPDATE versions SET author = 'other' WHERE number = 2", "Version 2 .* author"),
        ("UPDATE contents SET body = :body WHERE number = 2", "Version 2 .* bytes"),
        ("DELETE FROM contents WHERE number = 3", "Version 3 .* bytes"),
        ("DELETE FROM versions WHERE number = 3", "Version 3 .* removed"),
        ("UPDATE labels SET version = 2", 'label "resnet/prod"'),
        ("UPDATE records SET newest = 2 WHERE name = 'resnet'", 'record "resnet"'),
        ("UPDATE tokens SET role = 'admin'", 'token "ci"'),
    ],
)
def test_the_first_thing_altered_is_named(database, statement, named):
    populate(database)
    assert (verified(database).entries, verified(database).versions) == (9, 5)
    execute(database, statement, body=zlib.compress(b"other"))
    with pytest.raises(Broken, match=named):
        verified(database)


def test_only_an_earlier_head_shows_a_log_that_was_shortened_with_care(database):
    populate(database)
    earlier = verified(database).head
    labels.set_label(database, ADMIN, RESNET, "canary", "2")
    later = verified(database, earlier).head
    execute(
        database,
        "DELETE FROM audit WHERE sequence = 10",
        "DELETE FROM labels WHERE label = 'canary'",
        "UPDATE head SET sequence = 9, hash = :earlier",
        earlier=earlier,
    )
    assert verified(database).head == earlier
    with pytest.raises(Broken, match="rewritten or shortened"):
        verified(database, later)


def test_damaged_bytes_are_never_served(database):
    populate(database)
    execute(database, "UPDATE contents SET body = :body", body=zlib.compress(b""))
    with pytest.raises(ClusterbookError, match="damaged"):
        records.open_version(database, ADMIN, RESNET)


def test_a_damaged_file_is_an_error_of_ours(tmp_path):
    (tmp_path / "damaged.db").write_bytes(b"not a database" * 100)
    with (
        pytest.raises(ClusterbookError, match="damaged"),
        closing(Database(tmp_path / "damaged.db")) as damaged,
    ):
        verified(damaged)


def test_a_change_fails_whole_if_its_audit_entry_does(database, monkeypatch):
    populate(database)
    monkeypatch.setattr(audit, "append", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        labels.set_label(database, ADMIN, RESNET, "prod", "2")
    assert records.open_version(database, ADMIN, RESNET).labels == {"prod": 1}
