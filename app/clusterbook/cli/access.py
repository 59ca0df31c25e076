"""Commands for signing in, and for tokens."""

import os
import re
import sys
from typing import Annotated

import typer

from clusterbook.api_types.access import LONGEST_DAYS
from clusterbook.api_types.common import Role
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, Name
from clusterbook.errors import ClusterbookError
from clusterbook.text import quote

app = typer.Typer()
tokens = typer.Typer()

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@app.command()
def login(
    url: Annotated[str, typer.Argument(metavar="URL", help="Several replicas are separated by commas.")],
) -> None:
    """Remember a server and a token: CLUSTERBOOK_TOKEN, or one that is typed or piped in."""
    from clusterbook.client.api import Client
    from clusterbook.client.settings import save_login

    token = os.environ.get("CLUSTERBOOK_TOKEN") or (
        typer.prompt("Token", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    )
    if not token.strip():
        raise ClusterbookError("No token was given. Pipe one in, or set CLUSTERBOOK_TOKEN.")
    client = Client(url, token)
    identity = client.whoami()
    save_login(client.connection)
    output.line(f"Signed in to {url} as {identity['name']} ({identity['role']}).")


@tokens.command()
def create(
    name: Name,
    role: Annotated[
        Role, typer.Option(help="A reader may boot tasks, and an editor may save too.")
    ] = "reader",
    scope: Annotated[str | None, typer.Option(help="Only records with such names, as in 'vision-*'.")] = None,
    expires_in: Annotated[
        str | None, typer.Option(help="Seconds, or a time such as 30m, 12h or 90d.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a token and print it, this once."""
    made = options.client().create_token(
        name, role, scope, None if expires_in is None else _seconds(expires_in)
    )
    if as_json:
        output.as_json(made)
    else:
        output.notice(f"The {role} token {name} is shown only this once:")
        output.line(made["token"])


def _seconds(life: str) -> int:
    found = re.fullmatch(r"([0-9]{1,12})([smhd]?)", life)
    if not found:
        raise ClusterbookError(f"{quote(life)} is not a length of time. Write it like 3600, 30m, 12h or 90d.")
    count, unit = int(found[1]), found[2]
    most = LONGEST_DAYS * _SECONDS["d"] // _SECONDS[unit]
    if not 1 <= count <= most:
        raise ClusterbookError(f"A token cannot expire in {life}. Give from 1{unit} to {most}{unit}.")
    return count * _SECONDS[unit]


@tokens.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List the tokens: all of them for an admin, and their own for any other person."""
    listed = list(options.client().tokens())
    if as_json:
        return output.as_json(listed)
    rows = (
        (
            token["name"],
            token["role"],
            f"as {token['person']}" if token["person"] else token["scope"],
            output.when(token["created_at"]),
            "expired" if token["expired"] else output.when(token["expires_at"]),
        )
        for token in listed
    )
    return output.table(("name", "role", "scope", "created", "expires"), rows)


@tokens.command()
def revoke(name: Name) -> None:
    """End a token, from its next request on."""
    options.client().revoke_token(name)
    output.line(f"Revoked {name}.")
