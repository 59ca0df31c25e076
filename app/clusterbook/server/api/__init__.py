"""The HTTP API."""

from fastapi import APIRouter, Depends, FastAPI

from clusterbook.server.api import (
    applies,
    audit,
    boot,
    convert,
    description,
    health,
    history,
    hosts,
    labels,
    people,
    records,
    reviews,
    tokens,
    webhooks,
)
from clusterbook.server.api.parameters import refuse_repeats
from clusterbook.server.paths import API


def install(app: FastAPI) -> None:
    api = APIRouter(
        prefix=API,
        dependencies=[Depends(refuse_repeats)],
        responses=description.problems(401, 403, 404, 413, 422, 503, 507),
    )
    for kind, own in (("clusters", boot.router), ("profiles", records.profile_router)):
        for router in (records.router, history.router, labels.router, reviews.record_router, own):
            api.include_router(router, prefix=f"/{kind}", tags=[kind])
    api.include_router(hosts.router, tags=["hosts"])
    api.include_router(applies.router, tags=["manifests"])
    api.include_router(convert.router, tags=["convert"])
    api.include_router(reviews.router, tags=["reviews"])
    api.include_router(webhooks.router, tags=["webhooks"])
    api.include_router(tokens.router, tags=["access"])
    api.include_router(people.router, tags=["access"])
    api.include_router(audit.router, tags=["access"])
    app.include_router(api)
    app.include_router(health.router)
    description.complete(app)
