"""Stored text made safe for a terminal, and fitted to its cells."""

from __future__ import annotations

import unicodedata
from typing import Literal

from agent_mail.model.records import Tone

Colour = Literal["", "red", "green", "yellow", "cyan"]
COLOURS: dict[Tone, Colour] = {"bad": "red", "warn": "yellow", "good": "green", "info": "cyan", "plain": ""}

# Controls, formats (which hold the bidirectional ones), surrogates, and line separators.
_UNPRINTABLE = ("Cc", "Cf", "Cs", "Zl", "Zp")
_NAMED = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}


def _escape(char: str) -> str:
    code = ord(char)
    return _NAMED.get(char) or (f"\\x{code:02x}" if code < 0x100 else char.encode("unicode_escape").decode())


def safe(value: object, ascii_only: bool = False) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if text.isascii() and text.isprintable():
        return text
    return "".join(
        _escape(char) if unicodedata.category(char) in _UNPRINTABLE or (ascii_only and not char.isascii()) else char
        # Terminals disagree on the width that the emoji selector gives, so it is dropped.
        for char in text.replace("\ufe0f", "")
    )


def _cells(char: str) -> int:
    if unicodedata.category(char) in ("Mn", "Me") or "\u1160" <= char <= "\u11ff":
        return 0
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_cells, text))


def head(text: str, cells: int) -> str:
    """The longest start of the text that fits."""
    if text.isascii():
        return text[: max(cells, 0)]
    for place, char in enumerate(text):
        cells -= _cells(char)
        if cells < 0:
            return text[:place]
    return text


def fit(text: str, cells: int, mark: str) -> str:
    """Padded or cut to exactly that many cells."""
    if width(text) > cells:
        text = head(head(text, cells - len(mark)) + mark, cells)
    return text + " " * (cells - width(text))


def wrap(text: str, cells: int) -> list[str]:
    lines: list[str] = []
    start = 0
    while start < len(text) or not lines:
        line = head(text[start : start + 4 * cells], cells) or text[start : start + 1]
        if start + len(line) < len(text) and " " in line[len(line) // 2 :]:
            line = line[: line.rindex(" ") + 1]
        lines.append(line)
        start += max(len(line), 1)
    return lines
