"""Turns a template into a page, with the headers that every page carries."""

from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.responses import HTMLResponse, RedirectResponse, Response

from clusterbook import __version__
from clusterbook.api_types.forms import OutputForm
from clusterbook.resources import folder
from clusterbook.server.dependencies import run_expensive
from clusterbook.server.oidc.settings import oidc_settings
from clusterbook.server.pages import assets
from clusterbook.server.pages.shared.filters import FILTERS
from clusterbook.server.pages.shared.meanwhile import seen_fields
from clusterbook.server.pages.shared.rows import page_of
from clusterbook.server.paths import route_path
from clusterbook.store.names import MAX_TEXT, Key
from clusterbook.wire.formats import MEDIA_TYPES

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}
SUFFIXES: dict[OutputForm, str] = {
    "json": "json",
    "text": "pbtxt",
    "protobuf": "pb",
    "delimited": "delimited",
    "tf_config": "tf_config.json",
    "manifest": "yaml",
    "raw": "raw",
}
_NOTICES: dict[str, str] = {}


_templates = Environment(
    loader=FileSystemLoader(folder("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(FILTERS)
_templates.globals.update(
    Key=Key,
    release=__version__,
    assets=assets.FINGERPRINT,
    longest_text=MAX_TEXT,
    page_of=page_of,
    seen_fields=seen_fields,
    oidc_settings=oidc_settings,
)


def notice(name: str, text: str) -> str:
    """Declares what a page says after `redirect(..., done=name)`, and returns the name.

    The address holds only the name, so that no link can put words of its own on a page.
    """
    _NOTICES[name] = text
    return name


def root(request: Request) -> str:
    """The prefix that a proxy serves the application under."""
    return str(request.scope.get("root_path", ""))


def path_of(key: Key) -> str:
    return f"/{key.kind}/{key.name}"


def _link(request: Request, **changed: object) -> str:
    """This page, with some parameters changed. None removes one."""
    parameters = {**request.query_params, "done": None, **changed}
    return "?" + urlencode({name: value for name, value in parameters.items() if value not in (None, "")})


def render(request: Request, template: str, status: int = 200, **context: Any) -> Response:
    if key := context.get("key"):
        context["home"] = root(request) + path_of(key)
    html = _templates.get_template(template).render(
        context,
        root=root(request),
        path=route_path(request.scope),
        query=request.query_params,
        who=request.state.caller,
        link=partial(_link, request),
        notice=_NOTICES.get(request.query_params.get("done", "")),
    )
    return HTMLResponse(html, status, HEADERS)


def redirect(request: Request, path: str, status: int = 303, **parameters: object) -> Response:
    query = f"?{urlencode(parameters)}" if parameters else ""
    return RedirectResponse(root(request) + path + query, status, HEADERS)


def download(content: bytes, stem: str, form: OutputForm) -> Response:
    disposition = {"Content-Disposition": f'attachment; filename="{stem}.{SUFFIXES[form]}"'}
    return Response(content, headers=HEADERS | disposition, media_type=MEDIA_TYPES[form])


def expensive(route: Callable[..., Response]) -> Callable[..., Awaitable[Response]]:
    """For a route whose cost grows with a cluster's size. It must take the `request`."""

    @wraps(route)
    async def queued(**arguments: Any) -> Response:
        return await run_expensive(arguments["request"], partial(route, **arguments))

    return queued
