"""`clusterbook run`: starts a task's program once its roll call has passed, and reports how it ends."""

import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from clusterbook.client import cache
from clusterbook.client.boot import Boot
from clusterbook.client.launcher import environment, program
from clusterbook.client.launcher.start import Options, Started, started
from clusterbook.client.launcher.tail import Tail
from clusterbook.client.notices import notice
from clusterbook.client.settings import cache_dir
from clusterbook.client.task import Task
from clusterbook.errors import Conflict
from clusterbook.files import make_private_folder
from clusterbook.text import quote

_STOPPING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Stopped(SystemExit):
    """By a signal, before the program had started."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.number = number


@dataclass
class Run:
    boot: Boot
    command: list[str]
    framework: Literal["tensorflow", "torch", "jax"]
    with_tf_config: bool
    tail_lines: int
    variables: dict[str, str] = field(default_factory=lambda: dict(os.environ), repr=False)

    def why_not_runnable(self) -> str | None:
        name = self.command[0]
        return None if shutil.which(name) else f"the program {quote(name)} is not found, or not executable"

    def to_the_end(self, options: Options) -> int:
        """The program's exit status, or minus the signal that ended it."""
        for number in _STOPPING_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, _stop)
        try:
            with _private_folder() as folder, started(self.boot, options, self._prepare) as start:
                return self._supervise(start, folder)
        except Stopped as stopped:
            return -stopped.number

    def _prepare(self, task: Task) -> list[str]:
        variables = self.variables
        variables |= environment.identity(task) | {"CLUSTERBOOK_REF": self.boot.who.ref}
        variables.pop("TF_CONFIG", None)
        if self.framework != "tensorflow":
            variables |= environment.coordinator(task, self.framework, self.boot.who.on_machine)
            return []
        own = variables.get(environment.GRPC_OPTIONS, "")
        variables[environment.GRPC_OPTIONS] = environment.grpc_options(task, own)
        if not self.with_tf_config:
            return []
        variables["TF_CONFIG"] = environment.tf_config(task)
        lost = environment.beyond_tf_config(task)
        if not lost:
            return []
        note = (
            f"TF_CONFIG cannot carry these stored settings: {', '.join(lost)}. They act only if the "
            "program uses clusterbook.tensorflow, or reads the file at CLUSTERBOOK_SERVER_DEF."
        )
        notice(note)
        return [note]

    def _supervise(self, start: Started, folder: Path) -> int:
        task, member = start
        file = folder / "server_def"
        self.variables["CLUSTERBOOK_SERVER_DEF"] = str(file)
        if member:
            self.variables["CLUSTERBOOK_PROCESS"] = member.process
        try:
            file.touch(mode=0o600)
            file.write_bytes(task.server_def)
            with Tail(self.tail_lines) as tail:
                status = program.run(self.command, self.variables, tail.outputs, folder)
        except OSError as error:
            reason = f"the program {quote(self.command[0])} cannot be run ({error.strerror})"
            if member:
                member.mention("failed", reason=reason)
            raise Conflict(f"This task could not start: {reason}.") from None
        if member:
            ending = {"signal": -status} if status < 0 else {"exit_code": status}
            member.mention("exited", **ending, tail=tail.text())
        return status


def _stop(number: int, _: object) -> None:
    # A second signal, as `timeout` sends, must not cut short the report that frees the other tasks.
    for stopping in _STOPPING_SIGNALS:
        signal.signal(stopping, lambda *_: None)
    raise Stopped(number)


@contextmanager
def _private_folder() -> Iterator[Path]:
    """On this machine if it can be, since the cache may be a network folder that every task shares."""
    try:
        parent = Path(tempfile.gettempdir())
    except FileNotFoundError:  # In a read-only container, the cache may be the only folder to write in.
        make_private_folder(parent := cache_dir())
    with tempfile.TemporaryDirectory(prefix="clusterbook-", dir=parent, ignore_cleanup_errors=True) as name:
        descriptor = os.open(name, os.O_RDONLY)
        try:
            with suppress(OSError):
                cache.lock(descriptor, shared=True)  # systemd-tmpfiles leaves a locked folder alone.
            yield Path(name)
        finally:
            os.close(descriptor)
