"""Decodes a posted form in slices. Python 3.11 takes 90 times the size of a value that is full of escapes."""

import re
from urllib.parse import unquote_to_bytes

MEDIA_TYPE = "application/x-www-form-urlencoded"
_SLICE = re.compile(rb".{1,65536}[^%]*", re.DOTALL)  # It ends before an escape, so none is cut in two.


def fields(body: bytes, most: int) -> dict[str, str]:
    if body.count(b"&") >= most:
        raise ValueError("too many fields")
    pairs = (field.partition(b"=") for field in body.split(b"&") if field)
    return {_decode(name): _decode(value) for name, _, value in pairs}


def _decode(text: bytes) -> str:
    slices = _SLICE.findall(text.replace(b"+", b" "))
    return b"".join(map(unquote_to_bytes, slices)).decode(errors="replace")
