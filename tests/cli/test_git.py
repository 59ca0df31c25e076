import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.cases import ROOT
from tests.support.servers import Terminal

PROFILE = "kind: Profile\nname: {name}\noptions: {{compression_algorithm: gzip}}\n"
CLUSTER = """\
kind: Cluster
name: {name}
strategy: parameter_server
profile: {name}
jobs:
  ps: ["ps[1-2]:2222"]
  worker: ["{name}-gpu[01-32]:2222"]
labels: [prod]
"""


@pytest.fixture
def repository(tmp_path, name):
    folder = tmp_path / "clusters"
    for path, text in {
        "a.yaml": CLUSTER.format(name=name),
        "profiles/wan.yml": PROFILE.format(name=name),
        "values.yaml": "replicas: 3\n",
        ".hidden/old.yaml": CLUSTER.format(name=name),
        "README.md": "Our clusters.\n",
    }.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def test_a_swapped_host_survives_the_next_apply(tmp_path, sqlite_server, repository, name):
    runner_token, host = sqlite_server.token("editor"), f"{name}-gpu17"
    pull_request = Terminal(tmp_path / "pull-request", sqlite_server, sqlite_server.token("reader"))
    ana = Terminal(tmp_path / "ana", sqlite_server, sqlite_server.token("editor", f"ana-{name}"))

    def fresh_runner(number, *arguments, **options):
        runner = Terminal(tmp_path / f"runner-{number}", sqlite_server, runner_token)
        return runner.run("apply", repository, *arguments, **options)

    assert "2 to create" in pull_request.run("apply", "--check", repository, status=3).stdout
    assert "2 created" in fresh_runner(1, "-m", "First").stdout

    assert ana.run("hosts", host.upper()).stdout.splitlines()[1].split()[:3] == [name, "1", "worker/16"]
    assert name in ana.run("replace-host", host, "spare", status=1).stderr
    swapped = ana.run("replace-host", host, "spare", "--all").stdout
    assert f"worker/16: {host}:2222 -> spare:2222" in swapped
    assert f"prod names version 1, which still uses {host}" in swapped
    ana.run("label", name, "prod", "latest")

    assert f"ana-{name}" in pull_request.run("apply", "--check", repository, status=3).stdout
    refusal = fresh_runner(2, status=1).stderr
    assert all(text in refusal for text in ("a.yaml:1", f"ana-{name}", "spare:2222", "--force")), refusal

    ana.run("get", name, "-o", repository / "a.yaml")
    assert f"{name}-gpu[01-16]" in (repository / "a.yaml").read_text()
    assert "2 unchanged" in fresh_runner(3).stdout
    pull_request.run("apply", "--check", repository)
    assert ana.json("hosts", host) == []


def test_check_names_the_file_and_line_of_every_fault(tmp_path, repository, name):
    offline = Terminal(tmp_path)
    (repository / "linked").symlink_to(repository / "profiles")
    passed = offline.run("check", "clusters", "clusters/a.yaml")
    assert "OK: 2 definitions in 2 files" in passed.stdout
    assert "values.yaml" in passed.stderr
    assert "clusters/linked" in passed.stderr

    offline.write(
        "clusters/b.yaml",
        f"kind: Cluster\nname: b\njobs:\n  worker: a:70000\n---\n{CLUSTER.format(name=name)}",
    )
    offline.write("clusters/c.json", {"worker": ["a"]})
    offline.write("clusters/package.json", {"private": True})
    findings = offline.json("check", "clusters", status=1)["findings"]
    assert {(finding["file"], finding.get("line")) for finding in findings} == {
        ("clusters/b.yaml", 4),
        ("clusters/b.yaml", 7),
        ("clusters/c.json", None),
    }


def test_a_folder_without_manifests_is_an_error(tmp_path, sqlite_server):
    user = Terminal(tmp_path, sqlite_server)
    (tmp_path / "empty").mkdir()
    assert "no manifest" in user.run("apply", "--check", "empty", status=1).stderr


def test_apply_never_says_that_a_protected_label_moved(tmp_path, sqlite_server, repository, name):
    sqlite_server.admin.post("/protections", json={"label": "prod", "scope": name})
    printed = Terminal(tmp_path, sqlite_server).run("apply", "clusters").stdout
    assert re.search(r"prod: protected.*request \d+ for version 1 waits", printed)
    assert "moved" not in printed


def test_push_edit_and_copy_keep_what_a_manifest_says(tmp_path, sqlite_server, name):
    user = Terminal(tmp_path, sqlite_server)
    user.run("profile", "push", name, "-", stdin=PROFILE.format(name=name))
    file = tmp_path / "windows.yaml"
    file.write_text(CLUSTER.format(name=name).replace("ps[1-2]:2222", "ps:0"), "utf-16", newline="\r\n")
    assert "windows.yaml:6" in user.run("push", name, file, status=1).stderr
    file.write_text(CLUSTER.format(name=name), "utf-16", newline="\r\n")
    user.run("push", name, file)
    user.run("apply", "--check", file)
    user.run("edit", name, "--as", "manifest", EDITOR="sed -i s/01-32/01-08/")
    user.run("copy", name, f"{name}-copy", "--ref", "prod")
    copied = user.json("get", f"{name}-copy")
    assert (copied["task_count"], copied["strategy"], copied["profile"]) == (
        10,
        "parameter_server",
        f"{name}@1",
    )


def test_the_commands_of_the_ci_recipe_run(tmp_path, sqlite_server, repository, name):
    [recipe] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/git.md").read_text(), re.DOTALL)
    jobs = yaml.safe_load(recipe)["jobs"]

    def run(job, role):
        environment = Terminal(tmp_path, sqlite_server, sqlite_server.token(role)).environment
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
        command = ["bash", "-ec", jobs[job]["steps"][-1]["run"]]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True).returncode

    assert (run("check", "reader"), run("apply", "editor")) == (0, 0)
    assert sqlite_server.admin.get(f"/clusters/{name}?ref=prod").is_success
    (repository / "a.yaml").write_text(CLUSTER.format(name=name).replace("2222", "0"))
    assert run("check", "reader") == 1
