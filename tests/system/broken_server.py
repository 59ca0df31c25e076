"""Runs the command with the fault that FAULT names put in, to show that a test catches it."""

import itertools
import os
import sys
from dataclasses import replace

from fastapi.routing import APIRouter
from sqlmodel import Session
from starlette.responses import Response

from clusterbook.cli import main
from clusterbook.server.boot.delivery import Delivery
from clusterbook.store import freshness
from clusterbook.store.definitions import versions
from clusterbook.store.launching import launches
from clusterbook.store.launching.roll_call import joining
from clusterbook.store.tables.records import Version

COMMAND = [sys.executable, __file__]


def stale_read():
    async def unmoving_head(self):
        return 0, ""

    freshness._Sqlite.read = unmoving_head


def mixed_launch():
    target_of = launches.target_of

    def ignoring_the_pin(session, key, ref, launch):
        return replace(target_of(session, key, ref, launch), version=versions.find(session, key, ref))

    launches.target_of = ignoring_the_pin


def split_roll_call():
    """A restarted task takes its place again, with a new address, in the attempt that has started."""
    joining._begins_next = lambda plan, attempt, holder, arrival: False


def lost_write():
    commit, saves = Session.commit, itertools.count()

    def forgetful_commit(session):
        is_save = any(isinstance(row, Version) and row.number > 1 for row in session)
        if not is_save or next(saves) % 3:
            commit(session)

    Session.commit = forgetful_commit


def boot_path():
    """A boot fetch that reaches FastAPI's router gets 418, and any read of the cluster `broken` raises."""
    route, answer = APIRouter.__call__, Delivery.answer

    async def route_all_but_fetches(self, scope, receive, send):
        if any(part in scope.get("path", "") for part in ("/tasks/", "/ranks/")):
            await Response(status_code=418)(scope, receive, send)
        else:
            await route(self, scope, receive, send)

    async def answer_all_but_one(self, wanted, request):
        if wanted.key.name == "broken":
            raise RuntimeError("broken on purpose")
        return await answer(self, wanted, request)

    APIRouter.__call__, Delivery.answer = route_all_but_fetches, answer_all_but_one


FAULTS = {
    "stale read": stale_read,
    "mixed launch": mixed_launch,
    "lost write": lost_write,
    "split roll call": split_roll_call,
    "boot path": boot_path,
}

if __name__ in ("__main__", "__mp_main__"):  # The second is this file's name in a worker.
    FAULTS[os.environ["FAULT"]]()
if __name__ == "__main__":
    main()
