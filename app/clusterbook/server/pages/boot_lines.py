"""The lines that a cluster's page offers for copying. Each works as it stands, in a shell with a token.

Each names the server, and the version by number, so that tasks started from them cannot mix versions.
"""

import json
import re
import shlex
from urllib.parse import urlencode

from clusterbook.findings import bad_parameter
from clusterbook.server.paths import API
from clusterbook.store.definitions.records import Opened
from clusterbook.text import quote
from clusterbook.wire.addresses import is_open
from clusterbook.wire.limits import LONGEST_VARIABLE
from clusterbook.wire.roster import Roster, Selector
from clusterbook.wire.topology import Topology, tf_config

# What a task's own entry and the variable's name add to TF_CONFIG, and what an open address may grow to.
_ROOM_FOR_THE_TASK = 600
_ROOM_FOR_AN_ADDRESS = len("255.255.255.255:65535")
_MOST_ON_ONE_MACHINE = 8


class BootLines:
    def __init__(self, url: str, opened: Opened, jobs: Topology) -> None:
        self.url, self.version, self.jobs = url, opened.version, jobs
        self.roster = Roster(jobs)
        open_count = sum(is_open(address) for tasks in jobs.values() for address in tasks.values())
        length = len(json.dumps(tf_config(opened.message), separators=(",", ":")))
        self.fits_tf_config = (
            length + _ROOM_FOR_THE_TASK + _ROOM_FOR_AN_ADDRESS * open_count <= LONGEST_VARIABLE
        )

    def choose(self, job: str, index: str, size: str) -> Selector:
        """The task that the boxes name, or else the first. `size` counts the job that ends in `+`."""
        job = job or next(name for name, tasks in self.jobs.items() if tasks)
        tasks = self.jobs.get(job, {})
        job_size = _number("number of tasks", size, len(tasks)) if job == self.roster.growing_job else None
        selector = Selector(job, _number("index", index, next(iter(tasks), 0)), job_size=job_size)
        self.roster.seat(selector)  # Says what is wrong, if there is no such task.
        return selector

    def for_task(self, task: Selector, launch: str) -> dict[str, str]:
        pin: dict[str, object] = {"ref": self.version.number}
        if launch:
            pin["launch"] = launch
        arguments = {"job": task.job, "index": task.number, **pin}
        if task.job_size:
            arguments["size"] = task.job_size
        lines = {"Any program": self._shell([], arguments), "Python": self._python(arguments)}
        if not self.roster.has_open_addresses:  # curl holds no roll call, so it cannot fill them in.
            address = f"{self.url}{API}/clusters/{self.version.name}/tasks/{task.job}/{task.number}"
            header = '-H "Authorization: Bearer $CLUSTERBOOK_TOKEN"'
            lines["curl"] = (
                f"curl -fsS {header} {shlex.quote(f'{address}?{urlencode(pin)}')} -o server_def.pb"
            )
        return lines

    def for_scheduler(self) -> dict[str, str]:
        """The same for every task, since the scheduler tells each its rank and the launch id."""
        srun = ["srun", "--kill-on-bad-exit"]
        if not self.roster.growing_job:
            srun.append(f"--ntasks={self.version.task_count}")
        lines = {
            "Any program, under Slurm": self._shell(srun, {"ref": self.version.number}),
            "Python, under a scheduler": self._python({"ref": self.version.number}),
        }
        addresses = {address for tasks in self.jobs.values() for address in tasks.values()}
        if addresses <= {"*", "*+"} and self.version.task_count <= _MOST_ON_ONE_MACHINE:
            lines["To try it on one machine"] = self._on_one_machine()
        return lines

    def _on_one_machine(self) -> str:
        name, ref, size = self.version.name, self.version.number, self.version.task_count
        return (
            "launch=try-$(date +%s)\n"
            f"for rank in {' '.join(map(str, range(size)))}; do\n"
            f"  CLUSTERBOOK_URL={shlex.quote(self.url)} clusterbook run {name} \\\n"
            f"    --ref {ref} --launch $launch --index $rank --size {size} -- python train.py &\n"
            "done; wait"
        )

    def _shell(self, launcher: list[str], arguments: dict[str, object]) -> str:
        words = [*launcher, "clusterbook", "run", self.version.name]
        for name, value in arguments.items():
            words += [f"--{name}", str(value)]
        if not self.fits_tf_config:
            words.append("--no-tf-config")
        return f"CLUSTERBOOK_URL={shlex.quote(self.url)} {shlex.join(words)} -- python train.py"

    def _python(self, arguments: dict[str, object]) -> str:
        strategy = self.version.strategy
        only_serves = strategy == "parameter_server" and arguments.get("job") in ("worker", "ps")
        # A strategy starts its own server, at the port that start_server would have taken.
        result, helper = (
            ("server", "start_server")
            if strategy == "server" or only_serves
            else ("resolver", "ClusterResolver")
        )
        keywords = ", ".join(f"{name}={json.dumps(value)}" for name, value in arguments.items())
        call = f'{helper}("{self.version.name}", {keywords}, url={json.dumps(self.url)})'
        return f"from clusterbook.tensorflow import {helper}\n{result} = {call}"


def _number(what: str, typed: str, default: int) -> int:
    if not re.fullmatch("[0-9]{0,10}", typed.strip()):
        raise bad_parameter(f"The {what} cannot be {quote(typed)}. Type a whole number.")
    return int(typed.strip() or default)
