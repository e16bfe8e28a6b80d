"""What an operation accepts. Each check takes a label and any value, and returns the value or says what is wrong.

An operation's declaration gives each parameter its check, so the command line, the library and `serve` cannot differ.
"""

from __future__ import annotations

import os

from agent_mail.base import names, times
from agent_mail.base.errors import MailError
from agent_mail.base.text import shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from agent_mail.base.records import Blocks

    Check = Callable[[str, Any], Any]

MAX_SUBJECT = 1000
MAX_BODY = 1 << 20
MAX_REFS = 100
MAX_RECIPIENTS = 1000
MAX_CHOICE = 200
DELIVERY_BYTES = 8000
WAIT_SECONDS = 100
BLOCKS: tuple[Blocks, ...] = ("halted", "degraded", "none")
REPORTED = ("working", "blocked", "done", "declined")
DEFAULT_INTERVALS = "300,900,3600"
USE_A_REF = "Put the content in a file and send its path with --ref."
_CONTROLS = [chr(code) for code in range(0x20) if chr(code) not in "\t\n\r"]
_YEAR = 366 * 86400


def _refuse(label: str, wanted: str, value: object) -> MailError:
    return MailError("invalid_value", f"{label} takes {wanted}, not {shown(value)}.")


def string(label: str, value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise _refuse(label, "text", value)
    return value


def path(label: str, value: object) -> str:
    return string(label, os.fspath(value) if isinstance(value, os.PathLike) else value)


def text(label: str, value: object) -> str:
    if not isinstance(value, str):
        raise _refuse(label, "text", value)
    try:
        # Under an ASCII locale, good UTF-8 arrives as escaped bytes too.
        value = value.encode("utf-8", "surrogateescape").decode()
    except UnicodeError:
        raise MailError("invalid_text", f"{label} holds bytes that are not valid text. Pass UTF-8.") from None
    if places := [place for place in map(value.find, _CONTROLS) if place >= 0]:
        place = min(places)
        row = value.count("\n", 0, place) + 1
        raise MailError(
            "invalid_text",
            f"{label} has the control character U+{ord(value[place]):04X} at position {place} (line {row}). "
            "Remove it: only tab and line ends are allowed.",
        )
    return value


def line(label: str, value: object) -> str:
    if len(checked := text(label, value)) > MAX_SUBJECT:
        raise MailError("too_large", f"{label} is over the limit of 1,000 characters. {USE_A_REF}")
    return checked


def body(label: str, value: object) -> str:
    if len((checked := text(label, value)).encode()) > MAX_BODY:
        raise MailError("too_large", f"{label} is over the limit of 1 MiB. {USE_A_REF}")
    return checked


def word(label: str, value: object) -> str:
    if value == "":
        raise MailError("invalid_value", f"{label} is empty. Give it a value, or leave it out.")
    return line(label, value)


def choice_text(label: str, value: object) -> str:
    if len(checked := word(label, value)) > MAX_CHOICE:
        raise MailError("too_large", f"{label} is over {MAX_CHOICE} characters. Explain it in the body.")
    return checked


def identity(label: str, value: object) -> str:
    if isinstance(value, str) and names.is_identity(value):
        return value
    tidied = "-".join(str(value).lower().replace("_", " ").replace("/", ":").split())
    if names.is_identity(tidied):
        fix = f"Did you mean {tidied}?"
    elif "*" in tidied:
        fix = "Only --to takes '*' or 'project:*'."
    else:
        fix = "Write project:name in a-z, 0-9 and hyphens, 200 characters at most, such as web:api."
    raise MailError("invalid_identity", f"Invalid agent identity {shown(value)} for {label}. {fix}")


def person(label: str, value: object) -> str:
    if not names.is_person(checked := identity(label, value)):
        raise MailError("invalid_identity", f"{label} takes a person: human:NAME, not {checked}.")
    return checked


def recipient(label: str, value: object) -> str:
    return "*" if value == "*" else identity(label, value)


def pattern(label: str, value: object) -> str:
    is_project = isinstance(value, str) and value.endswith(":*") and names.is_half(value[:-2])
    return str(value) if is_project else identity(label, value)


def audience(label: str, value: object) -> str:
    return "*" if value == "*" else pattern(label, value)


def project(label: str, value: object) -> str:
    if not (isinstance(value, str) and names.is_half(value)):
        message = f"Invalid {label} {shown(value)}. Give the part before the colon, in a-z, 0-9 and hyphens."
        raise MailError("invalid_identity", message)
    return value


def message_id(label: str, value: object) -> str:
    if not (isinstance(value, str) and names.is_id(value)):
        message = f"Invalid message id {shown(value)} for {label}. Give a UUID, or its first 8 or more characters."
        raise MailError("invalid_id", message)
    return value.lower()


def count(label: str, value: object) -> int:
    if type(value) is not int:
        raise _refuse(label, "a whole number", value)
    if value < 1:
        raise MailError("invalid_value", f"{label} must be at least 1, not {shown(value)}.")
    return min(value, 1 << 40)  # More than any mailbox holds, and safe for SQLite.


def instant(label: str, value: object) -> int:
    if type(value) is not int or not 0 < value < 1 << 62:
        raise _refuse(label, "the number in `more`", value)
    return value


def between(low: float, high: float) -> Check:
    def check(label: str, value: object) -> float:
        if isinstance(value, bool) or not isinstance(value, (int, float)) or not low <= value <= high:
            raise MailError("invalid_value", f"{label} must be between {low} and {high}, not {shown(value)}.")
        return value

    return check


def one_of(*choices: str) -> Check:
    def check(label: str, value: object) -> object:
        if value not in choices:
            raise MailError("invalid_value", f"{label} is one of {', '.join(choices)}, not {shown(value)}.")
        return value

    return check


def switch(label: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise _refuse(label, "true or false", value)
    return value


def duration(label: str, value: object) -> str:
    if not 0 < (times.length(string(label, value)) or 0) <= _YEAR * times.SECOND:
        raise _refuse(label, "a duration of up to a year, such as 90s, 45m, 2h or 3d", value)
    return str(value)


def since(label: str, value: object) -> str:
    if times.since(string(label, value), 0) is None:
        raise _refuse(label, "a date (2026-03-01), an ISO time or an age (90m, 2h, 3d)", value)
    return str(value)


def part(label: str, value: object) -> str:
    whole, _, offset = string(label, value).partition("@")
    if not (names.is_id(whole) and offset.isascii() and offset.isdigit() and len(offset) < 10):
        raise _refuse(label, "ID@OFFSET, as in a message's `more`", value)
    return f"{whole.lower()}@{offset}"


def receipt(label: str, value: object) -> object:
    if not isinstance(value, dict) or not isinstance(value.get("id"), str):
        raise _refuse(label, "a receipt", value)
    return value


class Each:
    """The check of a list. With `or_one`, a program may give a single string in its place."""

    def __init__(self, item: Check, most: int, advice: str = "", or_one: bool = False) -> None:
        self.item = item
        self._most = most
        self._advice = advice
        self._or_one = or_one

    def __call__(self, label: str, values: object) -> list[Any]:
        if self._or_one and isinstance(values, str):
            values = [values]
        if not isinstance(values, (list, tuple)):
            raise _refuse(label, "a list", values)
        if len(values) > self._most:
            message = f"{len(values)} of {label} are over the limit of {self._most}. {self._advice}"
            raise MailError("too_large", message.strip())
        return [self.item(label, value) for value in values]


def intervals(setting: str) -> dict[Blocks, int]:
    try:
        lengths = [float(number) for number in setting.split(",")]
    except ValueError:
        lengths = []
    if len(lengths) != len(BLOCKS) or not all(0.001 <= length <= _YEAR for length in lengths):
        raise MailError(
            "invalid_setting",
            f"AGENT_MAIL_RETURN_SECONDS is {setting!r}. Set three positive numbers of seconds, a year at "
            f"most, for halted, degraded and none, such as {DEFAULT_INTERVALS}.",
        )
    return {blocks: round(length * times.SECOND) for blocks, length in zip(BLOCKS, lengths, strict=True)}


_EVENT_KINDS = ("start", "prompt", "tool", "batch", "asking", "stop", "failure", "compact", "end", "spawn")
_EVENT_TEXTS = ("key", "process", "repository", "worktree")


def _event_value(key: str, value: object) -> None:
    if key in _EVENT_TEXTS:
        text(key, value)
    elif key == "failure":
        one_of("failed", "rate_limited", "unauthorized", "interrupted", "paused")(key, value)
    elif key == "agent":
        if value is not None:
            identity(key, value)
    elif key != "kind" and not (isinstance(value, int) and 0 <= value <= MAX_BODY):
        raise _refuse(key, "a small number", value)


def hook_event(label: str, value: object) -> dict[str, Any]:
    """A hook's event: flat, with its identity checked like any other."""
    if not isinstance(value, dict) or value.get("kind") not in _EVENT_KINDS or "key" not in value:
        raise _refuse(label, "a hook event", value)
    for key, each in value.items():
        _event_value(key, each)
    if "worktree" in value and "repository" not in value:
        raise _refuse(label, "repository with worktree", value)
    return value


USE_A_BROADCAST = "Use --to '*', which stores one copy."
addressed = Each(audience, MAX_RECIPIENTS, USE_A_BROADCAST, or_one=True)
copied = Each(identity, MAX_RECIPIENTS, USE_A_BROADCAST, or_one=True)
patterns = Each(pattern, MAX_RECIPIENTS)
ids = Each(message_id, 100_000)
task_ids = Each(message_id, 100, or_one=True)
choices = Each(choice_text, 6)
refs = Each(body, MAX_REFS, USE_A_REF)
paths = Each(word, 100, or_one=True)
FREE_TEXT = (line, body, word, choice_text)
seconds = between(0, _YEAR)
