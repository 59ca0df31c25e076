"""Reads the bodies of joins and reports. Their text reaches boards and terminals, so it is made safe here."""

from typing import TypeVar

from fastapi import Request
from pydantic import TypeAdapter, ValidationError

from clusterbook.api_types.launches import MAX_NOTES, MAX_REASON, MAX_TAIL, Join, Report
from clusterbook.definition.address import BadAddress, locate
from clusterbook.findings import bad_parameter
from clusterbook.server.problems import invalid_request
from clusterbook.text import printable
from clusterbook.wire.addresses import open_address
from clusterbook.wire.roster import Seat

JOIN = TypeAdapter(Join)
REPORT = TypeAdapter(Report)
_MOST_BYTES = 256 * 1024
_LONGEST_NAME = 255
_LARGEST_STATUS = 2**31 - 1

Parsed = TypeVar("Parsed", Join, Report)


async def read_join(request: Request) -> Join:
    join = await _read(request, JOIN)
    if "machine" in join:
        join["machine"] = printable(join["machine"][:_LONGEST_NAME])
    if "failure" in join:
        join["failure"] = _one_line(join["failure"]) or "it gave no reason"
    return join


async def read_report(request: Request) -> Report:
    report = await _read(request, REPORT)
    if abs(report.get("exit_code") or 0) > _LARGEST_STATUS or not 0 <= (report.get("signal") or 0) < 128:
        raise bad_parameter("An `exit_code` must fit in 32 bits, and a `signal` is a number below 128.")
    if "reason" in report:
        report["reason"] = _one_line(report["reason"])
    if "notes" in report:
        report["notes"] = [_one_line(note) for note in report["notes"][:MAX_NOTES] if note.strip()]
    if "tail" in report:
        lines = report["tail"][-MAX_TAIL:].expandtabs().splitlines()
        report["tail"] = "\n".join(map(printable, lines))[-MAX_TAIL:]
    return report


def address_of(seat: Seat, join: Join) -> tuple[str | None, str | None]:
    """The member's address, and its spelling that equal addresses share. A task gives only what is open."""
    address = seat.address
    try:
        if opening := open_address(address):
            if "address" not in join:
                raise BadAddress("", f'{seat.name} has an open address. Give its own, as "host:port".')
            _, port = locate(join["address"])
            address = f"{join['address'].rpartition(':')[0]}:{opening.port or port}"
        host, port = locate(address)
        if port == 0 or len(address) > 2 * _LONGEST_NAME:
            raise BadAddress("", "give a host of up to 253 characters, and a port from 1 to 65535.")
    except BadAddress as fault:
        if "failure" in join:  # The address may be just what it failed at.
            return None, None
        raise bad_parameter(f"address: {fault.args[1]}") from None
    return address, f"{host}:{port}"


async def _read(request: Request, adapter: TypeAdapter[Parsed]) -> Parsed:
    body = await request.body()
    if len(body) > _MOST_BYTES:
        raise bad_parameter(f"The body has {len(body):,} bytes, and the limit here is {_MOST_BYTES:,}.")
    try:
        parsed = adapter.validate_json(body, strict=True, extra="forbid")
    except ValidationError as error:
        raise invalid_request(error.errors()) from None
    if not parsed["process"]:
        raise bad_parameter("process: give a random secret, the same in each of this process's requests.")
    return parsed


def _one_line(text: str) -> str:
    return printable(" ".join(text[:MAX_REASON].split()))
