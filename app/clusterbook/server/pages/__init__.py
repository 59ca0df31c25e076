"""The dashboard. Pages are rendered on the server, and every action is an ordinary form."""

from fastapi import APIRouter, FastAPI

from clusterbook.server.pages import (
    assets,
    audit,
    cluster,
    convert,
    history,
    launches,
    lists,
    people,
    profile,
    reference,
    sign_in,
    sign_in_oidc,
    tokens,
)
from clusterbook.server.pages.editor import routes as editor
from clusterbook.server.pages.failures import error_page
from clusterbook.server.pages.origin import refuse_cross_site

__all__ = ["error_page", "install", "refuse_cross_site"]


def install(app: FastAPI) -> None:
    pages = APIRouter(include_in_schema=False)
    for module in (
        assets,
        sign_in,
        lists,
        cluster,
        profile,
        editor,
        launches,
        audit,
        sign_in_oidc,
        people,
        tokens,
        convert,
        reference,
    ):
        pages.include_router(module.router)
    for kind in ("clusters", "profiles"):
        pages.include_router(history.router, prefix=f"/{kind}")
    app.include_router(pages)
