"""The CLUSTERBOOK_OIDC_* variables."""

from dataclasses import dataclass
from functools import cache

from pydantic import HttpUrl, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from clusterbook.errors import ClusterbookError
from clusterbook.server.oidc import roles
from clusterbook.server.settings import Settings
from clusterbook.wire.addresses import is_loopback

CALLBACK = "/login/oidc/callback"
_DISCOVERY = "/.well-known/openid-configuration"


class _Variables(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUSTERBOOK_OIDC_", str_strip_whitespace=True)

    issuer: str = ""
    client_id: str = ""
    client_secret: str = ""
    roles: str = ""
    groups_claim: str = ""


@dataclass(frozen=True)
class OidcSettings:
    discovery_url: str
    client_id: str
    client_secret: SecretStr
    grants: dict[str, roles.Grant]
    groups_claim: str
    public_url: str


@cache
def oidc_settings() -> OidcSettings | None:
    """None when sign-in is not turned on. It asks nothing of the provider, which may be down."""
    given = _Variables()
    if not any(given.model_dump().values()):
        return None
    public_url = Settings().public_url or ""
    needed = {
        "CLUSTERBOOK_OIDC_ISSUER": given.issuer,
        "CLUSTERBOOK_OIDC_CLIENT_ID": given.client_id,
        "CLUSTERBOOK_OIDC_CLIENT_SECRET": given.client_secret,
        "CLUSTERBOOK_OIDC_ROLES": given.roles,
        "CLUSTERBOOK_PUBLIC_URL": public_url,
    }
    if missing := [name for name, value in needed.items() if not value]:
        raise ClusterbookError(f"Sign-in through OpenID Connect also needs {', '.join(missing)}.")
    _check_issuer(given.issuer)
    return OidcSettings(
        discovery_url=given.issuer.rstrip("/") + _DISCOVERY,
        client_id=given.client_id,
        client_secret=SecretStr(given.client_secret),
        grants=roles.parse(given.roles),
        groups_claim=given.groups_claim or "groups",
        public_url=public_url,
    )


def _check_issuer(issuer: str) -> None:
    try:
        url = HttpUrl(issuer)
        is_plain = not (url.username or url.query or url.fragment or _DISCOVERY in issuer)
    except ValueError:
        is_plain = False
    if not is_plain:
        raise ClusterbookError(
            "CLUSTERBOOK_OIDC_ISSUER must be the provider's issuer, such as https://id.corp.example, "
            f"with no user, query or {_DISCOVERY}."
        )
    if url.scheme != "https" and not is_loopback(url.host or ""):
        raise ClusterbookError(
            "CLUSTERBOOK_OIDC_ISSUER must start with https://. "
            "Otherwise anyone on the network could pass for the provider."
        )
