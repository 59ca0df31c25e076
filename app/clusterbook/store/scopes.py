"""Scopes: patterns that limit a token, a protection or a webhook to some records."""

import re
from fnmatch import fnmatchcase

from clusterbook.findings import bad_parameter
from clusterbook.store.access import SCOPE
from clusterbook.text import quote


def check_scope(scope: str | None) -> None:
    if scope is not None and not re.fullmatch(SCOPE, scope):
        raise bad_parameter(
            f'{quote(scope)} is not a scope. Write a name with * or ? in it, such as "vision-*".'
        )


def within(scope: str | None, name: str) -> bool:
    return scope is None or fnmatchcase(name, scope)
