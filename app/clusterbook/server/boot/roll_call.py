"""Answers a starting task's three requests: its place, its join, and its reports."""

import asyncio
import json
from dataclasses import dataclass
from typing import cast

from fastapi import Request
from starlette.responses import JSONResponse, Response

from clusterbook.api_types.common import Strategy
from clusterbook.api_types.launches import LONGEST_LINGER, Join, Place
from clusterbook.errors import Conflict, Forbidden
from clusterbook.server import headers
from clusterbook.server.access import identify
from clusterbook.server.boot import bodies
from clusterbook.server.boot.contents import Opening
from clusterbook.server.boot.delivery import Delivery, task_reply
from clusterbook.server.boot.member_wait import MemberWait
from clusterbook.server.boot.targets import Asked
from clusterbook.store.callers import credentials
from clusterbook.store.clock import now
from clusterbook.store.launching.launches import Pin
from clusterbook.store.launching.roll_call import joining, progress
from clusterbook.store.launching.roll_call.joining import Arrival, Late
from clusterbook.store.launching.roll_call.ledger import Plan
from clusterbook.store.launching.roll_call.progress import Progress
from clusterbook.store.launching.roll_call.reporting import Statement
from clusterbook.store.names import Key
from clusterbook.store.tables.roll_calls import Member
from clusterbook.text import printable
from clusterbook.wire.addresses import is_open
from clusterbook.wire.roster import Roster, Seat, Selector, seat_name

# When a whole run is started again, a task that the failed attempt lacked may be the first to come. So a late
# task waits for the others before it is told the cause: longer, the older the failure is.
_SHORTEST_LINGER = 2


@dataclass(slots=True)
class Claim:
    """Which seat of which launch a request is about."""

    key: Key
    launch: str
    ref: str
    selector: Selector
    wait: float = 0
    is_guessed: bool = False

    @property
    def asked(self) -> Asked:
        return Asked(self.key, self.ref, self.launch, True)


async def place(delivery: Delivery, claim: Claim, request: Request, pins: bool) -> Response:
    snapshot = await delivery.caches.snapshot()
    caller = await identify(request, snapshot)
    if pins:
        opening = await delivery.targets.open(
            snapshot, caller, claim.asked, lambda encoder: _seat(encoder.roster, claim.selector, None)
        )
    else:
        opening = await delivery.targets.open_without_pinning(snapshot, caller, claim.asked)
    encoder, target = await delivery.contents.encoder(opening), opening.resolved.target
    attempt = await delivery.rooms.newest(target.pin) if target.pin else None
    seat, size = _seat(encoder.roster, claim.selector, attempt)
    previous_address = None
    if target.pin:
        _require_owner(opening, seat)
        plan = _plan(opening, encoder.roster)
        if attempt and (moved_ref := _moved_ref(claim, opening)):
            joining.refuse_reused_id(plan, attempt, moved_ref)
        if attempt and attempt.stage == "started" and attempt.is_active and plan.has_parameter_servers:
            database = delivery.caches.database
            holders = await asyncio.to_thread(progress.seated, database, plan.pin, attempt.number, seat.name)
            previous_address = holders[0].address if holders else None
    found = Place(
        version=target.version.number,
        ref_version=target.ref_version,
        strategy=cast(Strategy | None, opening.resolved.strategy),
        job=seat.job,
        index=seat.task_index,
        replica=seat.replica,
        rank=seat.rank if size else None,
        size=size,
        address=seat.address,
        port=encoder.port_of(seat) or None,
        has_open_addresses=encoder.roster.has_open_addresses,
        attempt=attempt.number if attempt else None,
        cause=attempt.refusal if attempt else None,
        previous_address=previous_address,
    )
    return JSONResponse(found)


