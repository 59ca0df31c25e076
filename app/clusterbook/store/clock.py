"""The time, as the database keeps it."""

from datetime import UTC, datetime, timedelta


def now(plus_seconds: float = 0) -> str:
    return timestamp(datetime.now(UTC) + timedelta(seconds=plus_seconds))


def timestamp(moment: datetime) -> str:
    """Times are kept as RFC 3339 text of one width, which sorts, hashes and travels without change."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
