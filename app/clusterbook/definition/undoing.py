"""Tells which of someone's edits another definition would take back.

Tasks are compared by address and not by index, since removing one task renumbers all those after it.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from clusterbook.definition.diff import Values, describe, diff, show, task_of
from clusterbook.text import printable

# An option's path, or a job with one of its addresses.
Subject = str | tuple[str, str]


class Contents:
    """A version's values, with its tasks also counted by job and address."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self.addresses: dict[str, Counter[str]] = defaultdict(Counter)
        self.paths: dict[tuple[str, str], str] = {}
        for path, value in values.items():
            if task := task_of(path):
                self.addresses[task[0]][value] += 1
                self.paths[task[0], value] = path


@dataclass(frozen=True)
class Edit:
    """For an address, `before` and `after` are how many tasks of the job have it."""

    subject: Subject
    before: Any
    after: Any
    in_words: str

    def is_undone_by(self, other: Contents) -> bool:
        if isinstance(self.subject, str):
            return bool(other.values.get(self.subject) != self.after)
        job, address = self.subject
        count = other.addresses[job][address]
        was_added = self.after > self.before
        return bool(count < self.after if was_added else count > self.after)


def undone_edits(before: Contents, after: Contents, wanted: Contents) -> list[Edit]:
    """Of the edits that lead from `before` to `after`, those that `wanted` lacks."""
    found = [edit for edit in edits(before, after) if edit.is_undone_by(wanted)]
    if not _has_later_profile(wanted, after):
        return found
    # A later version of the profile takes nothing back, unless it has options that someone went back from.
    went_back = _has_later_profile(before, after)
    if went_back and any(_is_option_of_profile(edit) for edit in found):
        return found
    return [edit for edit in found if edit.subject != "profile" and not _is_option_of_profile(edit)]


def _has_later_profile(one: Contents, other: Contents) -> bool:
    name, _, number = one.values.get("profile", "@0").partition("@")
    other_name, _, other_number = other.values.get("profile", "@0").partition("@")
    return bool(name == other_name and int(number) > int(other_number))


def _is_option_of_profile(edit: Edit) -> bool:
    return isinstance(edit.subject, str) and edit.subject.startswith("default_session_config.rpc_options")


def edits(before: Contents, after: Contents) -> list[Edit]:
    found: list[Edit] = []
    jobs_with_other_addresses = set()
    for job in sorted({*before.addresses, *after.addresses}):
        had, has = before.addresses[job], after.addresses[job]
        for verb, addresses, contents in (("removed", had - has, before), ("added", has - had, after)):
            for address in addresses:
                in_words = f"{verb} {show(address)} ({printable(contents.paths[job, address])})"
                found.append(Edit((job, address), had[address], has[address], in_words))
                jobs_with_other_addresses.add(job)
    for change in diff(before.values, after.values):
        if {} in (change["before"], change["after"]):
            continue  # An empty group of options sets nothing.
        task = task_of(change["path"])
        # Where a job keeps its addresses, their new order is the edit.
        if task is None or task[0] not in jobs_with_other_addresses:
            found.append(Edit(change["path"], change["before"], change["after"], f"set {describe(change)}"))
    return found
