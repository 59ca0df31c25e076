"""Reads the request headers that steer an answer (RFC 9110)."""

import re
from functools import lru_cache

from starlette.types import Scope

from clusterbook.errors import Unauthorized
from clusterbook.store.definitions.seen import ANY

PROTOBUF_TYPES = ("application/protobuf", "application/x-protobuf")
_ENTITY_TAG = re.compile(r'(W/)?"([^"]*)"')


def by_name(scope: Scope) -> dict[bytes, bytes]:
    headers: dict[bytes, bytes] = dict(scope["headers"])
    if len(headers) < len(scope["headers"]):
        headers = {}
        for name, value in scope["headers"]:
            headers[name] = headers[name] + b", " + value if name in headers else value
    return headers


def client_address(scope: Scope) -> str:
    return scope["client"][0] if scope.get("client") else ""


def bearer(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer" or not secret:
        raise Unauthorized("This needs a token. Send it in the header `Authorization: Bearer TOKEN`.")
    return secret.strip()


def _qualities(header: bytes) -> dict[str, float]:
    found = {}
    for item in header.decode("latin-1").lower().split(","):
        name, _, parameters = item.partition(";")
        quality = re.search(r"\bq=([01](?:\.[0-9]*)?)", parameters)
        found[name.strip()] = float(quality[1]) if quality else 1.0
    return found


@lru_cache(maxsize=64)
def takes_gzip(accept_encoding: bytes) -> bool:
    qualities = _qualities(accept_encoding)
    return qualities.get("gzip", qualities.get("*", 0)) > 0


@lru_cache(maxsize=64)
def prefers_protobuf(accept: bytes) -> bool:
    qualities = _qualities(accept)
    best = max(qualities.get(name, 0) for name in PROTOBUF_TYPES)
    return best > 0 and best >= qualities.get("application/json", 0)


def etag(stamp: str, variant: str = "", gzipped: bool = False) -> bytes:
    """Each form and coding of a version has a tag of its own, and all begin with the version's stamp."""
    tag = f"{stamp}.{variant}" if variant else stamp
    return f'"{tag}+gzip"'.encode() if gzipped else f'"{tag}"'.encode()


def client_has(if_none_match: bytes | None, tag: bytes) -> bool:
    """Whether the client already has this content. It still does if its copy came in another coding."""
    if if_none_match is None:
        return False
    return if_none_match == b"*" or tag.replace(b"+gzip", b"") in if_none_match.replace(b"+gzip", b"")


def if_match_stamps(if_match: str | None) -> set[str] | None:
    """The stamps that If-Match names. It compares strongly, so a weak tag names none."""
    if if_match is None:
        return None
    if if_match.strip() == ANY:
        return {ANY}
    # A shell easily eats the quotes.
    tags = _ENTITY_TAG.findall(if_match) or [("", if_match.strip())]
    return {re.split("[.+]", tag)[0] for weak, tag in tags if not weak} - {ANY}
