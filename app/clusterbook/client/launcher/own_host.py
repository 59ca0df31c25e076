"""The host at which a task's peers can dial it.

A machine's own name is a poor choice: it often resolves only on that machine, or to 127.0.1.1.
"""

import socket
import sys
from contextlib import suppress
from urllib.parse import urlsplit

from clusterbook.client.launcher import variables
from clusterbook.errors import Invalid
from clusterbook.wire.addresses import is_loopback

_GET_INTERFACE_ADDRESS = 0x8915  # SIOCGIFADDR, in netdevice(7).


def own_host(given: str | None, server_url: str) -> str:
    """As it stands in an address, so an IPv6 one has brackets."""
    host = given or variables.text("CLUSTERBOOK_HOST") or _own_ip_address(urlsplit(server_url).hostname or "")
    return f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host


def _own_ip_address(server: str) -> str:
    """The one from which this machine reaches the server, since the other tasks reach the server too."""
    facing = _facing(server)
    # On the server's own machine its name may lead to loopback, and behind a proxy it may lead nowhere.
    if facing and (is_loopback(server) or not is_loopback(facing)):
        return facing
    if found := _first_interface_address() or facing:
        return found
    raise Invalid("this machine's address is unknown. Give it with --host or CLUSTERBOOK_HOST")


def _facing(server: str) -> str | None:
    with suppress(OSError):
        # IPv4 sorts first. All tasks should choose one family, and it is the one that most have.
        for family, kind, _, _, address in sorted(socket.getaddrinfo(server, 1, type=socket.SOCK_DGRAM)):
            with suppress(OSError), socket.socket(family, kind) as probe:
                probe.connect(address)  # This chooses a route, and sends nothing.
                return str(probe.getsockname()[0])
    return None


def _first_interface_address() -> str | None:
    if sys.platform == "linux":
        import fcntl

        for _, name in sorted(socket.if_nameindex()):
            with suppress(OSError), socket.socket() as probe:
                answer = fcntl.ioctl(probe, _GET_INTERFACE_ADDRESS, name.encode().ljust(40, b"\0"))
                address = socket.inet_ntoa(answer[20:24])
                if not is_loopback(address):
                    return address
    return None
