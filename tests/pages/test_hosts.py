"""Finding a host, replacing it, and copying a cluster."""

import pytest
from playwright.sync_api import expect

from tests.pages.browsing import press, press_twice
from tests.support.cases import server_def
from tests.support.servers import unique


@pytest.fixture
def host(site, name):
    """A host that two clusters use. The first has the label `prod`."""
    host = unique("gpu")
    site.admin.save(f"{name}-a", server_def(worker=[f"{host}:2222", "other:2222"]))
    site.admin.save(f"{name}-b", server_def(ps=["spare:2222"], worker=[f"{host.upper()}:2222"]))
    site.admin.put(f"/clusters/{name}-a/labels/prod", json={"version": 1}).raise_for_status()
    return host


def workers(site, name):
    jobs = site.admin.get(f"/clusters/{name}").json()["definition"]["cluster"]["job"]
    return next(list(job["tasks"].values()) for job in jobs if job["name"] == "worker")


def preview(browse, site, host, new):
    page = browse(site, f"/hosts/{host}/replace")
    page.get_by_label("New host").fill(new)
    press(page, "Preview")
    return page


def test_a_host_is_found_and_replaced_and_the_label_left_on_it_is_named(browse, site, host, name):
    page = browse(site)
    page.get_by_label("Search the clusters").fill(f" {host.upper()}:2222")
    press(page, "Search")
    expect(page.get_by_role("rowheader")).to_have_text([f"{name}-a", f"{name}-b"])
    page.get_by_role("link", name="Replace this host").click()
    page.get_by_label("New host").fill("fresh")
    press(page, "Preview")
    expect(page.locator("ins")).to_have_text(["fresh:2222", "fresh:2222"])
    assert workers(site, f"{name}-a")[0] == f"{host}:2222"
    press_twice(page, "Replace in 2 clusters")
    expect(page.get_by_role("status")).to_contain_text("The host is replaced")
    expect(page.locator("main")).to_contain_text("prod still names version 1")
    assert workers(site, f"{name}-a") == ["fresh:2222", "other:2222"]
    assert site.admin.get(f"/clusters/{name}-b").json()["version"] == 2


@pytest.mark.parametrize("keeps_host", [True, False])
def test_a_replacement_stops_if_a_cluster_changed_after_the_preview(browse, site, host, name, keeps_host):
    page = preview(browse, site, host, "fresh")
    theirs = [f"{host}:2222", "hotfix:2222"] if keeps_host else ["hotfix:2222"]
    with site.api(site.token("editor", f"{name}-colleague")) as colleague:
        colleague.save(f"{name}-a", server_def(worker=theirs))
    press(page, "Replace in 2 clusters")
    expect(page.get_by_role("alert")).to_contain_text(f"{name}-colleague saved version 2")
    expect(page.get_by_role("alert")).to_contain_text("hotfix:2222")
    assert site.admin.get(f"/clusters/{name}-b").json()["version"] == 1
    press(page, "Replace in 2 clusters" if keeps_host else "Replace in 1 cluster")
    assert workers(site, f"{name}-b") == ["fresh:2222"] and workers(site, f"{name}-a")[-1] == "hotfix:2222"


def test_a_replacement_stops_for_a_cluster_that_was_not_previewed(browse, site, host, name):
    page = preview(browse, site, host, "fresh")
    site.admin.save(f"{name}-c", server_def(worker=[f"{host}:2222"]))
    press(page, "Replace in 2 clusters")
    expect(page.get_by_role("alert")).to_contain_text(f"{name}-c")
    expect(page.get_by_role("button", name="Replace in 3 clusters")).to_be_visible()


def test_a_cluster_that_refuses_the_new_host_can_be_left_out(browse, site, host, name):
    page = preview(browse, site, host, "spare")
    expect(page.get_by_role("alert")).to_contain_text(f"{name}-b")
    page.get_by_label("Only in these clusters").fill(f"{name}-a")
    press(page, "Preview")
    press(page, "Replace in 1 cluster")
    assert workers(site, f"{name}-a")[0] == "spare:2222"
    expect(page.get_by_role("rowheader").last).to_have_text(f"{name}-b")


def test_a_copy_is_of_the_version_that_was_shown_and_overwrites_nothing(browse, site, name):
    site.admin.save(name, {"compression_level": 1}, "profiles")
    first = site.admin.save(name, server_def(worker=["a:2222"]), profile=name, strategy="multi_worker")
    site.admin.save(f"{name}-taken", server_def(worker=["b:2222"]))
    page = browse(site, f"/clusters/{name}")
    page.get_by_role("link", name="Copy", exact=True).click()
    site.admin.save(name, server_def(worker=["unseen:2222"]))
    page.get_by_label("Message").fill("For a trial")
    page.get_by_label("New name").fill(f"{name}-taken")
    press(page, "Copy")
    expect(page.get_by_role("alert")).to_contain_text("There is already")
    page.get_by_label("New name").fill(f"{name}-trial")
    press_twice(page, "Copy")
    expect(page.get_by_role("status")).to_contain_text("This is the copy")
    copy = site.admin.get(f"/clusters/{name}-trial").json()
    assert all(copy[key] == first[key] for key in ("version", "sha256", "strategy", "profile"))
    assert copy["message"] == "For a trial"


def test_moving_a_label_is_advised_only_when_the_newest_version_has_left_the_host(admin, api, name):
    api.save(name, {"worker": [f"{name}-old:2222"]})
    api.put(f"/clusters/{name}/labels/prod", json={"version": 1})
    for address, is_advised in ((f"{name}-old:2223", False), (f"{name}-new:2222", True)):
        api.save(name, {"worker": [address]})
        assert ("move the label" in admin.get(f"/hosts/{name}-old").text) == is_advised
