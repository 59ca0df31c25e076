"""Scopes: patterns that limit a token, a protection or a webhook to some records.

None stands for all names. Someone in several groups has several patterns, with commas between them.
"""

import fnmatch
import re
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, or_, true

from clusterbook.findings import bad_parameter
from clusterbook.text import quote

SCOPE = r"[a-z0-9._*?-]{1,63}"


def check_scope(scope: str | None) -> None:
    if scope is not None and not re.fullmatch(SCOPE, scope):
        raise bad_parameter(
            f'{quote(scope)} is not a scope. Write a name with * or ? in it, such as "vision-*".'
        )


def within(scope: str | None, name: str) -> bool:
    return scope is None or _compiled(scope).match(name) is not None


def column_within(scope: str | None, names: Any) -> ColumnElement[bool]:
    """`within`, as an SQL condition on a column of names."""
    if scope is None:
        return true()
    patterns = scope.replace("_", "/_").replace("*", "%").replace("?", "_").split(",")
    return or_(*(names.like(pattern, escape="/") for pattern in patterns))


@lru_cache(maxsize=1024)
def _compiled(scope: str) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(pattern) for pattern in scope.split(",")))
