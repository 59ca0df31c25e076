"""Takes off the quoting that a shell, a Dockerfile, YAML or a log put on a dictionary's text."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from clusterbook.wire.limits import LONGEST_VARIABLE

_MOST_LAYERS = 3
# A line is continued with \ in a shell, ^ in cmd and ` in PowerShell. YAML then starts the next with "\ ".
_CONTINUATION = re.compile(r"(?<!\\)[\\^`]\n[ \t]*+(?:\\(?= ))?")
_FIRST_QUOTE = re.compile(r"""\{(?:\s|\\++[nrt ])*+u?([\\`^"']++)""")
_SIMPLE_ESCAPES = {'`"': '"', '^"': '"', '""': '"', "''": "'"}
_TYPOGRAPHY = str.maketrans("\u201c\u201d\u201e\u2018\u2019\u00a0", '"""\'\' ')
_STRING_OR_COMMENT = re.compile(r"""("(?:[^"\\\n]++|\\.)*+"?|'[^'\n]*+'?)|//.*|/\*(?s:.*?)(?:\*/|\Z)""")


def readings(text: str, opened_by: str) -> Iterator[str]:
    """What the text from a { to its } may stand for, the likeliest first. `opened_by` is what precedes it."""
    text = _CONTINUATION.sub("", text.translate(_TYPOGRAPHY))
    if opened_by == "\\":
        text = _shell_word(text) or text
    for _ in range(_MOST_LAYERS):
        text = _without_one_layer(text)
    yield _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)
    if opened_by == "'" and (word := _shell_word(f"'{text}'")):  # The quotes may close and open again.
        yield word


def _without_one_layer(text: str) -> str:
    """The way that the first key's quote is written shows the outermost layer."""
    first = _FIRST_QUOTE.match(text)
    quote = first[1] if first else ""
    if quote in _SIMPLE_ESCAPES:
        return text.replace(quote, _SIMPLE_ESCAPES[quote])
    if quote in ("'\\''", "'\"'\"'"):
        return _shell_word(f"'{text}'") or text
    if quote == "\\'":
        return text.replace(quote, "'")
    if quote.startswith("\\"):
        with suppress(ValueError):
            return str(json.loads(f'"{text}"', strict=False))
        return _shell_word(f'"{text}"') or text
    return text


def _shell_word(text: str) -> str | None:
    with suppress(ValueError):
        # shlex is slow on long text.
        if len(text) <= LONGEST_VARIABLE and len(words := shlex.split(text)) == 1:
            return words[0]
    return None
