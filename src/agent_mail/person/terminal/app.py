"""The live dashboard: what is selected, and what each key does with it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from agent_mail.base import names
from agent_mail.base.errors import MailError
from agent_mail.base.records import AgentRow, Message, QuestionRow, Receipt, Task
from agent_mail.base.text import counted, one_line, recipients_of
from agent_mail.mailbox import Mailbox
from agent_mail.person import needs, sheet
from agent_mail.person.answer import answer
from agent_mail.person.inbox import inbox, mark_read
from agent_mail.person.records import Inbox
from agent_mail.person.terminal import frame
from agent_mail.person.terminal.frame import Painter

_MOVES = {"up": -1, "k": -1, "down": 1, "j": 1, "page-up": -10, "page-down": 10, " ": 10}
_MOST_NEEDS = 1000


class Prompt(NamedTuple):
    label: str
    needs_text: bool
    run: Callable[[str], str]  # From what was typed to what is said of the result.


def _refuse(message: str) -> MailError:
    return MailError("not_allowed", message)


def _said(words: str, receipt: Receipt) -> str:
    facts = [notice["message"] for notice in receipt.get("notices", ())]
    return " ".join([f"{words} {', '.join(recipients_of(receipt))}.", *facts])


class _Selection(NamedTuple):
    """A message, and what a person can do with it. It may be an open `task`, or else an open `question`."""

    box: Mailbox
    person: str
    id: str
    question: QuestionRow | None
    task: Task | None

    def _require_task(self) -> Task:
        if self.task is None:
            raise _refuse("That is no open task.")
        return self.task

    def _write(self, typed: str, choice: int | None = None) -> str:
        receipt = self.box.call(answer, agent=self.person, id=self.id, body=typed, choice=choice)
        return _said("Sent to", receipt) if receipt else "That is your answer already."

    def _other_side(self) -> str:
        senders = [mail["sender"] for mail in self.box.thread(self.person, self.id) if mail["id"] == self.id]
        return "all who got it" if senders == [self.person] else ", ".join(senders)

    def answer(self) -> Prompt:
        if self.task:
            return Prompt(f"Write about '{self.task['subject']}':", True, self._write)
        question = self.question
        if question is None:
            return Prompt(f"Answer {self._other_side()} (esc cancels):", True, self._write)
        choices = question.get("choices", [])

        def run(typed: str) -> str:
            if typed.strip() in [str(number) for number in range(1, len(choices) + 1)]:
                said = self._write("", int(typed))
            else:
                said = self._write(typed)
            return f"{said} It stays open until it is resolved."

        how = "a number picks a choice" if choices else "esc cancels"
        return Prompt(f"Answer {question['sender']} ({how}):", True, run)

    def resolve(self) -> Prompt:
        """A question is closed, and a task is accepted."""
        question, task = self.question, self.task
        if task:
            if task["state"] != "done":
                raise _refuse("Nobody has reported it done. To drop it, press c.")
            label, done = f"Accept '{task['subject']}'?", "Accepted."
        elif question:
            if self.person not in question["may_resolve"]:
                raise _refuse(f"Only {' or '.join(question['may_resolve'])} may resolve it for now.")
            label, done = f"Resolve for {question['sender']}?", f"Resolved for {question['sender']}."
        else:
            raise _refuse("That is no open question.")

        def run(note: str) -> str:
            self.box.resolve(self.person, self.id, note=note or None)
            return done

        return Prompt(f"{label} Note, then enter:", False, run)

    def send_back(self) -> Prompt:
        def run(remark: str) -> str:
            return _said("Sent back to", self.box.assign(sender=self.person, reopen=self.id, body=remark))

        task = self._require_task()
        if task["state"] == "waiting" and "trouble" in task:
            return Prompt(f"Start '{task['subject']}' anyway? Remark, then enter:", False, run)
        return Prompt(f"Send '{task['subject']}' back. Remark:", True, run)

    def give(self) -> Prompt:
        def run(name: str) -> str:
            return _said("Given to", self.box.assign(sender=self.person, move=self.id, to=name.strip()))

        return Prompt(f"Give '{self._require_task()['subject']}' to:", True, run)

    def cancel(self) -> Prompt:
        def run(note: str) -> str:
            self.box.retract(self.person, self.id, note=note or None)
            return "Cancelled."

        subject = one_line(self._require_task()["subject"], 30)  # What goes with it must fit on the line.
        others, effect = self.box.tasks(limit=_MOST_NEEDS)["tasks"], ""
        if parts := [each for each in others if each.get("job") == self.id]:
            effect += f" {counted(len(parts), 'part')} will be cancelled too."
        if after := [each for each in others if self.id in each.get("after", []) + each.get("after_resolved", [])]:
            effect += f" {counted(len(after), 'task')} after it will not start."
        return Prompt(f"Cancel '{subject}'?{effect} Note, then enter:", False, run)


_ACTS = {
    "a": _Selection.answer,
    "r": _Selection.resolve,
    "b": _Selection.send_back,
    "g": _Selection.give,
    "c": _Selection.cancel,
}


def inbox_of(box: Mailbox, person: str, project: str | None) -> Inbox | None:
    """None through a limited key."""
    try:
        return box.call(inbox, agent=person, project=project, limit=_MOST_NEEDS)
    except MailError as error:
        if error.code == "not_allowed":
            return None
        raise


class App:
    def __init__(self, box: Mailbox, person: str, project: str | None) -> None:
        self._box = box
        self._person = person
        self._project = project
        self._snapshot = box.snapshot(project=project)
        self._inbox = inbox_of(box, person, project)
        box.link.patience = 0.2  # A frame may be late, but a key must not be.
        # The selection is a row's identity, not its place: a new question must not slip under a key press.
        self._selected: tuple[int, str] | None = None
        self._thread: list[Message] | None = None
        self._scroll: int | None = None  # None until the thread has been drawn.
        self._is_watched = False  # A key has just been pressed, so someone sees the next frame.
        self._prompt: Prompt | None = None
        self._typed = ""
        self._notice = ""
        self._announced: set[str] = set()
        self.done = False

    @property
    def takes_text(self) -> bool:
        return self._prompt is not None

    def refresh(self) -> None:
        try:
            self._snapshot = self._box.snapshot(project=self._project)
            self._inbox = self._inbox and inbox_of(self._box, self._person, self._project)
            if self._thread is not None and self._selected and names.is_id(self._selected[1]):
                self._thread = self._box.thread(self._person, self._selected[1])
        except MailError as error:
            if error.code not in ("mailbox_locked", "remote_unavailable", "not_found"):
                raise
            self._notice = f"This frame may be old. {error.message}"

    def _need_ids(self) -> list[str]:
        return [need["id"] for need in self._inbox["needs"]] if self._inbox else []

    def has_news_for_a_person(self) -> bool:
        reached = {question["id"] for question in self._snapshot["questions"] if question["at_person"]}
        reached.update(self._need_ids())
        news, self._announced = reached - self._announced, reached
        return bool(news)

    def _rows(self) -> list[tuple[int, str]]:
        shot = self._snapshot
        keys = (
            self._need_ids(),
            [question["id"] for question in shot["questions"]],
            [task["id"] for task in shot["tasks"]],
            [agent["agent"] for agent in shot["agents"]],
            [message["id"] for message in shot["mail"]],
        )
        return [(section, key) for section, rows in enumerate(keys) for key in rows]

    def _selected_key(self) -> str:
        """A message's id or an agent's name."""
        return self._selected[1] if self._selected else ""

    def _question(self) -> QuestionRow | None:
        return next((row for row in self._snapshot["questions"] if row["id"] == self._selected_key()), None)

    def _task(self) -> Task | None:
        return next((row for row in self._snapshot["tasks"] if row["id"] == self._selected_key()), None)

    def _agent(self) -> AgentRow | None:
        return next((row for row in self._snapshot["agents"] if row["agent"] == self._selected_key()), None)

    def _cursor(self) -> tuple[int, int] | None:
        rows = self._rows()
        if not rows:
            self._selected = None
            return None
        if self._selected is None or self._selected not in rows:
            # What has left "Needs you" may still be open.
            still_open = [(section, self._selected_key()) for section in (frame.QUESTIONS, frame.TASKS)]
            self._selected = next((row for row in still_open if row in rows), rows[0])
        section = self._selected[0]
        return section, [row for row in rows if row[0] == section].index(self._selected)

    def _help(self) -> str:
        if self._task():
            way = "enter open" if self._thread is None else "esc back"
            return f"{way}  a write  r accept  b send back  g give  c cancel  q quit"
        way = "j/k move  tab section  enter open" if self._thread is None else "j/k scroll  esc back"
        return f"{way}  a answer  r resolve  q quit"

    def _footer(self, paint: Painter) -> str:
        if self._prompt:
            label = sheet.head(paint.safe(self._notice or self._prompt.label), paint.columns * 2 // 3)
            typed = sheet.head(paint.safe(self._typed)[::-1], paint.columns - sheet.width(label) - 2)[::-1]
            return paint.line((label, sheet.width(label), "reverse"), (typed + "_", 0, ""))
        if self._notice:
            return paint.whole(self._notice, "bold")
        return paint.whole(f"{self._help()}  {self._person}", "dim")

    def frame(self, paint: Painter, rows: int) -> list[str]:
        room = max(rows - 1, 0)
        if self._thread is None:
            lines = frame.Frame(paint, self._snapshot, self._inbox, self._cursor()).lines(room)
        else:
            lines = self._thread_lines(paint, self._thread, room)
        self._is_watched = False
        return [*lines, *[""] * (room - len(lines)), self._footer(paint)]

    def _thread_lines(self, paint: Painter, thread: list[Message], room: int) -> list[str]:
        """It opens at the person's first unread message, and each is read once its end has been on the screen."""
        lines, places = frame.thread_lines(paint, thread, self._question(), self._task(), self._snapshot["now"])
        if agent := self._agent():
            lines = frame.step_lines(paint, agent, self._snapshot["now"])
        own = needs.own_names(self._person)
        unread = {
            mail["id"]: place
            for mail, place in zip(thread, places, strict=True)
            if mail["recipient"] in own and not mail["read_at"]
        }
        if self._scroll is None:
            first = next(iter(unread.values()), None)
            self._scroll = first.start if first and first != places[0] else 0
        top = self._scroll = max(min(self._scroll, len(lines) - room), 0)
        seen = [message_id for message_id, place in unread.items() if top < place.stop <= top + room]
        if seen and self._is_watched and self._inbox:
            with contextlib.suppress(MailError):  # It stays in "Needs you".
                self._box.call(mark_read, agent=self._person, ids=seen)
        return lines[top : top + room]

    def press(self, key: str) -> None:
        self._notice, self._is_watched = "", True
        try:
            if self._prompt:
                self._edit(key, self._prompt)
            elif key == "q":
                self.done = True
            elif self._thread is not None:
                self._steer_thread(key)
            elif self._selected and self._selected in self._rows():
                self._steer_rows(key, self._selected)
        except MailError as error:
            self._notice = error.message

    def _steer_thread(self, key: str) -> None:
        if key in ("escape", "backspace", "enter"):
            self._thread = None
        elif key in _MOVES:
            self._scroll = (self._scroll or 0) + _MOVES[key]
        elif key in _ACTS and names.is_id(self._selected_key()):
            self._begin(key)

    def _steer_rows(self, key: str, selected: tuple[int, str]) -> None:
        rows, section = self._rows(), selected[0]
        if key in _MOVES:
            if abs(_MOVES[key]) > 1:  # Paging stops at the section's end.
                rows = [row for row in rows if row[0] == section]
            self._selected = rows[min(max(rows.index(selected) + _MOVES[key], 0), len(rows) - 1)]
        elif key == "tab":
            self._selected = next((row for row in rows if row[0] > section), rows[0])
        elif key != "enter" and key not in _ACTS:
            return
        elif key == "enter" and self._agent():
            self._thread, self._scroll = [], 0  # Its steps take the place of a thread.
        elif not names.is_id(self._selected_key()):
            self._notice = "Select a question, a task or a message first."
        elif key == "enter":
            self._thread, self._scroll = self._box.thread(self._person, self._selected_key()), None
        else:
            self._begin(key)

    def _begin(self, key: str) -> None:
        selection = _Selection(self._box, self._person, self._selected_key(), self._question(), self._task())
        self._prompt, self._typed = _ACTS[key](selection), ""

    def _edit(self, key: str, prompt: Prompt) -> None:
        if key == "escape":
            self._prompt = None
        elif key == "backspace":
            self._typed = self._typed[:-1]
        elif key == "clear":
            self._typed = ""
        elif len(key) == 1:
            self._typed += key
        elif key == "enter" and (self._typed.strip() or not prompt.needs_text):
            # On a failure the prompt stays, so that the typed text is not lost.
            self._notice = prompt.run(self._typed)
            self._prompt = None
            self.refresh()
