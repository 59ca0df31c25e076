"""Release 0.1.0 itself, taken from the repository's history, beside this one."""

import json
import subprocess
import sys
from contextlib import closing

import pytest

from clusterbook.store.database import Database
from clusterbook.store.migrate import format_of
from tests.support.cases import ROOT
from tests.support.servers import Server, Terminal, eventually, free_port

RELEASE = "df5ca4c"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """What PYTHONPATH must be for `clusterbook` to be that release."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy of the source has no git history")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder / "app"


def what_users_see(api):
    """As release 0.1.0 shows it."""
    task = api.get("/clusters/resnet/tasks/worker/0?launch=run-1&ref=prod")
    board = api.get("/clusters/resnet/launches/run-1").json()
    return {
        "task": (task.content, task.headers["etag"], task.headers["clusterbook-sha256"]),
        "board": [board[key] for key in ("version", "created_at", "fetched", "missing")],
        "versions": [
            (item["sha256"], item["labels"]) for item in api.get("/clusters/resnet/versions").json()["items"]
        ],
        "blame": {item["path"]: item for item in api.get("/clusters/resnet/blame").json()["items"]},
        "audit": api.get("/audit").json()["items"],
    }


def test_an_installation_is_backed_up_untouched_and_then_opens_whole(released, tmp_path, database_url):
    with Server(tmp_path, database_url, PYTHONPATH=released) as old:
        for last in ("gpu2:2222", "GPU3:2222"):
            old.admin.save("resnet", {"master": ["head:2222"], "worker": ["gpu1:2222", last]})
        old.admin.put("/clusters/resnet/labels/prod", json={"version": 1})
        token = old.token("reader", scope="res*")
        reader = old.api(token)
        eventually(lambda: what_users_see(reader)["board"][2] == ["worker/0"])
        old.admin.put("/clusters/resnet/labels/prod", json={"version": 2})
        before = what_users_see(reader)

        operator = Terminal(tmp_path / "home", **old.database)
        head = operator.run("audit", "verify").stdout.split()[-1]
        operator.run("export", "before.jsonl")
        assert "earlier release" in operator.run("token", "recover", status=1).stderr
    with closing(Database(database_url or tmp_path / "data" / "clusterbook.db")) as database:
        assert format_of(database) == "0001"
    back = {"CLUSTERBOOK_DATA_DIR": tmp_path / "back", "CLUSTERBOOK_DATABASE_URL": ""}
    assert head in operator.run("import", "before.jsonl", PYTHONPATH=released, **back).stdout

    operator.run("import", "before.jsonl", **back | {"CLUSTERBOOK_DATA_DIR": tmp_path / "imported" / "data"})
    for upgraded in (Server(tmp_path, database_url), Server(tmp_path / "imported")):
        with upgraded:
            assert what_users_see(upgraded.api(token)) == before
            found = upgraded.api(token).get("/hosts/gpu3").json()["items"]
            assert [(item["cluster"], item["version"]) for item in found] == [("resnet", 2)]
        Terminal(tmp_path / "home", **upgraded.database).run("audit", "verify", "--head", head)


def test_the_released_client_pushes_fetches_and_runs(released, sqlite_server, name, tmp_path):
    user = Terminal(tmp_path, sqlite_server, PYTHONPATH=released)
    assert user.run("--version").stdout.split() == ["clusterbook", "0.1.0"]
    cluster = {"worker": [f"localhost:{free_port()}" for _ in range(2)]}
    user.run("push", name, user.write("cluster.json", cluster))
    user.run("label", name, "prod", "1")

    task = ["--ref", "prod", "--launch", "run-1", "--job", "worker", "--index"]
    assert json.loads(user.run("fetch", name, *task, 0, "--as", "tf_config").stdout)["cluster"] == cluster
    program = [sys.executable, "-c", "import os; print(os.environ['TF_CONFIG'])"]
    assert json.loads(user.run("run", name, *task, 1, "--", *program).stdout)["task"]["index"] == 1
    eventually(lambda: "2 of 2" in user.run("launches", name, "run-1").stdout)
