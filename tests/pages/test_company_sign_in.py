"""Chromium signs in through a real provider, behind nginx under a prefix."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.pages.browsing import PHONE, out_of_view, press, press_twice, sign_in
from tests.support.providers import RealProvider, variables
from tests.support.proxy import PREFIX, Proxy
from tests.support.servers import Server

COMPANY_ACCOUNT = "Sign in with your company account"


@pytest.fixture(scope="module")
def provider():
    with RealProvider() as running:
        yield running


@pytest.fixture(scope="module")
def company(tmp_path_factory, provider):
    server = Server(tmp_path_factory.mktemp("company"), arguments=["--root-path", PREFIX])
    proxy = Proxy(server)
    server.environment |= variables(provider.issuer, proxy.url)
    with server, proxy:
        yield proxy


def authorize(page, subject):
    page.get_by_placeholder("sub").fill(subject)
    press(page, "Authorize")


@pytest.fixture
def arrive(company, provider, browse):
    def arrive(path, subject=None, *groups, **options):
        page = browse(company, path, token=None, **options)
        # The provider's page names a style sheet on the internet.
        page.context.route(re.compile(r"^(?!http://(127\.0\.0\.1|localhost):)"), lambda route: route.abort())
        page.get_by_role("link", name=COMPANY_ACCOUNT).click()
        if subject:
            provider.add(subject, *groups)
            authorize(page, subject)
        return page

    return arrive


def test_a_person_signs_in_makes_a_token_and_is_shut_out(company, arrive, name):
    page = arrive("/", name, "vision")
    expect(page.locator(".account")).to_contain_text(f"{name}@corp.example")
    page.get_by_role("link", name="Tokens").click()
    page.get_by_label("Name").fill("laptop")
    press_twice(page, "Create token")
    api = company.api(page.locator(".copyable pre").inner_text())
    assert api.save(f"vision-{name}", {"worker": ["a:1"]})["author"] == f"{name}@corp.example"

    admin = arrive("/people", f"{name}-admin", "platform", viewport=PHONE, script=False)
    assert admin.url == f"{company.url}/people"
    row = admin.get_by_role("row").filter(has_text=f"{name}@corp.example")
    row.get_by_text("Shut out", exact=True).click()
    press(admin, "Yes, shut out")
    assert out_of_view(admin) == []
    assert api.get("/whoami").status_code == 401
    page.goto(company.url + "/")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_an_unknown_group_and_a_denial_are_explained(arrive, name):
    expect(arrive("/", name, "strangers").get_by_role("alert")).to_contain_text("none of the groups")
    denied = arrive("/")
    press(denied, "Deny")
    expect(denied.get_by_role("alert")).to_contain_text("access_denied")


def test_a_form_survives_signing_in_again(company, arrive, name):
    page = arrive("/tokens", name, "editors")
    page.get_by_label("Name").fill("typed-before")
    page.context.clear_cookies()
    press(page, "Create token")
    press(page, "Continue")  # Too early, which loses nothing.
    expect(page.locator("#sign-in")).to_contain_text('create the token "typed-before"')
    with page.context.expect_page() as opened:
        page.get_by_role("link", name=COMPANY_ACCOUNT).click()
    authorize(opened.value, name)
    expect(opened.value.get_by_role("heading")).to_have_text("You are signed in")
    press(page, "Continue")
    expect(page.locator(".copyable")).to_contain_text("typed-before")


def test_a_token_signs_in_too_and_enter_sends_it(company, browse, name):
    page = browse(company, "/tokens", token=None)
    sign_in(page)
    page.get_by_label("Name").fill(name)
    page.context.clear_cookies()
    press(page, "Create token")
    page.get_by_label("Token").fill(company.token("admin"))
    page.keyboard.press("Enter")
    expect(page.locator(".copyable")).to_contain_text(name)


def test_a_sign_in_begins_on_one_replica_and_ends_on_another(company, provider, name):
    provider.add(name, "editors")
    replica = Server(
        company.server.folder, arguments=["--root-path", PREFIX], **variables(provider.issuer, company.url)
    )
    with replica, httpx.Client(follow_redirects=True) as visitor:
        form = visitor.get(f"{replica.url}/login/oidc")
        landing = visitor.post(form.url, data={"sub": name})
    assert landing.url == f"{company.url}/" and f"{name}@corp.example" in landing.text
