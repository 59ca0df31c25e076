"""From the groups that someone is in to their role and scope."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, cast

from clusterbook.api_types.common import Role
from clusterbook.errors import ClusterbookError
from clusterbook.store.callers.access import RANKS
from clusterbook.store.callers.people import Rights
from clusterbook.store.callers.scopes import SCOPE
from clusterbook.text import quote

_GRANT = re.compile(f"admin|(reader|editor)(:{SCOPE})?")
_EXAMPLE = '{"platform": "admin", "vision": "editor:vision-*"}'


class Grant(NamedTuple):
    role: Role
    scope: str  # "*" for every name.


def parse(text: str) -> dict[str, Grant]:
    """Reads CLUSTERBOOK_OIDC_ROLES."""
    try:
        given = json.loads(text, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise ClusterbookError(
            f"CLUSTERBOOK_OIDC_ROLES is not JSON ({error}). Write it like {_EXAMPLE}."
        ) from None
    if not isinstance(given, dict) or not given:
        raise ClusterbookError(
            f"CLUSTERBOOK_OIDC_ROLES must give at least one group a role, like {_EXAMPLE}."
        )
    return {group: _grant(group, value) for group, value in given.items()}


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for group, value in pairs:
        if group in found:
            raise ClusterbookError(f"CLUSTERBOOK_OIDC_ROLES names the group {quote(group)} twice.")
        found[group] = value
    return found


def _grant(group: str, value: object) -> Grant:
    if not isinstance(value, str) or not _GRANT.fullmatch(value):
        raise ClusterbookError(
            f"CLUSTERBOOK_OIDC_ROLES gives the group {quote(group)} {quote(value)}. Use admin, editor or "
            'reader. An editor or a reader may have a scope, as in "editor:vision-*".'
        )
    role, _, scope = value.partition(":")
    return Grant(cast(Role, role), scope or "*")


def rights(grants_by_group: Mapping[str, Grant], groups: Iterable[str]) -> Rights:
    """Each group's role holds in that group's scope alone."""
    grants = {grants_by_group[group] for group in groups if group in grants_by_group}
    if not grants:
        return Rights()
    role = max((grant.role for grant in grants), key=lambda role: RANKS[role])
    scope = _joined(grant.scope for grant in grants if grant.role == role)
    if scope == "*":
        return Rights(role)
    return Rights(role, scope, _joined(grant.scope for grant in grants if grant.role != role) or None)


def _joined(scopes: Iterable[str]) -> str:
    ordered = sorted(scopes)
    return "*" if "*" in ordered else ",".join(ordered)
