"""The live dashboard: what is selected, and what each key does."""

from __future__ import annotations

import sqlite3

from agent_mail import environment, settling
from agent_mail.errors import MailError, is_busy
from agent_mail.ladder import Standing
from agent_mail.mailbox import Mailbox
from agent_mail.posting import Draft, Posting
from agent_mail.view import render, snapshot, text
from agent_mail.view.paint import Painter

_MOVES = {"up": -1, "k": -1, "down": 1, "j": 1, "page-up": -10, "page-down": 10, " ": 10}
_HELP = "j/k move  tab section  enter open  a answer  r resolve  q quit"
_THREAD_HELP = "j/k scroll  esc back  a answer  r resolve  q quit"


class App:
    def __init__(self, box: Mailbox, person: str, project: str | None) -> None:
        self._box = box
        self._person = person
        self._project = project
        self._snapshot = snapshot.Snapshot(box, project)
        # The selection is a row's identity, not its place: a new question must not slip under a key press.
        self._selected: tuple[int, str] | None = None
        self._thread: list[snapshot.Row] | None = None
        self._scroll = 0
        self._prompt: tuple[str, str, str] | None = None  # The action, the message's id, and the label.
        self._typed = ""
        self._notice = ""
        self._announced: set[str] = set()
        self.done = False

    @property
    def takes_text(self) -> bool:
        return self._prompt is not None

    def refresh(self) -> None:
        try:
            self._snapshot = snapshot.Snapshot(self._box, self._project, patience=0.2)
            if self._thread is not None and self._selected:
                self._thread = snapshot.thread(self._box, self._selected[1])
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise
            self._notice = "The mailbox was busy, so this frame may be old."

    def has_news_for_a_person(self) -> bool:
        reached = {standing.question.id for standing in self._snapshot.questions if standing.at_person}
        news, self._announced = reached - self._announced, reached
        return bool(news)

    def _rows(self) -> list[tuple[int, str]]:
        shot = self._snapshot
        keys = (
            [s.question.id for s in shot.questions],
            [a["agent"] for a in shot.agents],
            [m["id"] for m in shot.mail],
        )
        return [(section, key) for section in range(3) for key in keys[section]]

    def _standing(self) -> Standing | None:
        chosen = self._selected and self._selected[1]
        return next((s for s in self._snapshot.questions if s.question.id == chosen), None)

    def _cursor(self) -> tuple[int, int] | None:
        rows = self._rows()
        if self._selected not in rows:
            self._selected = rows[0] if rows else None
        if self._selected is None:
            return None
        return self._selected[0], [row for row in rows if row[0] == self._selected[0]].index(self._selected)

    def _footer(self, paint: Painter) -> str:
        if self._prompt:
            label = self._notice or self._prompt[2]
            label = text.head(paint.safe(label), paint.columns * 2 // 3)
            typed = text.head(paint.safe(self._typed)[::-1], paint.columns - text.width(label) - 2)[::-1]
            return paint.line((label, text.width(label), "reverse"), (typed + "_", 0, ""))
        if self._notice:
            return paint.whole(self._notice, "bold")
        return paint.whole(f"{_HELP if self._thread is None else _THREAD_HELP}  {self._person}", "dim")

    def frame(self, paint: Painter, rows: int) -> list[str]:
        room = max(rows - 1, 0)
        if self._thread is None:
            lines = render.Frame(paint, self._snapshot, self._cursor()).lines(room)
        else:
            lines = render.thread_lines(paint, self._thread, self._standing(), self._snapshot.now)
            self._scroll = max(min(self._scroll, len(lines) - room), 0)
            lines = lines[self._scroll : self._scroll + room]
        return [*lines, *[""] * (room - len(lines)), self._footer(paint)]

    def press(self, key: str) -> None:
        self._notice = ""
        try:
            if self._prompt:
                self._edit(key, *self._prompt[:2])
            else:
                self._steer(key)
        except (MailError, sqlite3.Error) as error:
            self._notice = environment.explain_here(error).message

    def _steer(self, key: str) -> None:
        rows = self._rows()
        if key == "q":
            self.done = True
        elif key in ("escape", "backspace", "enter") and self._thread is not None:
            self._thread = None
        elif key in _MOVES and self._thread is not None:
            self._scroll += _MOVES[key]
        elif self._selected is None or (self._thread is None and self._selected not in rows):
            return
        elif key in _MOVES:
            if abs(_MOVES[key]) > 1:  # Paging stops at the section's end.
                rows = [row for row in rows if row[0] == self._selected[0]]
            self._selected = rows[min(max(rows.index(self._selected) + _MOVES[key], 0), len(rows) - 1)]
        elif key == "tab" and self._thread is None:
            self._selected = next((row for row in rows if row[0] > self._selected[0]), rows[0])
        elif key in ("enter", "a", "r"):
            self._act(key, *self._selected)

    def _act(self, key: str, section: int, message_id: str) -> None:
        standing = self._standing()
        if section == 1:
            self._notice = "Select a question or a message first."
        elif key == "enter":
            self._thread, self._scroll = snapshot.thread(self._box, message_id), 0
        elif key == "a":
            whom = standing.question.sender if standing else "the sender"
            self._prompt, self._typed = ("answer", message_id, f"Answer {whom} (esc cancels):"), ""
        elif standing is None:
            self._notice = "That is no open question."
        elif self._person not in standing.may_resolve():
            self._notice = f"Only {' or '.join(standing.may_resolve())} may resolve it for now."
        else:
            self._prompt = ("resolve", message_id, f"Resolve for {standing.question.sender}? Note, then enter:")
            self._typed = ""

    def _edit(self, key: str, action: str, message_id: str) -> None:
        if key == "escape":
            self._prompt = None
        elif key in ("backspace", "clear"):
            self._typed = self._typed[:-1] if key == "backspace" else ""
        elif len(key) == 1:
            self._typed += key
        elif key == "enter" and (action == "resolve" or self._typed.strip()):
            # On a failure the prompt stays, so that the typed text is not lost.
            self._notice = self._submit(action, message_id)
            self._prompt = None
            self.refresh()

    def _submit(self, action: str, message_id: str) -> str:
        if action == "resolve":
            question = settling.resolve(self._box, self._person, message_id, self._typed or None)
            return f"Resolved for {question.sender}."
        posting = Posting(self._box, Draft(self._person, self._typed))
        posting.reply(message_id, ack=True)
        posting.ring()
        still_open = " It stays open until it is resolved." if self._standing() else ""
        return f"Sent to {posting.receipt['recipient']}.{still_open}"