async def join(delivery: Delivery, claim: Claim, request: Request) -> Response:
    snapshot = await delivery.caches.snapshot()
    caller = await identify(request, snapshot)
    caller.require("reader", claim.key)
    body = await bodies.read_join(request)
    opening = await delivery.targets.open(
        snapshot,
        caller,
        claim.asked,
        lambda encoder: bodies.address_of(_seat(encoder.roster, claim.selector, None)[0], body),
    )
    plan = _plan(opening, (await delivery.contents.encoder(opening)).roster)
    known = await delivery.rooms.newest(plan.pin) if _needs_size(plan.roster, claim.selector) else None
    seat, size = _seat(plan.roster, claim.selector, known)
    _require_owner(opening, seat)
    arrival = Arrival(
        _member(plan.pin, seat, body, caller.address),
        size,
        body.get("failure"),
        is_owner=caller.identity == opening.resolved.target.owner,
        moved_ref=_moved_ref(claim, opening),
        may_linger=claim.wait > 0 and "failure" not in body,
    )
    room = delivery.rooms.of(plan)
    waiting = MemberWait(delivery, room, request, snapshot, claim.key)
    try:
        attempt = await room.apply(arrival)
    except Late as late:
        await waiting.for_next_attempt(min(claim.wait, _SHORTEST_LINGER + late.seconds, LONGEST_LINGER))
        arrival.may_linger = False
        attempt = await room.apply(arrival)
    was_held = attempt.stage == "joining"
    attempt = await waiting.for_stage(arrival, attempt, ("proving", "started"), claim.wait)
    if attempt.stage == "joining":
        return JSONResponse(await room.standing(attempt), 202)

    gathering = await delivery.contents.gathering(opening, attempt)
    if was_held and not gathering.has(arrival.member):
        # Another process took its seat meanwhile. If this one is still alive, it will ask again and be told.
        return JSONResponse(await room.standing(attempt), 202)
    payload = await delivery.contents.task_payload(opening, "protobuf", gathering)
    accepts = {b"accept-encoding": headers.by_name(request.scope).get(b"accept-encoding", b"")}
    reply = task_reply(opening.resolved, payload, seat, gathering, accepts)
    reply.raw_headers += [
        (b"clusterbook-attempt", b"%d" % attempt.number),
        (b"clusterbook-attempt-id", attempt.random_id.encode()),
        (b"clusterbook-stage", attempt.stage.encode()),
    ]
    if arrival.member.proves:
        peers = gathering.to_dial(seat.name) if attempt.stage == "proving" else []
        reply.raw_headers.append((b"clusterbook-dial", json.dumps(peers).encode()))
    return reply


async def report(delivery: Delivery, claim: Claim, request: Request) -> Response:
    snapshot = await delivery.caches.snapshot()
    caller = await identify(request, snapshot)
    opening = await delivery.targets.open_pinned(snapshot, caller, claim.key, claim.launch)
    body = await bodies.read_report(request)
    job, index, replica, *_ = claim.selector
    peer = body.get("peer")
    statement = Statement(
        printable(seat_name(job or "", index, replica)),
        credentials.digest(body["process"].encode()),
        body,
        printable(seat_name(peer["job"], peer["index"], peer["replica"])) if peer else None,
    )
    room = delivery.rooms.of(_plan(opening, (await delivery.contents.encoder(opening)).roster))
    attempt = await room.apply(statement)
    if body["event"] == "exited":
        return JSONResponse(await room.standing(attempt))
    waiting = MemberWait(delivery, room, request, snapshot, claim.key)
    attempt = await waiting.for_stage(statement, attempt, ("started",), claim.wait)
    return JSONResponse(await room.standing(attempt), 200 if attempt.stage == "started" else 202)


def _plan(opening: Opening, roster: Roster) -> Plan:
    assert opening.resolved.pin is not None
    return Plan(opening.resolved.pin, roster, opening.resolved.strategy)


def _needs_size(roster: Roster, selector: Selector) -> bool:
    """Whether the seat depends on how far a `+` goes, and the request does not say."""
    return roster.size_for(selector) is None and selector.job in (None, roster.growing_job)


def _seat(roster: Roster, selector: Selector, attempt: Progress | None) -> tuple[Seat, int | None]:
    """The seat, and the launch's size if this request tells it or depends on it."""
    if _needs_size(roster, selector):
        if attempt is None or attempt.size is None:
            raise Conflict(
                f'The job "{roster.growing_job}" ends in "+", and nothing says how many tasks were started. '
                "Give their number with --size, size= or CLUSTERBOOK_SIZE."
            )
        selector = selector._replace(size=attempt.size)
    return roster.seat(selector), roster.size_for(selector)


def _require_owner(opening: Opening, seat: Seat) -> None:
    target = opening.resolved.target
    if is_open(seat.addresses) and opening.caller.identity != target.owner:
        raise Forbidden(
            f'This launch was begun by "{target.owner_name}", and only that token may fill its open '
            "addresses. Give all of a run's tasks the same token, and each run its own launch id."
        )


def _moved_ref(claim: Claim, opening: Opening) -> str | None:
    moved_to = opening.resolved.target.ref_version
    return f'"{claim.ref}" has moved to version {moved_to} since' if claim.is_guessed and moved_to else None


def _member(pin: Pin, seat: Seat, body: Join, client: str) -> Member:
    address, endpoint = bodies.address_of(seat, body)
    proves, time = body.get("proves", False), now()
    return Member(
        name=pin.name,
        launch=pin.launch,
        task=seat.name,
        process=credentials.digest(body["process"].encode()),
        attempt=0,
        is_awaited=seat.is_awaited,
        proves=proves,
        beats=body.get("beats", False),
        state="joined" if proves and seat.is_awaited else "proved",
        address=address,
        endpoint=endpoint,
        machine=body.get("machine") or None,
        client=printable(client),
        joined_at=time,
        seen_at=time,
    )
