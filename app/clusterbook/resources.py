"""Finds the folders that stand at the top of a checkout, but inside the package once it is installed."""

from pathlib import Path
from typing import Literal


def folder(name: Literal["protos", "templates", "migrations"]) -> Path:
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parents[1] / name
