import html
import re

import pytest

from tests.pages.browsing import press_twice
from tests.support.servers import Terminal, eventually


def secret_in(page):
    return re.search(r"cbk_\w+", page.text)[0]


def test_a_token_is_shown_once_and_can_be_revoked(sqlite_server, admin, name):
    made = admin.submit(admin.get("/tokens"), name=name, role="editor", scope="vision-*", days="1.5")
    api = sqlite_server.api(secret_in(made))
    assert api.get("/whoami").json() == {"name": name, "role": "editor", "scope": "vision-*"}
    assert "cbk_" not in admin.get("/tokens").text
    admin.post("/tokens", data={"revoke": name})
    assert api.get("/whoami").status_code == 401


def test_a_double_click_shows_the_secret_of_the_one_token_that_it_made(site, browse, name):
    page = browse(site, "/tokens")
    page.get_by_label("Name").fill(name)
    press_twice(page, "Create token")
    assert site.api(page.locator(".copyable pre").inner_text()).get("/whoami").json()["name"] == name
    assert len(site.admin.get(f"/audit?record={name}&kind=tokens").json()["items"]) == 1


def test_a_form_shows_its_secret_to_nobody_else_and_never_brings_it_back(sqlite_server, visit, admin, name):
    form = admin.get("/tokens")
    first = secret_in(admin.submit(form, name=name))
    assert visit().submit(form, name=name).status_code == 409
    admin.post("/tokens", data={"revoke": name})
    again = admin.submit(form, name=name)
    assert again.status_code == 409
    assert secret_in(admin.submit(again)) != first
    assert sqlite_server.api(first).get("/whoami").status_code == 401


def test_an_old_page_does_not_revoke_a_newer_token_of_the_same_name(sqlite_server, admin, api, name):
    made = api.post("/tokens", json={"name": name, "role": "reader"}).json()
    seen = {"revoke": name, "created_at": made["created_at"]}
    assert [admin.post("/tokens", data=seen).status_code for _ in range(2)] == [200, 200]
    newer = sqlite_server.api(sqlite_server.token("reader", name))
    assert admin.post("/tokens", data=seen).status_code == 409
    assert newer.get("/whoami").is_success


def test_an_expired_token_looks_expired(sqlite_server, admin, tmp_path, name):
    expiring = sqlite_server.api(sqlite_server.token("reader", f"0{name}", expires_in=0.01))
    eventually(lambda: expiring.get("/whoami").status_code == 401)
    assert "Expired" in re.search(f">0{name}<.*?</tr>", admin.get("/tokens").text, re.DOTALL)[0]
    assert re.search(f"0{name} .* expired", Terminal(tmp_path, sqlite_server).run("token", "list").stdout)


@pytest.mark.parametrize("days", ["0", "-1", "99999", "nan", "inf", "a week"])
def test_a_bad_expiry_is_explained_in_days(admin, name, days):
    refused = admin.submit(admin.get("/tokens"), name=name, days=days)
    assert refused.status_code == 422 and f'value="{name}"' in refused.text
    alert = html.unescape(re.search(r'role="alert">(.*)', refused.text)[1])
    assert f'expire in "{days}" days' in alert and "second" not in alert


def test_the_command_explains_a_bad_expiry_in_its_own_unit(sqlite_server, tmp_path, name):
    refused = Terminal(tmp_path, sqlite_server).run(
        "token", "create", name, "--expires-in", "99999d", status=1
    )
    assert "99999d. Give from 1d to 36500d." in refused.stderr
