"""How the first admin gets in, when `serve` starts."""

import shlex
import sys
from pathlib import Path

from clusterbook.errors import ClusterbookError
from clusterbook.files import write_privately
from clusterbook.server.settings import Settings
from clusterbook.store.callers import admin_token, sign_ins
from clusterbook.store.database import Database

_NOTICES: dict[admin_token.Outcome, str] = {
    "replaced": "CLUSTERBOOK_ADMIN_TOKEN has changed. Its old value and that value's sign-ins have ended.",
    "revoked": "CLUSTERBOOK_ADMIN_TOKEN is ignored: that value was revoked or replaced. Set a new one.",
    "perhaps revoked": (
        "CLUSTERBOOK_ADMIN_TOKEN is ignored: it may be a token that was revoked under Clusterbook 0.1.0, "
        "which kept no record of the value. Use another admin token, or run `clusterbook token recover`."
    ),
}


def prepare(settings: Settings, database: Database, url: str) -> list[str]:
    """Sets up the admin token, and returns the lines to print about it."""
    if chosen := settings.first_token():
        outcome = admin_token.set_secret(database, chosen)
        return [_NOTICES[outcome]] if outcome in _NOTICES else []
    # Output that is not a terminal is a log, which more people can read than should have the token.
    file = None if sys.stdout.isatty() else settings.data_dir.expanduser().absolute() / "admin-token"
    secret = admin_token.generate(database, keep=lambda secret: _write(file, secret) if file else None)
    if secret is None:
        return ["Sign in with your token. If it is lost, run `clusterbook token recover`."]
    code = sign_ins.start(database, secret, as_link=True)
    if file:
        where, value = "is in a file that only its owner can read", f'"$(cat {shlex.quote(str(file))})"'
    else:
        where, value = "is shown only this once. Keep it", secret
    return [
        f"\nSign in with this link, which works once, within {sign_ins.LINK_SECONDS // 60} minutes:",
        f"  {settings.public_url or url}/login/link?code={code}",
        f"\nThe admin token {where}:",
        f"  export CLUSTERBOOK_TOKEN={value}\n",
    ]


def _write(file: Path, secret: str) -> None:
    try:
        write_privately(file, f"{secret}\n".encode())
    except OSError as error:
        raise ClusterbookError(
            f"Cannot write the first admin token to {file}: {error.strerror}. Set CLUSTERBOOK_DATA_DIR to a "
            "folder that can be written, or choose the token with CLUSTERBOOK_ADMIN_TOKEN."
        ) from None
