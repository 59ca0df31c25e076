import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

import clusterbook
from clusterbook.cli import output
from tests.support.servers import ADMIN_TOKEN, CLUSTERBOOK, Terminal, free_port

ONE, TWO = {"worker": ["a:1"]}, {"worker": ["a:1", "b:1"]}


@pytest.fixture
def user(tmp_path, sqlite_server):
    return Terminal(tmp_path, sqlite_server)


def test_check_gives_findings_and_an_exit_status(tmp_path):
    offline = Terminal(tmp_path)
    assert "OK: 2 tasks" in offline.run("check", offline.write("good.json", TWO)).stdout
    refused = offline.json("check", offline.write("bad.txt", "a:70000"), status=1)
    assert (refused["ok"], refused["findings"][0]["code"]) == (False, "address_port")
    assert "loopback_mixed" in offline.run("check", "-", stdin="localhost\nremote").stdout
    offline.run("check", "-", "--strict", stdin="localhost\nremote", status=1)
    offline.run("check", "good.json", "--strategy", "parameter_server", status=1)


def test_convert_needs_no_server(tmp_path):
    offline = Terminal(tmp_path)
    offline.run("convert", "RPCOptions", "-", "-o", "options.pb", stdin="compression_level: 3")
    assert (tmp_path / "options.pb").read_bytes() == b"\x18\x03"
    assert json.loads(offline.run("convert", "RPCOptions", "options.pb", "--as", "json").stdout) == {
        "compression_level": 3
    }


def test_push_does_not_overwrite_a_version_that_its_user_never_got(user, sqlite_server, name):
    sqlite_server.admin.save(name, ONE)
    file = user.write("two.json", TWO)
    assert "+ worker/1: b:1" in user.run("push", name, file, "--dry-run").stdout
    assert "--base 1" in user.run("push", name, file, status=1).stderr
    assert "--base 1" in user.run("push", name, "-", stdin="a b", status=1).stderr
    assert user.json("push", name, file, "--base", 1)["version"] == 2
    sqlite_server.admin.save(name, ONE)
    user.run("push", name, file, "--base", 2, status=1)
    assert user.json("push", name, file, "--force")["version"] == 4
    assert user.json("push", f"{name}-new", file, "--force")["version"] == 1


def on_a_terminal(user, answer, *arguments):
    """Runs the command with the answer typed in, and returns what the terminal shows."""
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "r+b", buffering=0) as screen, os.fdopen(theirs, "r+b", buffering=0) as terminal:
        screen.write(f"{answer}\n".encode())
        subprocess.run(
            [*CLUSTERBOOK, *arguments],
            env=user.environment | {"NO_COLOR": ""},
            cwd=user.home,
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
        )
        return screen.read(10_000)


@pytest.mark.parametrize(("answer", "version"), [("y", 2), ("n", 1)])
def test_on_a_terminal_push_asks_and_uses_colour(user, sqlite_server, name, answer, version):
    sqlite_server.admin.save(name, ONE)
    assert b"\x1b[32m+ worker/1" in on_a_terminal(user, answer, "push", name, user.write("two.json", TWO))
    assert sqlite_server.admin.get(f"/clusters/{name}").json()["version"] == version


def test_push_says_when_it_restores_an_archived_cluster(user, name):
    user.run("push", name, user.write("one.json", ONE))
    user.run("label", name, "prod", 1)
    user.run("get", name, "-o", "one.pb")
    user.run("delete", name)
    result = user.run("push", name, "one.pb")
    assert "as version 2" in result.stdout
    assert "labels_dropped" in result.stderr


def test_proxy_variables_are_honoured_without_breaking_a_direct_connection(user, sqlite_server):
    user.run("list", no_proxy="[::1],fd00::/8", all_proxy="socks5://127.0.0.1:1")
    # The server plays the proxy too, since it answers a request for any host.
    user.run("list", CLUSTERBOOK_URL="http://book.invalid", http_proxy=sqlite_server.url, no_proxy="[::1]")


