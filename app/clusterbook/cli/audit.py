"""The command that reads the audit log."""

from typing import Annotated

import typer

from clusterbook.api_types.audit import AuditItem
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, Limit

app = typer.Typer()

# The parts of an entry's detail that the table shows, and how.
_DETAILS = {
    "rollback_of": "back to version {}",
    "label": "{}",
    "request": "request {}",
    "launch": "{}",
    "role": "{}",
    "scope": "in {}",
    "override": "override: {}",
    "cause": "{}",
    "message": "{}",
}


@app.callback(invoke_without_command=True, no_args_is_help=False)
def show_audit(
    context: typer.Context,
    record: Annotated[str | None, typer.Option(help="Only this cluster, profile or token.")] = None,
    actor: Annotated[str | None, typer.Option(help="Only what this token or person did.")] = None,
    action: Annotated[str | None, typer.Option(help="Only this action, such as save or label.")] = None,
    since: Annotated[str | None, typer.Option(help="Only from this date or time on, in UTC.")] = None,
    until: Annotated[
        str | None, typer.Option(help="Only up to this time, or to the end of this date.")
    ] = None,
    kind: Annotated[
        str | None, typer.Option(help="Only this kind of record, such as clusters or tokens.")
    ] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """Show the audit log, newest first, or verify it."""
    if context.invoked_subcommand:
        return None
    items = output.first(options.client().audit(record, actor, action, since, until, kind), limit)
    if as_json:
        return output.as_json(items)
    return output.table(
        ("entry", "time", "actor", "from", "action", "record", "version", "detail"), map(_row, items)
    )


def _row(entry: AuditItem) -> tuple[object, ...]:
    who = (entry["actor"], entry["address"])
    what = (entry["action"], f"{entry['kind']}/{entry['record']}", entry["version"], _detail(entry))
    return entry["sequence"], output.when(entry["time"]), *who, *what


def _detail(entry: AuditItem) -> str:
    detail = entry["detail"]
    return ", ".join(words.format(detail[key]) for key, words in _DETAILS.items() if detail.get(key))
