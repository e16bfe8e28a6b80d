"""Ids, times and amounts as a person reads them."""

from __future__ import annotations

from collections.abc import Sequence

from agent_mail.model import times
from agent_mail.model.records import Event

_WHOLE_ID = 36


def short(id: str) -> str:
    """An id that the mailbox has cut already stays as it is, since it is as short as it can be."""
    return id[:8] if len(id) == _WHOLE_ID else id


def ids(several: Sequence[str]) -> str:
    return ", ".join(map(short, several))


def author(name: str, via: str | None) -> str:
    """An agent that wrote under a person's name comes first, where a narrow column cannot cut it off."""
    return f"{via} as {name}" if via else name


def ago(stamp: str | None, now: int) -> str:
    """A time in the past. One just ahead of `now` comes from another machine's clock."""
    instant = times.parse(stamp)
    if instant is None:
        return stamp or ""
    if instant > now + times.MINUTE:
        return f"in {times.span(instant - now)}"
    return "just now" if now - instant < times.SECOND else f"{times.span(now - instant)} ago"


def when(stamp: str | None, now: int) -> str:
    """A time that may lie on either side of now."""
    instant = times.parse(stamp)
    if instant is not None and instant > now:
        return f"in {times.span(instant - now)}"
    return ago(stamp, now)


def age(seconds: float) -> str:
    return times.span(round(seconds * times.SECOND))


def numbered(choices: Sequence[str]) -> list[str]:
    return [f"{number}. {choice}" for number, choice in enumerate(choices, 1)]


def outcome(event: Event) -> str:
    """How a turn ended, with its cause."""
    causes = [event["failure"].replace("_", " ")] if event.get("failure", "error") != "error" else []
    if event.get("status"):
        causes.append(f"status {event['status']}")
    if "signal" in event:
        causes.append(f"signal {event['signal']}")
    return event.get("outcome", "") + (f" ({', '.join(causes)})" if causes else "")
