import pytest

from clusterbook.errors import Invalid
from clusterbook.store.audit_log import audit
from clusterbook.store.audit_log.audit_search import Filter, entries
from clusterbook.store.callers.access import Caller
from tests.support.history import ADMIN

TIMES = ("2027-01-30T23:59:59.999999Z", "2027-01-31T00:00:00.000000Z", "2027-01-31T23:59:59.500000Z",
         "2027-02-01T00:00:00.000000Z")  # fmt: skip


@pytest.fixture
def found(database, monkeypatch):
    """Over four entries on one name: a cluster's, a profile's, a token's, and one of a later release."""
    subjects = (
        ("archive", "clusters"),
        ("archive", "profiles"),
        ("token_revoke", "tokens"),
        ("new", "clusters"),
    )
    for time, (action, kind) in zip(TIMES, subjects, strict=True):
        monkeypatch.setattr(audit, "now", lambda time=time: time)
        with database.write() as session:
            audit.append(session, ADMIN, action, kind, "same")
    return lambda caller=ADMIN, **wanted: [
        item["sequence"] for item in entries(database, caller, Filter(**wanted))["items"]
    ]


def test_a_date_stands_for_its_whole_day(found):
    assert found(since="2027-01-31", until="2027-01-31") == [3, 2]
    assert found(until="2027-01-31T01:00:00 01:00") == [2, 1]
    assert found(until="2020-01-01") == found(since="2030-01-01") == []


def test_a_kind_tells_records_of_one_name_apart(found):
    assert found(record="same", kind="profiles") == [2]


def test_only_admins_see_an_action_that_is_not_listed_for_readers(found):
    assert (found(), found(Caller("reader", "reader"))) == ([4, 3, 2, 1], [2, 1])


def test_a_filter_that_can_match_nothing_is_explained(found):
    for wanted, reason in (
        ({"kind": "cluster"}, "one of: clusters"),
        ({"until": "31/01/2027"}, "not a time"),
        ({"since": "2027-02-01", "until": "2027-01-01"}, "before it begins"),
    ):
        with pytest.raises(Invalid, match=reason):
            found(**wanted)
