"""The arguments that several commands share."""

import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from clusterbook.api_types.common import Strategy
from clusterbook.api_types.forms import InputForm

if TYPE_CHECKING:
    from clusterbook.client.api import Client
    from clusterbook.client.api.records import Records

Name = Annotated[str, typer.Argument(metavar="NAME", show_default=False)]
File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A path, or - for standard input.", allow_dash=True)
]
Paths = Annotated[
    list[Path],
    typer.Argument(
        metavar="PATH...", help="Files, folders to search, or - for standard input.", allow_dash=True
    ),
]
Ref = Annotated[str, typer.Option("--ref", help="A version number, a label, or latest.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=0, help="Show at most this many; 0 shows all.")]
Message = Annotated[str, typer.Option("--message", "-m", help="Why, for the history.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the changes and findings, and save nothing.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")]
From = Annotated[
    InputForm | None, typer.Option("--from", help="The file's format, if it cannot be told by itself.")
]
StrategyOption = Annotated[
    Strategy | None, typer.Option("--strategy", help="What to check a cluster against.")
]


def client() -> "Client":
    from clusterbook.client.api import Client

    return Client()


def records(context: typer.Context) -> "Records":
    """Profiles under `clusterbook profile`, else clusters."""
    return (
        client().profiles if context.parent and context.parent.info_name == "profile" else client().clusters
    )


def opened(path: Path) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb")


def read_file(path: Path) -> bytes:
    from clusterbook.wire.limits import MAX_BYTES, check_size

    with opened(path) as file:
        data = file.read(MAX_BYTES + 1)
    check_size(len(data))
    return data
