"""A version that an earlier release saved stays usable, even if today's rules would refuse it."""

from contextlib import closing

import pytest

from clusterbook.definition import draft
from clusterbook.store.database import Database
from clusterbook.store.migrate import migrate
from clusterbook.store.names import Key
from clusterbook.wire.limits import MAX_TASKS
from tests.pages.visitor import Visitor
from tests.support.cases import hosts, server_def
from tests.support.core import findings
from tests.support.history import save
from tests.support.servers import ADMIN_TOKEN, Server

REFUSED_TODAY = {
    "unused-ps": (server_def(ps=["p:2222"], worker=["a:2222"]), "multi_worker"),
    "many-replicas": (server_def(worker=[",".join(hosts(MAX_TASKS + 1))]), "server"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    (folder / "data").mkdir()
    with (
        closing(Database(folder / "data" / "clusterbook.db")) as database,
        pytest.MonkeyPatch.context() as patch,
    ):
        migrate(database)
        patch.setattr(draft.rules, "check", lambda *_: None)
        patch.setattr(draft, "check_task_count", lambda *_: None)
        for name, (value, strategy) in REFUSED_TODAY.items():
            save(database, Key("clusters", name), value, strategy=strategy)
    with Server(folder) as started:
        yield started


@pytest.mark.parametrize("name", REFUSED_TODAY)
def test_it_opens_rolls_back_and_boots(server, name):
    value, strategy = REFUSED_TODAY[name]
    assert findings(value, strategy=strategy)[0]["severity"] == "error"
    path = f"/clusters/{name}"
    with closing(Visitor(server, ADMIN_TOKEN)) as visitor:
        for page in ("", "/edit", "/history"):
            assert visitor.get(path + page).status_code == 200

    assert server.admin.put(path, json={"worker": ["b:2222"]}, headers={"If-Match": "*"}).status_code == 200
    assert server.admin.post(f"{path}/rollback", params={"ref": "1"}).status_code == 200
    booted = server.admin.get(f"{path}/tasks/worker/0", params={"as": "json"})
    assert booted.json()["cluster"] == value["cluster"]
