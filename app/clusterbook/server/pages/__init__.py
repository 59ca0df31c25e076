"""The dashboard. Pages are rendered on the server, and every action is an ordinary form."""

from fastapi import APIRouter, FastAPI

from clusterbook.server.pages import (
    assets,
    audit,
    cluster,
    convert,
    history,
    hosts,
    launches,
    lists,
    profile,
    reference,
    reviews,
    sign_in,
    sign_in_oidc,
)
from clusterbook.server.pages.admin import people, protections, tokens, webhooks
from clusterbook.server.pages.editor import routes as editor
from clusterbook.server.pages.shared.failures import error_page
from clusterbook.server.pages.shared.origin import refuse_cross_site

__all__ = ["error_page", "install", "refuse_cross_site"]


def install(app: FastAPI) -> None:
    pages = APIRouter(include_in_schema=False)
    for module in (
        assets,
        sign_in,
        lists,
        hosts,
        cluster,
        profile,
        editor,
        launches,
        audit,
        sign_in_oidc,
        people,
        tokens,
        protections,
        reviews,
        webhooks,
        convert,
        reference,
    ):
        pages.include_router(module.router)
    for kind in ("clusters", "profiles"):
        for router in (history.router, reviews.record_router):
            pages.include_router(router, prefix=f"/{kind}")
    app.include_router(pages)
