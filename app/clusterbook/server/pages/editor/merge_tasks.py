"""Merges two edits of one job's tasks.

A task is followed by its address, since removing one host changes the index of every host after it.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from clusterbook.server.pages.editor.address_lines import write_addresses
from clusterbook.server.pages.editor.clashes import Clashes, both_changed
from clusterbook.server.pages.editor.open_jobs import OpenJob, open_job
from clusterbook.text import plural
from clusterbook.wire.addresses import is_open, takes_rest
from clusterbook.wire.topology import Tasks


class _Task(NamedTuple):
    number: int  # Its index in the job.
    address: str


# Names a task across versions: the address that it first had, and how many tasks before it had the same.
_Slot: TypeAlias = tuple[str, int]
_Slots: TypeAlias = dict[_Slot, _Task]


class _Entangled(Exception):
    """The two edits cannot be combined task by task, so the whole job is a clash."""


def merge_tasks(
    job: str, base: Tasks | None, mine: Tasks | None, theirs: Tasks | None, clashes: Clashes
) -> Tasks | None:
    """None stands for a job that is not there."""
    if both_changed(base, mine, theirs) and base is not None and mine is not None and theirs is not None:
        base_open, mine_open, theirs_open = open_job(base), open_job(mine), open_job(theirs)
        if base_open and mine_open and theirs_open:
            return _merge_open_jobs(job, base_open, mine_open, theirs_open, clashes).tasks()
        if not (base_open or mine_open or theirs_open):
            with suppress(_Entangled):
                return _merge_by_address(job, base, mine, theirs, clashes)
    return clashes.merge(f"the job {job}", base, mine, theirs, _describe)


def has_gaps(tasks: Tasks) -> bool:
    return max(tasks, default=-1) >= len(tasks)


def _describe(tasks: Tasks | None) -> str | None:
    if tasks is None:
        return None
    return f"{plural(len(tasks), 'task')}: {', '.join(write_addresses(tasks).splitlines())}"


def _merge_open_jobs(job: str, base: OpenJob, mine: OpenJob, theirs: OpenJob, clashes: Clashes) -> OpenJob:
    """Open addresses are all alike, so only their number can be followed."""
    return OpenJob(
        clashes.merge(f"the number of tasks in {job}", base.size, mine.size, theirs.size),
        clashes.merge(f"the port of {job}", base.port, mine.port, theirs.port),
        clashes.merge(f"whether {job} takes the rest", base.takes_rest, mine.takes_rest, theirs.takes_rest),
    )


def _merge_by_address(job: str, base: Tasks, mine: Tasks, theirs: Tasks, clashes: Clashes) -> Tasks:
    sides = (base, mine, theirs)
    if both_changed(*(Counter(filter(is_open, tasks.values())) for tasks in sides)):
        raise _Entangled
    base_slots = _slots(base)
    my_slots, their_slots = _follow(base_slots, _slots(mine)), _follow(base_slots, _slots(theirs))
    merged: dict[_Slot, str] = {}
    for slot in _merge_order(base_slots, my_slots, their_slots):
        was, my_address, their_address = (
            _address(side, slot) for side in (base_slots, my_slots, their_slots)
        )
        if address := clashes.merge(f"{slot[0]} in {job}", was, my_address, their_address):
            merged[slot] = address
    # The task that takes the rest must stay last, whatever the other side appended.
    merged = dict(sorted(merged.items(), key=lambda item: takes_rest(item[1])))
    if any(map(has_gaps, sides)):
        return _keep_indices(merged, base_slots, my_slots, their_slots)
    return dict(enumerate(merged.values()))


def _address(slots: _Slots, slot: _Slot) -> str | None:
    return slots[slot].address if slot in slots else None


def _slots(tasks: Tasks) -> _Slots:
    seen: Counter[str] = Counter()
    slots = {}
    for index, address in tasks.items():
        slots[address, seen[address]] = _Task(index, address)
        seen[address] += 1
    return slots


def _follow(base: _Slots, edited: _Slots) -> _Slots:
    """The edited tasks, each replacement under the slot of the task that it replaces."""
    removed, added = _next_shared(base, edited), _next_shared(edited, base)
    # The surest sign comes first: the same host, then the same index in the same place, then the same place.
    signs: tuple[Callable[[_Task, _Slot | None], object], ...] = (
        lambda task, _: task.address.rpartition(":")[0],
        lambda task, place: (task.number, place),
        lambda _, place: place,
    )
    replaces: dict[_Slot, _Slot] = {}
    for sign in signs:
        candidates: dict[object, deque[_Slot]] = defaultdict(deque)
        for slot, place in removed.items():
            candidates[sign(base[slot], place)].append(slot)
        for slot, place in list(added.items()):
            if alike := candidates.get(sign(edited[slot], place)):
                replaces[slot] = alike.popleft()
                del added[slot], removed[replaces[slot]]
    return {replaces.get(slot, slot): task for slot, task in edited.items()}


def _next_shared(slots: _Slots, others: _Slots) -> dict[_Slot, _Slot | None]:
    """For each slot that `others` lacks, the next slot that both have, or None at the job's end."""
    places: dict[_Slot, _Slot | None] = {}
    waiting: list[_Slot] = []
    for slot in slots:
        if slot in others:
            places.update(dict.fromkeys(waiting, slot))
            waiting.clear()
        else:
            waiting.append(slot)
    return places | dict.fromkeys(waiting)


def _merge_order(base: _Slots, mine: _Slots, theirs: _Slots) -> list[_Slot]:
    """Every slot of either side. Where both added tasks in one place, theirs come first."""
    base_order, my_order, their_order = (
        [slot for slot in slots if slot in base and slot in mine and slot in theirs]
        for slots in (base, mine, theirs)
    )
    if both_changed(base_order, my_order, their_order):
        raise _Entangled
    leading, other = (theirs, mine) if my_order in (base_order, their_order) else (mine, theirs)
    before: dict[_Slot | None, list[_Slot]] = defaultdict(list)
    for slot, place in _next_shared(other, leading).items():
        before[place].append(slot)
    order: list[_Slot] = []
    for slot in leading:
        order += [*before.get(slot, ()), slot]
    return order + before[None]


def _keep_indices(merged: dict[_Slot, str], base: _Slots, mine: _Slots, theirs: _Slots) -> Tasks:
    """Gaps are there on purpose, so each task keeps the index that it was given. Only a new one makes way."""
    tasks: Tasks = {}
    next_free = 0
    for slot, address in merged.items():
        given = [side[slot].number for side in (mine, theirs) if slot in side]
        if slot in base:
            moves = [index for index in given if index != base[slot].number]
            index = moves[0] if moves else base[slot].number
            if len(moves) > 1 or index < next_free:
                raise _Entangled
        else:
            index = max(*given, next_free)
        tasks[index] = address
        next_free = index + 1
    return tasks
