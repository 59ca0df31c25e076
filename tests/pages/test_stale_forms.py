"""A form sent from an old page, or twice."""

import pytest
from playwright.sync_api import expect

from clusterbook.store.paging import DEFAULT_LIMIT
from tests.pages.browsing import confirm, press, press_twice
from tests.support.cases import server_def
from tests.support.servers import unique


class Colleague:
    def __init__(self, site):
        self.name = unique("colleague")
        self.api = site.api(site.token("editor", self.name))


@pytest.fixture
def colleague(site):
    colleague = Colleague(site)
    with colleague.api:
        yield colleague


@pytest.fixture
def cluster(site, name):
    """The path of a cluster with two versions, whose `prod` names the second."""
    for host in ("good", "bad"):
        site.admin.save(name, server_def(worker=[f"{host}:2222"]))
    set_label(site.admin, name, "prod", 2)
    return f"/clusters/{name}"


def set_label(api, name, label, version):
    api.put(f"/clusters/{name}/labels/{label}", json={"version": version}).raise_for_status()


def version_of(site, path, ref="latest"):
    """None if there is no such version, or the record is archived."""
    return site.admin.get(path, params={"ref": ref}).json().get("version")


def test_a_rollback_stops_and_credits_everyone_who_saved_meanwhile(browse, site, colleague, cluster, name):
    page = browse(site, f"{cluster}/rollback?ref=1")
    colleague.api.save(name, server_def(worker=["hotfix:2222"]))
    site.admin.save(name, server_def(worker=["hotfix:2222", "spare:2222"]))
    page.get_by_label("Message").fill("undo")
    press(page, "Roll back")
    expect(page.locator("#meanwhile")).to_contain_text(f"{colleague.name} saved version 3")
    expect(page.locator("#meanwhile")).to_contain_text("admin saved version 4")
    expect(page.locator("#meanwhile ins")).to_have_text(["hotfix:2222", "spare:2222"])
    assert version_of(site, cluster) == 4
    press(page, "Roll back")
    assert site.admin.get(cluster).json()["message"] == "undo"
    expect(page.locator("dt:text('Rolled back to') + dd")).to_have_text("version 1")


def test_a_rollback_does_not_undo_an_archiving_unseen(browse, site, colleague, cluster):
    page = browse(site, f"{cluster}/rollback?ref=1")
    colleague.api.delete(cluster)
    press(page, "Roll back")
    expect(page.locator("#meanwhile")).to_contain_text(f"{colleague.name} archived it")
    expect(page.locator("#meanwhile")).not_to_contain_text("saved")
    assert version_of(site, cluster) is None
    press(page, "Restore and roll back")
    assert version_of(site, cluster) == 3


def test_a_rollback_of_an_archived_cluster_is_checked_too(browse, site, colleague, cluster, name):
    site.admin.delete(cluster)
    page = browse(site, f"{cluster}/rollback?ref=1")
    colleague.api.save(name, server_def(worker=["hotfix:2222"]))
    press(page, "Restore and roll back")
    expect(page.locator("#meanwhile")).to_contain_text(f"{colleague.name} saved version 3")
    assert version_of(site, cluster) == 3


def test_a_double_click_rolls_back_once_and_offers_to_move_the_label(browse, site, cluster):
    page = browse(site, f"{cluster}/rollback?ref=1")
    expect(page.locator("main")).to_contain_text("prod will still name version 2")
    press_twice(page, "Roll back")
    expect(page.get_by_role("status")).to_contain_text("Rolled back")
    expect(page.locator("#left-behind")).to_contain_text("prod still names version 2")
    press_twice(page, "Move prod to v3")
    expect(page.locator("#left-behind")).to_have_count(0)
    assert (version_of(site, cluster), version_of(site, cluster, "prod")) == (3, 3)


def test_a_protected_label_that_is_left_behind_leads_to_a_request(browse, site, colleague, cluster, name):
    site.admin.post("/protections", json={"label": "prod", "scope": name}).raise_for_status()
    colleague.api.post(f"{cluster}/rollback?ref=1").raise_for_status()
    page = browse(site, f"{cluster}/history", site.token("editor"))
    expect(page.locator("summary")).to_have_count(0)  # Neither Remove nor Archive.
    press(page, "Ask to move prod to v3")
    expect(page).to_have_url(f"{site.url}{cluster}/requests/new?label=prod&ref=3")

    asked = colleague.api.post(f"{cluster}/requests", json={"label": "prod", "version": 3, "message": "Undo"})
    for path in ("/", cluster):
        page.goto(site.url + path)
        expect(
            page.get_by_role("link", name=f"Review request {asked.json()['id']}", exact=True)
        ).to_be_visible()
    colleague.api.post(f"{cluster}/requests/{asked.json()['id']}/withdraw").raise_for_status()


