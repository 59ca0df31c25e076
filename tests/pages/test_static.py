import re

import httpx


def test_a_pages_files_need_no_sign_in_and_are_kept_for_good(site):
    page = httpx.get(f"{site.url}/login")
    types = set()
    for address in re.findall(r'"([^"]*/static/[^"]*)"', page.text):
        file = httpx.get(page.url.join(address)).raise_for_status()
        assert "immutable" in file.headers["cache-control"]
        types.add(file.headers["content-type"].partition(";")[0])
    assert types == {"text/css", "text/javascript", "image/svg+xml"}


def test_nothing_outside_the_folder_is_served(admin):
    for name in ("nothing.css", "..%2Fapp.py", "%2E%2E", "%00"):
        assert admin.get(f"/static/{name}").status_code == 404
