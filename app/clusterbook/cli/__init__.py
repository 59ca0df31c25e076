"""The `clusterbook` command. Each command imports what it needs when it runs, to keep start-up short."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from clusterbook import __version__
from clusterbook.cli import (
    access,
    applying,
    audit,
    boot,
    database,
    files,
    history,
    hosts,
    labels,
    launches,
    output,
    people,
    records,
    reviews,
    serve,
    webhooks,
)
from clusterbook.errors import ClusterbookError


def _group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
    )


app = _group("Versioned, checked TensorFlow cluster definitions, served to every task at boot.")
profile = _group("The same commands, for profiles: named RPCOptions.")
token = _group("Create, list and revoke API tokens.")

for _commands in (records.app, history.app, labels.app):
    app.add_typer(_commands)
    profile.add_typer(_commands)
profile.command("clusters")(records.profile_users)
token.add_typer(access.tokens)
token.command("recover")(database.recover)
audit.app.command("verify")(database.verify)
for _commands in (
    boot.app,
    launches.app,
    files.app,
    applying.app,
    hosts.app,
    access.app,
    serve.app,
    database.app,
):
    app.add_typer(_commands)
app.add_typer(profile, name="profile")
app.add_typer(token, name="token")
app.add_typer(
    people.app, name="people", help="List the people who sign in, and shut one out.", no_args_is_help=True
)
app.add_typer(audit.app, name="audit")
app.add_typer(reviews.requests, name="request")
app.add_typer(reviews.protections, name="protection")
app.add_typer(webhooks.app, name="webhook")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"clusterbook {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


def _skip_needless_work() -> None:
    """Together these are a third of a short command's time."""
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # Its optional command line.
    gc.set_threshold(50_000)  # Importing makes many objects, and no garbage.
    atexit.register(gc.freeze)  # Or Python would search them all once more as it exits.


def main() -> None:
    _skip_needless_work()
    try:
        app(prog_name="clusterbook")
    except ClusterbookError as error:
        output.error(error)
        sys.exit(1)
    except BrokenPipeError:  # As in `clusterbook log x | head`. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        output.error(
            ClusterbookError(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        )
        sys.exit(1)
