"""Commands that work on the database itself, which CLUSTERBOOK_DATA_DIR or CLUSTERBOOK_DATABASE_URL names."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from clusterbook.cli import output
from clusterbook.cli.options import File, opened
from clusterbook.errors import ClusterbookError
from clusterbook.files import replacing
from clusterbook.text import plural

if TYPE_CHECKING:
    from clusterbook.store.audit_log.verify import Verified
    from clusterbook.store.database import Database

app = typer.Typer()


@app.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A path, or - for standard output.")],
) -> None:
    """Write everything to one file, while the server runs."""
    from clusterbook.store import backup

    with _database() as database:
        if database.path and file.exists() and file.samefile(database.path):
            raise ClusterbookError(f"{file} is the database itself. Name a new file, such as backup.jsonl.")
        with _whole_or_not_at_all(file) as out, _progress("Exporting") as advance:
            for line in backup.export(database):
                out.write(line)
                advance()
    output.notice(f"Exported {database} to {file}.")


@app.command("import")
def import_(file: File) -> None:
    """Restore an export into an empty database."""
    from clusterbook.store import backup

    with opened(file) as lines, _database(may_be_new=True) as database, _progress("Importing") as advance:
        verified = backup.restore(database, lines, advance)
    _report("Imported and verified", verified)


def verify(
    head: Annotated[
        str | None, typer.Option(help="A head that an earlier run printed, which the log must still hold.")
    ] = None,
) -> None:
    """Check that nothing in the history was altered or removed, and print the head hash."""
    from clusterbook.store import backup

    with _database() as database, _progress("Verifying") as advance:
        verified = backup.verify_any_format(database, head if head is None else head.strip().lower(), advance)
    _report("Verified", verified)


def recover() -> None:
    """Make a new admin token, straight in the database, for when the last is lost."""
    from clusterbook.store import migrate
    from clusterbook.store.callers import tokens

    with _database() as database:
        if migrate.format_of(database) != migrate.newest_format():
            raise ClusterbookError(
                f"{database} is of an earlier release, whose servers may still be using it. "
                "Run this with that release, or upgrade it first by starting `clusterbook serve`."
            )
        made = tokens.recover(database)
    output.notice(f"The admin token {made['name']} is shown only this once. Revoke the lost one with it.")
    output.line(made["token"])


@contextmanager
def _database(may_be_new: bool = False) -> Iterator["Database"]:
    """As it is. Only `serve` upgrades a database, since the old servers cannot open it afterwards."""
    from clusterbook.server.settings import Settings
    from clusterbook.store.migrate import format_of

    with closing(Settings().open_database(create=may_be_new)) as database:
        if format_of(database) is None and not may_be_new:
            raise ClusterbookError(f"{database} holds nothing of Clusterbook's.")
        yield database


def _report(what: str, verified: "Verified") -> None:
    output.line(f"{what}: {plural(verified.versions, 'version')}, and an audit log of {verified.entries:,}.")
    output.line(f"head {verified.head}")


def _whole_or_not_at_all(path: Path) -> AbstractContextManager[BinaryIO]:
    """A failed export must not replace the last good one."""
    if str(path) == "-":
        return nullcontext(sys.stdout.buffer)
    if path.exists() and not path.is_file():  # Such as a pipe.
        return path.open("wb")
    return replacing(path)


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
