"""Where a browser's request came from, and the one guard against writes from other sites."""

from fastapi import Request

from clusterbook.errors import Forbidden


class CrossSite(Forbidden):
    """Its fields are another site's, so no page may offer to send them again."""


def refuse_cross_site(request: Request) -> None:
    if request.method in ("GET", "HEAD", "OPTIONS"):
        return
    if site := request.headers.get("sec-fetch-site"):
        allowed = site in ("same-origin", "none")
    elif origin := request.headers.get("origin"):
        # Browsers leave Sec-Fetch-Site out over plain HTTP, which is common inside a cluster.
        allowed = origin.partition("://")[2].lower() in _hosts(request)
    else:  # Not a browser, so there is no cookie to borrow.
        allowed = True
    if not allowed:
        raise CrossSite("That form was sent from another site, so nothing was done.")


def _hosts(request: Request) -> list[str]:
    """The names that the browser may know this server by, the proxy's first."""
    hosts = (_first(request, "x-forwarded-host"), _first(request, "host"))
    return [host for host in hosts if host]


def _first(request: Request, header: str) -> str:
    return request.headers.get(header, "").partition(",")[0].strip().lower()


def is_https(request: Request) -> bool:
    origin_scheme = _first(request, "origin").partition(":")[0]
    return "https" in (request.scope["scheme"], _first(request, "x-forwarded-proto"), origin_scheme)


def public_origin(request: Request) -> str:
    return f"{'https' if is_https(request) else 'http'}://{next(iter(_hosts(request)), 'localhost')}"
