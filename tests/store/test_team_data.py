"""Protections, requests and webhooks are in the export, and `verify` replays them."""

from contextlib import closing

import pytest

from clusterbook.store import backup, webhooks
from clusterbook.store.audit_log.verify import Broken
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import labels, protections, reviews
from tests.support.history import ADMIN, RESNET, execute, populate

SECOND = Caller("second", "editor")


@pytest.fixture
def team(database):
    populate(database)
    for label in ("prod", "staging"):
        protections.protect(database, ADMIN, label)
    protections.unprotect(database, ADMIN, "staging")
    for label, version in (("prod", "2"), ("prod", "3"), ("canary", "1"), ("canary", "2"), ("canary", "3")):
        reviews.open_request(database, ADMIN, RESNET, label, version)
    reviews.decide(database, SECOND, RESNET, 1, "approve")
    reviews.decide(database, SECOND, RESNET, 3, "reject", "No")
    reviews.decide(database, ADMIN, RESNET, 4, "withdraw")
    labels.set_label(database, ADMIN, RESNET, "prod", "1", override="At night")
    made = [webhooks.create(database, ADMIN, f"http://127.0.0.1:9/{path}", None, None) for path in "ab"]
    webhooks.remove(database, ADMIN, made[0]["id"])
    return database


def test_it_all_comes_back_from_an_export(team, tmp_path):
    with closing(Database(tmp_path / "restored.db")) as restored:
        backup.restore(restored, backup.export(team))
        states = [request["state"] for request in reviews.listing(restored, ADMIN)["items"]]
        assert states == ["open", "withdrawn", "rejected", "outdated", "approved"]
        for subject in (reviews, protections, webhooks):
            assert subject.listing(restored, ADMIN) == subject.listing(team, ADMIN)
        assert reviews.decide(restored, SECOND, RESNET, 5, "approve")["state"] == "approved"


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("DELETE FROM protections", 'protection "prod"'),
        ("UPDATE requests SET version = 1 WHERE id = 5", 'request "5"'),
        ("UPDATE requests SET asker_hands = '[\"token:other\"]' WHERE id = 5", 'request "5"'),
        ("UPDATE requests SET state = 'open' WHERE id = 2", 'request "2"'),
        ("UPDATE requests SET closed_by = 'other' WHERE id = 1", 'request "1"'),
        ("UPDATE webhooks SET scope = 'other'", "webhook"),
    ],
)
def test_a_change_outside_the_log_is_named(team, statement, named):
    backup.verify_any_format(team, None)
    execute(team, statement)
    with pytest.raises(Broken, match=named):
        backup.verify_any_format(team, None)
