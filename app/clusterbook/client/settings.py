"""Which server a client talks to, with which token, and where it keeps its files."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_cache_path, user_config_path

from clusterbook.errors import ClusterbookError, Unauthorized
from clusterbook.files import write_privately

DEFAULT_URL = "http://127.0.0.1:8422"


@dataclass(frozen=True)
class Connection:
    urls: list[str]  # Replicas of one service.
    token: str = field(repr=False)


def connection(url: str | None = None, token: str | None = None) -> Connection:
    """From the arguments, else CLUSTERBOOK_URL and CLUSTERBOOK_TOKEN, else what `clusterbook login` saved."""
    url, token = url or os.environ.get("CLUSTERBOOK_URL"), token or os.environ.get("CLUSTERBOOK_TOKEN")
    login = {} if url and token else _saved_login()
    urls = split_urls(url or login.get("url", DEFAULT_URL))
    # A saved token goes only to the server that it was saved for.
    if not token and login and set(urls) <= set(split_urls(login["url"])):
        token = login["token"]
    if not token:
        raise Unauthorized(
            f"There is no token for {urls[0]}. Set CLUSTERBOOK_TOKEN, or run `clusterbook login URL`."
        )
    if not token.strip().isprintable():
        raise Unauthorized("The token has a line break or another control character in it. Copy it again.")
    return Connection(urls, token.strip())


def split_urls(text: str) -> list[str]:
    urls = [part.strip().rstrip("/").removesuffix("/api/v1") for part in text.split(",") if part.strip()]
    if not urls or not all(url.startswith(("http://", "https://")) for url in urls):
        raise ClusterbookError(f"{text!r} is not a server's address. Write it like {DEFAULT_URL}.")
    return urls


def save_login(login: Connection) -> None:
    write_privately(_login_file(), json.dumps({"url": ",".join(login.urls), "token": login.token}).encode())


def _login_file() -> Path:
    return user_config_path("clusterbook") / "login.json"


def _saved_login() -> dict[str, str]:
    try:
        saved = json.loads(_login_file().read_bytes())
        return {"url": saved["url"], "token": saved["token"]}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def cache_dir() -> Path:
    return Path(os.environ.get("CLUSTERBOOK_CACHE_DIR") or user_cache_path("clusterbook")).expanduser()
