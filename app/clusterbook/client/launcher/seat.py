"""Finds a task's place in its launch, before it joins."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from clusterbook.api_types.launches import Place
from clusterbook.client.boot import Boot
from clusterbook.client.replica import Replica
from clusterbook.errors import Conflict, NotFound


@dataclass(frozen=True)
class Seat:
    boot: Boot  # With the launch id and the index settled.
    place: Place
    url: str  # The replica that answered.


def find_seat(boot: Boot, pin: bool, replica: Replica) -> Seat:
    who = boot.who
    if who.index is None:
        job, index = boot.only_task(replica)
        boot = replace(boot, who=replace(who, job=job, index=index, size=None))
    elif who.step:
        # Steps that each start some tasks share a launch. A step that starts them all is a run of its own.
        own_launch = replace(boot, who=replace(who, launch=who.step.launch))
        with suppress(Conflict, NotFound):
            if _place(own_launch, replica, pin=False)["size"] == who.step.size:
                boot = own_launch
    return Seat(boot, _place(boot, replica, pin), replica.url)


def route_and_query(boot: Boot) -> tuple[tuple[object, ...], dict[str, Any]]:
    who = boot.who
    query = {"ref": who.ref, "replica": who.replica, "guessed": who.is_guessed or None}
    if who.job is None:
        return ("launches", who.launch, "ranks", who.index), query | {"size": who.size}
    return ("launches", who.launch, "tasks", who.job, who.index), query | {"job_size": who.size}


def _place(boot: Boot, replica: Replica, pin: bool) -> Place:
    route, query = route_and_query(boot)
    response = replica.send("GET", *route, **query, pin=None if pin else False)
    place: Place = replica.json(response, "has_open_addresses")
    return place
