"""People, their groups and their tokens, through a provider that says what each test tells it to."""

import base64
import html
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey

from tests.support.providers import CLIENT_SECRET, ScriptedProvider, claims_of, signed_with, variables
from tests.support.servers import Server, Terminal, eventually

ONE = {"worker": ["a:1"]}


@pytest.fixture(scope="module")
def running_provider():
    with ScriptedProvider() as provider:
        yield provider


@pytest.fixture
def provider(running_provider):
    running_provider.userinfo, running_provider.sign, running_provider.is_down = None, None, False
    return running_provider


@pytest.fixture(scope="module")
def company(tmp_path_factory, postgres, running_provider):
    server = Server(tmp_path_factory.mktemp("company"), postgres.new_database())
    server.environment |= variables(running_provider.issuer, server.url)
    with server:
        yield server


@pytest.fixture
def sign_in(company, provider, visit):
    def sign_in(subject, *groups, status=200, **claims):
        provider.claims = claims_of(subject, *groups) | claims
        visitor = visit(None, company)
        visitor.landing = visitor.get("/login/oidc")
        assert visitor.landing.status_code == status, visitor.landing.text
        assert [cookie.name for cookie in visitor.cookies.jar] == ["clusterbook_session"] * (status == 200)
        return visitor

    return sign_in


def make_token(visitor, name="laptop", **fields):
    made = visitor.submit(visitor.get("/tokens"), name=name, **fields)
    assert made.status_code == 200, made.text
    return re.search(r"cbk_\w+", made.text)[0]


def is_signed_in(visitor):
    return visitor.get("/audit").url.path == "/audit"


def person(server, subject):
    people = server.admin.get("/people?limit=1000").json()["items"]
    return next((found for found in people if found["subject"] == subject), None)


@pytest.mark.parametrize(
    ("claim", "value"),
    [("nonce", "another"), ("nonce", None), ("aud", "another-client"), ("iss", "http://127.0.0.1:1"),
     ("exp", int(time.time()) - 1), ("exp", None), ("exp", "soon"), ("azp", "another-client"), ("sub", None)],
    ids=lambda value: "past" if isinstance(value, int) else None,
)  # fmt: skip
def test_an_id_token_with_a_wrong_claim_is_refused(company, sign_in, name, claim, value):
    refused = sign_in(name, "platform", status=401, **{claim: value})
    assert claim in re.search(r'role="alert">(.*)', refused.landing.text)[1]
    assert person(company, name) is None


def unsigned(claims):
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
    return ".".join(part.decode().rstrip("=") for part in parts) + "."


@pytest.mark.parametrize(
    "sign",
    [
        lambda claims: signed_with(RSAKey.generate_key(2048, {"kid": "first"}), claims),
        lambda claims: signed_with(RSAKey.generate_key(2048, {"kid": "unknown"}), claims),
        lambda claims: jwt.encode({"alg": "HS256"}, claims, OctKey.import_key(CLIENT_SECRET)),
        unsigned,
        lambda claims: "not a token",
        lambda claims: None,
    ],
    ids=["another key", "an unknown key", "the client's secret", "none", "garbage", "no token"],
)
def test_an_id_token_with_a_wrong_signature_is_refused(company, provider, sign_in, name, sign):
    provider.sign = sign
    sign_in(name, "platform", status=401)
    assert person(company, name) is None


def test_a_provider_may_change_its_key(provider, sign_in, name):
    sign_in(name, "editors")
    provider.key = RSAKey.generate_key(2048, {"kid": "first"})
    sign_in(name, "editors")


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(company, provider, visit, name):
    def answer_for(visitor):
        to_provider = visitor.get("/login/oidc", follow_redirects=False).headers["location"]
        return httpx.URL(httpx.get(to_provider).headers["location"])

    provider.claims = claims_of(name, "editors")
    asker, other = visit(None, company), visit(None, company)
    answer, others_answer = answer_for(asker), answer_for(other)
    wrong_state = answer.copy_set_param("state", "wrong")
    stolen_code = others_answer.copy_set_param("code", answer_for(asker).params["code"])
    for visitor, url in ((asker, wrong_state), (other, answer), (other, stolen_code)):
        assert visitor.get(url).status_code == 401
        assert not is_signed_in(visitor)

    kept = httpx.Cookies(asker.cookies)
    assert asker.get(answer).url.path == "/"
    asker.cookies = kept
    assert asker.get(answer).status_code == 401


