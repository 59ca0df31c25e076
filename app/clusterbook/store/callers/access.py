"""Who may do what. Every check in the product is `Caller.may`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement

from clusterbook.api_types.common import Role
from clusterbook.errors import Forbidden
from clusterbook.store.callers.scopes import column_within, within
from clusterbook.store.names import Key

RANKS: dict[Role, int] = {"reader": 0, "editor": 1, "admin": 2}
PERSON = "person:"


class Maker(NamedTuple):
    """Someone who made a token, and when."""

    identity: str
    time: str


class Caller(NamedTuple):
    """A plain token, or a person through their sign-in or one of their own tokens."""

    name: str
    role: Role
    scope: str | None = None  # Where the role holds.
    address: str = ""
    # Where an editor may also read, through another of their groups.
    read_scope: str | None = None
    person_id: str | None = None
    # The name of the person's own token, when that is how they came.
    personal_token: str | None = None
    # Who made a plain token, then who made that maker's token, and so on.
    makers: tuple[Maker, ...] = ()

    @property
    def identity(self) -> str:
        """The same through all of a person's tokens and addresses, and when a plain token is made again."""
        return PERSON + self.person_id if self.person_id else f"token:{self.name}"

    @property
    def is_signed_in_person(self) -> bool:
        """Whether the provider has vouched for them today, as it has not for one of their tokens."""
        return self.person_id is not None and self.personal_token is None

    @property
    def identities(self) -> list[str]:
        """Its own, then that of any person who made this token, directly or through other tokens."""
        people = [maker.identity for maker in self.makers if maker.identity.startswith(PERSON)]
        return [self.identity, *people]

    def may_be(self, identities: Sequence[str], acted_at: str) -> bool:
        """Whether this may be the same human as the caller who had those `identities` at that time.

        Without sign-in, one admin token makes everyone's tokens. So a token counts as that admin only when
        it was made after the admin acted.
        """
        later_makers = [maker.identity for maker in self.makers if maker.time >= acted_at]
        return any(identity in identities for identity in self.identities + later_makers)

    def may(self, role: Role, key: Key | None = None) -> bool:
        if RANKS[self.role] < RANKS[role]:
            return False
        if key is None or (key.kind == "profiles" and role == "reader"):
            return True
        return within(self.scope_as(role), key.name)

    def scope_as(self, role: Role) -> str | None:
        """The names on which this caller has that role. None stands for all."""
        if role == "reader" and self.scope and self.read_scope:
            return None if self.read_scope == "*" else f"{self.scope},{self.read_scope}"
        return self.scope

    def require(self, role: Role, key: Key | None = None) -> None:
        """Call it before any look-up, so that the refusal is the same whether or not the record exists."""
        if self.may(role, key):
            return
        if not self.may(role):
            raise Forbidden(f"This needs the {role} role, and {self.described} has {self.role}.")
        raise Forbidden(
            f'That name is outside the scope of {self.described}, which is "{self.scope_as(role)}".'
        )

    @property
    def described(self) -> str:
        """For use in a sentence."""
        if self.personal_token:
            return f'the token "{self.personal_token}" of {self.name}'
        return self.name if self.person_id else f'the token "{self.name}"'

    def in_scope(self, cluster_name: Any, role: Role = "reader") -> ColumnElement[bool]:
        """The scope as a condition on a column of cluster names."""
        return column_within(self.scope_as(role), cluster_name)


# Whoever can open the database itself. No token can have this name.
OPERATOR = Caller("(operator)", "admin", address="local")
