"""Who may do what. Every check in the product is `Caller.may`."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from sqlalchemy import ColumnElement, true

from clusterbook.api_types.common import Role
from clusterbook.errors import Forbidden
from clusterbook.store.names import Key

_RANKS: dict[Role, int] = {"reader": 0, "editor": 1, "admin": 2}


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    role: Role
    scope: str | None = None
    address: str = ""

    def may(self, role: Role, key: Key | None = None) -> bool:
        if _RANKS[self.role] < _RANKS[role]:
            return False
        if key is None or self.scope is None or (key.kind == "profiles" and role == "reader"):
            return True
        return fnmatchcase(key.name, self.scope)

    def require(self, role: Role, key: Key | None = None) -> None:
        """Call it before any look-up, so that the refusal is the same whether or not the record exists."""
        if self.may(role, key):
            return
        if not self.may(role):
            raise Forbidden(f'This needs the {role} role, and the token "{self.name}" has {self.role}.')
        raise Forbidden(
            f'That name is outside the scope of the token "{self.name}", which is "{self.scope}".'
        )

    def in_scope(self, cluster_name: Any) -> ColumnElement[bool]:
        """The scope as a condition on a column of cluster names."""
        if self.scope is None:
            return true()
        pattern = self.scope.replace("_", "/_").replace("*", "%").replace("?", "_")
        condition: ColumnElement[bool] = cluster_name.like(pattern, escape="/")
        return condition


# Whoever can open the database itself. No token can have this name.
OPERATOR = Caller("(operator)", "admin", address="local")
