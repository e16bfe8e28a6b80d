"""Ids, times and amounts as a person reads them, and values that have no form of their own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from agent_mail.base import times
from agent_mail.base.text import render
from agent_mail.person.sheet import Row, Sheet

_WHOLE_ID = 36
_IDS = ("id", "reply_to")
_TIMES = ("created", "read_at", "acked_at", "last_seen", "released_at", "next_return", "left", "paused")
# A table would cut these, and `read` marks as read what it prints.
_LONG = ("body", "refs", "obligation", "next", "retracted", "caution")
# Every result ends with these.
_AT_THE_END = ("notices", "next")


def short(id: str) -> str:
    """An id that the mailbox has cut already stays as it is, since it is as short as it can be."""
    return id[:8] if len(id) == _WHOLE_ID else id


def ids(several: Sequence[str]) -> str:
    return ", ".join(map(short, several))


def author(name: str, via: str | None) -> str:
    """An agent that wrote under a person's name comes first, where a narrow column cannot cut it off."""
    return f"{via} as {name}" if via else name


def ago(stamp: str | None, now: int, leeway: int = times.MINUTE) -> str:
    """A time in the past. One just ahead of `now` comes from another machine's clock."""
    instant = times.parse(stamp)
    if instant is None:
        return stamp or ""
    if instant > now + leeway:
        return f"in {times.span(instant - now)}"
    return "just now" if now - instant < times.SECOND else f"{times.span(now - instant)} ago"


def when(stamp: str | None, now: int) -> str:
    """A time that may lie on either side of now."""
    return ago(stamp, now, leeway=0)


def age(seconds: float) -> str:
    return times.span(round(seconds * times.SECOND))


def _value(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_value, value)) or "-"
    return render(value) if isinstance(value, dict) else str(value)


def _field(key: str, value: Any, now: int) -> str:
    if value and key in _IDS:
        return short(value)
    if isinstance(value, str) and key in _TIMES:
        return when(value, now)
    return _value(value)


def details(sheet: Sheet, facts: Mapping[str, Any]) -> None:
    """Each key with its value. An object stays JSON, so that it can be pasted into a settings file."""
    for key, value in facts.items():
        if isinstance(value, dict):
            sheet.say(f"{key}:", "dim")
            sheet.commands("    ", render(value, 2).split("\n"))
        elif key == "body":
            sheet.say(f"{key}:", "dim")
            sheet.quote(value)
        else:
            sheet.say(_value(value), "dim", label=f"{key}: ")


def rest(sheet: Sheet, result: Mapping[str, Any], worded: Sequence[str]) -> None:
    """The keys that a form has not worded, so that none goes unseen."""
    details(sheet, {key: value for key, value in result.items() if key not in (*worded, *_AT_THE_END)})


def _rows(sheet: Sheet, rows: list[Mapping[str, Any]], now: int) -> None:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    if not keys:
        sheet.say("None.")
    elif any(key in _LONG for key in keys):
        for row in rows:
            sheet.gap()
            details(sheet, {key: value if key == "body" else _field(key, value, now) for key, value in row.items()})
    else:
        sheet.table(keys, [Row([_field(key, row.get(key), now) for key in keys]) for row in rows])


def anything(sheet: Sheet, result: list[Mapping[str, Any]] | Mapping[str, Any], now: int) -> None:
    """Rows, or an object that holds lists of them."""
    if isinstance(result, list):
        _rows(sheet, result, now)
        return
    lists = tuple(key for key, value in result.items() if isinstance(value, list) and key not in _AT_THE_END)
    for key in lists:
        sheet.heading(key.capitalize())
        _rows(sheet, result[key], now)
    sheet.gap()
    rest(sheet, result, lists)
