"""Tells the addresses that programs call from the pages that people see."""

from starlette.types import Scope

API = "/api/v1"
_FOR_PROGRAMS = ("/api", "/healthz", "/readyz", "/metrics", "/openapi.json")


def route_path(scope: Scope) -> str:
    """The path without the prefix that a proxy serves the application under."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def is_page(scope: Scope) -> bool:
    path = route_path(scope)
    return not path.startswith("/api/") and path not in _FOR_PROGRAMS
