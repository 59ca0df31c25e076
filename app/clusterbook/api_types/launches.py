"""Launches and their boards."""

from typing_extensions import TypedDict


class LaunchInfo(TypedDict):
    id: str
    version: int
    created_at: str
    created_by: str
    task_count: int
    fetched_count: int
    pruned: bool


class FetchInfo(TypedDict):
    task: str
    time: str
    address: str


class Board(LaunchInfo):
    fetched: list[str]
    missing: list[str]
    fetches: list[FetchInfo]
