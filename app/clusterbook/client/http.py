"""One request to one replica, with every failure turned into one of our errors."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

import httpx

from clusterbook import errors
from clusterbook.client.settings import Connection

_ERRORS = {
    error.status: error
    for error in (
        errors.Unauthorized,
        errors.Forbidden,
        errors.NotFound,
        errors.Conflict,
        errors.Stale,
        errors.TooLarge,
        errors.Invalid,
        errors.BaseRequired,
        errors.StorageFull,
    )
}
_WORTH_RETRYING = (408, 429)


class NotReached(errors.Unavailable):
    """The request was never sent, so another replica can take it whatever it does."""


def session(connection: Connection) -> httpx.Client:
    # With transports given, httpx leaves the proxy variables alone: it fails on common ones, such as an
    # IPv6 address in no_proxy.
    mounts = {
        f"{url.scheme}://{url.netloc.decode()}": _transport(url) for url in map(_parsed, connection.urls)
    }
    headers = {b"Authorization": f"Bearer {connection.token}".encode()}
    return httpx.Client(headers=headers, transport=next(iter(mounts.values())), mounts=mounts)


def _parsed(url: str) -> httpx.URL:
    try:
        return httpx.URL(url)
    except httpx.InvalidURL as error:
        raise errors.Invalid(f"{url!r} is not a server's address: {error}") from error


def _transport(url: httpx.URL) -> httpx.HTTPTransport:
    proxies = getproxies()
    is_direct = url.host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(url.netloc.decode())
    proxy = None if is_direct else proxies.get(url.scheme) or proxies.get("all")
    try:
        # Loading the certificate authorities takes longer than a fetch, and plain HTTP has no use for them.
        return httpx.HTTPTransport(
            verify=url.scheme == "https", proxy=proxy and (proxy if "://" in proxy else f"http://{proxy}")
        )
    except (ImportError, ValueError, httpx.InvalidURL) as error:
        raise errors.ClusterbookError(
            f"Cannot use the proxy in {url.scheme}_proxy or all_proxy. Correct it, "
            f"or add {url.host} to no_proxy."
        ) from error


def path(*segments: object) -> str:
    """Under the API's prefix. A dot is escaped too, so that a name such as `..` stays a name."""
    for segment in segments:
        if segment == "" or "/" in str(segment):
            raise errors.Invalid(f"{segment!r} cannot be a name: it is empty or has a slash.")
    escaped = (quote(str(segment), safe="", errors="replace").replace(".", "%2E") for segment in segments)
    return "/api/v1/" + "/".join(escaped)


def send(
    client: httpx.Client,
    method: str,
    url: str,
    route: str,
    params: Mapping[str, Any],
    timeout: httpx.Timeout | float,
    **options: Any,
) -> httpx.Response:
    """A 2xx or 304 answer. Parameters that are None are left out."""
    given = {name: value for name, value in params.items() if value is not None}
    try:
        response = client.request(method, url + route, params=given, timeout=timeout, **options)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise errors.Invalid(f"Cannot make a request to {url}: {error}") from error
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise NotReached(f"Cannot reach {url}: {error}") from error
    except httpx.HTTPError as error:
        raise errors.Unavailable(f"{url} did not answer: {error or type(error).__name__}") from error
    if response.is_success or response.status_code == 304:
        return response
    raise _error_of(url, response)


def _error_of(url: str, response: httpx.Response) -> errors.ClusterbookError:
    status = response.status_code
    is_outage = status >= 500 or status in _WORTH_RETRYING
    kind = _ERRORS.get(status, errors.Unavailable if is_outage else errors.ClusterbookError)
    try:
        problem = response.json()
        return kind(str(problem["detail"]), problem.get("findings", ()))
    except (ValueError, KeyError, TypeError):
        moved = f", and points to {response.headers['location']}" if response.has_redirect_location else ""
        return kind(f"{url} answered {status} {response.reason_phrase}{moved}.")
