"""The live dashboard: what is selected, and what each key does with it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from agent_mail.base import names
from agent_mail.base.errors import MailError
from agent_mail.base.records import Message, QuestionRow, Receipt, Task
from agent_mail.base.text import counted, one_line, recipients_of
from agent_mail.mailbox import Mailbox
from agent_mail.person import needs
from agent_mail.person.answer import answer
from agent_mail.person.inbox import mark_read
from agent_mail.person.sheet import Sheet, head, width
from agent_mail.person.terminal.frame import MOST_ROWS, NEEDS, QUESTIONS, TASKS, Frame, Place
from agent_mail.text import mail, team, work

_MOVES = {"up": -1, "k": -1, "down": 1, "j": 1, "page-up": -10, "page-down": 10, " ": 10}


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
        senders = [each["sender"] for each in self.box.thread(self.person, self.id) if each["id"] == self.id]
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
        others, effect = self.box.tasks(limit=MOST_ROWS)["tasks"], ""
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


class App:
    def __init__(self, box: Mailbox, person: str, project: str | None) -> None:
        self._box = box
        self._person = person
        self._project = project
        self._frame = Frame(box, person, project)
        box.link.patience = 0.2  # A frame may be late, but a key must not be.
        self._selected = Place(NEEDS, "")
        self._thread: list[Message] | None = None  # Of the row that is open. That of an agent is empty.
        self._scroll: int | None = None  # None until the thread has been drawn.
        self._is_watched = False  # A key has just been pressed, so someone sees the next frame.
        self.prompt: Prompt | None = None
        self._typed = ""
        self._notice = ""
        self._announced: set[str] = set()
        self.done = False

    def _read_thread(self) -> list[Message]:
        key = self._selected.key
        return self._box.thread(self._person, key) if names.is_id(key) else []

    def refresh(self) -> None:
        try:
            self._frame = Frame(self._box, self._person, self._project)
            if self._thread is not None:
                self._thread = self._read_thread()
        except MailError as error:
            if error.code not in ("mailbox_locked", "remote_unavailable", "not_found"):
                raise
            self._notice = f"This frame may be old. {error.message}"

    def has_news_for_a_person(self) -> bool:
        reached = {*self._frame.needs, *(key for key, row in self._frame.questions.items() if row["at_person"])}
        news, self._announced = reached - self._announced, reached
        return bool(news)

    def _help(self) -> str:
        if self._selected.key in self._frame.tasks:
            way = "enter open" if self._thread is None else "esc back"
            return f"{way}  a write  r accept  b send back  g give  c cancel  q quit"
        way = "j/k move  tab section  enter open" if self._thread is None else "j/k scroll  esc back"
        return f"{way}  a answer  r resolve  q quit"

    def _draw_footer(self, sheet: Sheet) -> None:
        if self.prompt:
            label = head(sheet.safe(self._notice or self.prompt.label), sheet.columns * 2 // 3)
            end_of_typed = head(sheet.safe(self._typed)[::-1], sheet.columns - width(label) - 2)[::-1]
            sheet.bar(f"{label} {end_of_typed}_", "reverse")
        elif self._notice:
            sheet.bar(self._notice, "bold")
        else:
            sheet.bar(f"{self._help()}  {self._person}", "dim")

    def draw(self, sheet: Sheet, height: int) -> None:
        room, places = max(height - 1, 0), self._frame.places
        if self._thread is None:
            # What has left "Needs you" may still be open.
            wanted = [self._selected, Place(QUESTIONS, self._selected.key), Place(TASKS, self._selected.key)]
            self._selected = next((place for place in wanted + places if place in places), self._selected)
            self._frame.draw(sheet, room, self._selected if places else None)
        else:
            self._scroll_thread(sheet, self._draw_thread(sheet, self._thread), room)
        self._is_watched = False
        sheet.lines += [""] * (room - len(sheet.lines))
        self._draw_footer(sheet)

    def _draw_thread(self, sheet: Sheet, thread: list[Message]) -> dict[str, range]:
        """In the forms of `--text`. Returns the lines that each of the person's unread messages takes."""
        frame, key = self._frame, self._selected.key
        if key in frame.tasks:
            work.task_table(sheet, [frame.tasks[key]], frame.now)
        elif key in frame.questions:
            work.question_table(sheet, [frame.questions[key]], 1)
        elif key in frame.agents:
            team.status(sheet, [frame.agents[key]], frame.now)
            if "doing" not in frame.agents[key]:
                sheet.say(f"{key} is in no turn of `run`.")
        unread = {}
        for before, message in zip([None, *thread], thread, strict=False):
            start = len(sheet.lines) if before else 0
            mail.one_message(sheet, message, before, frame.now)
            if message["recipient"] in needs.own_names(self._person) and not message["read_at"]:
                unread[message["id"]] = range(start, len(sheet.lines))
        return unread

    def _scroll_thread(self, sheet: Sheet, unread: dict[str, range], room: int) -> None:
        """It opens at the person's first unread message, and each is read once its end has been on the screen."""
        if self._scroll is None:
            self._scroll = min((lines.start for lines in unread.values()), default=0)
        top = self._scroll = max(min(self._scroll, len(sheet.lines) - room), 0)
        sheet.lines = sheet.lines[top : top + room]
        seen = [message_id for message_id, lines in unread.items() if top < lines.stop <= top + room]
        if seen and self._is_watched and self._frame.overview:
            with contextlib.suppress(MailError):  # It stays in "Needs you".
                self._box.call(mark_read, agent=self._person, ids=seen)

    def press(self, key: str) -> None:
        self._notice, self._is_watched = "", True
        try:
            if self.prompt:
                self._edit(key, self.prompt)
            elif key == "q":
                self.done = True
            elif self._thread is not None:
                self._steer_thread(key)
            elif self._selected in self._frame.places:
                self._steer_rows(key)
        except MailError as error:
            self._notice = error.message

    def _steer_thread(self, key: str) -> None:
        if key in ("escape", "backspace", "enter"):
            self._thread = None
        elif key in _MOVES:
            self._scroll = (self._scroll or 0) + _MOVES[key]
        elif key in _ACTS:
            self._begin(key)

    def _steer_rows(self, key: str) -> None:
        places, section = self._frame.places, self._selected.section
        if key in _MOVES:
            if abs(_MOVES[key]) > 1:  # Paging stops at the section's end.
                places = [place for place in places if place.section == section]
            self._selected = places[min(max(places.index(self._selected) + _MOVES[key], 0), len(places) - 1)]
        elif key == "tab":
            self._selected = next((place for place in places if place.section > section), places[0])
        elif key == "enter":
            self._thread, self._scroll = self._read_thread(), None
        elif key in _ACTS:
            self._begin(key)

    def _begin(self, act: str) -> None:
        frame, key = self._frame, self._selected.key
        if not names.is_id(key):
            raise _refuse("Select a question, a task or a message first.")
        selection = _Selection(self._box, self._person, key, frame.questions.get(key), frame.tasks.get(key))
        self.prompt, self._typed = _ACTS[act](selection), ""

    def _edit(self, key: str, prompt: Prompt) -> None:
        if key == "escape":
            self.prompt = None
        elif key == "backspace":
            self._typed = self._typed[:-1]
        elif key == "clear":
            self._typed = ""
        elif len(key) == 1:
            self._typed += key
        elif key == "enter" and (self._typed.strip() or not prompt.needs_text):
            # On a failure the prompt stays, so that the typed text is not lost.
            self._notice = prompt.run(self._typed)
            self.prompt = None
            self.refresh()
