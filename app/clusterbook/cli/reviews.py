"""Commands for protected labels, and for the requests to move them."""

from typing import Annotated

import typer

from clusterbook.api_types.common import Kind
from clusterbook.api_types.reviews import Decision, RequestInfo
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, Limit, Message, Name

requests = typer.Typer(help="List, approve and reject requests to move a label.", no_args_is_help=True)
protections = typer.Typer(help="Make a label need a second person's approval.", no_args_is_help=True)

Id = Annotated[int, typer.Argument(metavar="ID", min=1, show_default=False)]
OfProfile = Annotated[bool, typer.Option("--profile", help="NAME is a profile, not a cluster.")]
Label = Annotated[str, typer.Argument(metavar="LABEL", show_default=False)]
Scope = Annotated[str | None, typer.Option(help="Only on records with such names, as in 'vision-*'.")]


def announce(request: RequestInfo) -> None:
    flag = " --profile" if request["kind"] == "profiles" else ""
    output.line(
        f"{request['label']} is protected, and stays where it is. Request {request['id']} by "
        f"{request['asked_by']} asks for version {request['version']} of {request['name']}. "
        "Another editor can approve it in the dashboard, or with:",
        "yellow",
    )
    output.line(f"  clusterbook request approve {request['name']} {request['id']}{flag}")


@requests.command("list")
def list_requests(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", show_default=False)] = None,
    closed_too: Annotated[bool, typer.Option("--all", help="Also those that are closed.")] = False,
    of_profile: OfProfile = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List the open requests, newest first."""
    found = options.client().label_requests(name, None if closed_too else "open", _kind(of_profile))
    items = output.first(found, limit)
    if as_json:
        return output.as_json(items)
    rows = (
        (
            item["id"],
            item["name"] if item["kind"] == "clusters" else f"{item['name']} (profile)",
            _move(item),
            item["state"],
            item["asked_by"],
            output.when(item["asked_at"]),
            item["message"],
        )
        for item in items
    )
    if_none = "Nobody has made a request yet." if closed_too else "No request is open."
    return output.table(("id", "name", "move", "state", "by", "asked", "message"), rows, if_none)


@requests.command()
def show(name: Name, request_id: Id, of_profile: OfProfile = False) -> None:
    """Show a request, and what it would change."""
    client = options.client()
    request = client.label_request(name, request_id, _kind(of_profile))
    records = client.profiles if of_profile else client.clusters
    output.line(
        f"Request {request_id} by {request['asked_by']} is {request['state']}: {_move(request)}", "yellow"
    )
    if request["message"]:
        output.line(f"    {request['message']}")
    if request["reply"]:
        output.line(f"Closed by {request['closed_by']}: {request['reply']}")
    output.changes(records.diff(name, request["before"] or 0, request["version"])["changes"], most=200)
    output.findings(records.get(name, request["version"])["findings"])


@requests.command()
def approve(name: Name, request_id: Id, message: Message = "", of_profile: OfProfile = False) -> None:
    """Approve someone else's request, which moves the label."""
    _decide(name, request_id, "approve", message, of_profile)


@requests.command()
def reject(name: Name, request_id: Id, message: Message = "", of_profile: OfProfile = False) -> None:
    """Reject someone else's request."""
    _decide(name, request_id, "reject", message, of_profile)


@requests.command()
def withdraw(name: Name, request_id: Id, message: Message = "", of_profile: OfProfile = False) -> None:
    """Take back your own request."""
    _decide(name, request_id, "withdraw", message, of_profile)


def _decide(name: str, request_id: int, decision: Decision, message: str, of_profile: bool) -> None:
    request = options.client().decide(name, request_id, decision, message, _kind(of_profile))
    outcome = (
        f"is now version {request['version']} of {name}" if decision == "approve" else "stays where it is"
    )
    output.line(f"Request {request_id} is {request['state']}. {request['label']} {outcome}.")


def _kind(of_profile: bool) -> Kind:
    return "profiles" if of_profile else "clusters"


def _move(request: RequestInfo) -> str:
    return f"{request['label']} {request['before'] or 'not set'} -> {request['version']}"


@protections.command()
def add(label: Label, scope: Scope = None) -> None:
    """Protect a label."""
    options.client().protect(label, scope)
    output.line(f"Moving {label} {_where(scope)} now takes a second editor's approval.")


@protections.command()
def remove(label: Label, scope: Scope = None) -> None:
    """End a protection."""
    options.client().unprotect(label, scope)
    output.line(f"Removed the protection of {label} {_where(scope)}.")


@protections.command("list")
def list_protections(as_json: AsJson = False) -> None:
    """List the protected labels."""
    items = list(options.client().protections())
    if as_json:
        return output.as_json(items)
    rows = (
        (item["label"], item["scope"], item["created_by"], output.when(item["created_at"])) for item in items
    )
    return output.table(("label", "scope", "by", "since"), rows, "No label is protected.")


def _where(scope: str | None) -> str:
    return f"in {scope}" if scope else "anywhere"
