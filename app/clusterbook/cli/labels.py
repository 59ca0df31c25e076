"""The command that moves labels."""

from typing import Annotated

import typer

from clusterbook.cli import options, output
from clusterbook.cli.options import Name
from clusterbook.errors import ClusterbookError

app = typer.Typer()


@app.command()
def label(
    context: typer.Context,
    name: Name,
    label: Annotated[str, typer.Argument(metavar="LABEL")],
    ref: Annotated[str | None, typer.Argument(metavar="[REF]", show_default=False)] = None,
    delete: Annotated[bool, typer.Option("--delete", "-d", help="Remove the label.")] = False,
) -> None:
    """Point a label, such as prod, at a version."""
    if delete == (ref is not None):
        raise ClusterbookError("Give the REF that the label should name, or --delete.")
    if ref is None:
        options.records(context).unlabel(name, label)
        output.line(f"Removed {label} from {name}.")
    else:
        output.line(
            f"{label} is now version {options.records(context).label(name, label, ref)['version']} of {name}."
        )
