"""The pages that clusters and profiles share."""

from fastapi import APIRouter

from clusterbook.server.pages.history import archive, compare, copy, download, rollback, timeline

router = APIRouter(prefix="/{name}")
for module in (timeline, compare, rollback, archive, copy, download):
    router.include_router(module.router)
