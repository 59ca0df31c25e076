"""Protected labels: those that move only when a second person agrees."""

import re
from typing import cast

from sqlmodel import Session, select

from clusterbook.api_types.common import Page
from clusterbook.api_types.reviews import ProtectionInfo
from clusterbook.definition.names import NAME, check_label
from clusterbook.errors import NotFound
from clusterbook.store.audit_log import audit
from clusterbook.store.callers.access import Caller
from clusterbook.store.callers.scopes import SCOPE, check_scope, within
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.names import Key
from clusterbook.store.paging import FIRST_PAGE, Window
from clusterbook.store.tables.reviews import Protection
from clusterbook.text import quote

_ID = f"{NAME}(:{SCOPE})?"


def protect(database: Database, caller: Caller, label: str, scope: str | None = None) -> ProtectionInfo:
    """Protecting a label a second time changes nothing."""
    caller.require("admin")
    check_label(label)
    check_scope(scope)
    protection_id = f"{label}:{scope}" if scope else label
    with database.write() as session:
        row = session.get(Protection, protection_id)
        if row is None:
            row = Protection(
                id=protection_id, label=label, scope=scope, created_by=caller.name, created_at=now()
            )
            session.add(row)
            audit.append(session, caller, "protect", "protections", row.id, detail=terms(row))
        return _info(row)


def unprotect(database: Database, caller: Caller, protection_id: str) -> None:
    caller.require("admin")
    with database.write() as session:
        row = session.get(Protection, protection_id) if re.fullmatch(_ID, protection_id) else None
        if row is None:
            raise NotFound(f"There is no protection {quote(protection_id)}.")
        session.delete(row)
        audit.append(session, caller, "unprotect", "protections", row.id, detail=terms(row))


def listing(database: Database, caller: Caller, window: Window = FIRST_PAGE) -> Page[ProtectionInfo]:
    caller.require("admin")
    query = select(Protection).where(Protection.id > (window.after(_ID) or "")).order_by(Protection.id)
    with database.read() as session:
        rows: list[Protection]
        rows, cursor = window.rows(session, query, lambda row: row.id)
    return {"items": [_info(row) for row in rows], "next": cursor}


def labels_of(session: Session, key: Key) -> set[str]:
    """The labels that are protected on this record, whether or not they are set."""
    rules = session.exec(select(Protection.label, Protection.scope))
    return {label for label, scope in rules if within(scope, key.name)}


def terms(row: Protection) -> dict[str, str | None]:
    return {"label": row.label, "scope": row.scope}


def _info(row: Protection) -> ProtectionInfo:
    return cast(ProtectionInfo, row.model_dump())
