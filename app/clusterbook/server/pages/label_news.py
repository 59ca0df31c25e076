"""What a record's overview and history say about its labels."""

from dataclasses import dataclass

from clusterbook.api_types.reviews import RequestInfo
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import history, reviews
from clusterbook.store.names import Key


@dataclass(frozen=True)
class LabelNews:
    protected: set[str]
    open_requests: list[RequestInfo]
    left_behind: dict[str, int]  # The labels that name a version which has just been rolled back.


def label_news(database: Database, caller: Caller, key: Key) -> LabelNews:
    protected, open_requests = reviews.standing(database, caller, key)
    return LabelNews(protected, open_requests, history.labels_left_behind(database, caller, key))
