"""The command that runs the server."""

from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8422,
    workers: Annotated[int, typer.Option(min=1, help="Processes to serve with.")] = 1,
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate chain, to serve HTTPS.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key.")] = None,
    root_path: Annotated[
        str, typer.Option(help="The path prefix that a proxy serves this under, and strips.")
    ] = "",
    trusted_proxies: Annotated[
        str,
        typer.Option(
            envvar="FORWARDED_ALLOW_IPS",
            help="Addresses or networks whose X-Forwarded-* headers count, with commas.",
        ),
    ] = "",
    engine: Annotated[
        Literal["uvicorn", "granian"],
        typer.Option(help="The HTTP server. granian is faster, and needs the extra of that name."),
    ] = "uvicorn",
) -> None:
    """Run the API and the dashboard."""
    from clusterbook.server.engines import Listener
    from clusterbook.server.serve import serve

    serve(Listener(host, port, workers, tls_cert, tls_key, root_path, trusted_proxies), engine)
