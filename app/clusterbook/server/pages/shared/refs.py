"""Refs as people type them into a box."""

from fastapi import Request
from starlette.responses import Response

from clusterbook.api_types.common import LATEST
from clusterbook.errors import ClusterbookError
from clusterbook.server.pages.shared.rendering import render
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import records
from clusterbook.store.names import Key


def typed_ref(text: str) -> str:
    """Labels are in lower case, and a phone's keyboard capitalises the first letter unasked."""
    return text.strip().lower() or LATEST


def no_such_version(
    request: Request, database: Database, caller: Caller, key: Key, error: ClusterbookError
) -> Response:
    """The record's own frame, with the box to try again. If the record is what is missing, this raises."""
    opened = records.open_version(database, caller, key)
    return render(request, "no_version.html", error.status, key=key, opened=opened, error=error)
