"""For load balancers and monitoring."""

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.concurrency import run_in_threadpool
from starlette.responses import PlainTextResponse

from clusterbook.server.access import needs
from clusterbook.server.api.description import problems
from clusterbook.server.dependencies import Deliveries
from clusterbook.server.metrics import count, exposition

router = APIRouter(tags=["health"])


@router.get("/healthz")
@needs("anyone")
async def healthz() -> dict[str, str]:
    """The process is up."""
    return {"status": "ok"}


@router.get("/readyz", responses=problems(503))
@needs("anyone")
async def readyz(delivery: Deliveries) -> dict[str, str]:
    """The database answers."""
    await delivery.caches.snapshot()
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse, responses=problems(401, 503))
@needs("reader")
async def metrics() -> PlainTextResponse:
    """For Prometheus, with any token."""
    await count()
    return PlainTextResponse(await run_in_threadpool(exposition), media_type=CONTENT_TYPE_PLAIN_0_0_4)
