"""Follows every link of an installation full of unusual but valid things, and then spoils each."""

import html
import re

import httpx

from tests.support.cases import hosts, server_def
from tests.support.servers import Server

ODD_OPTIONS = {
    "port": 7,
    "protocol": "grpc+verbs",
    "default_session_config": {
        "rpc_options": {},
        "device_count": {"": 1},
        "graph_options": {"timeline_step": 1},
    },
    "cluster_device_filters": {"jobs": [{"name": ""}, {"name": "worker", "tasks": {"9": {}}}]},
}


def fill(api):
    api.save("empty", {}, kind="profiles")
    api.save("odd", server_def(ODD_OPTIONS, idle=[], worker={9: "[::1]:1,b:2", 2**31 - 1: "c:40000"}))
    api.save("odd", {"a": hosts(300)} | {f"job{n}": [f"j{n}:1"] for n in range(30)}, profile="empty")
    api.save("empty", {"compression_level": 1}, kind="profiles")
    api.save("gone", {"w" * 512: ["localhost:0"]})
    for name in ("odd", "gone"):
        api.put(f"/clusters/{name}/labels/prod", json={"version": 1})
        api.get(f"/clusters/{name}/ranks/0", params={"ref": "prod", "launch": "a@b+c=d"})
    api.delete("/clusters/gone")


def test_no_page_fails(tmp_path):
    with Server(tmp_path) as server:
        fill(server.admin)
        pending, seen, shapes = [httpx.URL(server.url + "/")], set(), {}
        while pending:
            url = pending.pop()
            page = server.admin.get(url)
            assert page.status_code == 200, url
            shapes[url.path, *url.params] = url
            for link in re.findall(r'href="([/?][^"#]*)', page.text):
                target = url.join(html.unescape(link))
                # One task stands for all those of its job.
                kind = (
                    target.path,
                    *((k, "" if k in ("index", "q") else v) for k, v in target.params.items()),
                )
                if kind not in seen:
                    seen.add(kind)
                    pending.append(target)
        assert len(shapes) > 40
        for url in shapes.values():
            for parameter in url.params:
                for odd in ("", "\0", "-1", "9" * 30, "\u00b2"):
                    assert server.admin.get(url.copy_set_param(parameter, odd)).status_code < 500, (
                        url,
                        parameter,
                        odd,
                    )
