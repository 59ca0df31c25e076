"""The line that an open cluster's page gives for a scheduler, word for word."""

import html
import re

from tests.boot.recipes import ready, results
from tests.boot.slurm import Slurm
from tests.boot.support import PATIENCE, PROGRAMS


def test_the_pages_srun_line_starts_every_task(machines, sqlite_server, tasks, terminal, name):
    sqlite_server.admin.save(name, {"chief": ["*"], "worker": ["*"]}, strategy="multi_worker")
    as_from_head = {"Host": machines.url.removeprefix("http://")}
    page = sqlite_server.admin.get(f"{sqlite_server.url}/clusters/{name}", headers=as_from_head)
    line = html.unescape(re.search(r"<pre>([^<]* srun [^<]*)", page.text)[1])
    environment = terminal.environment | ready(sqlite_server, tasks, PROGRAMS / "all_reduce.py")
    del environment["CLUSTERBOOK_URL"]
    with Slurm(machines) as slurm:
        output = slurm.command("sh", "-c", line, environment=environment, cwd=terminal.home, timeout=PATIENCE)
    assert len(results(output)) == 2, output
