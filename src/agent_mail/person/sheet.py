"""Text for a person's terminal. All of it passes through here, and so is made safe and fitted to the width."""

from __future__ import annotations

import os
import shutil
import sys
import unicodedata
from collections.abc import Sequence
from typing import Literal, NamedTuple

from agent_mail.base.records import Tone
from agent_mail.team.states import Look

Colour = Literal["", "red", "green", "yellow", "cyan"]
COLOURS: dict[Tone, Colour] = {"bad": "red", "warn": "yellow", "good": "green", "info": "cyan", "plain": ""}
# Controls, formats (which hold the bidirectional ones), surrogates, and line separators.
_UNPRINTABLE = ("Cc", "Cf", "Cs", "Zl", "Zp")
Style = Colour | Literal["bold", "dim", "reverse", "alarm", "warning", "calm"]
_CODES: dict[Style, str] = {
    "bold": "1",
    "dim": "2",
    "reverse": "7",
    "red": "31",
    "green": "32",
    "yellow": "33",
    "cyan": "36",
    "alarm": "1;97;41",
    "warning": "30;43",
    "calm": "30;42",
}
_GLYPHS_IN_ASCII = str.maketrans("…─→·└▸", "~->|`>")
_FEWEST_COLUMNS = 30
_BETWEEN = "  "
# A table's last column is cut first, but only this far before the others are cut too.
_LAST_COLUMN = 20


def _shown(char: str) -> str:
    return char.encode("unicode_escape").decode() if unicodedata.category(char) in _UNPRINTABLE else char


def safe(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if text.isascii() and text.isprintable():
        return text
    # Terminals disagree on the width that the emoji selector gives, so it is dropped.
    return "".join(map(_shown, text.replace("\ufe0f", "")))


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


class Cell(NamedTuple):
    text: str
    style: Style = ""


def toned(text: str, look: Look) -> Cell:
    return Cell(text, COLOURS[look.tone])


class Row(NamedTuple):
    """A table's row. Its `remarks` come whole on lines below it, and its `style` overrides that of its cells."""

    cells: Sequence[str | Cell]
    remarks: Sequence[Cell] = ()
    style: Style = ""


def _has_colour(descriptor: int) -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not os.isatty(descriptor):
        return False
    # Windows' old console prints escape sequences as they are. Windows Terminal sets this variable.
    return sys.platform != "win32" or "WT_SESSION" in os.environ


def for_stream(descriptor: int, ascii_only: bool = False) -> Sheet:
    # Python 3.10 passes on the 0 of a terminal that has no size, as some containers give.
    return Sheet(shutil.get_terminal_size().columns or 80, _has_colour(descriptor), ascii_only)


def _at_spaces(text: str, cells: int) -> list[str]:
    """Lines that end between words, so that a long path can still be copied."""
    first, *rest = text.split(" ")
    lines = [first]
    for word in rest:
        if width(lines[-1]) + 1 + width(word) > cells:
            lines.append(word)
        else:
            lines[-1] += f" {word}"
    return lines


def _narrowed(widths: list[int], room: int) -> list[int]:
    *others, last = widths
    widths = [*others, min(last, max(room - sum(others), _LAST_COLUMN))]
    while sum(widths) > room and max(widths) > 1:
        widths[widths.index(max(widths))] -= 1
    return widths


class Sheet:
    """Only a command, a message or a single long word runs past the width, since a break would spoil a copy of it."""

    def __init__(self, columns: int, colour: bool, ascii_only: bool = False) -> None:
        self.columns = max(columns, _FEWEST_COLUMNS)
        self._colour = colour
        self._ascii_only = ascii_only
        self.lines: list[str] = []

    def text(self) -> str:
        return "\n".join(self.lines).rstrip("\n") + "\n"

    def safe(self, value: object) -> str:
        if self._ascii_only:
            return safe(value).translate(_GLYPHS_IN_ASCII).encode("ascii", "backslashreplace").decode()
        return safe(value)

    def _paint(self, text: str, style: Style) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and text and self._colour else text

    def gap(self) -> None:
        """An empty line, but never the first or two in a row."""
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def heading(self, title: str) -> None:
        self.gap()
        self.say(title, "bold")

    def bar(self, text: str, style: Style) -> None:
        """Exactly one line, as wide as the screen."""
        self.lines.append(self._paint(self._fit(self.safe(text), self.columns), style).rstrip())

    def say(self, sentence: str, style: Style = "", label: str = "") -> None:
        """Our own words. With a label, it takes the style, and the lines hang from it."""
        label = self.safe(label)
        lead = self._paint(label, style)
        for line in _at_spaces(self.safe(sentence), self.columns - width(label)):
            self.lines.append((lead + self._paint(line, "" if label else style)).rstrip())
            lead = " " * width(label)

    def message(self, label: str, sentence: str, style: Style) -> None:
        """An error or a notice. It stays one line, since its fix is often a command."""
        self.lines.append(self._paint(label, style) + self.safe(sentence))

    def remark(self, written: str, style: Style = "", indent: int = 2) -> None:
        """One line that someone wrote, whole. It is indented, so that it cannot pass for a heading or a row."""
        if not written:
            return
        for piece in wrap(self.safe(written), self.columns - indent):
            self.lines.append((" " * indent + self._paint(piece.rstrip(), style)).rstrip())

    def quote(self, body: str | bytes) -> None:
        """A body, whole and with its own line ends."""
        if isinstance(body, bytes):
            body = body.decode(errors="replace")
        if not body:
            return
        for line in body.replace("\r\n", "\n").rstrip("\n").split("\n"):
            self.remark(line.expandtabs(4) or " ", indent=4)

    def commands(self, label: str, lines: Sequence[str]) -> None:
        for line in lines:
            self.lines.append(label + self._paint(self.safe(line), "cyan"))
            label = " " * len(label)

    def table(self, heads: Sequence[str], rows: Sequence[Row], if_none: str = "") -> None:
        """Aligned columns, cut to fit, under `heads` if there are any. One that is empty in every row is left out."""
        grid = [[self._safe_cell(cell) for cell in row.cells] for row in rows]
        kept = [place for place, column in enumerate(zip(*grid, strict=True)) if any(cell.text for cell in column)]
        if not kept:
            if if_none:
                self.say(if_none)
            return
        if heads:
            rows = [Row(heads), *rows]
            grid.insert(0, [Cell(head.upper(), "dim") for head in heads])
        wanted = [max(width(cells[place].text) for cells in grid) for place in kept]
        widths = _narrowed(wanted, self.columns - len(_BETWEEN) * (len(kept) - 1))
        for cells, row in zip(grid, rows, strict=True):
            pieces = [self._padded(cells[place], room, row) for place, room in zip(kept, widths, strict=True)]
            self.lines.append(self._paint(_BETWEEN.join(pieces), row.style).rstrip())
            for remark in row.remarks:
                self.remark(remark.text, remark.style)

    def _safe_cell(self, cell: str | Cell) -> Cell:
        return Cell(self.safe(cell.text), cell.style) if isinstance(cell, Cell) else Cell(self.safe(cell))

    def _fit(self, text: str, cells: int) -> str:
        """Padded or cut to exactly that many cells."""
        if width(text) > cells:
            text = head(text, cells - 1) + self.safe("…")
        return text + " " * (cells - width(text))

    def _padded(self, cell: Cell, room: int, row: Row) -> str:
        shown = self._fit(cell.text, room).rstrip()
        return self._paint(shown, "" if row.style else cell.style) + " " * (room - width(shown))
