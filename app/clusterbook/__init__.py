"""Versioned, checked TensorFlow cluster definitions, served to every task at boot."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clusterbook.errors import (
    BaseRequired,
    ClusterbookError,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    Stale,
    StorageFull,
    TooLarge,
    Unauthorized,
    Unavailable,
)

if TYPE_CHECKING:
    from clusterbook.client.api import Client
    from clusterbook.client.boot import fetch
    from clusterbook.client.task import Task

__version__ = "0.2.0"
__all__ = [
    "BaseRequired",
    "Client",
    "ClusterbookError",
    "Conflict",
    "Forbidden",
    "Invalid",
    "NotFound",
    "Stale",
    "StorageFull",
    "Task",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "fetch",
]

# Importing httpx takes most of a command's start-up time, so it waits until one of these is used.
_LAZY = {"Client": "api", "fetch": "boot", "Task": "task"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'clusterbook' has no attribute {name!r}")
    return getattr(import_module(f"clusterbook.client.{_LAZY[name]}"), name)
