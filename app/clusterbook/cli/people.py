"""Commands for the people who sign in with a company account."""

from typing import Annotated

import typer

from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson
from clusterbook.text import listing

app = typer.Typer()
Person = Annotated[str, typer.Argument(metavar="PERSON", help="Their name, as in the list, or their id.")]


@app.command("list")
def list_people(as_json: AsJson = False) -> None:
    """List everyone who has signed in."""
    people = list(options.client().people())
    if as_json:
        return output.as_json(people)
    rows = (
        (
            person["name"],
            person["id"],
            "shut out" if person["shut_out"] else person["role"] or "in no group",
            person["scope"],
            person["read_scope"],
            output.when(person["signed_in_at"]),
        )
        for person in people
    )
    return output.table(
        ("name", "id", "role", "scope", "also reads", "signed in"), rows, "Nobody has signed in yet."
    )


@app.command()
def shut_out(person: Person) -> None:
    """End someone's sign-ins, tokens and waiting requests, and refuse them from now on."""
    ended = options.client().shut_out(person)
    output.line(f"Shut out {ended['name']}.")
    if ended["tokens_made"]:
        output.notice(
            f"They made these tokens for others, which still work: {listing(ended['tokens_made'])}."
        )


@app.command()
def let_in(person: Person) -> None:
    """Let someone who was shut out sign in again."""
    output.line(f"{options.client().let_in(person)['name']} can sign in again.")