def test_back_after_a_rollback_shows_that_nothing_is_left_to_do(browse, site, cluster):
    page = browse(site, f"{cluster}/rollback?ref=1")
    press(page, "Roll back")
    page.go_back()
    expect(page.locator("main")).to_contain_text("The newest version has the same values")
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)


def test_back_to_a_form_that_was_stopped_shows_it_again_and_it_is_still_checked(browse, site, cluster, name):
    page = browse(site, f"{cluster}/history")
    site.admin.save(name, server_def(worker=["hotfix:2222"]))
    confirm(page, "Archive")
    page.get_by_role("link", name="Cancel").click()
    expect(page.locator("#boot")).to_be_visible()
    site.admin.save(name, server_def(worker=["second-hotfix:2222"]))
    page.go_back()
    press(page, "Archive it now")
    expect(page.locator("#meanwhile ins")).to_have_text("second-hotfix:2222")
    assert version_of(site, cluster) == 4


def test_archiving_stops_for_a_version_that_was_not_seen(browse, site, colleague, cluster, name):
    page = browse(site, f"{cluster}/history")
    colleague.api.save(name, server_def(worker=["hotfix:2222"]))
    confirm(page, "Archive")
    expect(page.locator("#meanwhile")).to_contain_text(f"{colleague.name} saved version 3")
    expect(page.locator("#meanwhile ins")).to_have_text("hotfix:2222")
    assert version_of(site, cluster) == 3
    press_twice(page, "Archive it now")
    expect(page.locator("main")).to_contain_text("This cluster is archived")


def test_restoring_stops_for_a_version_that_was_not_seen(browse, site, colleague, cluster, name):
    site.admin.delete(cluster)
    page = browse(site, f"{cluster}?ref=1")
    colleague.api.save(name, server_def(worker=["retired:2222"]))
    colleague.api.delete(cluster)
    press(page, "Restore")
    expect(page.locator("#meanwhile")).to_contain_text(f"{colleague.name} saved version 3")
    assert version_of(site, cluster) is None
    press_twice(page, "Restore it now")
    expect(page.get_by_role("status")).to_contain_text("Restored")
    assert version_of(site, cluster) == 3


def test_remove_leaves_a_label_that_has_moved(browse, site, colleague, cluster, name):
    page = browse(site, f"{cluster}/history")
    set_label(colleague.api, name, "prod", 1)
    confirm(page, "Remove")
    expect(page.get_by_role("alert")).to_contain_text(f"moved to version 1 by {colleague.name}")
    assert version_of(site, cluster, "prod") == 1
    confirm(page, "Remove", press_twice)
    expect(page.get_by_role("status")).to_contain_text("The label is removed")
    assert version_of(site, cluster, "prod") is None


def test_a_label_form_says_who_has_archived_the_cluster(browse, site, colleague, cluster):
    page = browse(site, f"{cluster}/history")
    colleague.api.delete(cluster)
    confirm(page, "Remove")
    expect(page.locator("#meanwhile")).to_contain_text(f"{colleague.name} archived it")


@pytest.mark.parametrize("label", ["prod", "new"])
def test_setting_a_label_stops_if_someone_else_has_set_it(browse, site, colleague, cluster, name, label):
    site.admin.save(name, server_def(worker=["third:2222"]))
    page = browse(site, f"{cluster}/history")
    set_label(colleague.api, name, label, 1)
    page.get_by_label("Label", exact=True).fill(label)
    press(page, "Set label")
    expect(page.get_by_role("alert")).to_contain_text(f"moved to version 1 by {colleague.name}")
    assert version_of(site, cluster, label) == 1
    press(page, "Set label")
    assert version_of(site, cluster, label) == 3


