import re

import pytest

from clusterbook.errors import ClusterbookError
from clusterbook.server.oidc.settings import oidc_settings
from tests.support.providers import CLIENT_SECRET, variables
from tests.support.servers import Server, Terminal, free_port

GOOD = variables("https://id.corp.example", "https://clusterbook.example")


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        *((variable, "", "also needs") for variable in GOOD),
        ("CLUSTERBOOK_OIDC_CLIENT_SECRET", " \n", "also needs"),
        ("CLUSTERBOOK_OIDC_ISSUER", "id.corp.example", "such as"),
        ("CLUSTERBOOK_OIDC_ISSUER", "https://id.corp.example/.well-known/openid-configuration", "such as"),
        ("CLUSTERBOOK_OIDC_ISSUER", "http://id.corp.example", "https://"),
        ("CLUSTERBOOK_OIDC_ROLES", "{platform: admin}", "not JSON"),
        ("CLUSTERBOOK_OIDC_ROLES", "{}", "at least one group"),
        ("CLUSTERBOOK_OIDC_ROLES", '["admin"]', "at least one group"),
        ("CLUSTERBOOK_OIDC_ROLES", '{"a": "reader", "a": "admin"}', "twice"),
        ("CLUSTERBOOK_OIDC_ROLES", '{"a": "owner"}', '"owner"'),
        ("CLUSTERBOOK_OIDC_ROLES", '{"a": "admin:vision-*"}', '"admin:vision-*"'),
        ("CLUSTERBOOK_OIDC_ROLES", '{"a": "editor:"}', '"editor:"'),
        ("CLUSTERBOOK_OIDC_ROLES", '{"a": ["editor"]}', "a list"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, variable, value, words):
    for name, given in (GOOD | {variable: value}).items():
        monkeypatch.setenv(name, given)
    oidc_settings.cache_clear()
    with pytest.raises(ClusterbookError) as refused:
        oidc_settings()
    assert variable in str(refused.value) and words in str(refused.value)


def test_a_bad_setting_stops_the_server_before_it_makes_anything(tmp_path):
    operator = Terminal(tmp_path, CLUSTERBOOK_DATA_DIR=tmp_path / "new", **GOOD)
    refused = operator.run("serve", "--port", free_port(), status=1, CLUSTERBOOK_OIDC_ROLES="admin")
    assert "CLUSTERBOOK_OIDC_ROLES" in refused.stderr and CLIENT_SECRET not in refused.stderr
    assert not (tmp_path / "new").exists()


def test_a_server_without_company_sign_in_or_webhooks_loads_none_of_their_libraries(tmp_path):
    with Server(tmp_path, PYTHONPROFILEIMPORTTIME=1) as server:
        server.admin.save("resnet", {"worker": ["a:1"]})
        for path in ("/login", "/login/oidc", "/webhooks"):
            server.admin.get(server.url + path)
    imported = set(re.findall(r"^import time:.*\| +(\w+)", server.log.read_text(), re.MULTILINE))
    assert imported & {"fastapi", "authlib", "joserfc", "httpx", "httpx2"} == {"fastapi"}
