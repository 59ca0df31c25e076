"""The code flow, with PKCE, state and nonce. Authlib checks the ID token.

Nothing is remembered between the two steps, so they may reach different replicas, and a provider's new keys
count at once.
"""

import asyncio
import logging
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, NamedTuple

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth, StarletteOAuth2App

from clusterbook.errors import Unauthorized, Unavailable
from clusterbook.server.oidc.settings import CALLBACK, OidcSettings
from clusterbook.store.callers.people import Account
from clusterbook.text import printable, quote

log = logging.getLogger(__name__)

_PATIENCE = 10
_LONGEST_SUBJECT = 255  # As OpenID Connect Core says.
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")


class Attempt(NamedTuple):
    """The secrets that tie the provider's answer to the browser that asked."""

    state: str
    nonce: str
    code_verifier: str


async def begin(settings: OidcSettings) -> tuple[str, Attempt]:
    """Where to send the browser, and what it must bring back."""
    async with _provider(settings) as provider:
        scope = "openid email profile"
        # Some providers name the groups only when asked, and others refuse a scope that they do not know.
        if "groups" in (provider.server_metadata.get("scopes_supported") or ()):
            scope += " groups"
        begun = await provider.create_authorization_url(settings.public_url + CALLBACK, scope=scope)
    return begun["url"], Attempt(begun["state"], begun["nonce"], begun["code_verifier"])


async def finish(settings: OidcSettings, attempt: Attempt, code: str) -> Account:
    async with _provider(settings) as provider:
        token = await provider.fetch_access_token(
            settings.public_url + CALLBACK, code=code, code_verifier=attempt.code_verifier
        )
        # Authlib allows for clocks that differ, but a token that was issued just now needs no grace.
        claims = await provider.parse_id_token(
            token, attempt.nonce, claims_options={"exp": {"validate": lambda _, exp: exp > time.time()}}
        )
        if claims is None or not _is_usable_subject(claims["sub"]):
            raise Unauthorized("The provider did not say who you are. Try again, or tell an admin.")
        more: Mapping[str, Any] = {}
        is_brief = settings.groups_claim not in claims or "email" not in claims
        if is_brief and provider.server_metadata.get("userinfo_endpoint"):
            more = await provider.userinfo(token={**token, "userinfo": claims})
    groups = claims.get(settings.groups_claim, more.get(settings.groups_claim))
    return Account(
        claims["iss"], claims["sub"], _verified_email(claims) or _verified_email(more), _names(groups)
    )


def _is_usable_subject(subject: object) -> bool:
    return isinstance(subject, str) and subject.isprintable() and 0 < len(subject) <= _LONGEST_SUBJECT


def _verified_email(claims: Mapping[str, Any]) -> str | None:
    email = claims.get("email")
    is_verified = claims.get("email_verified") in (True, "true")  # Amazon Cognito sends a string.
    return email if is_verified and isinstance(email, str) else None


def _names(groups: object) -> list[str]:
    """Some providers send a single group as a string."""
    return [group for group in (groups if isinstance(groups, list) else [groups]) if isinstance(group, str)]


@asynccontextmanager
async def _provider(settings: OidcSettings) -> AsyncIterator[StarletteOAuth2App]:
    """Authlib's client, under one deadline, with its errors turned into ours."""
    try:
        provider = OAuth().register(
            "provider",
            client_id=settings.client_id,
            client_secret=settings.client_secret.get_secret_value(),
            server_metadata_url=settings.discovery_url,
            client_kwargs={"code_challenge_method": "S256", "timeout": _PATIENCE, "verify": _tls_context()},
        )
        async with asyncio.timeout(_PATIENCE):
            metadata = await provider.load_server_metadata()
            if missing := [name for name in _ENDPOINTS if not metadata.get(name)]:
                raise ValueError(f"{settings.discovery_url} has no {missing[0]}")
            yield provider
    except AuthlibBaseError as error:
        log.warning("A sign-in through OpenID Connect was refused: %s", printable(str(error)))
        raise Unauthorized(
            f"The sign-in was refused: {quote(str(error))}. Try again, or tell an admin."
        ) from None
    except (httpx2.HTTPError, OSError, ValueError) as error:
        log.warning("The OpenID Connect provider failed: %s", printable(repr(error)))
        raise Unavailable(
            "Your company's sign-in service is not answering as it should. Try again shortly, or use a token."
        ) from None


@cache
def _tls_context() -> ssl.SSLContext:
    """Made once, since loading the certificate authorities holds up the event loop for about 20 ms."""
    return ssl.create_default_context()
