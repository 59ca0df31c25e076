"""Tokens, people, and who a request comes from."""

from typing_extensions import TypedDict

from clusterbook.api_types.common import Role

LONGEST_DAYS = 100 * 365
# A person's groups are seen only when they sign in, so this is how long a leaver's token can outlast them.
LONGEST_PERSONAL_DAYS = 90


class TokenInfo(TypedDict):
    """One that has a `person` acts as them, in their scope, with the lower of their role and its own."""

    name: str
    role: Role
    scope: str | None
    created_at: str
    created_by: str
    expires_at: str | None
    expired: bool
    person: str | None


class NewToken(TokenInfo):
    token: str


class Identity(TypedDict):
    name: str
    role: Role
    scope: str | None


class PersonInfo(TypedDict):
    """As of their last sign-in. `role` is null for someone who was then in none of the groups.

    `tokens_made` names the live plain tokens that they made. Shutting out revokes only the admin ones.
    """

    id: str
    name: str
    issuer: str
    subject: str
    role: Role | None
    scope: str | None
    read_scope: str | None
    shut_out: bool
    signed_in_at: str
    tokens_made: list[str]
