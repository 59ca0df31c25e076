"""Where a webhook may be sent. No message here repeats the URL, which is a secret."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from clusterbook.findings import bad_parameter
from clusterbook.store.names import check_text

_NAT64 = ip_network("64:ff9b::/96")
# Cloud machines hand out their credentials at link-local addresses, and AWS at this one too.
_AWS_METADATA = ip_address("fd00:ec2::254")


def checked_url(text: str) -> str:
    """Raises Invalid unless a webhook can be given this URL. A name that does not resolve yet is let by."""
    check_text("URL", text)
    try:
        url = httpx.URL(text.strip())
        is_usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65536
        if is_usable:
            addresses_of(url)
    except (httpx.InvalidURL, UnicodeError):
        is_usable = False
    if not is_usable:
        raise bad_parameter(
            "That is not a webhook's URL. It must start with https:// or http://, and a host."
        )
    return str(url)


def addresses_of(url: httpx.URL) -> list[str]:
    """What the host resolves to now, which may be nothing. Raises Invalid if any of it is link-local."""
    host = url.raw_host.decode().partition("%")[0]  # Without an IPv6 address's interface.
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return []
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if any(_is_link_local(ip_address(address)) for address in addresses):
        raise bad_parameter(
            "A webhook cannot go to a link-local address, where a cloud keeps its credentials."
        )
    return addresses


def _is_link_local(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = IPv4Address(address.packed[-4:])
    return address.is_link_local or address == _AWS_METADATA
