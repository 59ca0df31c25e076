"""Tokens, people, and who a client is."""

from collections.abc import Iterator
from typing import cast

from clusterbook.api_types.access import Identity, NewToken, PersonInfo, TokenInfo
from clusterbook.api_types.common import Role
from clusterbook.client.api.requests import Requests


class AccessMethods(Requests):
    def whoami(self) -> Identity:
        return cast(Identity, self.json("GET", ["whoami"]))

    def tokens(self) -> Iterator[TokenInfo]:
        return self.items(["tokens"])

    def create_token(
        self, name: str, role: Role, scope: str | None = None, expires_in: float | None = None
    ) -> NewToken:
        body = {"name": name, "role": role, "scope": scope, "expires_in": expires_in}
        return cast(NewToken, self.json("POST", ["tokens"], json=body))

    def revoke_token(self, name: str) -> None:
        self.request("DELETE", ["tokens", name])

    def people(self) -> Iterator[PersonInfo]:
        return self.items(["people"])

    def shut_out(self, person: str) -> PersonInfo:
        """`person` is their name or their id."""
        return cast(PersonInfo, self.json("POST", ["people", person, "shut-out"]))

    def let_in(self, person: str) -> PersonInfo:
        return cast(PersonInfo, self.json("POST", ["people", person, "let-in"]))
