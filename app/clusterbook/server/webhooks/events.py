"""An audit entry as an event: a sentence for people, and the entry itself for programs."""

import html
import re
from urllib.parse import quote

from clusterbook.api_types.audit import AuditItem
from clusterbook.api_types.common import noun_of
from clusterbook.api_types.webhooks import Event
from clusterbook.store.audit_log.actions import RECORD_ACTIONS, SENTENCES
from clusterbook.store.clock import now
from clusterbook.text import printable

_LONGEST_QUOTE = 500
_ZERO_WIDTH_SPACE = "\u200b"
# Inside "@channel", "https://" and "[words](link)": chat programs make these live with no markup at all.
_WHERE_TO_BREAK = re.compile(r"(?<=(?<![A-Za-z0-9])@)|(?<=:)(?=//)|(?<=\])(?=\()")


def event(entry: AuditItem, public_url: str | None) -> Event:
    text = _inert(_sentence(entry))
    if public_url and entry["action"] in RECORD_ACTIONS:
        text += f" {public_url}{_page(entry)}"
    return {"type": entry["action"], "timestamp": entry["time"], "text": text, "data": entry}


def trial_event(actor: str) -> Event:
    return {
        "type": "test",
        "timestamp": now(),
        "text": _inert(f"{actor} sent a test from Clusterbook."),
        "data": None,
    }


def _sentence(entry: AuditItem) -> str:
    detail = entry["detail"]
    record = f"{noun_of(entry['kind'])} {entry['record']}"
    sentence = SENTENCES[entry["action"]].format_map(
        {**detail, **entry, "record": record, "name": entry["record"]}
    )
    if "override" in detail:
        sentence += ", overriding its protection"
    words = " ".join((detail.get("override") or detail.get("cause") or detail.get("message") or "").split())
    if len(words) > _LONGEST_QUOTE:
        words = words[:_LONGEST_QUOTE] + "..."
    return f"{sentence}: {words}" if words else f"{sentence}."


def _inert(text: str) -> str:
    """Text that a chat program shows as it is. Slack's mentions and links are all written with < and >."""
    return _WHERE_TO_BREAK.sub(_ZERO_WIDTH_SPACE, html.escape(printable(text), quote=False))


def _page(entry: AuditItem) -> str:
    home, detail = f"/{entry['kind']}/{entry['record']}", entry["detail"]
    if "request" in detail:
        return f"{home}/requests/{detail['request']}"
    if entry["action"] == "launch_fail":
        return f"{home}/launches/{quote(detail['launch'], safe='')}"
    if entry["action"] in ("save", "rollback"):
        return f"{home}/diff?ref={entry['version']}"
    return f"{home}/history"
