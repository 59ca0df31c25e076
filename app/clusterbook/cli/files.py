"""Commands that work on a file, with no server."""

import re
from typing import Annotated

import typer

from clusterbook.api_types.forms import MessageName, OutputForm
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, File, From, Output, StrategyOption
from clusterbook.errors import Invalid
from clusterbook.text import plural

app = typer.Typer()


@app.command()
def check(
    file: File,
    form: From = None,
    strategy: StrategyOption = "server",
    profile: Annotated[bool, typer.Option("--profile", help="The file is a profile: an RPCOptions.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check a file as a save would. Exits with 1 if it has errors."""
    import hashlib

    from clusterbook.definition import importers
    from clusterbook.definition.draft import prepare
    from clusterbook.wire.topology import task_count

    data, name = options.read_file(file), importers.MESSAGE_OF["profiles" if profile else "clusters"]
    try:
        draft = prepare(
            importers.read(name, data, form or importers.guess_form(name, data, file.name)), strategy
        )
        findings, sha256 = draft.findings, hashlib.sha256(draft.body).hexdigest()
    except Invalid as error:
        findings, sha256 = error.findings, None
    passed = sha256 is not None and not (strict and findings)
    if as_json:
        output.as_json({"ok": passed, "sha256": sha256, "findings": findings})
    else:
        output.findings(findings)
        if sha256:
            size = "" if profile else f"{plural(task_count(draft.message), 'task')}, "
            output.line(
                f"{'OK' if passed else 'Failed'}: {size}{plural(len(findings), 'warning')}, "
                f"digest {sha256[:12]}"
            )
    raise typer.Exit(0 if passed else 1)


@app.command()
def convert(
    message: Annotated[
        MessageName, typer.Argument(metavar="MESSAGE", help="Such as ServerDef or RPCOptions.")
    ],
    file: File,
    source: From = None,
    target: Annotated[
        OutputForm | None, typer.Option("--as", help="The form to write: protobuf, or on a terminal json.")
    ] = None,
    chunk: Annotated[
        int, typer.Option(help="With --from raw: bytes a chunk. 0 is 4096, and -1 is one chunk.")
    ] = 0,
    path: Output = None,
) -> None:
    """Convert a message from one form to another. Checks the schema only."""
    from clusterbook.definition import importers
    from clusterbook.definition.names import NAME

    data, target = options.read_file(file), target or output.form_named_by(path) or output.default_form(path)
    imported = importers.read(message, data, source or importers.guess_form(message, data, file.name), chunk)
    imported.report.raise_errors()
    name = file.stem.lower() if re.fullmatch(NAME, file.stem.lower()) else "unnamed"
    output.content(importers.write(imported, target, name), target, path)
