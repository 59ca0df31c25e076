"""How the first admin gets in, when `serve` starts."""

from clusterbook.server.settings import Settings
from clusterbook.store import sign_ins, tokens
from clusterbook.store.database import Database


def prepare(settings: Settings, database: Database, url: str) -> list[str]:
    """Sets up the admin token, and returns the lines to print about it."""
    chosen = settings.first_token()
    first = tokens.create_first(database, chosen)
    if chosen:
        return []
    if not first:
        return ["Sign in with your token. If it is lost, run `clusterbook token recover`."]
    code = sign_ins.start(database, first["token"], as_link=True)
    return [
        "\nSign in with this link, which works once:",
        f"  {url}/login/link?code={code}",
        "\nThe admin token is shown only this once. Keep it:",
        f"  export CLUSTERBOOK_TOKEN={first['token']}\n",
    ]
