"""A task that started from its copy in an outage, and joins its launch once the server is back.

Otherwise tasks that did reach the server would wait for it in vain, and a board would call it lost.
"""

import socket
from dataclasses import dataclass
from typing import Any

from clusterbook.api_types.launches import BEAT_SECONDS, Event
from clusterbook.client.launcher.member import REPORT_SECONDS, Member
from clusterbook.client.launcher.seat import find_seat, route_and_query
from clusterbook.client.replica import Replica


@dataclass(kw_only=True)
class LateMember(Member):
    version: int
    has_joined: bool = False
    beat_seconds: float = 1

    def beat(self) -> None:
        if self.has_joined:
            super().beat()
        else:
            self.beat_seconds = min(self.beat_seconds * 2, BEAT_SECONDS)
            self.has_joined = self.ask(self._join_if_expected, REPORT_SECONDS, quiet=True)

    def mention(self, event: Event, **details: Any) -> None:
        if self.has_joined:
            super().mention(event, **details)

    def _join_if_expected(self, replica: Replica) -> bool:
        """It begins no roll call of its own, and takes no part in proving: its program has the port."""
        seat = find_seat(self.boot, False, replica)
        if not seat.place["attempt"] or seat.place["cause"] or seat.place["version"] != self.version:
            return False
        self.boot = seat.boot
        route, query = route_and_query(self.boot)
        body = {"process": self.process, "machine": socket.gethostname(), "beats": True}
        replica.send("PUT", *route, body=body, **query)
        self.beat_seconds = BEAT_SECONDS
        return True