@pytest.mark.parametrize(
    ("target", "landing"),
    [("/audit?actor=a%40b.c", "/audit?actor=a%40b.c"), ("//localhost", "/"), ("/?" + "&" * 3000, "/")],
    ids=["local", "another site", "too long"],
)
def test_a_sign_in_leads_only_to_local_pages(company, provider, visit, name, target, landing):
    provider.claims = claims_of(name, "editors")
    assert visit(None, company).get("/login/oidc", params={"next": target}).url == company.url + landing


@pytest.mark.parametrize("groups", [["strangers"], [], None, [{"name": "platform"}], "platform-not"])
def test_someone_in_no_known_group_is_refused(company, sign_in, name, groups):
    assert "none of the groups" in sign_in(name, status=403, groups=groups).landing.text
    assert person(company, name) is None


def test_groups_and_address_may_come_from_userinfo_of_the_same_subject(company, provider, sign_in, name):
    brief = {"groups": None, "email": None, "email_verified": None}
    provider.userinfo = claims_of("someone-else", "platform")
    sign_in(name, status=401, **brief)
    provider.userinfo = claims_of(name) | {"groups": "editors"}
    sign_in(name, **brief)
    assert (person(company, name)["name"], person(company, name)["role"]) == (
        f"{name}@corp.example",
        "editor",
    )


def test_tokens_still_sign_in_while_the_provider_is_down(company, provider, sign_in, visit, name):
    provider.is_down = True
    refused = sign_in(name, "editors", status=503)
    assert refused.submit(refused.landing, token=company.token("reader")).url.path == "/"
    assert CLIENT_SECRET not in company.log.read_text()


def test_nobody_can_pass_for_someone_else(company, sign_in, name):
    address = f"{name}@corp.example"
    sign_in(name, "editors", email=address.upper())
    pretenders = {
        "unverified": {"email": address, "email_verified": False},
        "unstated": {"email": address, "email_verified": None},
        "token": {"email": "admin"},
        "look-alike": {"email": address.replace("o", "\N{CYRILLIC SMALL LETTER O}")},
    }
    for kind, claims in pretenders.items():
        sign_in(name + kind, "editors", **claims)
        pretender = person(company, name + kind)
        assert pretender["name"] == f"person:{pretender['id']}"
    sign_in(f"{name}-namesake", "editors", email=address)
    namesake = person(company, f"{name}-namesake")
    assert (person(company, name)["name"], namesake["name"]) == (address, f"{address} ({namesake['id']})")
    for taken in (address, pretender["name"]):
        assert company.admin.post("/tokens", json={"name": taken, "role": "editor"}).status_code == 422


def test_a_sign_in_lasts_a_working_day(company, sign_in, name):
    visitor = sign_in(name, "editors")
    with psycopg.connect(company.database["CLUSTERBOOK_DATABASE_URL"], autocommit=True) as connection:
        own = [person(company, name)["id"]]
        query = "SELECT expires_at::timestamptz - now() FROM sign_ins WHERE person_id = %s"
        assert round(connection.execute(query, own).fetchone()[0].total_seconds() / 3600) == 10
        connection.execute("UPDATE sign_ins SET expires_at = '2020' WHERE person_id = %s", own)
    assert not is_signed_in(visitor)


