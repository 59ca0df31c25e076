"""The token named "admin": the one that `serve` makes, and the one that CLUSTERBOOK_ADMIN_TOKEN sets."""

import os
import pty
import re
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.support.servers import ADMIN_TOKEN, Server, Terminal

NEW_TOKEN = "a-new-admin-token-for-the-tests"


def test_a_changed_variable_replaces_the_old_value_for_good(tmp_path, database_url):
    with Server(tmp_path, database_url) as old:
        cookies = httpx.post(f"{old.url}/login", data={"token": ADMIN_TOKEN}).cookies
        assert old.admin.get("/whoami").is_success
        with Server(tmp_path, database_url, CLUSTERBOOK_ADMIN_TOKEN=NEW_TOKEN):
            assert old.admin.get("/whoami").status_code == 401
            assert httpx.get(f"{old.url}/audit", cookies=cookies).headers["location"].startswith("/login")
    with old:  # As a replica that is restarted with the old value.
        assert old.admin.get("/whoami").status_code == 401
        entries = old.api(NEW_TOKEN).get("/audit").json()["items"]
    assert [entry["action"] for entry in entries] == ["token_replace", "token_create"]
    assert "CLUSTERBOOK_ADMIN_TOKEN is ignored" in old.log.read_text()


def test_the_first_token_stays_out_of_the_log_and_can_be_recovered(tmp_path):
    with Server(tmp_path / "a folder's name", CLUSTERBOOK_ADMIN_TOKEN=None) as server:
        line = re.search("export CLUSTERBOOK_TOKEN=.*", server.log.read_text())[0]
        token = subprocess.check_output(["sh", "-c", f'{line}; printf %s "$CLUSTERBOOK_TOKEN"'], text=True)
        assert server.api(token).get("/whoami").json()["role"] == "admin"
        recovered = Terminal(tmp_path / "home", **server.database).run("token", "recover").stdout.strip()
        assert server.api(recovered).get("/whoami").json()["role"] == "admin"
    data = server.folder / "data"
    files = [file for file in server.folder.rglob("*") if file.is_file()]
    assert [file.name for file in files if b"cbk_" in file.read_bytes()] == ["admin-token"]
    assert {(data / name).stat().st_mode & 0o777 for name in ("admin-token", "clusterbook.db")} == {0o600}
    with closing(sqlite3.connect(data / "clusterbook.db")) as connection:
        [(link_ends,)] = connection.execute("SELECT expires_at FROM sign_ins")
    assert datetime.fromisoformat(link_ends) < datetime.now(UTC) + timedelta(minutes=10)


def test_a_terminal_is_shown_the_first_token(tmp_path):
    server = Server(tmp_path, CLUSTERBOOK_ADMIN_TOKEN=None)
    reading, writing = pty.openpty()
    with (
        os.fdopen(reading) as screen,
        subprocess.Popen(server.command, env=server.environment, stdout=writing) as process,
    ):
        os.close(writing)
        try:
            line = next(line for line in screen if "export" in line)
        finally:
            process.kill()
    assert re.fullmatch(r"export CLUSTERBOOK_TOKEN=cbk_\w+", line.strip())
    assert not (tmp_path / "data" / "admin-token").exists()


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_no_token_is_made_if_its_file_cannot_be_written(tmp_path, database_url):
    server = Server(tmp_path, database_url, CLUSTERBOOK_ADMIN_TOKEN=None)
    (tmp_path / "data").touch()
    operator = Terminal(tmp_path / "home", **server.database)
    assert "CLUSTERBOOK_DATA_DIR" in operator.run("serve", "--port", server.port, status=1).stderr
    (tmp_path / "data").unlink()
    with server:
        assert server.api((tmp_path / "data" / "admin-token").read_text().strip()).get("/whoami").is_success
