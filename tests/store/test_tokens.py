import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from clusterbook.errors import Conflict, Unauthorized
from clusterbook.store import backup
from clusterbook.store.audit_log import audit
from clusterbook.store.audit_log.verify import Broken, verify
from clusterbook.store.callers import admin_token, credentials, tokens
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.migrate import migrate
from tests.support.history import execute

FIRST, SECOND = "the-token-of-a-stored-fixture", "a-second-value-of-the-variable"


def caller(database, secret):
    return credentials.by_hash(database, credentials.digest(secret.encode())).caller


def made_by(database, maker, name, role="admin"):
    return caller(database, tokens.create(database, maker, name, role)["token"])


@pytest.fixture
def admin(database):
    assert admin_token.set_secret(database, FIRST) == "created"
    return caller(database, FIRST)


def test_a_revoked_value_stays_revoked_through_an_export_and_a_new_one_works(database, admin, tmp_path):
    tokens.revoke(database, made_by(database, admin, "second"), "admin")
    with closing(Database(tmp_path / "copy.db")) as copy:
        backup.restore(copy, backup.export(database))
        for each in (database, copy):
            assert admin_token.set_secret(each, FIRST) == "revoked"
            assert admin_token.set_secret(each, SECOND) == "created"
            assert admin_token.set_secret(each, FIRST) == "revoked"
            assert caller(each, SECOND).role == "admin"
            with pytest.raises(Unauthorized):
                caller(each, FIRST)


def revoke_as_release_0_1_0_did(path, name):
    with closing(sqlite3.connect(path)) as connection, connection:
        [(sequence, previous)] = connection.execute("SELECT sequence, hash FROM head")
        entry = {"sequence": sequence + 1, "time": now(), "actor": "second", "address": "local"}
        entry |= {"action": "token_revoke", "kind": "tokens", "record": name, "version": None}
        entry |= {"detail": {}, "previous_hash": previous}
        row = entry | {"detail": "{}", "hash": audit.entry_hash(entry)}
        connection.execute(f"INSERT INTO audit ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
        connection.execute("UPDATE head SET sequence = :sequence, hash = :hash, time = :time", row)
        connection.execute("DELETE FROM tokens WHERE name = ?", [name])


@pytest.mark.parametrize(
    ("revoked", "outcomes"),
    [
        ("admin", {FIRST: "perhaps revoked", SECOND: "perhaps revoked"}),
        ("another", {FIRST: "unchanged", "cbk_" + "0" * 48: "perhaps revoked", SECOND: "replaced"}),
    ],
)
def test_what_an_earlier_release_revoked_stays_revoked(database, tmp_path, revoked, outcomes):
    path = Path(
        shutil.copy(Path(__file__).with_name("fixtures") / "0.1.0" / "clusterbook.db", tmp_path / "old.db")
    )
    revoke_as_release_0_1_0_did(path, revoked)
    with closing(Database(path)) as upgraded:
        backup.restore(database, backup.export(upgraded))
        migrate(upgraded)
        for each in (upgraded, database):
            assert {secret: admin_token.set_secret(each, secret) for secret in outcomes} == outcomes
            with each.read() as session:
                verify(session)


def test_the_variable_takes_over_no_other_token(database, admin):
    with pytest.raises(Conflict, match='"jobs"'):
        admin_token.set_secret(database, tokens.create(database, admin, "jobs", "reader")["token"])
    second = made_by(database, admin, "second")
    tokens.revoke(database, second, "admin")
    made_by(database, second, "admin", "reader")
    with pytest.raises(Conflict, match="second has made another"):
        admin_token.set_secret(database, SECOND)


@pytest.mark.parametrize(
    "change",
    ["DELETE FROM revoked_secrets", "UPDATE tokens SET makers = '{}'", "UPDATE tokens SET created_by = 'x'"],
)
def test_verify_notices_a_change_outside_the_log(database, admin, change):
    made_by(database, admin, "second")
    admin_token.set_secret(database, SECOND)
    execute(database, change)
    with database.read() as session, pytest.raises(Broken, match="outside the log"):
        verify(session)


def test_plain_tokens_are_different_hands_unless_the_asker_made_one_afterwards(database, admin):
    alice, bob = made_by(database, admin, "alice"), made_by(database, admin, "bob")
    asked_at = now()
    fresh = made_by(database, alice, "fresh")
    fresher, bobs = made_by(database, fresh, "fresher"), made_by(database, bob, "bobs")
    tokens.revoke(database, admin, "alice")
    alice_again = made_by(database, admin, "alice")

    def same_as(asker):
        approvers = (admin, alice_again, bob, bobs, fresh, fresher)
        return [each.name for each in approvers if each.may_be(asker.identities, asked_at)]

    assert same_as(alice) == ["alice", "fresh", "fresher"]
    assert same_as(admin) == ["admin", "alice"]
