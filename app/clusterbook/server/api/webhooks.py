"""Webhooks."""

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from clusterbook.api_types.common import Page
from clusterbook.api_types.webhooks import DeliveryInfo, NewWebhook, WebhookInfo
from clusterbook.server.access import needs
from clusterbook.server.api.description import body_of
from clusterbook.server.api.parameters import NoParameters, Paged, Parameters, Position, json_body
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.server.webhooks import admin
from clusterbook.store import webhooks

router = APIRouter(prefix="/webhooks")


class WebhookBody(Parameters):
    url: str
    scope: str | None = Field(None, description="A glob over record names. Left out: all records.")
    actions: list[str] | None = Field(
        None, description="Audit actions. Left out: all that happens to clusters and profiles."
    )


@router.post("", status_code=201, openapi_extra=body_of(WebhookBody))
@needs("admin")
async def create_webhook(
    _: NoParameters, request: Request, response: Response, database: Db, caller: CurrentCaller
) -> NewWebhook:
    """Only this answer has the secret that signs its events."""
    body = await json_body(request, WebhookBody)
    response.headers["Cache-Control"] = "no-store"
    return await run_in_threadpool(admin.create, database, caller, body.url, body.scope, body.actions)


@router.get("")
@needs("admin")
def list_webhooks(query: Paged, database: Db, caller: CurrentCaller) -> Page[WebhookInfo]:
    """Oldest first, each with its last delivery."""
    return webhooks.listing(database, caller, query.window)


@router.post("/{number}/test")
@needs("admin")
async def test_webhook(
    number: Position, _: NoParameters, database: Db, caller: CurrentCaller
) -> DeliveryInfo:
    """Sends an event of the type `test` now, and answers with how that went."""
    return await admin.send_test(database, caller, number)


@router.delete("/{number}", status_code=204)
@needs("admin")
def delete_webhook(number: Position, _: NoParameters, database: Db, caller: CurrentCaller) -> None:
    """Events that it was still owed are dropped."""
    webhooks.remove(database, caller, number)
