"""Launches and their boards."""

from collections.abc import Iterator
from typing import cast

from clusterbook.api_types.launches import Board, LaunchInfo
from clusterbook.client.api.requests import Requests


class LaunchMethods(Requests):
    def launches(self, name: str, version: int | None = None) -> Iterator[LaunchInfo]:
        return self.items(["clusters", name, "launches"], version=version)

    def launch(self, name: str, launch: str) -> Board:
        return cast(Board, self.json("GET", ["clusters", name, "launches", launch]))

    def delete_launch(self, name: str, launch: str) -> None:
        self.request("DELETE", ["clusters", name, "launches", launch])
