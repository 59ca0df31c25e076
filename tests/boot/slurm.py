"""Debian's Slurm on the tests' machines: the controller on head, and the nodes gpu1 and gpu2."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.boot.support import Service
from tests.support.servers import eventually, require

CONFIG = """
ClusterName=lab
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1,sched_interval=1
ReturnToService=2
NodeName=gpu[1-2] CPUs=16
PartitionName=all Nodes=ALL Default=YES
"""


class Slurm(Service):
    def __init__(self, machines):
        super().__init__()
        self.machines = machines

    def start(self):
        require(shutil.which("slurmd") and shutil.which("munged"), "Slurm")
        # Not under pytest's folder, whose path is too long for a socket.
        self.folder = folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder))
        (folder / "munge.key").touch(mode=0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        self.variables = {"SLURM_CONF": str(folder / "slurm.conf")}
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        self._daemon("head", "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        eventually((folder / "munge.socket").exists)
        self._daemon("head", "slurmctld", "-D")
        for node in ("gpu1", "gpu2"):
            self._daemon(node, "slurmd", "-D", "-N", node)
        eventually(lambda: self.command("sinfo", "--noheader", "--format=%T %D") == "idle 2", 90)
        self.callback(self.cancel_all)

    def command(self, *words, environment=os.environ, **options):
        result = subprocess.run(
            [*self.machines.on("head"), *map(str, words)],
            env=dict(environment) | self.variables,
            capture_output=True,
            text=True,
            **options,
        )
        return result.stdout.strip() or result.stderr.strip()

    def is_idle(self):
        return not self.command("squeue", "--noheader")

    def cancel_all(self):
        self.command("scancel", "--user=root")
        eventually(self.is_idle, 90)

    def _daemon(self, machine, *words):
        with (self.folder / f"{words[0]}-{machine}.out").open("w") as log:
            daemon = subprocess.Popen(
                [*self.machines.on(machine), *words], env=os.environ | self.variables, stdout=log, stderr=log
            )
        self.enter_context(daemon)
        self.callback(daemon.send_signal, signal.SIGKILL)
