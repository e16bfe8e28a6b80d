"""The argument kinds: each turns what was typed into a value, or says what is wrong with it."""

from __future__ import annotations

import json
import os

from agent_mail import clock, names
from agent_mail.contract import MAX_BODY, MAX_REFS, MAX_SUBJECT, Arg
from agent_mail.errors import MailError
from agent_mail.output import cut

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

USE_A_REF = "Put the content in a file and send its path with --ref."
_CONTROLS = [chr(code) for code in range(0x20) if chr(code) not in "\t\n\r"]
_AGES = {"s": clock.SECOND, "m": clock.MINUTE, "h": clock.HOUR, "d": clock.DAY, "w": 7 * clock.DAY}


def shown(value: str) -> str:
    return repr(cut(value, 80))


def refuse_controls(label: str, value: str) -> None:
    places = [place for place in map(value.find, _CONTROLS) if place >= 0]
    if places:
        place = min(places)
        line = value.count("\n", 0, place) + 1
        raise MailError(
            "invalid_text",
            f"{label} has the control character U+{ord(value[place]):04X} at position {place} (line {line}). "
            "Remove it: only tab and line ends are allowed.",
        )


def _text(arg: Arg, value: str) -> str:
    try:
        # Under an ASCII locale, good UTF-8 arrives as escaped bytes too.
        value = value.encode("utf-8", "surrogateescape").decode()
    except UnicodeError:
        raise MailError("invalid_text", f"{arg.name} holds bytes that are not valid text. Pass UTF-8.") from None
    refuse_controls(arg.name, value)
    return value


def _line(arg: Arg, value: str) -> str:
    value = _text(arg, value)
    if len(value) > MAX_SUBJECT:
        raise MailError("too_large", f"{arg.name} is over the limit of 1,000 characters. {USE_A_REF}")
    return value


def _body(arg: Arg, value: str) -> str:
    value = _text(arg, value)
    if len(value.encode()) > MAX_BODY:
        raise MailError("too_large", f"{arg.name} is over the limit of 1 MiB. {USE_A_REF}")
    return value


def _key(arg: Arg, value: str) -> str:
    if not value:
        raise MailError("invalid_value", "--key is empty. Give a name for this one message.")
    return _line(arg, value)


def _identity(arg: Arg, value: str) -> str:
    if names.is_identity(value):
        return value
    tidied = "-".join(value.lower().replace("_", " ").replace("/", ":").split())
    if names.is_identity(tidied):
        fix = f"Did you mean {tidied}?"
    elif "*" in value:
        fix = "Only --to takes '*' or 'project:*'."
    else:
        fix = "Write project:name in a-z, 0-9 and hyphens, 200 characters at most, such as web:api."
    raise MailError("invalid_identity", f"Invalid agent identity {shown(value)} for {arg.name}. {fix}")


def _person(arg: Arg, value: str) -> str:
    if not names.is_person(_identity(arg, value)):
        raise MailError("invalid_identity", f"{arg.name} takes a person: human:NAME, not {value}.")
    return value


def _recipient(arg: Arg, value: str) -> str:
    return value if value == "*" else _identity(arg, value)


def _recipients(arg: Arg, value: str) -> str:
    return value if value.endswith(":*") and names.is_half(value[:-2]) else _recipient(arg, value)


def _project(arg: Arg, value: str) -> str:
    if not names.is_half(value):
        message = f"Invalid {arg.name} {shown(value)}. Give the part before the colon, in a-z, 0-9 and hyphens."
        raise MailError("invalid_identity", message)
    return value


def _id(arg: Arg, value: str) -> str:
    if not names.is_id(value):
        message = f"Invalid message id {shown(value)} for {arg.name}. Give a UUID, or its first 8 or more characters."
        raise MailError("invalid_id", message)
    return value.lower()


def _number(arg: Arg, value: str) -> float:
    whole = arg.kind == "count"
    try:
        number = int(value) if whole else float(value)
    except ValueError:
        kind = "a whole number" if whole else "a number"
        raise MailError("usage", f"{arg.name} takes {kind}, not {shown(value)}.") from None
    low, high = arg.bounds
    if not low <= number <= high:
        allowed = f"at least {low}" if whole else f"between {low} and {high}"
        raise MailError("invalid_value", f"{arg.name} must be {allowed}, not {cut(value, 80)}.")
    return min(number, 1 << 40)  # More than any mailbox holds, and safe for SQLite.


def _choice(arg: Arg, value: str) -> str:
    if value not in arg.choices:
        raise MailError("invalid_value", f"{arg.name} is one of {', '.join(arg.choices)}, not {shown(value)}.")
    return value


def _fields(arg: Arg, value: str) -> list[str]:
    wanted = [name.strip() for name in value.split(",") if name.strip()]
    unknown = [cut(name, 80) for name in wanted if name not in arg.choices]
    if unknown:
        raise MailError("unknown_fields", f"Unknown --fields: {', '.join(unknown)}. Valid: {', '.join(arg.choices)}.")
    return wanted


def _ref(arg: Arg, value: str) -> str:
    if not os.path.exists(value):
        raise MailError("missing_file", f"--ref {shown(value)} does not exist. For a URL or a label use --refs.")
    return _text(arg, os.path.abspath(value))


def _refs(arg: Arg, value: str) -> list[str]:
    try:
        refs = json.loads(_body(arg, value))
    except (ValueError, RecursionError):
        refs = None
    if not isinstance(refs, list) or not all(isinstance(ref, str) for ref in refs):
        message = f"""--refs takes a JSON array of strings, such as '["a","b"]', not {shown(value)}."""
        raise MailError("invalid_value", message)
    for ref in refs:
        _text(arg, ref)
    return refs


def check_ref_count(refs: list[str]) -> None:
    if len(refs) > MAX_REFS:
        message = f"{len(refs)} refs are over the limit of {MAX_REFS}. {USE_A_REF}"
        raise MailError("too_large", message)


def _time(arg: Arg, value: str) -> int:
    amount, unit = value[:-1], value[-1:]
    if unit in _AGES and amount.isascii() and amount.isdigit() and len(amount) < 10:
        return clock.now() - int(amount) * _AGES[unit]
    instant = clock.parse(value)
    if instant is None:
        message = f"{arg.name} takes a date (2026-03-01), an ISO time or an age (90m, 2h, 3d), not {shown(value)}."
        raise MailError("invalid_value", message)
    return instant


KINDS: dict[str, Callable[[Arg, str], Any]] = {
    "text": _text,
    "line": _line,
    "body": _body,
    "key": _key,
    "path": lambda _, value: value,
    "caller": _identity,
    "identity": _identity,
    "filter": _identity,
    "person": _person,
    "recipient": _recipient,
    "recipients": _recipients,
    "project": _project,
    "id": _id,
    "count": _number,
    "number": _number,
    "choice": _choice,
    "fields": _fields,
    "ref": _ref,
    "refs": _refs,
    "time": _time,
}
