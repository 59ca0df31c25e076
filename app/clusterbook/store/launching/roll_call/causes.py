"""Each way that an attempt can fail, in the one sentence that its tasks and its board are given."""

from clusterbook.store.tables.roll_calls import Member
from clusterbook.text import listing


def could_not_start(member: Member, reason: str) -> str:
    return f"{_described(member)} could not start: {_clause(reason)}."


def unreachable(member: Member, dialler: Member, reason: str) -> str:
    source = f"{dialler.task} on {dialler.machine}" if dialler.machine else dialler.task
    return f"{_described(member)} could not be reached from {source}: {_clause(reason)}."


def overdue(tasks: list[str], is_joining: bool, waiter: Member) -> str:
    failing = "did not arrive" if is_joining else "did not finish proving the addresses"
    return f"{listing(tasks, 10)} {failing} before {waiter.task} stopped waiting."


def same_address(member: Member, holder: Member) -> str:
    return f"{_described(member)} has the same address as {_described(holder)}."


def same_seat(member: Member, holder: Member) -> str:
    return (
        f"Two processes say that they are {member.task}: one{_whereabouts(member)}, and one"
        f"{_whereabouts(holder)}. Give each run its own launch id, and each task its own index."
    )


def came_back(member: Member) -> str:
    return f"{_described(member)} was started again, which began the next attempt."


def exited(member: Member) -> str:
    how = f"was killed by {member.signal}" if member.signal else f"exited with status {member.exit_code}"
    return f"{_described(member)} {how}."


def lost(member: Member, seconds: float) -> str:
    return f"{_described(member)} is lost: nothing has been heard from it for {seconds:.0f} seconds."


def _described(member: Member) -> str:
    return member.task + _whereabouts(member)


def _whereabouts(member: Member) -> str:
    if member.machine:
        return f" on {member.machine}" + (f" ({member.address})" if member.address else "")
    return f" at {member.address or member.client}"


def _clause(reason: str) -> str:
    return reason.strip().removesuffix(".")
