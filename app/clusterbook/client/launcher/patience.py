"""How long a task may still wait for the others, and what it says while it does."""

import math
import time

from clusterbook.api_types.launches import Standing
from clusterbook.client.launcher.member import Member
from clusterbook.client.notices import notice
from clusterbook.text import quote

SHORT_HOLD = 3
_LONGEST_HOLD = 25  # Each request counts as a beat, and many proxies allow one 30 s.
_GRACE_SECONDS = 5  # To reach the server once more, after `wait` has run out.


class Patience:
    def __init__(self, member: Member, deadline: float) -> None:
        self._member, self.deadline = member, deadline
        self._quiet_until = time.monotonic() + 1
        self._last_notice = ""

    def hold(self, at_most: int = _LONGEST_HOLD) -> int:
        """The seconds for which to ask the server to hold the next request."""
        return max(0, math.ceil(min(at_most, self.deadline - time.monotonic())))

    def timeout(self) -> float:
        """The seconds for which to try to reach the server."""
        return max(self.deadline - time.monotonic(), _GRACE_SECONDS)

    def go_on_or_give_up(self, standing: Standing, awaited: str) -> None:
        if time.monotonic() >= self.deadline:
            # This raises the cause, unless the others have come at the last moment.
            self._member.report("gave_up", self.timeout())
            return
        names, count = standing["waiting_for"], standing["waiting_count"]
        more = f" and {count - len(names):,} more" if count > len(names) else ""
        whom = ", ".join(names) + more or "the other tasks"
        self.say(f"The launch {quote(self._member.boot.who.launch)} is waiting for {whom} to {awaited}.")

    def say(self, text: str) -> None:
        if time.monotonic() >= self._quiet_until and text != self._last_notice:
            self._last_notice = text
            notice(text)
