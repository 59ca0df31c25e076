"""Commands that work on the database itself, which CLUSTERBOOK_DATA_DIR or CLUSTERBOOK_DATABASE_URL names."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from clusterbook.cli import output
from clusterbook.cli.options import File, opened
from clusterbook.text import plural

if TYPE_CHECKING:
    from clusterbook.store.database import Database
    from clusterbook.store.verify import Verified

app = typer.Typer()


@app.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A path, or - for standard output.")],
) -> None:
    """Write everything to one file, while the server runs."""
    from clusterbook.store import backup

    database = _open(create=False)
    with _whole_or_not_at_all(file) as out, _progress("Exporting") as advance:
        for line in backup.export(database):
            out.write(line)
            advance()
    output.notice(f"Exported {database} to {file}.")


@app.command("import")
def import_(file: File) -> None:
    """Restore an export into an empty database."""
    from clusterbook.store import backup

    with opened(file) as lines, _progress("Importing") as advance:
        verified = backup.restore(_open(create=True), lines, advance)
    _report("Imported and verified", verified)


def verify(
    head: Annotated[
        str | None, typer.Option(help="A head that an earlier run printed, which the log must still hold.")
    ] = None,
) -> None:
    """Check that nothing in the history was altered or removed, and print the head hash."""
    from clusterbook.store.verify import verify

    with _open(create=False).read() as session, _progress("Verifying") as advance:
        verified = verify(session, head if head is None else head.strip().lower(), advance)
    _report("Verified", verified)


def recover() -> None:
    """Make a new admin token, straight in the database, for when the last is lost."""
    from clusterbook.store import tokens

    made = tokens.recover(_open(create=False))
    output.notice(f"The admin token {made['name']} is shown only this once. Revoke the lost one with it.")
    output.line(made["token"])


def _open(create: bool) -> "Database":
    from clusterbook.server.settings import Settings

    return Settings().open_database(create)


def _report(what: str, verified: "Verified") -> None:
    output.line(f"{what}: {plural(verified.versions, 'version')}, and an audit log of {verified.entries:,}.")
    output.line(f"head {verified.head}")


@contextmanager
def _whole_or_not_at_all(path: Path) -> Iterator[BinaryIO]:
    """A failed export must not replace the last good one."""
    if str(path) == "-" or (path.exists() and not path.is_file()):
        with nullcontext(sys.stdout.buffer) if str(path) == "-" else path.open("wb") as stream:
            yield stream
        return
    path.parent.stat()  # So that a missing folder is reported by its own name.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
        partial = Path(folder) / path.name
        partial.touch(mode=0o600)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


@contextmanager
def _progress(what: str) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), what + ": {task.completed:,.0f} rows", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(what, total=None)
        yield lambda: progress.advance(task)
