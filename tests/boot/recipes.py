"""The recipes of docs/booting.md, word for word, and a folder in which they run."""

import re
import shutil
import sys
from pathlib import Path

from tests.support.cases import ROOT
from tests.support.servers import unique

PAGE = (ROOT / "docs" / "booting.md").read_text()


def recipe(heading):
    return re.search(rf"^#+ {heading}\n.*?```sh\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE)[1]


def ready(server, tasks, program):
    """Stores `resnet` as the page does, makes `program` train.py, and returns a reader's variables."""
    path = f"{Path(sys.executable).parent}:{tasks.terminal.environment['PATH']}"
    if not server.admin.get("/clusters/resnet/labels").is_success:
        tasks.spawn("sh", "-ec", recipe("Booting tasks"), PATH=path).output()
    shutil.copy(program, tasks.terminal.home / "train.py")
    return {"PATH": path, "CLUSTERBOOK_TOKEN": server.token("reader", unique("recipes"))}


def results(output):
    """Each line of all_reduce.py, as its task, launch, machine and total."""
    return sorted(re.findall(r"(\S+) of (\S+) on (\S+) has (\d+)", output))