def test_each_group_gives_its_role_in_its_own_scope_alone(company, sign_in, name):
    clusters = [f"{team}-{name}" for team in ("ledger", "other", "speech", "vision")]
    for cluster in clusters:
        company.admin.save(cluster, ONE)
    visitor = sign_in(name, "vision", "speech", "auditors", "strangers")
    editor = company.api(make_token(visitor))
    reader = company.api(make_token(visitor, "jobs", role="reader"))

    def allowed(api, method, route):
        answers = {
            each: api.request(method, f"/clusters/{each}{route}", json={"version": 1}) for each in clusters
        }
        return [cluster.partition("-")[0] for cluster, answer in answers.items() if answer.status_code != 403]

    assert allowed(editor, "PUT", "/labels/canary") == ["speech", "vision"]
    assert allowed(reader, "PUT", "/labels/canary") == []
    for api in (editor, reader):
        assert allowed(api, "GET", "/ranks/0") == ["ledger", "speech", "vision"]
        for listing in ("/clusters?limit=1000", "/audit?limit=1000"):
            assert [cluster in api.get(listing).text for cluster in clusters] == [True, False, True, True]
    sign_in(name, "vision", "everyone")
    assert allowed(editor, "PUT", "/labels/canary") == ["vision"]
    assert allowed(editor, "GET", "/ranks/0") == ["ledger", "other", "speech", "vision"]


def test_a_persons_token_acts_as_them_and_follows_their_groups(company, sign_in, name):
    first = sign_in(name, "platform")
    api, lesser = (company.api(make_token(first, role, role=role)) for role in ("admin", "editor"))
    assert api.save(name, ONE)["author"] == f"{name}@corp.example"
    assert lesser.get("/people").status_code == 403

    sign_in(name, "everyone", email=f"{name}.new@corp.example")
    assert api.get("/whoami").json() == {"name": f"{name}.new@corp.example", "role": "reader", "scope": None}
    assert first.get("/people").status_code == 403

    sign_in(name, "strangers", status=403)
    assert "no longer in a group" in api.get(f"/clusters/{name}/ranks/0").json()["detail"]
    assert not is_signed_in(first)


def test_a_person_makes_only_tokens_that_expire_and_do_not_outrank_them(company, sign_in, name):
    visitor = sign_in(name, "vision")
    for fields, status in (
        ({"role": "admin"}, 403),
        ({"acts_as": "itself"}, 403),
        ({"days": "91"}, 422),
        ({"scope": "*"}, 422),
    ):
        refused = visitor.submit(visitor.get("/tokens"), fields, name="kept")
        assert refused.status_code == status and 'value="kept"' in refused.text
    api = company.api(make_token(visitor, days=""))
    [token] = api.get("/tokens").json()["items"]
    assert token["expires_at"] and token["person"] == f"{name}@corp.example"

    colleague = company.api(make_token(sign_in(f"{name}-colleague", "editors")))
    assert colleague.delete(f"/tokens/{token['name']}").status_code == 403
    assert api.delete("/tokens/admin").status_code == 403
    assert api.delete(f"/tokens/{token['name']}").status_code == 204
    assert api.get("/whoami").status_code == 401


def test_a_persons_token_cannot_make_its_own_successor(company, sign_in, visit, name):
    token = make_token(sign_in(name, "platform"), role="admin")
    assert company.api(token).post("/tokens", json={"name": name, "role": "admin"}).status_code == 403
    for acts_as in ("me", "itself"):
        fields = {"name": name, "role": "admin", "acts_as": acts_as}
        assert visit(token, company).post("/tokens", data=fields).status_code == 403
    assert company.api(token).post("/tokens", json={"name": name, "role": "reader"}).status_code == 201


def ask(server, api, cluster):
    """Opens a request to set a protected label, and returns the address that approves it."""
    server.admin.save(cluster, ONE)
    server.admin.post("/protections", json={"label": "prod", "scope": cluster}).raise_for_status()
    asked = api.post(f"/clusters/{cluster}/requests", json={"label": "prod", "version": 1}).raise_for_status()
    return f"/clusters/{cluster}/requests/{asked.json()['id']}/approve"


