"""Starts the server: the database, the first token, then the engine."""

import multiprocessing
import os
import resource
import signal
import socket
import ssl
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory

from clusterbook.errors import ClusterbookError
from clusterbook.server.engines import Listener
from clusterbook.server.stopping import stop_with_parent

_WANTED_OPEN_FILES = 65_536


def serve(listener: Listener, engine: str) -> None:
    run = _engine(engine)
    _check_listener(listener)
    _raise_open_file_limit()
    if engine == "uvicorn" and listener.workers == 1:
        import_module("clusterbook.server.worker")  # This process needs it anyway, and the helper shares it.
    if public_url := _prepare_in_a_helper(listener):
        os.environ["CLUSTERBOOK_PUBLIC_URL"] = public_url  # That is where the workers read it.

    with ExitStack() as stack:
        if listener.workers > 1:  # Read by prometheus_client, as each worker imports it.
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(
                TemporaryDirectory(prefix="clusterbook-")
            )
        run(listener)


def _engine(name: str) -> Callable[[Listener], None]:
    if name == "uvicorn":
        from clusterbook.server.engines import uvicorn_engine

        return uvicorn_engine.run
    if not find_spec("granian"):
        raise ClusterbookError(
            "--engine granian needs the extra of that name: pip install 'clusterbook[granian]'"
        )
    from clusterbook.server.engines import granian_engine

    return granian_engine.run


def _prepare_in_a_helper(listener: Listener) -> str | None:
    """What only this step imports then leaves with its process. That is 47 MB in a supervisor."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    helper = multiprocessing.get_context("fork").Process(target=_help, args=(listener, writer), daemon=True)
    with reader:
        with writer:
            helper.start()
        try:
            outcome: str | Exception | None = reader.recv()
        except EOFError:
            raise ClusterbookError("The process that prepares the database crashed or was killed.") from None
    helper.join()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _help(listener: Listener, parent: Connection) -> None:
    stop_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this process.
    from clusterbook.server.preparation import prepare

    try:
        parent.send(prepare(listener))
    except (ClusterbookError, OSError) as error:
        parent.send(error)


def _check_listener(listener: Listener) -> None:
    """Fails on what would stop an engine, before the first token is made and shown."""
    if listener.tls_key and not listener.tls_cert:
        raise ClusterbookError("--tls-key needs --tls-cert too.")
    try:
        if listener.tls_cert:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(listener.tls_cert, listener.tls_key)
    except OSError as error:
        raise ClusterbookError(f"Cannot use {listener.tls_cert} and its key for TLS: {error}") from None
    try:
        socket.create_server((listener.host, listener.port), family=listener.family).close()
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise ClusterbookError(
            f"Cannot listen on {listener.url}: {reason}. Choose another --host or --port."
        ) from None


def _raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_OPEN_FILES)
    with suppress(ValueError, OSError):  # macOS has a ceiling below the hard limit that it reports.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
