"""What clients may see, checked against what they did see. A request that failed may have landed or not."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate


@dataclass(frozen=True)
class RollCall:
    attempt: int
    rank: int
    own_address: str
    told: tuple[str, ...]  # Every task's address, by rank.


@dataclass(frozen=True)
class Answer:
    """A request that the server answered for good, between two readings of one clock."""

    action: str  # save, label, read, read_label, boot, join or revoked
    cluster: str
    start: float
    end: float
    version: int = 0
    sha256: str = ""
    base: int | None = None
    launch: str = ""
    roll_call: RollCall | None = None


def violations(answers, stored, pins):
    """`stored` has each cluster's digests by version at the end, and `pins` each launch's version."""
    for cluster, digests in stored.items():
        own = [answer for answer in answers if answer.cluster == cluster]
        if sorted(digests) != list(range(1, len(digests) + 1)):
            yield f"gap: {cluster} has the versions {sorted(digests)}"
        for answer in own:
            if answer.sha256 and digests.get(answer.version) != answer.sha256:
                yield f"lost write: {answer}"
            if answer.base is not None and answer.version != answer.base + 1:
                yield f"lost write: the version under {answer} was never seen"
        yield from _stale(own, ("save", "read"), "read")
        yield from _stale(own, ("label", "read_label"), "read_label")  # Labels only move forward here.
        yield from _mixed(own, pins[cluster])
    yield from _split([answer for answer in answers if answer.action == "join"])
    for answer in answers:
        if answer.action == "revoked" and answer.version:
            yield f"stale read: a revoked token worked: {answer}"


def _split(joins):
    """All the tasks of an attempt are told the same addresses, and each finds its own in its place."""
    first_told = {}
    for answer in joins:
        call = answer.roll_call
        if first_told.setdefault((answer.launch, call.attempt), call.told) != call.told:
            yield f"split roll call: another task of this attempt was told other addresses: {answer}"
        if call.told[call.rank] != call.own_address:
            yield f"split roll call: a task was told that another has its place: {answer}"


def _stale(answers, witnesses, reader):
    known = sorted((answer.end, answer.version) for answer in answers if answer.action in witnesses)
    ends, floors = [end for end, _ in known], [0, *accumulate((version for _, version in known), max)]
    for answer in answers:
        if answer.action == reader and answer.version < (floor := floors[bisect_left(ends, answer.start)]):
            yield f"stale read: version {floor} was known before {answer}"


def _mixed(answers, pins):
    versions = defaultdict(set)
    for answer in answers:
        if answer.action == "boot":
            versions[answer.launch] |= {answer.version, pins.get(answer.launch)}
    yield from (f"mixed launch: {launch} got {seen}" for launch, seen in versions.items() if len(seen) > 1)
