"""The lines that a cluster's page offers for copying. Each works as it stands, in a shell with a token.

Each names the server, and the version by number, so that tasks started from them cannot mix versions.
"""

import json
import shlex
from urllib.parse import urlencode

from clusterbook.server.paths import API
from clusterbook.store.records import Opened
from clusterbook.wire.addresses import is_open, takes_rest
from clusterbook.wire.topology import Topology, tf_config

LONGEST_VARIABLE = 128 * 1024 - 1
# What a task's own entry and the variable's name add to TF_CONFIG, and what an open address may grow to.
_ROOM_FOR_THE_TASK = 600
_ROOM_FOR_AN_ADDRESS = len("255.255.255.255:65535")


class BootLines:
    def __init__(self, url: str, opened: Opened, jobs: Topology) -> None:
        self.url, self.version = url, opened.version
        addresses = (address for tasks in jobs.values() for address in tasks.values())
        self.open_addresses = list(filter(is_open, addresses))
        self.takes_any_size = any(map(takes_rest, self.open_addresses))
        size = len(json.dumps(tf_config(opened.message), separators=(",", ":")))
        room = _ROOM_FOR_THE_TASK + _ROOM_FOR_AN_ADDRESS * len(self.open_addresses)
        self.fits_tf_config = size + room <= LONGEST_VARIABLE

    def for_task(self, job: str, index: int, launch: str) -> dict[str, str]:
        pin: dict[str, str | int] = {"ref": self.version.number}
        if launch:
            pin["launch"] = launch
        arguments = {"job": job, "index": index, **pin}
        lines = {"Any program": self._shell([], arguments), "Python": self._python(arguments)}
        if not self.open_addresses:  # curl holds no roll call, so it cannot fill them in.
            address = f"{self.url}{API}/clusters/{self.version.name}/tasks/{job}/{index}?{urlencode(pin)}"
            header = '-H "Authorization: Bearer $CLUSTERBOOK_TOKEN"'
            lines["curl"] = f"curl -fsS {header} {shlex.quote(address)} -o server_def.pb"
        return lines

    def for_scheduler(self) -> dict[str, str]:
        """The same for every task, since the scheduler tells each its rank and the launch id."""
        version = self.version
        srun = ["srun"] if self.takes_any_size else ["srun", f"--ntasks={version.task_count}"]
        return {
            "Any program, under Slurm": self._shell(srun, {"ref": version.number}),
            "Python, under a scheduler": self._python({"ref": version.number}),
        }

    def _shell(self, launcher: list[str], arguments: dict[str, str | int]) -> str:
        words = [*launcher, "clusterbook", "run", self.version.name]
        for name, value in arguments.items():
            words += [f"--{name}", str(value)]
        if not self.fits_tf_config:
            words.append("--no-tf-config")
        return f"CLUSTERBOOK_URL={shlex.quote(self.url)} {shlex.join(words)} -- python train.py"

    def _python(self, arguments: dict[str, str | int]) -> str:
        keywords = ", ".join(f"{name}={json.dumps(value)}" for name, value in arguments.items())
        call = f'start_server("{self.version.name}", {keywords}, url={json.dumps(self.url)})'
        return f"from clusterbook.tensorflow import start_server\nserver = {call}"
