"""Commands that boot a task."""

from typing import Annotated, Literal

import typer

from clusterbook.api_types.forms import TaskForm
from clusterbook.cli import output
from clusterbook.cli.options import Name, Output
from clusterbook.errors import ClusterbookError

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
    size: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="How many tasks were started: in all, or with --job in that job. "
            "Default: CLUSTERBOOK_SIZE, or the scheduler's.",
        ),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(help="This task's host, for an open address. Default: CLUSTERBOOK_HOST, or its own IP."),
    ] = None,
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for the other tasks.")] = 900,
    no_roll_call: Annotated[
        bool,
        typer.Option("--no-roll-call", help="Start without waiting for the others. For fixed addresses."),
    ] = False,
    tail: Annotated[
        int,
        typer.Option(min=0, help="Put this many last lines of output on the board. They may hold secrets."),
    ] = 0,
) -> None:
    """Run a program as one task of a cluster, once all the tasks have come and can reach each other."""
    from clusterbook.client.boot import Boot
    from clusterbook.client.launcher import program
    from clusterbook.client.launcher.run import Run
    from clusterbook.client.launcher.start import Options

    boot = Boot.of(name, size, job=job, index=index, ref=ref, launch=launch, replica=replica, timeout=timeout)
    task = Run(boot, command, framework, with_tf_config=not no_tf_config, tail_lines=tail)
    failure = task.why_not_runnable()
    try:
        status = task.to_the_end(Options(wait, not no_roll_call, host, framework == "tensorflow", failure))
    except ClusterbookError as error:
        output.error(error)
        status = 127 if failure else 1  # As a shell says that a command is not found.
    program.end_as(status)
