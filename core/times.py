"""Times are stored as microseconds since 1970, and returned in UTC."""

from datetime import UTC, datetime, timedelta, tzinfo

from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import shown

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def check_time(value: object, field: str) -> datetime:
    """A datetime or an ISO 8601 string, in UTC. A naive one is local time."""
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        if isinstance(moment, datetime):
            return moment.astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        pass
    raise InvalidInput(f"{field} is {shown(value)}; give a time such as '2026-03-01T09:30Z'.")


def check_timezone(name: object) -> tzinfo | None:
    """The zone with this IANA name. ``None`` stays ``None``, which ``astimezone`` takes as the machine's."""
    if name is None:
        return None
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)  # type: ignore[arg-type]
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        raise InvalidInput(f"timezone is {shown(name)}; pass an IANA name, such as 'Europe/Paris'.") from None


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)
