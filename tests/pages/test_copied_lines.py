"""Runs the lines of a cluster's page word for word, in a shell that has only a token."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest
from playwright.sync_api import expect

from clusterbook.wire.schema import parse
from tests.boot.support import PATIENCE, loopback
from tests.pages.browsing import press
from tests.support.cases import hosts, server_def
from tests.support.servers import Terminal, require

SAYS_ITS_TASK = """
import os
said = " ".join(os.environ[f"CLUSTERBOOK_{name}"] for name in ("VERSION", "JOB", "INDEX"))
os.write(1, f"{said}\\n".encode())  # In one piece, since tasks may share the output.
"""
STARTS_TENSORFLOW = """
import tensorflow as tf
resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
print(tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id).target)
"""
ADDS_UP = """
import tensorflow as tf
strategy = tf.distribute.MultiWorkerMirroredStrategy(globals().get("resolver"))
print(int(strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), axis=None)))
"""


@pytest.fixture
def run(tmp_path, site):
    """Starts a line in bash, beside a train.py, and returns what it prints."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    terminal = Terminal(tmp_path, CLUSTERBOOK_TOKEN=site.token("reader"), PATH=path)

    def run(line, program=SAYS_ITS_TASK):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        (folder / "train.py").write_text(program)
        command = ["bash", "-c", line]
        ended = subprocess.run(
            command, env=terminal.environment, cwd=folder, capture_output=True, text=True, timeout=PATIENCE
        )
        assert ended.returncode == 0, ended.stderr[-3000:]
        return ended.stdout.strip()

    return run


def lines_of(page):
    return {
        box.locator(".copyable-head span").inner_text(): box.locator("pre").inner_text()
        for box in page.locator("#boot .copyable").all()
    }


def port_of(address):
    return address.rpartition(":")[2]


@pytest.mark.parametrize("site", ["proxied"], indirect=True)
def test_each_line_starts_the_task_that_was_clicked(browse, site, run, name, tmp_path):
    require(find_spec("tensorflow"), "TensorFlow")
    addresses = loopback(2)
    site.admin.save(name, server_def(worker=addresses))
    page = browse(site, f"/clusters/{name}")
    page.locator(".mark").nth(1).click()
    expect(page.locator("#boot h2")).to_have_text("Boot worker/1")
    lines = lines_of(page)
    site.admin.save(name, server_def(worker=["moved:2222"]))

    assert port_of(run(lines["Any program"], STARTS_TENSORFLOW)) == port_of(addresses[1])
    assert port_of(run("python train.py", lines["Python"] + "\nprint(server.target)")) == port_of(
        addresses[1]
    )
    run(lines["curl"])
    fetched = parse("ServerDef", next(tmp_path.glob("*/server_def.pb")).read_bytes())
    assert (fetched.task_index, fetched.cluster.job[0].tasks[1]) == (1, addresses[1])


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_the_line_runs_in_a_cluster_that_is_too_large_for_tf_config(browse, site, run, name):
    site.admin.save(name, server_def(worker=loopback(1) + hosts(9_999)))
    assert run(lines_of(browse(site, f"/clusters/{name}"))["Any program"]) == "1 worker 0"


@pytest.mark.parametrize("site", ["proxied"], indirect=True)
def test_the_lines_of_an_open_cluster_meet_in_one_launch(browse, site, run, name):
    require(find_spec("tensorflow"), "TensorFlow")
    site.admin.save(name, server_def(chief=["*"], worker=["*+"]), strategy="multi_worker")
    page = browse(site, f"/clusters/{name}")
    page.get_by_label("Launch id").fill("by-hand")
    page.get_by_label("Tasks in worker").fill("2")
    press(page, "Show")
    chief = lines_of(page)
    assert "curl" not in chief
    started = [("python train.py", chief["Python"] + ADDS_UP)]
    for index in ("0", "1"):
        page.get_by_label("Job").select_option("worker")
        page.get_by_label("Index").fill(index)
        press(page, "Show")
        started.append((lines_of(page)["Any program"], ADDS_UP))
    with ThreadPoolExecutor() as threads:
        sums = [threads.submit(run, line, program) for line, program in started]
    assert [each.result() for each in sums] == ["3", "3", "3"]


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_an_open_cluster_can_be_tried_on_one_machine(browse, site, run, name):
    site.admin.save(name, server_def(chief=["*"], worker=["*+"]))
    line = lines_of(browse(site, f"/clusters/{name}"))["To try it on one machine"]
    assert sorted(run(line).splitlines()) == ["1 chief 0", "1 worker 0"]
    [launch] = site.admin.get(f"/clusters/{name}/launches").json()["items"]
    assert launch["state"] == "succeeded"


def test_a_pinned_launch_gets_lines_of_its_own_version_even_in_the_archive(browse, site, run, name):
    site.admin.save(name, server_def(worker=loopback(1)))
    site.admin.get(f"/clusters/{name}/ranks/0?launch=a@b%2Bc=d").raise_for_status()
    site.admin.save(name, server_def(chief=["moved:2222"]))
    site.admin.delete(f"/clusters/{name}")
    page = browse(site, f"/clusters/{name}")
    assert not lines_of(page)
    expect(page.locator("#boot")).to_contain_text("An archived cluster starts no new launch")

    page.get_by_label("Launch id").fill("a@b+c=d")
    press(page, "Show")
    expect(page.locator("#boot")).to_contain_text("pinned to version 1")
    page.locator(".mark").click()
    expect(page.locator("#boot h2")).to_have_text("Boot worker/0")
    assert run(lines_of(page)["Any program"]) == "1 worker 0"
    run(lines_of(page)["curl"])


def test_the_launch_id_is_kept_from_the_board_through_the_picture_and_a_search(
    browse, sqlite_server, api, name
):
    api.save(name, server_def(worker=hosts(3)))
    api.get(f"/clusters/{name}/ranks/0?launch=run").raise_for_status()
    page = browse(sqlite_server, f"/clusters/{name}/launches/run")

    def expect_line(index):
        expect(page.locator("#boot pre").first).to_contain_text(f"--index {index} --ref 1 --launch run --")

    for index in (1, 2):
        page.locator(".mark").nth(index).click()
        expect_line(index)
    page.get_by_label("Search the tasks").fill("worker/0")
    press(page, "Search")
    expect_line(2)
    page.get_by_role("link", name="Boot lines of worker/0").click()
    expect_line(0)