@pytest.mark.parametrize("typed", ["latest", "prod", "v2"])
def test_a_label_goes_to_the_version_that_the_page_showed(browse, site, colleague, cluster, name, typed):
    page = browse(site, f"{cluster}/history")
    colleague.api.save(name, server_def(worker=["unseen:2222"]))
    set_label(colleague.api, name, "prod", 3)
    page.get_by_label("Label", exact=True).fill("tested")
    page.get_by_label("Version", exact=True).fill(typed)
    press(page, "Set label")
    assert version_of(site, cluster, "tested") == 2


@pytest.fixture
def profile(site, name):
    """The path of a profile at version 2, whose namesake cluster still uses version 1."""
    site.admin.save(name, {"compression_level": 1}, "profiles")
    site.admin.save(name, server_def(worker=["a:2222"]), profile=name)
    site.admin.save(name, {"compression_level": 2}, "profiles")
    return f"/profiles/{name}"


def profile_of(site, name):
    return site.admin.get(f"/clusters/{name}").json()["profile"]


@pytest.mark.parametrize("button", ["Update {}", "Bring all up to v2"])
def test_an_old_profile_page_downgrades_no_cluster(browse, site, colleague, profile, name, button):
    page = browse(site, profile)
    colleague.api.save(name, {"compression_level": 3}, "profiles")
    colleague.api.save(name, server_def(worker=["a:2222"]), profile=name)
    press(page, button.format(name))
    expect(page.locator("#meanwhile")).to_contain_text(f"{colleague.name} saved version 3")
    assert profile_of(site, name) == f"{name}@3"


@pytest.mark.parametrize("button", ["Update {}", "Bring all up to v2"])
def test_an_old_profile_page_takes_no_cluster_back(browse, site, colleague, profile, name, button):
    page = browse(site, profile)
    colleague.api.save(f"{name}-other", {"compression_level": 3}, "profiles")
    colleague.api.save(name, server_def(worker=["a:2222"]), profile=f"{name}-other")
    press(page, button.format(name))
    expect(page.get_by_role("alert")).to_contain_text(f"{colleague.name} saved version 2")
    expect(page.get_by_role("alert")).to_contain_text(f"{name}-other@1")
    assert profile_of(site, name) == f"{name}-other@1"


def test_an_update_restores_no_archived_cluster(browse, site, colleague, profile, name):
    page = browse(site, profile)
    colleague.api.delete(f"/clusters/{name}")
    press(page, f"Update {name}")
    expect(page.get_by_role("alert")).to_contain_text(f"{colleague.name} archived it")
    assert version_of(site, f"/clusters/{name}") is None


def test_a_post_with_only_the_profiles_version_is_checked_too(admin, api, name):
    api.save(name, {"compression_level": 1}, "profiles")
    api.save(name, server_def(worker=["a:2222"]), profile=name)
    for level in (2, 3):
        api.save(name, {"compression_level": level}, "profiles")
    for shown, status, profile in ((2, 409, f"{name}@1"), (3, 200, f"{name}@3")):
        assert admin.post(f"/profiles/{name}", data={"version": shown, "cluster": name}).status_code == status
        assert api.get(f"/clusters/{name}").json()["profile"] == profile


def test_all_takes_in_the_clusters_on_the_lists_other_pages(admin, api, name):
    api.save(name, {"compression_level": 1}, "profiles")
    for number in range(DEFAULT_LIMIT + 1):
        api.save(f"{name}-{number}", server_def(worker=["a:2222"]), profile=name)
    api.save(name, {"compression_level": 2}, "profiles")
    admin.submit(admin.get(f"/profiles/{name}"))
    users = api.get(f"/profiles/{name}/clusters?limit=1000").json()["items"]
    assert [user["profile_version"] for user in users] == [2] * (DEFAULT_LIMIT + 1)


def test_an_update_is_claimed_only_by_the_click_that_made_it(browse, site, profile, name):
    first, second = browse(site, f"/clusters/{name}"), browse(site, profile)
    expect(first.locator("#profile-moved")).to_contain_text("is now at version 2")
    first.get_by_role("link", name="Update it").click()
    press(first, f"Update {name}")
    expect(first.get_by_role("status")).to_contain_text("Brought up to date")
    press(second, "Bring all up to v2")
    expect(second.get_by_role("status")).to_contain_text("Already up to date")
    assert version_of(site, f"/clusters/{name}") == 2
