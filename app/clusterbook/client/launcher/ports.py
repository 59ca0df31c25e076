"""Holds a task's port until its program binds it."""

import errno
import os
import random
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path

from clusterbook.client.launcher import variables
from clusterbook.errors import Conflict, Invalid
from clusterbook.text import quote

_USUAL_PORTS, _UNPRIVILEGED_PORTS = range(20_000, 30_000), range(1024, 65_536)


class HeldPort(ExitStack):
    """The listener is closed just before the program starts. The claim stays until this is closed."""

    def __init__(self, port: int) -> None:
        super().__init__()
        self.port = port
        with ExitStack() as stack:
            try:
                stack.enter_context(_claim(port))
            except OSError:
                raise Conflict(f"port {port} is taken by another Clusterbook task on this machine") from None
            self._listener = stack.enter_context(_listen(port))
            self.push(stack.pop_all())

    def listener(self) -> socket.socket:
        """The one that has held the port, or a new one if that has been closed."""
        if self._listener.fileno() < 0:
            self._listener = self.enter_context(_listen(self.port))
        return self._listener


def hold_free_port(preferred: int | None = None) -> HeldPort:
    allowed = _allowed_ports()
    ephemeral = _ephemeral_ports()
    for port in chain([preferred] if preferred else [], _in_order_of_trial(allowed, ephemeral)):
        with suppress(Conflict):
            return HeldPort(port)
    raise Conflict(
        f"no port is free in CLUSTERBOOK_PORTS ({variables.text('CLUSTERBOOK_PORTS') or 'not set'})"
    )


def _in_order_of_trial(allowed: range | None, ephemeral: range) -> Iterator[int]:
    """The ephemeral range comes last: an outgoing connection could take such a port before the program."""
    choices = [allowed] if allowed else [_USUAL_PORTS, _UNPRIVILEGED_PORTS]
    for is_ephemeral in (False, True):
        for choice in choices:
            ports = [port for port in choice if (port in ephemeral) == is_ephemeral]
            random.Random().shuffle(ports)  # A program that seeds `random` must not decide this.
            yield from ports


def _allowed_ports() -> range | None:
    given = variables.text("CLUSTERBOOK_PORTS")
    if given is None:
        return None
    found = re.fullmatch(r"([0-9]{1,5})(?:\s*-\s*([0-9]{1,5}))?", given)
    ports = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
    if not ports or ports[0] < 1 or ports[-1] > 65_535:
        raise Invalid(f"CLUSTERBOOK_PORTS is {quote(given)}, which is no range of ports such as 20000-29999")
    return ports


def _ephemeral_ports() -> range:
    try:
        first, last = Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()
    except OSError:
        return range(32_768, 65_536)  # Covers the usual ranges of other systems.
    return range(int(first), int(last) + 1)


@contextmanager
def _claim(port: int) -> Iterator[None]:
    """An abstract Unix socket, which only Linux has, shares a port's scope and goes when its process does."""
    with ExitStack() as stack:
        if sys.platform == "linux":
            stack.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0clusterbook/port/{port}")
        yield


def _listen(port: int) -> socket.socket:
    """On every interface, as TensorFlow's server will."""
    try:
        if socket.has_dualstack_ipv6():
            return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
        return socket.create_server(("", port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Conflict(f"port {port} is taken by another process") from None
        raise Conflict(f"port {port} cannot be bound ({os.strerror(error.errno or 0)})") from None
