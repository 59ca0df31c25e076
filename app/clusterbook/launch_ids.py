"""What a launch id may hold. The server checks ids, and the client makes them from a scheduler's."""

import hashlib
import os
import re

_CHARACTERS = "A-Za-z0-9._:@+=,~-"
LAUNCH_ID = f"[A-Za-z0-9_][{_CHARACTERS}]{{0,199}}"


def fitted(text: str, salt: str = "") -> str:
    """An id that reads like `text`. Where something is left out, a digest keeps different ids apart."""
    readable = re.sub(f"[^{_CHARACTERS}]", "_", text)[:160]
    if readable == text and not salt:
        return text
    digest = hashlib.sha256(os.fsencode(f"{text}\0{salt}")).hexdigest()
    return f"{readable}~{digest[:16]}"
