import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.pages.browsing import press, sign_in
from tests.support.cases import hosts, server_def

MARKUP = "\"'></textarea></pre><img id=injected>"


@pytest.mark.parametrize("script", [True, False], ids=["script", "no_script"])
def test_the_whole_story(browser, sqlite_server, api, name, script):
    with browser.new_context(base_url=sqlite_server.url, java_script_enabled=script) as context:
        page = context.new_page()
        page.goto("/")
        sign_in(page)
        page.get_by_role("link", name="New cluster").click()
        page.locator("#name").fill(name)
        page.get_by_label("Paste", exact=True).fill('{"cluster": {"worker": ["a:2222", "b:2222"]}}')
        press(page, "Preview changes")
        press(page, "Save version 1")
        first = api.get(f"/clusters/{name}").json()

        page.get_by_role("link", name="Edit").click()
        press(page, "Add a job")
        page.locator("#job-1-name").fill("ps")
        page.locator("#job-1-addresses").fill("ps[1-2]:99999")
        page.locator("#job-0-addresses").fill("b:2222")
        page.get_by_label("Compression", exact=True).select_option("gzip")
        page.get_by_label("Channels per peer").fill("4")
        page.keyboard.press("Enter")
        expect(page.locator("#job-1-addresses-notes")).to_contain_text("no usable port")
        page.locator("#job-1-addresses").fill("ps[1-2]:2222")
        context.clear_cookies()
        press(page, "Preview changes")
        sign_in(page)
        expect(page.locator("#preview")).to_contain_text("This renumbers 1 existing task")

        api.save(name, first["definition"] | {"protocol": "grpc+verbs"}, message="Use verbs")
        page.get_by_label("Message").fill("Add parameter servers")
        press(page, "Save version 2")
        expect(page.locator("#race")).to_contain_text("grpc+verbs")
        press(page, "Save version 3")
        third = api.get(f"/clusters/{name}").json()
        options = {"rpc_options": {"compression_algorithm": "gzip", "num_channels_per_target": 4}}
        both = {"protocol": "grpc+verbs", "default_session_config": options}
        assert third["definition"] == server_def(both, ps=["ps1:2222", "ps2:2222"], worker=["b:2222"])
        assert third["message"] == "Add parameter servers"

        page.get_by_role("link", name="History").click()
        page.get_by_label("Label", exact=True).fill("prod")
        press(page, "Set label")
        page.get_by_label("From").fill("1")
        page.get_by_label("To", exact=True).fill("prod")
        press(page, "Compare")
        expect(page.get_by_role("row", name="worker/0").locator("td")).to_have_text(["a:2222", "b:2222"])
        page.get_by_role("link", name="History").click()
        page.get_by_role("link", name="Roll back to version 1").click()
        press(page, "Roll back")
        expect(page.get_by_role("status")).to_contain_text("Rolled back")
        assert api.get(f"/clusters/{name}?ref=4").json()["sha256"] == first["sha256"]


@pytest.fixture
def page(browser, sqlite_server, api, name):
    """Signed in, beside a cluster and a profile that have markup wherever text can be stored."""
    options = {
        "default_session_config": {"device_count": {MARKUP: 1}, "gpu_options": {"allocator_type": MARKUP}},
        "cluster_device_filters": {"jobs": [{"name": MARKUP}]},
    }
    api.save(name, {"compression_level": 1}, "profiles", message=MARKUP)
    api.save(name, server_def(worker=["a:1"]))
    jobs = {"chief": [f"{name}-host:40000"], "worker": hosts(60)}
    api.save(name, server_def(options, **jobs), message=MARKUP, profile=name)
    api.get(f"/clusters/{name}/ranks/0?launch=run")
    with browser.new_context(base_url=sqlite_server.url) as context:
        page = context.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto("/login")
        sign_in(page)
        yield page


def every_page(name):
    own = (
        "",
        "/edit",
        "/history",
        "/diff",
        "/blame",
        "/rollback?ref=1",
        "/copy",
        "/launches",
        "/launches/run?paused=1",
    )
    others = (f"/?q={name}", f"/audit?record={name}", "/tokens", "/convert", "/docs", "/login", "/nothing")
    others += (f"/?q={name}-host", f"/hosts/{name}-host", f"/hosts/{name}-host/replace?new=b")
    return [*(f"/clusters/{name}{page}" for page in own), f"/profiles/{name}", "/new/clusters", *others]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_every_page_is_accessible_and_fits(page, name, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    refusals = []
    page.on("console", lambda said: "Content Security Policy" in said.text and refusals.append(said.text))

    def check():
        assert not refusals and not page.locator("#injected").count(), page.url
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url
        found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response
        serious = [fault for fault in found["violations"] if fault["impact"] in ("serious", "critical")]
        assert not [(fault["id"], fault["nodes"][0]["html"]) for fault in serious], page.url

    for path in every_page(name):
        assert page.goto(path).status == (404 if path == "/nothing" else 200)
        check()
    page.goto(f"/clusters/{name}/edit")
    for port in ("x", "1"):
        page.get_by_label("Port", exact=True).fill(port)
        press(page, "Preview changes")
        check()


def test_markup_in_every_text_field_comes_back_as_text(page, name):
    forms = {
        "/new/clusters": "Preview changes",
        f"/clusters/{name}/edit": "Add a job",
        f"/clusters/{name}/history": "Set label",
        f"/clusters/{name}": "Show",
        f"/clusters/{name}/copy": "Copy",
        f"/clusters/{name}/diff": "Compare",
        f"/hosts/{name}-host/replace": "Preview",
        "/audit": "Filter",
        "/tokens": "Create token",
        "/convert": "Convert",
        "/": "Search",
    }
    for path, button in forms.items():
        page.goto(path)
        form = page.locator("form", has=page.get_by_role("button", name=button, exact=True))
        fields = form.locator(":is(input:not([type]), input[type=search], textarea):visible")
        names = [field.get_attribute("name") for field in fields.all()]
        for field in fields.all():
            field.fill(MARKUP)
        press(page, button)
        assert names and not page.locator("#injected").count(), path
        assert {form.locator(f'[name="{field}"]').input_value() for field in names} == {MARKUP}, path
