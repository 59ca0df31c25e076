"""How a server is reached: directly or through a proxy, and with which certificate authorities."""

import errno
import os
import re
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from ssl import SSLContext
from urllib.request import getproxies, proxy_bypass

import httpx

from clusterbook.errors import ClusterbookError
from clusterbook.text import quote
from clusterbook.wire.addresses import is_loopback


def transport(url: httpx.URL) -> httpx.HTTPTransport:
    # Loading the certificate authorities takes longer than a fetch, and plain HTTP has no use for them.
    verify = authorities() if url.scheme == "https" else False
    try:
        return httpx.HTTPTransport(verify=verify, proxy=proxy_for(url))
    except (ImportError, ValueError, httpx.InvalidURL) as error:
        raise ClusterbookError(
            f"Cannot use the proxy in {url.scheme}_proxy or all_proxy. Correct it, "
            f"or add {url.host} to no_proxy."
        ) from error


def proxy_for(url: httpx.URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or is_loopback(url.host) or proxy_bypass(url.netloc.decode()):
        return None
    # The standard library compares names only. Most other tools also take ranges, such as 10.0.0.0/8.
    if _is_in(url.host, re.split(r"[,\s]+", proxies.get("no", ""))):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_in(host: str, ranges: list[str]) -> bool:
    for text in ranges:
        with suppress(ValueError):  # One of the two is a name.
            if ip_address(host) in ip_network(re.sub(r"[][]", "", text), strict=False):
                return True
    return False


def authorities() -> SSLContext:
    variable = "SSL_CERT_FILE" if os.environ.get("SSL_CERT_FILE") else "SSL_CERT_DIR"
    named = os.environ.get(variable, "")
    try:
        # OpenSSL passes over folders that are missing, and then trusts nobody.
        if named and not any(Path(path).exists() for path in named.split(os.pathsep)):
            raise FileNotFoundError(errno.ENOENT, "there is no such file or folder")
        return httpx.create_ssl_context()
    except OSError as error:
        raise ClusterbookError(
            f"Cannot read certificates from {quote(named)}, which {variable} names: {error.strerror}."
        ) from error
