"""An application that only sends a file's bytes from memory, which shows what the engine itself costs."""

import os
from functools import cache
from pathlib import Path


@cache
def _messages(path: str, is_gzipped: bool) -> tuple[dict, dict]:
    file = Path(os.environ["FOLDER"] + path + (".gz" if is_gzipped else ""))
    body = file.read_bytes() if file.is_file() else b""
    start = {
        "type": "http.response.start",
        "status": 200,
        "headers": [(b"content-length", b"%d" % len(body))],
    }
    return start, {"type": "http.response.body", "body": body}


async def app(scope, receive, send):
    for message in _messages(scope["path"], (b"accept-encoding", b"gzip") in scope["headers"]):
        await send(message)
