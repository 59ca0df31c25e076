"""Commands that work on files, with no server."""

import re
from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from clusterbook.api_types.forms import MessageName, OutputForm
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, File, From, Output, Paths, StrategyOption
from clusterbook.text import plural

app = typer.Typer()


@app.command()
def check(
    paths: Paths,
    form: From = None,
    strategy: StrategyOption = None,
    profile: Annotated[bool, typer.Option("--profile", help="The files are profiles: RPCOptions.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check files as a save would. Exits with 1 if one has errors."""
    from clusterbook.cli import checking, folders

    files = folders.read_all(paths, folders.is_definition)
    items = list(checking.check_files(files, "profiles" if profile else "clusters", form, strategy))
    failed = [item for item in items if not item.passes(strict)]
    findings = [finding for item in items for finding in item.findings]
    sha256 = items[0].sha256 if len(items) == 1 else None
    if as_json:
        each = [asdict(item) for item in items]
        output.as_json({"ok": not failed, "sha256": sha256, "findings": findings, "items": each})
    else:
        output.findings(findings)
        facts = []
        if len(items) > 1:
            facts.append(f"{plural(len(items), 'definition')} in {plural(len(files), 'file')}")
        elif items[0].task_count is not None:
            facts.append(plural(items[0].task_count, "task"))
        counts = Counter(finding["severity"] for finding in findings)
        if counts["error"]:
            facts.append(plural(counts["error"], "error"))
        facts.append(plural(counts["warning"], "warning"))
        if sha256:
            facts.append(f"digest {sha256[:12]}")
        output.line(f"{'Failed' if failed else 'OK'}: {', '.join(facts)}")
    raise typer.Exit(1 if failed else 0)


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
    form = source or importers.guess_form(message, data, file.name)
    with importers.assuming(None if source else form):
        imported = importers.read(message, data, form, chunk)
        imported.report.raise_errors()
    name = file.stem.lower() if re.fullmatch(NAME, file.stem.lower()) else "unnamed"
    output.content(importers.write(imported, target, name), target, path)
