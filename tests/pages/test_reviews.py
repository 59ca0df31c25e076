from tests.pages.browsing import PHONE, out_of_view, press, press_twice
from tests.teams.receivers import SECRET_PATH, Receiver


def protected_cluster(site, name):
    for hosts in (["gpu1:2222"], ["gpu1:2222", "gpu2:2222"], ["gpu1:2222", "localhost:2222"]):
        site.admin.save(name, {"worker": hosts})
    site.admin.put(f"/clusters/{name}/labels/prod", json={"version": 1})
    site.admin.post("/protections", json={"label": "prod", "scope": name})


def prod(site, name):
    return site.admin.get(f"/clusters/{name}?ref=prod").json()["version"]


def text(page):
    return page.locator("main").inner_text()


def test_two_people_take_a_change_through_review(site, browse, name):
    protected_cluster(site, name)
    asker = browse(site, f"/clusters/{name}/history", site.token("editor", f"{name}-asker"))
    asker.get_by_label("Label", exact=True).fill("prod")
    press(asker, "Set label")
    asker.get_by_label("Reason").fill("<b>One more</b> worker")
    press_twice(asker, "Ask for approval")
    assert ("has not moved" in text(asker), prod(site, name)) == (True, 1)
    assert asker.get_by_role("button", name="Approve").count() == 0
    assert len(site.admin.get(f"/clusters/{name}/requests").json()["items"]) == 1

    join = {"address": "gpu1:2222", "process": "a-secret-of-this-process"}
    assert (
        site.admin.put(f"/clusters/{name}/launches/night-run/ranks/0?ref=prod", json=join).status_code == 200
    )
    second = browse(site, "/", site.token("editor", f"{name}-second", scope=name), viewport=PHONE)
    second.get_by_role("link", name="Review request").click()
    for shown in (
        "<b>One more</b> worker",
        "localhost:2222",
        "admin saved version 2",
        "Findings",
        "night-run on version 1",
    ):
        assert shown in text(second)
    assert out_of_view(second) == []
    press_twice(second, "Approve")
    assert (f"{name}-second approved it" in text(second), prod(site, name)) == (True, 3)
    assert second.get_by_role("alert").count() == 0

    asker.get_by_label("Comment").fill("Typed on an old page")
    press(asker, "Withdraw")
    assert "already been approved" in asker.get_by_role("alert").inner_text()
    assert asker.get_by_label("Comment").input_value() == "Typed on an old page"


def test_an_override_needs_a_reason_and_a_page_that_is_up_to_date(site, browse, name):
    protected_cluster(site, name)
    page = browse(site, f"/clusters/{name}/requests/new?label=prod&ref=3")
    page.get_by_text("Move it without a review").click()
    press(page, "Override the protection")
    assert "needs a reason" in page.get_by_role("alert").inner_text()

    site.admin.put(f"/clusters/{name}/labels/prod", json={"version": 2, "override": "First"})
    page.get_by_label("Reason").fill("The run is due")
    press(page, "Override the protection")
    assert ("was moved to version 2 by admin" in text(page), prod(site, name)) == (True, 2)
    press(page, "Override the protection")
    [entry] = site.admin.get(f"/audit?record={name}&limit=1").json()["items"]
    assert (entry["version"], entry["detail"]["override"]) == (3, "The run is due")


def test_an_admin_protects_a_label_and_sets_up_a_webhook(site, browse, name):
    page = browse(site, "/protections")
    page.get_by_label("Label", exact=True).fill(name)
    press_twice(page, "Protect")
    assert name in [rule["id"] for rule in site.admin.get("/protections?limit=1000").json()["items"]]

    page.goto(f"{site.url}/webhooks")
    with Receiver(status=404) as receiver:
        page.get_by_label("URL").fill(receiver.url)
        page.get_by_label("Scope").fill(name)
        press_twice(page, "Create webhook")
        assert ("whsec_" in text(page), SECRET_PATH in page.content()) == (True, False)
        press(page, "Send a test")
        assert "404 Not Found" in page.get_by_role("alert").inner_text()
        receiver.status = 200
        press(page, "Send a test")
        assert "The test was delivered" in text(page)
    page.get_by_text("Remove", exact=True).click()
    press_twice(page, "Yes, remove")
    assert site.admin.get("/webhooks").json()["items"] == []
