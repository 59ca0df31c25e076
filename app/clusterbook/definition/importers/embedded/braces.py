"""Finds where a text of any kind has a TF_CONFIG or a ClusterSpec, by its braces and its keys.

A pair of braces is taken for one if it has a cluster's key ("cluster", a role such as "worker", or any key
before a list of addresses), or if "TF_CONFIG" or "ClusterSpec" stands just before it.
"""

import re
from dataclasses import dataclass

from clusterbook.definition.names import ROLES
from clusterbook.wire.limits import check_value_count

# The text still has its quoting, so each pattern allows for escapes.
_QUOTE = r"""[\\`^"'\u201c\u201d\u201e\u2018\u2019]{1,8}+"""
_SPACE = r"(?:\s|\\{1,4}[nrt \n]){0,200}+"
# How a job starts: a list of strings, or a map from an index.
_JOB = rf"(?:\\?[\[(]{_SPACE}u?{_QUOTE}|\\?\{{{_SPACE}(?:{_QUOTE})?[0-9])"
_CLUSTER_KEY = rf"cluster{_QUOTE}{_SPACE}:(?={_SPACE}\\?\{{)"
_ROLE_KEY = rf"(?:{'|'.join(ROLES)}){_QUOTE}{_SPACE}:(?={_SPACE}{_JOB})"
ADDRESS = r"(?:[A-Za-z]|[0-9]++\.)[\w.-]{0,253}+:[0-9]{4,5}"
_KEY_OF_ADDRESSES = rf"\w{{1,64}}+{_QUOTE}{_SPACE}:(?={_SPACE}\[{_SPACE}u?{_QUOTE}{ADDRESS})"
_TELLING_KEY = rf"\b(?:{_CLUSTER_KEY}|{_ROLE_KEY}|{_KEY_OF_ADDRESSES})"
_MARKS = re.compile(rf"[{{}}]|{_TELLING_KEY}")
_IS_CLUSTER_KEY = re.compile(_CLUSTER_KEY)
_NAMED = re.compile(r"(?:TF_CONFIG|cluster_?spec)[^\w{}]{0,40}\Z", re.IGNORECASE)
_FIRST_KEY = re.compile(rf"\{{{_SPACE}u?{_QUOTE}")
_AFTER_A_KEY = re.compile(r"""["']\s*+:\s*+\Z""")
# What follows a brace that closed the dictionary too soon.
_CARRIES_ON = re.compile(r"""\s*+(?:\}|,\s*+["']\w++["']\s*+:).*""")
_LOOK_BEHIND = 60


@dataclass
class _Braces:
    start: int
    parent: "_Braces | None"
    end: int | None = None


def has_telling_key(text: str) -> bool:
    return re.search(_TELLING_KEY, text) is not None


def starts_with_brace(text: str) -> bool:
    return re.match(r"""\s*+(?:b?["'])?\{(?![{%])""", text) is not None


def _candidates(text: str) -> dict[int, _Braces]:
    """Each pair of braces that is taken for one, by its start. Some may be inside others."""
    check_value_count(text.count("{") + text.count("}"))
    found: dict[int, _Braces] = {}
    inside: _Braces | None = None
    for mark in _MARKS.finditer(text):
        if mark[0] == "{":
            inside = _Braces(mark.start(), inside)
            if _FIRST_KEY.match(text, inside.start) and _is_named(text, inside):
                found[inside.start] = inside
        elif inside and mark[0] == "}":
            inside.end, inside = mark.end(), inside.parent
        elif inside:
            whole = inside if _IS_CLUSTER_KEY.match(text, mark.start()) else _holder_of_jobs(text, inside)
            found[whole.start] = whole
    return found


def spans(text: str) -> list[tuple[int, int]]:
    """Where each starts and ends. One that is cut short, or closed too soon, takes in what follows it."""
    outermost: list[tuple[int, int]] = []
    for start, braces in sorted(_candidates(text).items()):
        if not outermost or start >= outermost[-1][1]:
            end = braces.end or len(text)
            more = None if braces.parent else _CARRIES_ON.match(text, end)
            outermost.append((start, more.end() if more else end))
    if not outermost and starts_with_brace(text):  # Whatever its jobs are called.
        return [(text.index("{"), text.rfind("}") + 1 or len(text))]
    return outermost


def _before(text: str, braces: _Braces) -> str:
    return text[max(0, braces.start - _LOOK_BEHIND) : braces.start]


def _is_named(text: str, braces: _Braces) -> bool:
    return _NAMED.search(_before(text, braces)) is not None


def _holder_of_jobs(text: str, jobs: _Braces) -> _Braces:
    """Jobs under some key, such as a misspelt "cluster", are only part of what has that key."""
    if jobs.parent and _AFTER_A_KEY.search(_before(text, jobs)) and not _is_named(text, jobs):
        return jobs.parent
    return jobs
