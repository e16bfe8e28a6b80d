from __future__ import annotations

import contextlib
import os
import shutil
import time
from argparse import Namespace

from agent_mail import output
from agent_mail.errors import MailError
from agent_mail.mailbox import Mailbox
from agent_mail.view.paint import Painter
from agent_mail.view.render import Frame
from agent_mail.view.snapshot import Snapshot

# The other screen, no cursor, no wrapping, and pastes marked as such; then all of it undone.
_TAKE_OVER = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h"
_GIVE_BACK = "\x1b[0m\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"


def _painter(args: Namespace, columns: int) -> Painter:
    styled = os.isatty(1) and os.environ.get("TERM") != "dumb"
    colour = not os.environ.get("NO_COLOR")
    # A frame that stays in the scrollback has no cursor to show, so NO_COLOR means plain text.
    return Painter(max(columns, 20), args.ascii, styled and (colour or not args.once), colour)


def _live(box: Mailbox, args: Namespace) -> None:
    from agent_mail.system import process, terminal
    from agent_mail.view.app import App
    from agent_mail.view.keys import Keys

    app, keys, notifier = App(box, args.person, args.project), Keys(), box.notifier()
    shown, refreshed = "", time.monotonic()
    process.unwind_on_signals()
    with terminal.raw_keys():
        try:
            output.write(_TAKE_OVER)
            while not app.done:
                if time.monotonic() - refreshed >= 1:
                    box.require_same_file()
                    app.refresh()
                    refreshed = time.monotonic()
                if notifier:
                    notifier.poll()
                columns, rows = os.get_terminal_size(1)
                lines = app.frame(_painter(args, columns or 80), rows or 24)
                screen = "".join(f"\x1b[{row};1H\x1b[2K{line}" for row, line in enumerate(lines, 1))
                if screen != shown:
                    output.write(screen + "\a" * app.has_news_for_a_person())
                    shown = screen
                for key in keys.feed(terminal.read_keys(0.25), app.takes_text):
                    app.press(key)
        except EOFError:
            pass
        finally:
            with contextlib.suppress(MailError):
                output.write(_GIVE_BACK)


def run(args: Namespace) -> None:
    with Mailbox() as box:
        if not args.once and os.isatty(0) and os.isatty(1) and os.environ.get("TERM") != "dumb":
            _live(box, args)
            return
        args.once = True
        columns, rows = shutil.get_terminal_size()
        lines = Frame(_painter(args, columns), Snapshot(box, args.project), None).lines(max(rows - 1, 1))
        output.write("\n".join(lines) + "\n")
        if notifier := box.notifier():
            notifier.poll()
