"""A small installation with something in every table."""

from sqlalchemy import text

from clusterbook.definition import importers
from clusterbook.store.callers import admin_token, tokens
from clusterbook.store.callers.access import Caller
from clusterbook.store.definitions import archive, labels, saves
from clusterbook.store.launching import fetches, launches
from clusterbook.store.names import Key
from tests.support.core import as_bytes

ADMIN = Caller("admin", "admin", address="192.0.2.1")
RESNET = Key("clusters", "resnet")


def save(database, key, value, **options):
    imported = importers.read(importers.MESSAGE_OF[key.kind], as_bytes(value), "json")
    return saves.save(database, ADMIN, key, imported, **options)


def populate(database):
    admin_token.set_secret(database, "the-token-of-a-stored-fixture")
    save(database, Key("profiles", "wan"), {"compression_algorithm": "gzip"})
    save(
        database,
        RESNET,
        {"worker": ["a:1", "b:1"]},
        message="First \u2713",
        profile="wan",
        strategy="multi_worker",
    )
    save(database, RESNET, {"worker": ["a:1", "localhost:1"]}, message="Second", seen_stamps="*")
    labels.set_label(database, ADMIN, RESNET, "prod", "1")
    saves.rollback(database, ADMIN, RESNET, "prod")
    save(database, Key("clusters", "old"), {"ps": {"7": "c:1"}})
    archive.set_archived(database, ADMIN, Key("clusters", "old"), True)
    tokens.create(database, ADMIN, "ci", "reader", "res*", 3600)
    pin = launches.pin(database, ADMIN, RESNET, "2", "run-1", 2, 2).pin
    fetches.record(database, {pin: {(1, 0): (1_800_000_000_000, "192.0.2.2")}})


def execute(database, *statements, **values):
    with database.write() as session:
        for statement in statements:
            session.connection().execute(text(statement), values)