def editor(user, *replacements):
    """An editor that makes the first replacement whose old text it finds."""
    script = f"""
import pathlib, sys
file = pathlib.Path(sys.argv[1])
text = file.read_text()
file.write_text(next((text.replace(old, new) for old, new in {replacements!r} if old in text), text))
"""
    return f"{sys.executable} {user.write('editor.py', script)}"


def test_edit_reopens_the_same_text_until_it_is_right(user, sqlite_server, name):
    sqlite_server.admin.save(name, ONE)
    result = user.run("edit", name, EDITOR=editor(user, ("a:1", "typed"), ("typed", "typed:2")))
    assert "address_port" in result.stderr
    assert "worker/0: a:1 -> typed:2" in user.run("log", name).stdout


def test_edit_keeps_the_text_when_it_gives_up(user, sqlite_server, name):
    sqlite_server.admin.save(name, ONE)
    result = user.run("edit", name, EDITOR=editor(user, ("a:1", "typed")), status=1)
    [kept] = [line.split()[-1] for line in result.stderr.splitlines() if "kept in" in line]
    assert "typed" in Path(kept).read_text()


def test_profiles_have_the_same_commands(user, name):
    user.run("profile", "push", name, user.write("wan.json", {"compression_algorithm": "gzip"}))
    user.run("push", name, user.write("one.json", ONE), "--profile", name)
    user.run("profile", "push", name, user.write("wan.json", {}))
    assert "behind" in user.run("profile", "clusters", name).stdout
    user.run("profile", "delete", name)
    assert name in user.run("profile", "list", "--archived").stdout
    user.run("profile", "restore", name)


def test_stored_text_cannot_drive_the_terminal(user, sqlite_server, name):
    escape = "\x1b]0;title\x07\x9b2J\r"
    config = {"gpu_options": {"allocator_type": escape}, "device_count": {escape: 1}}
    cluster = {"job": [{"name": "worker", "tasks": {"0": "a:1"}}]}
    sqlite_server.admin.save(name, {"cluster": cluster, "default_session_config": config}, message=escape)
    for command in (["log"], ["blame"], ["diff"], ["get"], ["get", "--as", "text"], ["audit", "--record"]):
        printed = user.run(*command, name, text=False).stdout.decode()
        assert "title" in printed
        assert printed.replace("\n", "").isprintable(), command


