"""Identities and message ids: their grammar, and what a mistyped one may have meant.

It uses sets and no patterns, since compiling one costs every call.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_IDENTITY = 200
OPERATOR = "human:operator"
_NAME = frozenset("abcdefghijklmnopqrstuvwxyz0123456789-")
_HEX = frozenset("0123456789abcdefABCDEF")
_ID_KEYS = {
    "id",
    "ids",
    "reply_to",
    "task",
    "job",
    "after",
    "after_resolved",
    "on",
    "waits_for",
    "released",
    "resolved",
}


def is_half(text: str) -> bool:
    return bool(text) and text[0] != "-" and _NAME.issuperset(text)


def is_identity(text: str) -> bool:
    project, _, name = text.partition(":")
    return is_half(project) and is_half(name) and len(text) <= MAX_IDENTITY


def is_person(agent: str) -> bool:
    return agent.startswith("human:")


def project_of(agent: str) -> str:
    return agent.partition(":")[0]


def matches(agent: str, patterns: Sequence[str]) -> bool:
    """Whether one of the patterns is this identity, or its `project:*`."""
    return agent in patterns or f"{project_of(agent)}:*" in patterns


def half_from(text: str, fallback: str) -> str:
    """Any text, such as a folder's name, as half an identity."""
    words = "".join(char if char in _NAME else " " for char in text.lower().replace("-", " ")).split()
    return "-".join(words)[:60] or fallback


def with_short_ids(value: Any, key: str = "") -> Any:
    """A result for a model, which would take an id and its first characters for two things."""
    if isinstance(value, dict):
        return {name: with_short_ids(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [with_short_ids(each, key) for each in value]
    return short(value) if key in _ID_KEYS and isinstance(value, str) else value


def short(word: str) -> str:
    """The start of a whole id. Any other word stays as it is."""
    return word[:8] if len(word) == 36 and is_id(word) else word


def is_id(text: str) -> bool:
    """A whole UUID, or its first 8 or more characters."""
    return 8 <= len(text) <= 36 and all(
        char == "-" if place in (8, 13, 18, 23) else char in _HEX for place, char in enumerate(text)
    )


def new_id() -> str:
    """A UUID4. The uuid module takes longer to import than a send takes to run."""
    raw = bytearray(os.urandom(16))
    raw[6] = raw[6] & 0x0F | 0x40
    raw[8] = raw[8] & 0x3F | 0x80
    digits = raw.hex()
    return "-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]))


def _distance(one: str, other: str) -> int:
    """Edits between two words; swapping neighbours counts as one."""
    before, last = [0], list(range(len(other) + 1))
    for i, char in enumerate(one, 1):
        row = [i]
        for j, against in enumerate(other, 1):
            cost = min(last[j] + 1, row[-1] + 1, last[j - 1] + (char != against))
            if i > 1 and j > 1 and char == other[j - 2] and one[i - 2] == against:
                cost = min(cost, before[j - 2] + 1)
            row.append(cost)
        before, last = last, row
    return last[-1]


def _words(identity: str) -> list[str]:
    return identity.replace(":", "-").split("-")


def _is_typo(typed: str, known: str) -> bool:
    ours, theirs = _words(typed), _words(known)
    if "".join(ours) == "".join(theirs):
        return True
    if len(ours) != len(theirs):
        return False
    differing = [(one, other) for one, other in zip(ours, theirs, strict=True) if one != other]
    if len(differing) != 1:
        return False
    one, other = differing[0]
    # Numbers and very short words are how siblings are told apart: worker-1, worker-b, web:ui.
    longest = max(len(one), len(other))
    if longest < 3 or [c for c in one if c.isdigit()] != [c for c in other if c.isdigit()]:
        return False
    allowed = 2 if longest >= 8 else 1
    return abs(len(one) - len(other)) <= allowed and _distance(one, other) <= allowed


def _is_longer_form(typed: str, known: str) -> bool:
    """Whether one name is the other with more words, as web:code-reviewer is web:reviewer."""
    project, _, ours = typed.partition(":")
    other_project, _, theirs = known.partition(":")
    fewer, more = sorted((set(ours.split("-")), set(theirs.split("-"))), key=len)
    return project == other_project and fewer < more and all(len(w) > 2 and w.isalpha() for w in more - fewer)


def _in_callers_project(typed: str, known: list[str], caller: str) -> list[str]:
    """The same name in the caller's own project, if nobody at all is in the project that was typed."""
    project, _, name = typed.partition(":")
    is_empty = all(project_of(each) != project for each in [*known, caller])
    if not is_empty or is_person(typed):
        return []
    if is_person(caller):  # A person has no project of their own.
        return [each for each in known if each.partition(":")[2] == name]
    return [each for each in known if each == f"{project_of(caller)}:{name}"]


def near(typed: str, known: list[str], caller: str | None = None, slips_only: bool = False) -> list[str]:
    """Up to three known identities, besides the caller, that `typed` may have been meant for, the closest first."""
    others = [name for name in known if name not in (typed, caller)]
    alike = {name for name in others if _is_typo(typed, name)}
    if not slips_only:
        alike.update(name for name in others if _is_longer_form(typed, name))
        if caller:
            alike.update(_in_callers_project(typed, others, caller))
    return sorted(alike, key=lambda name: (_distance(typed, name), name))[:3]


def suggestion(typed: str, known: Iterable[str]) -> str:
    """For a mistyped command, flag or key."""
    from difflib import get_close_matches

    options = list(known)
    close = [name for name in options if name.startswith(typed)] or get_close_matches(typed.lower(), options)
    return f"Did you mean {close[0]}?" if close else f"Valid: {', '.join(options) or 'none'}."
