"""The tables. Rows are keyed by their names, so an export means the same in any database."""

import pkgutil
from importlib import import_module

from sqlalchemy import MetaData
from sqlmodel import SQLModel


def metadata() -> MetaData:
    """Every table in this folder, including those that nothing has imported yet."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return SQLModel.metadata
