"""Reads and writes many records with few statements."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, false, or_

from clusterbook.store.names import Key

Item = TypeVar("Item")

# Small enough that the work between two statements is short: PostgreSQL ends a write that falls silent.
_SIZE = 200


def batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    for start in range(0, len(items), _SIZE):
        yield items[start : start + _SIZE]


def belongs_to_any(table: Any, keys: Iterable[Key]) -> ColumnElement[bool]:
    """Selects the table's rows for one batch of records."""
    names = defaultdict(set)
    for key in keys:
        names[key.kind].add(key.name)
    return or_(false(), *((table.kind == kind) & table.name.in_(names[kind]) for kind in names))
