"""What must be right before any worker starts: the settings, the database and the first token."""

from contextlib import closing
from urllib.parse import urlsplit

from clusterbook.errors import ClusterbookError
from clusterbook.server import first_token
from clusterbook.server.engines import Listener
from clusterbook.server.oidc.settings import oidc_settings
from clusterbook.server.settings import Settings
from clusterbook.store.migrate import migrate


def prepare(listener: Listener) -> str | None:
    """Returns the public URL that the workers are to use, if there is one."""
    settings = Settings()
    settings.public_url = _with_prefix(settings.public_url, listener.prefix)
    settings.first_token()
    oidc_settings()
    with closing(settings.open_database()) as database:
        migrate(database)
        lines = [f"Clusterbook is starting at {listener.url}, with its data in {database}"]
        lines += first_token.prepare(settings, database, listener.url)
    print("\n".join(lines), flush=True)
    return settings.public_url


def _with_prefix(public_url: str | None, prefix: str) -> str | None:
    if not public_url or not prefix:
        return public_url
    path = urlsplit(public_url).path
    if path and path != prefix:
        raise ClusterbookError(
            f"CLUSTERBOOK_PUBLIC_URL ends in {path}, but --root-path is {prefix}. Make them agree."
        )
    return public_url if path else public_url + prefix
