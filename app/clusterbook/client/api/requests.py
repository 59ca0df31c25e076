"""Sends one API request to whichever replica answers."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import httpx

from clusterbook.client import http
from clusterbook.client.settings import connection
from clusterbook.errors import Unavailable

_TIMEOUT = httpx.Timeout(120, connect=5)
_PAGE = 200


class Requests:
    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.connection = connection(url, token)
        self._http = http.session(self.connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def request(
        self, method: str, route: list[str], params: Mapping[str, Any] | None = None, **options: Any
    ) -> httpx.Response:
        """Tries each replica in turn. A write moves on only if it cannot have been carried out."""
        *others, last = self.connection.urls
        for url in others:
            try:
                return http.send(
                    self._http, method, url, http.path(*route), params or {}, _TIMEOUT, **options
                )
            except Unavailable as error:
                if method != "GET" and not isinstance(error, http.NotReached):
                    raise
        return http.send(self._http, method, last, http.path(*route), params or {}, _TIMEOUT, **options)

    def json(
        self, method: str, route: list[str], params: Mapping[str, Any] | None = None, **options: Any
    ) -> Any:
        return json_of(self.request(method, route, params, **options))

    def items(self, route: list[str], **params: Any) -> Iterator[Any]:
        """Every item of a list, a page at a time."""
        cursor = ""
        while cursor is not None:
            page = self.json("GET", route, params | {"limit": _PAGE, "cursor": cursor})
            yield from page["items"]
            cursor = page["next"]


def json_of(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise Unavailable(
            f"{response.url.host} did not answer as a Clusterbook server does. Check the URL."
        ) from None