@pytest.mark.parametrize(
    ("arguments", "variables", "mentions"),
    [
        (["get", "absent"], {}, "no cluster"),
        (["get", ".."], {}, "cannot name"),
        (["check", "absent.json"], {}, "No such file"),
        (["list"], {"CLUSTERBOOK_TOKEN": "wrong"}, "not known"),
        (["list"], {"CLUSTERBOOK_TOKEN": ""}, "login"),
        (["list"], {"CLUSTERBOOK_URL": f"http://127.0.0.1:{free_port()}"}, "Cannot reach"),
        (["list"], {"CLUSTERBOOK_URL": "127.0.0.1"}, "not a server's address"),
        (["audit", "verify"], {}, "no database"),
        (["serve"], {"CLUSTERBOOK_ADMIN_TOKEN": "short"}, "20 or more"),
        (["export", "x"], {"CLUSTERBOOK_DATABASE_URL": "mysql://127.0.0.1/x"}, "postgresql://"),
        (
            ["export", "x"],
            {"CLUSTERBOOK_DATABASE_URL": f"postgresql://u:secret@127.0.0.1:{free_port()}/x"},
            "Cannot open",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_is_a_line_or_two(user, arguments, variables, mentions):
    stderr = user.run(*arguments, status=1, **variables).stderr
    assert mentions in stderr
    assert len(stderr.splitlines()) <= 2
    assert "secret" not in stderr


def test_a_saved_token_is_not_sent_to_another_server(tmp_path, sqlite_server):
    user = Terminal(tmp_path)
    user.run("login", sqlite_server.url, stdin=ADMIN_TOKEN)
    assert "no token" in user.run("list", CLUSTERBOOK_URL=f"http://127.0.0.1:{free_port()}", status=1).stderr


def test_watch_prints_each_new_version(user, sqlite_server, name):
    sqlite_server.admin.save(name, ONE)
    with subprocess.Popen(
        [*CLUSTERBOOK, "watch", name, "--json"], env=user.environment, stdout=subprocess.PIPE
    ) as watch:
        try:
            assert json.loads(watch.stdout.readline())["version"] == 1
            sqlite_server.admin.save(name, TWO)
            assert json.loads(watch.stdout.readline())["version"] == 2
        finally:
            watch.kill()


def test_launches_shows_a_board_and_deletes_a_pin(user, sqlite_server, name):
    sqlite_server.admin.save(name, TWO)
    sqlite_server.admin.get(f"/clusters/{name}?launch=run-1")
    assert "0 of 2" in user.run("launches", name).stdout
    assert "Missing: worker/0, worker/1" in user.run("launches", name, "run-1").stdout
    user.run("launches", name, "run-1", "--delete")
    assert user.json("launches", name) == []


def test_help_and_completion_import_nothing_heavy(user):
    imported = user.run("--help", PYTHONPROFILEIMPORTTIME=1).stderr
    assert not any(
        f" {module}\n" in imported for module in ("httpx", "fastapi", "sqlalchemy", "google.protobuf")
    )
    completing = {"_CLUSTERBOOK_COMPLETE": "complete_bash", "COMP_WORDS": "clusterbook rol", "COMP_CWORD": 1}
    assert user.run(**completing).stdout.split() == ["rollback"]


def test_the_python_client_moves_on_to_a_replica_that_answers(sqlite_server, name):
    with clusterbook.Client(f"http://127.0.0.1:{free_port()},{sqlite_server.url}", ADMIN_TOKEN) as client:
        first = client.clusters.save(name, ONE)
        client.clusters.save(name, TWO, base=first)
        with pytest.raises(clusterbook.Stale):
            client.clusters.save(name, {"ps": ["a:1"]}, base=first)
        with pytest.raises(clusterbook.Invalid) as refused:
            client.clusters.save(name, {"worker": ["a"]}, base="*")
        assert refused.value.findings[0]["code"] == "address_port"
        assert [version["version"] for version in client.clusters.versions(name)] == [2, 1]


def test_a_rollback_names_the_labels_on_the_bad_version_and_can_move_them(user, sqlite_server, name):
    api = sqlite_server.admin
    api.save(name, ONE)
    api.save(name, TWO)
    api.post("/protections", json={"label": "prod", "scope": name})
    for label in ("canary", "prod"):
        api.put(f"/clusters/{name}/labels/{label}", json={"version": 2, "override": "To begin with"})
    printed = user.run("rollback", name, "v1", "-m", "Bad host").stdout
    assert "Rolled back to version 1" in printed
    assert f"clusterbook label {name} prod 3" in printed
    user.run("rollback", name, "1", "--move-labels")
    assert [item["labels"] for item in user.json("log", name)] == [["canary"], ["prod"], []]
    assert api.get(f"/clusters/{name}/requests").json()["items"][0]["version"] == 3


@pytest.mark.parametrize(("answer", "version"), [("y", 3), ("n", 2)])
def test_on_a_terminal_a_rollback_offers_to_move_a_label(user, sqlite_server, name, answer, version):
    for value in (ONE, TWO):
        sqlite_server.admin.save(name, value)
    sqlite_server.admin.put(f"/clusters/{name}/labels/prod", json={"version": 2})
    assert b"Move it to version 3?" in on_a_terminal(user, answer, "rollback", name, "1")
    assert sqlite_server.admin.get(f"/clusters/{name}?ref=prod").json()["version"] == version


def test_a_table_keeps_each_row_on_one_line_and_its_text_as_it_is(capsys):
    output.table(("name", "note"), [("007", "[bold]a\nb"), ("1e3", "x" * 300), ("long name", None)])
    assert capsys.readouterr().out.splitlines() == [
        "NAME       NOTE",
        "007        [bold]a\\nb",
        "1e3        " + "x" * 300,
        "long name  -",
    ]
