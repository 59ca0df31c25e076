"""Tells where a `host:port` address leads, or why it leads nowhere."""

import re
from collections.abc import Collection
from ipaddress import IPv6Address

from clusterbook.text import quote
from clusterbook.wire.addresses import OpenAddress, open_address
from clusterbook.wire.placeholders import NOT_FILLED_IN, find_placeholder

# A server listens on every interface, so all the names of a machine's own loopback are one host.
LOOPBACK = "localhost"
_LOOPBACK_NAMES = {
    "localhost",
    "localhost.localdomain",
    "localhost6",
    "ip6-localhost",
    "ip6-loopback",
    "0.0.0.0",
}
_SIGNS_OF_LOOPBACK = ("localhost", "loopback", "\n0.0.0.0", "\n127.")  # In addresses, one on each line.

_LONGEST_HOST = 253
_LABEL = r"[a-z0-9_][a-z0-9_-]{0,62}+"
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
# The group is not possessive: before Python 3.11.5, one that fails midway leaves the position wrong.
_NAME = rf"(?:{_LABEL}\.(?=[a-z0-9_])){{0,127}}(?![0-9]++\.?(?::|$)){_LABEL}"
_PLAIN = re.compile(rf"({_NAME}|(?:{_OCTET}\.){{3}}{_OCTET}(?=:))\.?:0*([0-9]{{1,5}})")
_PLAIN_LINE = re.compile(rf"^{_PLAIN.pattern}$", re.MULTILINE)
_RUN_TOGETHER = re.compile(r"[\w.-]++:[0-9]{4}[\s;]*+[\w.-]++:[0-9]++(?!:)")


class BadAddress(Exception):
    """Raised with a finding's code and message."""


def read_open(address: str, among_replicas: bool) -> OpenAddress:
    """Checks an address that starts with a star."""
    found = open_address(address)
    if found is None:
        raise BadAddress(
            "address_open",
            f'{quote(address)} is not an open address. Write "*" or "*:2222", '
            'with "+" after it to take the rest of a launch\'s tasks.',
        )
    if among_replicas:
        raise BadAddress(
            "address_open",
            f"{quote(address)} is one of several replicas, but a launch fills in whole tasks. "
            "Make it a task of its own, or give its host.",
        )
    if found.port is not None and not 0 < found.port <= 65535:
        raise _bad_port(address)
    return found


def locate(address: str) -> tuple[str, int]:
    """A fixed address's host, in a spelling that equal hosts share, and the port."""
    plain = _PLAIN.fullmatch(address.lower()) if address.isascii() else None
    if plain and len(plain[1]) <= _LONGEST_HOST:
        host, port = plain[1], int(plain[2])
    else:
        host, port = _locate_unusual(address)
    if port > 65535:
        raise _bad_port(address)
    is_loopback = (
        host in _LOOPBACK_NAMES
        or host.endswith(".localhost")
        or (host.startswith("127.") and host[-1].isdigit())
    )
    return LOOPBACK if is_loopback else host, port


def locate_plain(addresses: Collection[str]) -> tuple[list[str], list[int]] | None:
    """The hosts and ports that `locate` gives, but in one search, which is much quicker for a large job.

    None unless each is one well-formed address, with a name or an IPv4 address that is not a loopback's.
    """
    text = "\n".join(addresses)
    if not text.isascii() or text.count("\n") != len(addresses) - 1:
        return None
    text = f"\n{text.lower()}"
    found = _PLAIN_LINE.findall(text)
    if len(found) != len(addresses) or any(sign in text for sign in _SIGNS_OF_LOOPBACK):
        return None
    hosts, ports = [host for host, _ in found], [int(port) for _, port in found]
    if max(map(len, hosts)) > _LONGEST_HOST or max(ports) > 65535:
        return None
    return hosts, ports


def _locate_unusual(address: str) -> tuple[str, int]:
    shown = quote(address)
    if not address:
        raise BadAddress(
            "address_empty", 'the address is empty (""). Give a host and port, such as "node1:2222".'
        )
    if address.endswith("+"):
        raise BadAddress(
            "address_open",
            f"{shown} is a fixed address, and only an open one can take the rest of a launch's tasks. "
            'Remove the +, or write "*+".',
        )
    if placeholder := find_placeholder(address):
        raise BadAddress("address_host", f"{shown} has {quote(placeholder[0])}, {NOT_FILLED_IN}.")
    if "/" in address:
        fix = "Remove the scheme" if "://" in address else "An address has no slash or path"
        raise BadAddress("address_scheme", f"{shown} is not a plain host:port. {fix}.")
    host, colon, port = address.rpartition(":")
    if not colon or address.endswith("]"):
        fix = "Put the host and a colon in front" if address.isdigit() else 'Add a port, such as ":2222"'
        raise BadAddress("address_port", f"{shown} is not a host with a port. {fix}.")
    digits = re.fullmatch(r"0*([0-9]{1,5})", port)
    if not digits:
        raise _bad_port(address)
    if _RUN_TOGETHER.match(address):
        raise BadAddress(
            "address_host", f"{shown} looks like two addresses. Is a comma missing between them?"
        )
    if ":" not in host and not host.startswith("["):
        raise BadAddress("address_host", f"{shown} {_host_fault(host)}")
    try:
        if not re.fullmatch(r"\[[0-9A-Fa-f:.]+(%[\w.-]+)?\]", host, re.ASCII):
            raise ValueError
        literal = IPv6Address(host[1:-1])
    except ValueError:
        raise BadAddress(
            "address_host",
            f"{shown} has no usable host. Give one port, and write an IPv6 host in brackets: "
            '"[2001:db8::1]:2222".',
        ) from None
    if literal.is_loopback or literal.is_unspecified:
        return LOOPBACK, int(digits[1])
    return str(literal.ipv4_mapped or f"[{literal}]"), int(digits[1])


def _host_fault(host: str) -> str:
    if not host:
        return "has no host. Put the machine's name in front of the colon."
    if "@" in host:
        return "is a login, not a host. Remove the user name and the @."
    if "[" in host:
        return "has a range, which only a host list or a manifest expands. Write out each address."
    if stray := re.search(r"[^A-Za-z0-9._-]", host):
        return f"has {quote(stray[0])} in its host, which no host name has. Remove it."
    if host.isdigit():
        return 'has a number for its host. For so many tasks, name their hosts, or write "*" for each.'
    if host.rstrip(".").rpartition(".")[2].isdigit():
        return "is not an IPv4 address. Use four numbers from 0 to 255, without leading zeros."
    return "is not a host name. Each part needs 1 to 63 characters and no leading hyphen, 253 in all."


def _bad_port(address: str) -> BadAddress:
    return BadAddress("address_port", f"{quote(address)} has no usable port. Use a number from 1 to 65535.")
