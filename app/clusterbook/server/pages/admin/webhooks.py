"""The admins' page of webhooks."""

from contextlib import suppress

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.webhooks import NewWebhook
from clusterbook.errors import Invalid, NotFound
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.server.pages.shared.posts import Fields, Posted
from clusterbook.server.pages.shared.rendering import notice, redirect, render
from clusterbook.server.webhooks import admin
from clusterbook.store import webhooks
from clusterbook.store.audit_log.actions import ACTIONS
from clusterbook.store.paging import Window

REMOVED = notice("webhook-removed", "The webhook is removed.")
DELIVERED = notice("test-delivered", "The test was delivered.")

router = APIRouter(prefix="/webhooks")


@router.get("")
@needs("admin")
def webhooks_page(
    request: Request, database: Db, caller: CurrentCaller, failed: int | None = None
) -> Response:
    return _page(request, database, caller, {}, failed=failed)


@router.post("")
@needs("admin")
def create_webhook(request: Request, fields: Posted, database: Db, caller: CurrentCaller) -> Response:
    scope = fields.get("scope", "").strip() or None
    actions = [action for action in ACTIONS if f"on-{action}" in fields] or None
    try:
        created = admin.create(database, caller, fields.get("url", ""), scope, actions)
    except Invalid as error:
        return _page(request, database, caller, fields, error=error)
    return _page(request, database, caller, {}, created=created)


@router.post("/{number}/test")
@needs("admin")
async def test_webhook(request: Request, number: int, database: Db, caller: CurrentCaller) -> Response:
    if (await admin.send_test(database, caller, number))["succeeded"]:
        return redirect(request, "/webhooks", done=DELIVERED)
    return redirect(request, "/webhooks", failed=number)


@router.post("/{number}/delete")
@needs("admin")
def delete_webhook(request: Request, number: int, database: Db, caller: CurrentCaller) -> Response:
    with suppress(NotFound):  # As after a double click. An id is never used twice.
        webhooks.remove(database, caller, number)
    return redirect(request, "/webhooks", done=REMOVED)


def _page(
    request: Request,
    database: Db,
    caller: CurrentCaller,
    fields: Fields,
    *,
    created: NewWebhook | None = None,
    error: Invalid | None = None,
    failed: int | None = None,
) -> Response:
    return render(
        request,
        "webhooks.html",
        error.status if error else 200,
        page=webhooks.listing(database, caller, Window(cursor=request.query_params.get("cursor", ""))),
        actions=ACTIONS,
        fields=fields,
        created=created,
        error=error,
        failed=failed,
    )
