"""Tokens, and who a request comes from."""

from typing_extensions import TypedDict

from clusterbook.api_types.common import Role


class TokenInfo(TypedDict):
    name: str
    role: Role
    scope: str | None
    created_at: str
    expires_at: str | None


class NewToken(TokenInfo):
    token: str


class Identity(TypedDict):
    name: str
    role: Role
    scope: str | None
