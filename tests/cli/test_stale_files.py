"""What has been seen belongs to the file: nothing else that its user does makes it fresh."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import clusterbook
from clusterbook.cli import saving
from tests.support.servers import ADMIN_TOKEN, CLUSTERBOOK, Terminal

ONE, TWO = {"worker": ["a:1"]}, {"worker": ["a:1", "theirs:1"]}


@pytest.fixture
def user(tmp_path, sqlite_server, name):
    sqlite_server.admin.save(name, ONE)
    return Terminal(tmp_path, sqlite_server)


@pytest.fixture
def colleague(sqlite_server, name):
    return sqlite_server.api(sqlite_server.token("editor", f"ana-{name}"))


def change(file, old="a:1", new="mine:1"):
    file.write_text(file.read_text().replace(old, new))


def shell(user, line):
    command = ["sh", "-c", line.replace("clusterbook", " ".join(CLUSTERBOOK))]
    return subprocess.run(command, env=user.environment, cwd=user.home, capture_output=True, text=True)


def test_looking_at_or_saving_newer_versions_leaves_a_file_stale(user, colleague, name):
    user.run("get", name, "-o", "f.json")
    colleague.save(name, TWO)
    user.run("get", name)
    user.run("get", name, "-o", "other.json")
    user.run("edit", name, EDITOR="sed -i s/a:1/edited:1/")
    user.run("rollback", name, 2)
    change(user.home / "f.json")
    refusal = user.run("push", name, "f.json", status=1).stderr
    assert f"by ana-{name}, admin" in refusal
    assert "theirs:1" in refusal
    user.run("push", name, "-", stdin=(user.home / "f.json").read_text(), status=1)
    change(user.home / "other.json")
    user.run("push", name, "other.json", status=1)


def test_an_old_copy_put_over_a_newer_file_is_stale(user, colleague, name):
    file, untouched, edited = (user.home / each for each in ("f.json", "untouched.json", "edited.json"))
    user.run("get", name, "-o", file)
    shutil.copy(file, untouched)
    change(shutil.copy(file, edited))
    colleague.save(name, TWO)
    user.run("get", name, "-o", file)
    assert "--base 2" in user.run("push", name, edited, status=1).stderr
    edited.replace(file)
    user.run("push", name, file, status=1)
    shutil.copy(untouched, file)
    assert "theirs:1" in user.run("push", name, file, status=1).stderr


def test_a_checkout_of_what_the_file_once_held_is_stale(user, colleague, name):
    file = user.home / "f.json"
    user.run("get", name, "-o", file)
    as_got = file.read_text()
    change(file)
    as_pushed = file.read_text()
    user.run("push", name, file)
    colleague.save(name, TWO)
    user.run("get", name, "-o", file)
    for old_text in (as_got, as_pushed):
        file.write_text(old_text)
        assert "theirs:1" in user.run("push", name, file, status=1).stderr


def test_a_redirected_file_is_known_and_stays_fresh_through_its_own_pushes(user, colleague, name):
    shell(user, f"clusterbook get {name} > f.json")
    change(user.home / "f.json")
    assert "as version 2" in shell(user, f"clusterbook push {name} - < f.json").stdout
    change(user.home / "f.json", "mine:1", "a:1")
    assert user.json("push", name, "./f.json")["version"] == 3
    colleague.save(name, TWO)
    user.run("push", name, "f.json", status=1)


def test_a_file_does_not_undo_an_archiving_by_someone_else(user, colleague, name):
    user.run("get", name, "-o", "f.json")
    colleague.delete(f"/clusters/{name}")
    assert "archived" in user.run("push", name, "f.json", status=1).stderr
    user.run("push", name, "f.json", "--force")


def test_forced_pushes_of_a_new_name_at_once_all_land(user, name):
    def push(port):
        text = json.dumps({"worker": [f"a:{port}"]})
        return user.json("push", f"{name}-new", "-", "--force", stdin=text)["version"]

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(push, range(2000, 2004))) == [1, 2, 3, 4]


def test_a_forced_push_goes_on_when_the_name_is_created_between_its_requests(sqlite_server, colleague, name):
    with clusterbook.Client(sqlite_server.url, ADMIN_TOKEN) as client:

        def save(base):
            if base is None:
                colleague.save(name, TWO)
            return client.clusters.save(name, ONE, base=base)

        assert saving.save_over_any(save)["version"] == 2
