"""Times as we store them: ISO 8601 in UTC, so that they sort as text."""

import time
from datetime import UTC, datetime, timedelta

DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def iso(seconds: float) -> str:
    moment = _EPOCH + timedelta(seconds=seconds)  # On Windows, `fromtimestamp` fails for a time before 1970.
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now(days: float = 0) -> str:
    """Returns the present time, or the time that many days from it."""
    return iso(time.time() + days * DAY)


def parse(text: object) -> float | None:
    """Returns seconds since the epoch, or None if the text is not an ISO time. A time with no zone is UTC."""
    try:
        moment = datetime.fromisoformat(str(text).strip())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def past(text: object) -> str:
    """Returns a time from elsewhere in our format, or "". A time in the future would never age, so it is ""."""
    seconds = parse(text)
    return iso(seconds) if seconds and 0 < seconds < (parse(now(1)) or 0) else ""
