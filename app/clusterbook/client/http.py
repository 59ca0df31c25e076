"""One request to one replica, with every failure turned into one of our errors."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

import httpx

from clusterbook import errors
from clusterbook.client.settings import Connection
from clusterbook.client.transport import transport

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


class Outage(errors.Unavailable):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NotReached(Outage):
    """Clusterbook never got the request, so another replica can take it whatever it does."""


def session(connection: Connection) -> httpx.Client:
    # With transports given, httpx leaves the proxy variables alone: it fails on common ones, such as an
    # IPv6 address in no_proxy.
    mounts = {
        f"{url.scheme}://{url.netloc.decode()}": transport(url) for url in map(_parsed, connection.urls)
    }
    headers = {b"Authorization": f"Bearer {connection.token}".encode()}
    return httpx.Client(headers=headers, transport=next(iter(mounts.values())), mounts=mounts)


def _parsed(url: str) -> httpx.URL:
    try:
        return httpx.URL(url)
    except httpx.InvalidURL as error:
        raise errors.Invalid(f"{url!r} is not a server's address: {error}") from error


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
    problem = _problem(response)
    if problem is None:
        # Only Clusterbook can refuse. An ingress with no ready backend, for one, answers a plain 404.
        text = f"{url} answered {status} {response.reason_phrase}"
        if status >= 500:
            return Outage(f"{text}.", _retry_after(response))
        if response.has_redirect_location:
            text += f", and points to {response.headers['location']}"
        return NotReached(f"{text}. That is not Clusterbook's answer: check the URL.", _retry_after(response))
    if status not in _ERRORS and (status >= 500 or status in _WORTH_RETRYING):
        return Outage(problem["detail"], _retry_after(response))
    return _ERRORS.get(status, errors.ClusterbookError)(problem["detail"], problem.get("findings", ()))


def _problem(response: httpx.Response) -> dict[str, Any] | None:
    """The body, if it is an error as Clusterbook words them."""
    if response.headers.get("content-type", "").startswith("application/problem+json"):
        with suppress(ValueError):
            body = response.json()
            if isinstance(body, dict) and isinstance(body.get("detail"), str):
                return body
    return None


def _retry_after(response: httpx.Response) -> float:
    """In seconds. The header holds either those or a date."""
    text = response.headers.get("retry-after", "")
    if text.isdecimal():
        return float(text)
    try:
        return parsedate_to_datetime(text).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