def test_a_person_cannot_approve_their_own_request_through_any_token(company, sign_in, name):
    visitor = sign_in(name, "platform")
    own, second = (company.api(make_token(visitor, each)) for each in ("laptop", "desk"))
    plain = company.api(make_token(visitor, name, acts_as="itself", role="admin"))
    made = plain.post("/tokens", json={"name": f"{name}-second", "role": "editor"})
    apis = [own, second, plain, company.api(made.json()["token"])]
    approvals = [ask(company, api, f"{name}-{number}") for number, api in enumerate(apis)]
    sign_in(name, "platform", email=f"{name}.new@corp.example")
    assert {api.post(approval).status_code for api in apis for approval in approvals} == {403}
    pages = [approval.removesuffix("/approve") for approval in approvals]
    assert {visitor.post(page, data={"decision": "approve"}).status_code for page in pages} == {403}
    assert {company.admin.post(approval).status_code for approval in approvals} == {200}


def test_shutting_someone_out_ends_everything_of_theirs_at_once(company, sign_in, tmp_path, name):
    visitor, address = sign_in(name, "platform"), f"{name}@corp.example"
    own = company.api(make_token(visitor))
    back_door = company.api(make_token(visitor, f"{name}-admin", acts_as="itself", role="admin"))
    jobs = company.api(make_token(visitor, f"{name}-jobs", acts_as="itself", role="reader"))
    approval = ask(company, own, name)
    admin = Terminal(tmp_path, company)

    assert f"{name}-jobs" in admin.run("people", "shut-out", address.upper()).stderr
    admin.run("people", "shut-out", address)
    assert [api.get("/whoami").status_code for api in (own, back_door, jobs)] == [401, 401, 200]
    assert company.admin.post(approval).status_code == 409
    assert re.search(f"{address} .* shut out", admin.run("people", "list").stdout)
    assert "has shut" in html.unescape(sign_in(name, "platform", status=403).landing.text)

    admin.run("people", "let-in", person(company, name)["id"])
    assert not is_signed_in(visitor) and own.get("/whoami").status_code == 401
    sign_in(name, "platform")
    actions = [entry["action"] for entry in company.admin.get(f"/audit?record={address}").json()["items"]]
    assert actions == ["person_let_in", "person_shut_out", "person_update"]
    assert jobs.get(f"/audit?record={address}").json()["items"] == []


def test_losing_ones_groups_ends_a_fetch_that_is_waiting(company, sign_in, name):
    company.admin.save(name, ONE)
    api = company.api(make_token(sign_in(name, "editors")))
    path = f"/clusters/{name}/ranks/0"
    seen = {"If-None-Match": api.get(path).headers["etag"]}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.get, f"{path}?wait=50", headers=seen)
        eventually(lambda: "clusterbook_waiters 1" in company.admin.get(f"{company.url}/metrics").text)
        sign_in(name, status=403)
        assert waiting.result(30).status_code == 401


def test_people_come_back_from_an_export_and_are_verified(company, sign_in, postgres, tmp_path, name):
    token = make_token(sign_in(name, "vision", "auditors"))
    sign_in(f"{name}-gone", "editors")
    company.admin.post(f"/people/{name}-gone@corp.example/shut-out").raise_for_status()
    Terminal(tmp_path / "home", **company.database).run("export", "all.jsonl")
    copy = Server(tmp_path / "copy", postgres.new_database())
    operator = Terminal(tmp_path / "home", **copy.database)
    operator.run("import", "all.jsonl")
    with copy:
        assert copy.admin.get("/people?limit=1000").json() == company.admin.get("/people?limit=1000").json()
        assert copy.api(token).get("/whoami").json()["scope"] == "vision-*"
    with psycopg.connect(copy.database["CLUSTERBOOK_DATABASE_URL"], autocommit=True) as connection:
        connection.execute("UPDATE people SET shut_out = false WHERE subject = %s", [f"{name}-gone"])
    assert person(company, f"{name}-gone")["id"] in operator.run("audit", "verify", status=1).stderr
