"""The command that moves labels."""

from typing import Annotated

import typer

from clusterbook.cli import options, output, reviews
from clusterbook.cli.options import Message, Name
from clusterbook.errors import ClusterbookError, Forbidden

app = typer.Typer()


@app.command()
def label(
    context: typer.Context,
    name: Name,
    label: Annotated[str, typer.Argument(metavar="LABEL")],
    ref: Annotated[str | None, typer.Argument(metavar="[REF]", show_default=False)] = None,
    delete: Annotated[bool, typer.Option("--delete", "-d", help="Remove the label.")] = False,
    expect: Annotated[
        int | None, typer.Option(min=1, metavar="VERSION", help="Only if the label names this version now.")
    ] = None,
    message: Message = "",
    override: Annotated[
        str | None, typer.Option(metavar="REASON", help="As an admin, move a protected label with no review.")
    ] = None,
) -> None:
    """Point a label, such as prod, at a version. If it is protected, open a request."""
    if delete == (ref is not None):
        raise ClusterbookError("Give the REF that the label should name, or --delete.")
    records = options.records(context)
    if ref is None:
        records.unlabel(name, label, expected=expect)
        output.line(f"Removed {label} from {name}.")
        return
    version = records.version_of(name, ref)
    try:
        records.label(name, label, version, expected=expect or "any", override=override)
    except Forbidden:
        if override is not None:
            raise
        # If it was the caller's role or scope that was refused, and not the label, this is refused too.
        reviews.announce(options.client().request_label(name, label, version, message, records.kind))
    else:
        output.line(f"{label} is now version {version} of {name}.")
