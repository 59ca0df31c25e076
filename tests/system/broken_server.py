"""Runs the command with one fault put into the store, to show that the model catches it."""

import itertools
import sys

from sqlmodel import Session

from clusterbook.cli import main
from clusterbook.store import freshness, launches
from clusterbook.store.tables.records import Version

fault = sys.argv.pop(1)
if fault == "stale read":

    async def unmoving_head(self):
        return 0, ""

    freshness._Sqlite.read = unmoving_head
elif fault == "mixed launch":
    launches._pinned = lambda session, key, ref, launch: launches.Target(
        launches.versions.find(session, key, ref)
    )
elif fault == "lost write":
    commit, saves = Session.commit, itertools.count()

    def forgetful_commit(session):
        is_save = any(isinstance(row, Version) and row.number > 1 for row in session)
        if not is_save or next(saves) % 3:
            commit(session)

    Session.commit = forgetful_commit
main()
