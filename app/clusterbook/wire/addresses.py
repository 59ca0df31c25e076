"""What a task's stored address says: its replicas, and what it leaves open until a launch.

    a:2222,b:2222    two replicas of one task
    *                open: the launch gives the host and a free port
    *:2222           open: the launch gives the host
    *+  *:2222+      open, for this task and as many more as the launcher started

Every starting task imports this, so it imports nothing slow.
"""

import re
from collections.abc import Iterable
from ipaddress import ip_address
from typing import NamedTuple

_BETWEEN_REPLICAS = ","
_OPEN = re.compile(r"\*(?::0*(?P<port>[0-9]{1,5}))?(?P<rest>\+)?")


class OpenAddress(NamedTuple):
    port: int | None = None
    takes_rest: bool = False

    def __str__(self) -> str:
        port = "" if self.port is None else f":{self.port}"
        return f"*{port}+" if self.takes_rest else f"*{port}"


def open_address(address: str) -> OpenAddress | None:
    """None for a fixed address."""
    found = _OPEN.fullmatch(address)
    if not found:
        return None
    return OpenAddress(int(found["port"]) if found["port"] else None, bool(found["rest"]))


def is_open(address: str) -> bool:
    """For an address that has passed the rules, which allow no open address among replicas."""
    return address.startswith("*")


def takes_rest(address: str) -> bool:
    return is_open(address) and address.endswith("+")


def split_replicas(address: str) -> list[str]:
    return address.split(_BETWEEN_REPLICAS)


def join_replicas(replicas: Iterable[str]) -> str:
    return _BETWEEN_REPLICAS.join(replicas)


def has_replicas(address: str) -> bool:
    return _BETWEEN_REPLICAS in address


def replica_count(address: str) -> int:
    """1 for a task without replicas."""
    return address.count(_BETWEEN_REPLICAS) + 1


def host_and_port(address: str, replica: int = 0) -> tuple[str, int]:
    """Splits a fixed address that has passed the rules. An IPv6 host keeps its brackets."""
    host, _, port = split_replicas(address)[replica].rpartition(":")
    return host, int(port)


def is_loopback(host: str) -> bool:
    """Whether the host is this very machine, whatever any name server says."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
