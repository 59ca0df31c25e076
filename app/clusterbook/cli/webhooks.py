"""Commands for webhooks."""

import sys
from typing import Annotated

import typer

from clusterbook.api_types.webhooks import WebhookInfo
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson
from clusterbook.cli.reviews import Id, Scope
from clusterbook.errors import ClusterbookError

app = typer.Typer(help="Send changes, requests and failed launches to a URL.", no_args_is_help=True)


@app.command()
def add(
    url: Annotated[str, typer.Argument(metavar="URL", help="Or -, to keep it out of the shell's history.")],
    scope: Scope = None,
    actions: Annotated[
        list[str] | None, typer.Option("--action", help="Only this audit action. It may be repeated.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a webhook, and print the secret that signs its events."""
    made = options.client().create_webhook(
        sys.stdin.readline() if url == "-" else url, scope, actions or None
    )
    if as_json:
        output.as_json(made)
    else:
        output.notice(f"Webhook {made['id']} signs its events with this secret:")
        output.line(made["secret"])


@app.command("list")
def list_webhooks(as_json: AsJson = False) -> None:
    """List the webhooks, each with its last delivery."""
    items = list(options.client().webhooks())
    if as_json:
        return output.as_json(items)
    return output.table(("id", "host", "scope", "actions", "last delivery"), map(_row, items), "No webhooks.")


@app.command()
def test(webhook_id: Id) -> None:
    """Send a test event now."""
    delivery = options.client().test_webhook(webhook_id)
    if not delivery["succeeded"]:
        raise ClusterbookError(f"The test failed: {delivery['result']}")
    output.line(f"Delivered: {delivery['result']}")


@app.command()
def remove(webhook_id: Id) -> None:
    """Remove a webhook."""
    options.client().delete_webhook(webhook_id)
    output.line(f"Removed webhook {webhook_id}.")


def _row(webhook: WebhookInfo) -> tuple[object, ...]:
    last = webhook["last_delivery"]
    outcome = last and f"{output.when(last['time'])} {last['result']}"
    return webhook["id"], webhook["host"], webhook["scope"], " ".join(webhook["actions"] or ()), outcome
