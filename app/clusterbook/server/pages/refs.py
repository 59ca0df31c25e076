"""Refs as people type them into a box, and what a record's pages say about its labels."""

from dataclasses import dataclass

from fastapi import Request
from starlette.responses import Response

from clusterbook.api_types.reviews import RequestInfo
from clusterbook.errors import ClusterbookError
from clusterbook.server.pages.rendering import render
from clusterbook.store import history, records, reviews
from clusterbook.store.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.names import LATEST, Key


def typed_ref(text: str) -> str:
    """Labels are in lower case, and a phone's keyboard capitalises the first letter unasked."""
    return text.strip().lower() or LATEST


def no_such_version(
    request: Request, database: Database, caller: Caller, key: Key, error: ClusterbookError
) -> Response:
    """The record's own frame, with the box to try again. If the record is what is missing, this raises."""
    opened = records.open_version(database, caller, key)
    return render(request, "no_version.html", error.status, key=key, opened=opened, error=error)


@dataclass(frozen=True)
class LabelNews:
    protected: set[str]
    open_requests: list[RequestInfo]
    left_behind: dict[str, int]  # The labels that name a version which has just been rolled back.


def label_news(database: Database, caller: Caller, key: Key) -> LabelNews:
    protected, open_requests = reviews.standing(database, caller, key)
    return LabelNews(protected, open_requests, history.labels_left_behind(database, caller, key))
