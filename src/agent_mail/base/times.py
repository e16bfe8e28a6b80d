"""The two clocks, and instants as whole microseconds since the epoch, so that schedules add up exactly."""

from __future__ import annotations

import re
import time
from datetime import datetime, timedelta, timezone

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def now() -> int:
    return time.time_ns() // 1000


def uptime() -> int:
    """Nobody can set this one, and it stands still while the machine is suspended."""
    return time.monotonic_ns() // 1000


def iso(instant: int, precision: str = "microseconds") -> str:
    """ISO 8601 with the local offset."""
    return (_EPOCH + timedelta(microseconds=instant)).astimezone().isoformat(timespec=precision)


def parse(text: object) -> int | None:
    """The instant that an ISO time names, or None. Without an offset it is local time."""
    try:
        moment = datetime.fromisoformat(str(text).replace("Z", "+00:00"))
        return ((moment if moment.tzinfo else moment.astimezone()) - _EPOCH) // timedelta(microseconds=1)
    except (ValueError, OverflowError, OSError):
        return None


def span(length: int) -> str:
    """A duration as a person reads it: 45s, 20m, 3h05m, 2d4h."""
    length = max(length, 0)
    if length < MINUTE:
        return f"{length // SECOND}s"
    if length < HOUR:
        return f"{length // MINUTE}m"
    if length < DAY:
        return f"{length // HOUR}h{length % HOUR // MINUTE:02}m"
    days, hours = divmod(length // HOUR, 24)
    return f"{days}d{hours}h" if hours else f"{days}d"


def earliest(*instants: int | None) -> int | None:
    return min((instant for instant in instants if instant is not None), default=None)


def length(text: str) -> int | None:
    """The duration that `45m`, `2h` or `1h30m` names, or None."""
    units = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
    if not re.fullmatch(r"(?:\s*[0-9]{1,9}\s*[smhdw])+\s*", text):
        return None
    return sum(int(amount) * units[unit] for amount, unit in re.findall(r"([0-9]+)\s*([smhdw])", text))


def since(text: str, now: int) -> int | None:
    """The instant that a date, an ISO time or an age such as `2h` names."""
    age = length(text)
    return parse(text.strip()) if age is None else max(now - age, 0)


def seconds(length: int) -> float:
    """For JSON: a whole number where it is one."""
    return length / SECOND if length % SECOND else length // SECOND
