"""The dashboard in a terminal: live with its keys until the person quits."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import time

from agent_mail.base.errors import MailError
from agent_mail.base.output import write
from agent_mail.mailbox import Mailbox
from agent_mail.person.sheet import Sheet
from agent_mail.person.terminal.app import App
from agent_mail.system import terminal

_TOKEN = re.compile(r"\x1b\[[0-9;]*[@-~]|\x1bO.|.", re.DOTALL)
_NAMES = {
    "\x1b[A": "up",
    "\x1bOA": "up",
    "\x1b[B": "down",
    "\x1bOB": "down",
    "\x1b[5~": "page-up",
    "\x1b[6~": "page-down",
    "\x1b[200~": "paste",
    "\x1b[201~": "end-paste",
    "\x1b": "escape",
    "\r": "enter",
    "\n": "enter",
    "\t": "tab",
    "\x7f": "backspace",
    "\b": "backspace",
    "\x15": "clear",
}
_PASTED = {"enter": "\n", "tab": "\t"}
# The other screen, no cursor, no wrapping, and pastes marked as such; then all of it undone.
_TAKE_OVER = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h"
_GIVE_BACK = "\x1b[0m\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"


class Keys:
    """A key is a name, or one printable character. What is pasted is text, never a command."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._pasting = False

    def feed(self, typed: bytes, takes_text: bool) -> list[str]:
        keys = []
        for token in _TOKEN.findall(self._decoder.decode(typed)):
            name = _NAMES.get(token, "")
            if name in ("paste", "end-paste"):
                self._pasting = name == "paste"
            elif token.isprintable():
                if takes_text or not self._pasting:
                    keys.append(token)
            elif name and not self._pasting:
                keys.append(name)
            elif name in _PASTED and takes_text:
                keys.append(_PASTED[name])
        return keys


def show(box: Mailbox, person: str, project: str | None, ascii_only: bool) -> None:
    app = App(box, person, project)
    keys, shown, refreshed = Keys(), "", time.monotonic()
    with terminal.raw_keys():
        try:
            write(_TAKE_OVER)
            while not app.done:
                if time.monotonic() - refreshed >= 1:
                    box.require_file()
                    app.refresh()
                    refreshed = time.monotonic()
                columns, rows = os.get_terminal_size(1)
                sheet = Sheet(columns or 80, colour=not os.environ.get("NO_COLOR"), ascii_only=ascii_only)
                app.draw(sheet, rows or 24)
                screen = "".join(f"\x1b[{row};1H\x1b[2K{line}" for row, line in enumerate(sheet.lines, 1))
                if screen != shown:
                    bell = "\a" if app.has_news_for_a_person() else ""
                    write(screen + bell)
                    shown = screen
                for key in keys.feed(terminal.read_keys(0.25), takes_text=app.prompt is not None):
                    app.press(key)
        except EOFError:
            pass
        finally:
            with contextlib.suppress(MailError):
                write(_GIVE_BACK)
