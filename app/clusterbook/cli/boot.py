"""Commands that boot a task."""

import os
import sys
from typing import Annotated, Literal

import typer

from clusterbook.api_types.forms import TaskForm
from clusterbook.cli import output
from clusterbook.cli.options import Name, Output
from clusterbook.errors import ClusterbookError
from clusterbook.text import quote

app = typer.Typer()

Job = Annotated[str | None, typer.Option("--job", help="The task's job. Default: CLUSTERBOOK_JOB.")]
Index = Annotated[
    int | None,
    typer.Option(
        "--index",
        min=0,
        help="Its index, or with no job its flat rank. Default: CLUSTERBOOK_INDEX, or the scheduler's.",
    ),
]
Ref = Annotated[str | None, typer.Option("--ref", help="A version number, a label, or latest (the default).")]
Launch = Annotated[
    str | None,
    typer.Option(
        "--launch",
        help="An id that holds a run to one version. Default: CLUSTERBOOK_LAUNCH, or the scheduler's.",
    ),
]
Replica = Annotated[
    int | None,
    typer.Option("--replica", min=0, help="Which of the task's comma-separated addresses this is."),
]
Timeout = Annotated[float, typer.Option("--timeout", min=0, help="Seconds to keep trying in an outage.")]


@app.command()
def fetch(
    name: Name,
    job: Job = None,
    index: Index = None,
    ref: Ref = None,
    launch: Launch = None,
    replica: Replica = None,
    timeout: Timeout = 60,
    form: Annotated[
        TaskForm | None, typer.Option("--as", help="The form to write: protobuf, or on a terminal json.")
    ] = None,
    path: Output = None,
) -> None:
    """Fetch one task's ServerDef."""
    from clusterbook.client import boot

    task = boot.fetch(name, job, index, ref=ref, launch=launch, replica=replica, timeout=timeout)
    data, form = task.server_def, form or output.default_form(path)
    if form != "protobuf":
        from clusterbook.wire import formats

        data = formats.rewrite("ServerDef", data, form)
    output.content(data, form, path)


@app.command()
def run(
    name: Name,
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help="After --.", show_default=False)],
    job: Job = None,
    index: Index = None,
    ref: Ref = None,
    launch: Launch = None,
    replica: Replica = None,
    timeout: Timeout = 60,
    framework: Annotated[
        Literal["tensorflow", "torch", "jax"], typer.Option(help="Whose variables to set.")
    ] = "tensorflow",
    no_tf_config: Annotated[
        bool,
        typer.Option("--no-tf-config", help="Leave TF_CONFIG out, for a cluster that is too large for it."),
    ] = False,
) -> None:
    """Run a program as one task of a cluster, with TF_CONFIG and the gRPC options set."""
    import shutil

    from clusterbook.client import copies, environment
    from clusterbook.client.boot import Boot
    from clusterbook.client.notices import notice

    if not shutil.which(command[0]):  # Before the fetch, so that a typo pins no launch.
        output.error(ClusterbookError(f"Cannot run {quote(command[0])}: it is not found, or not executable."))
        raise typer.Exit(127)
    boot = Boot.of(name, job=job, index=index, ref=ref, launch=launch, replica=replica, timeout=timeout)
    task = boot.fetch_to_start()
    variables = dict(os.environ) | environment.identity(task)
    variables.pop("TF_CONFIG", None)
    if framework != "tensorflow":
        variables |= environment.coordinator(task, framework)
    else:
        own = variables.get(environment.GRPC_OPTIONS, "")
        variables[environment.GRPC_OPTIONS] = environment.grpc_options(task, own)
        if not no_tf_config:
            variables["TF_CONFIG"] = environment.tf_config(task)
            if lost := environment.beyond_tf_config(task):
                notice(
                    f"TF_CONFIG cannot carry these stored settings: {', '.join(lost)}. They act only if the "
                    "program uses clusterbook.tensorflow, or reads the file at CLUSTERBOOK_SERVER_DEF."
                )
    variables["CLUSTERBOOK_SERVER_DEF"] = str(copies.server_def_file(task.server_def))
    _become(command, variables)


def _become(command: list[str], variables: dict[str, str]) -> None:
    """The program takes over this process, so signals and the exit status need no passing on."""
    import signal

    sys.stderr.flush()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(command[0], command, variables)
