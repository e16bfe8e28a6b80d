"""One frame: who is stuck, on whom, and for how long."""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from agent_mail.base import output, times
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.base.records import AgentRow, Message, QuestionRow, Task
from agent_mail.person.inbox import inbox
from agent_mail.person.records import NeedRow, Overview
from agent_mail.person.sheet import COLOURS, Cell, Row, Sheet, for_stream, toned
from agent_mail.person.snapshot import snapshot as take_snapshot
from agent_mail.team.states import STATES, WATCH_LOOKS
from agent_mail.text import words, work
from agent_mail.work.obligations import ASKER_LOOKS

NEEDS, QUESTIONS, TASKS, AGENTS, MAIL = range(5)
MOST_ROWS = 1000
_TURNS = (NEEDS, QUESTIONS, AGENTS, NEEDS, TASKS, MAIL, NEEDS, QUESTIONS, AGENTS, TASKS, QUESTIONS, AGENTS)
_QUESTION_HEADS = ("", "id", "stuck", "blocks", "for", "on", "now with", "question")
_AGENT_HEADS = ("agent", "watch", "unread", "oldest", "owes", "awaits", "seen", "")
_WIDE = 120
Cells = list[str | Cell]


class Place(NamedTuple):
    """A row by its identity, and not by its number: a new question must not slip under a key press."""

    section: int
    key: str  # A message's id or an agent's name.


class _Section(NamedTuple):
    title: str
    rows: Mapping[str, Any]
    cells: Callable[[Any], Cells]
    heads: Sequence[str] = ()


def _share(wanted: list[int], rows: int) -> list[int]:
    """Deal the rows out in turns, so that each section gets some and the more pressing get more."""
    given = [0] * len(wanted)
    while rows > 0 and given != wanted:
        for section in _TURNS:
            if rows > 0 and given[section] < wanted[section]:
                given[section] += 1
                rows -= 1
    return given


def _task(row: Task) -> Cells:
    subject = Cell(work.with_result(row["subject"], row))
    if "trouble" in row:
        subject = Cell(f"[{row['trouble']}] {subject.text}", "red")
    elif row.get("paused"):
        subject = Cell(f"[paused] {subject.text}", "yellow")
    return [
        Cell(words.short(row["id"]), "dim"),
        row["assignee"],
        work.task_state(row),
        subject,
    ]


class Frame:
    """What the mailbox held at one moment. Through a limited key it has no `overview`."""

    def __init__(self, box: Connection, person: str, project: str | None) -> None:
        self._snapshot = snapshot = box.call(take_snapshot, project=project)
        self.overview: Overview | None = None
        try:
            self.overview = box.call(inbox, agent=person, project=project, limit=MOST_ROWS)
        except MailError as error:
            if error.code != "not_allowed":
                raise
        self.now = snapshot["now"]
        self.needs = {row["id"]: row for row in self.overview["needs"]} if self.overview else {}
        self.questions = {row["id"]: row for row in snapshot["questions"]}
        self.tasks = {row["id"]: row for row in snapshot["tasks"]}
        self.agents = {row["agent"]: row for row in snapshot["agents"]}
        self.places = [Place(number, key) for number, each in enumerate(self._sections()) for key in each.rows]

    def _sections(self, is_wide: bool = False) -> list[_Section]:
        snapshot = self._snapshot
        states: Counter[str] = Counter(row["watch_state"] for row in snapshot["agents"])
        tally = ", ".join(f"{states[state]} {state}" for state in WATCH_LOOKS if states[state])
        with_tasks = ", and tasks for a person" if any(row["is_task"] for row in snapshot["questions"]) else ""
        asked = f"Open questions{with_tasks}: {snapshot['questions_total']}"
        return [
            _Section(f"Needs you: {self.overview and self.overview['needs_total']}", self.needs, self._need),
            _Section(asked, self.questions, lambda row: self._question(row, is_wide), _QUESTION_HEADS),
            _Section(f"Tasks: {snapshot['tasks_total']}", self.tasks, _task),
            _Section(f"Agents: {tally}", self.agents, lambda row: self._agent(row, is_wide), _AGENT_HEADS),
            _Section("Recent mail", {row["id"]: row for row in snapshot["mail"]}, self._mail),
        ]

    def _age(self, instant: int | None) -> str:
        return "" if instant is None else times.span(self.now - instant)

    def _banner_without_questions(self) -> Cell:
        news = []
        if self.overview and self.overview["needs_total"]:
            news.append(f"{self.overview['needs_total']} for you.")
        if self.overview and self.overview["troubles_total"]:
            news.append(f"{self.overview['troubles_total']} in trouble.")
        if self.overview and self.overview["pauses"]:
            news.append("A pause holds.")
        if killed := [str(name) for name, row in self.agents.items() if row["watch_state"] == "stale"]:
            news.append(f"Watch killed: {', '.join(killed)}")
        return Cell(" ".join([" No open questions.", *news]), "warning" if news else "calm")

    def _banner(self) -> Cell:
        if not self.questions:
            return self._banner_without_questions()
        worst = self._snapshot["questions"][0]
        how = ASKER_LOOKS[worst["blocks"]].label.upper()
        line = f" {worst['sender']} {how} {self._age(worst['asked'])} on {worst['recipient']}"
        if worst["is_task"]:
            line = f" {worst['why']}"
        if worst["recipient_state"] == "stale":
            line += " (watch killed)"
        if "deadlock" in worst:
            line += " (deadlock)"
        if for_people := sum(question["at_person"] for question in self.questions.values()):
            line += f" · {for_people} for a person"
        return Cell(line, "alarm" if worst["blocks"] == "halted" else "warning")

    def _need(self, row: NeedRow) -> Cells:
        label = Cell(row["label"], COLOURS[row["tone"]])
        return [Cell(self._age(row["since"]), "dim"), Cell(row["agent"], "bold"), label, row["subject"]]

    def _question(self, row: QuestionRow, is_wide: bool) -> Cells:
        marks = {
            "replied": row["replied"],
            "deadlock": "deadlock" in row,
            "asked back": "turn" in row,
            "task": row["is_task"],
        }
        subject = [*(f"[{mark}]" for mark, applies in marks.items() if applies), str(row["subject"])]
        subject += [f"({number}) {choice}" for number, choice in enumerate(row.get("choices", []), 1)]
        if is_wide and row["default_action"]:
            subject.append(f"(else: {row['default_action']})")
        holder = row["holders"][-1] if is_wide and len(row["holders"]) > 1 else ""
        return [
            Cell("!" if row["at_person"] else "", "red"),
            Cell(words.short(row["id"]), "dim"),
            Cell(row["sender"], "bold"),
            toned(row["blocks"], ASKER_LOOKS[row["blocks"]]),
            Cell(self._age(row["asked"]), "bold"),
            Cell(row["recipient"], "red" if row["recipient_state"] == "stale" else ""),
            Cell(holder, "red" if row["at_person"] else ""),
            " ".join(subject),
        ]

    def _remark(self, row: AgentRow, is_wide: bool) -> Cell:
        if row["stuck"]:
            return Cell("halted", "red")
        if "paused" in row:
            return Cell("paused", "yellow")
        if "trouble" in row:
            return Cell(row["trouble"], "red")
        if doing := row.get("doing"):
            return Cell(f"{self._age(times.parse(doing['since']))} {doing.get('step', doing['cause'])}", "cyan")
        state = STATES[row["state"]]
        remark = state.label if state.has_hooks else ""  # Of the others, the column of the watch says all.
        if is_wide and row["coordinator"] and not row["depth"]:
            remark += f" under {row['coordinator']}"
        return Cell(remark.strip(), COLOURS[state.tone] or "dim")

    def _agent(self, row: AgentRow, is_wide: bool) -> Cells:
        depth, state = min(row["depth"], 3), row["watch_state"]
        indent = "  " * (depth - 1) + "└ " if depth else ""
        return [
            Cell(f"{indent}{row['agent']}", "red" if row["stuck"] else ""),
            toned(state, WATCH_LOOKS[state]),
            str(row["unread"] or ""),
            self._age(row["oldest"]),
            Cell(str(row["owes"] or ""), "yellow"),
            str(row["awaits"] or ""),
            Cell("" if state == "armed" else self._age(times.parse(row["last_seen"])), "dim"),
            self._remark(row, is_wide),
        ]

    def _mail(self, row: Message) -> Cells:
        age = Cell(self._age(times.parse(row["created"])), "dim")
        return [age, words.author(row["sender"], row.get("via")), Cell("→", "dim"), row["recipient"], row["subject"]]

    def draw(self, sheet: Sheet, height: int, selected: Place | None = None) -> None:
        sheet.bar(*self._banner())
        for warning in self._snapshot["warnings"][:3]:
            sheet.bar(f" {warning}", "red")
        if pauses := self.overview and self.overview["pauses"]:
            sheet.bar(f" Paused: {'everyone' if '*' in pauses else ', '.join(pauses)}", "yellow")
        sections = self._sections(is_wide=sheet.columns >= _WIDE)
        above_rows = sum(2 if section.heads else 1 for section in sections if section.rows)
        rooms = _share([len(section.rows) for section in sections], height - len(sheet.lines) - above_rows)
        for number, (section, room) in enumerate(zip(sections, rooms, strict=True)):
            chosen = selected.key if selected and selected.section == number else None
            if room:
                _draw_section(sheet, section, room, chosen, says_if_cut=number != MAIL)
        del sheet.lines[height:]


def _draw_section(sheet: Sheet, section: _Section, room: int, chosen: str | None, says_if_cut: bool) -> None:
    """The page of its rows that has the chosen one."""
    keys, title = list(section.rows), section.title
    page = 0 if chosen is None else keys.index(chosen) // room
    first = min(page * room, len(keys) - room)
    if says_if_cut and room < len(keys):
        title += f" · showing {first + 1}-{first + room}"
    sheet.bar(f"─ {title} ".ljust(sheet.columns, "─"), "cyan")
    rows = []
    for key in keys[first : first + room]:
        cells = section.cells(section.rows[key])
        rows.append(Row(["▸", *cells], style="reverse") if key == chosen else Row([" ", *cells]))
    sheet.table(("", *section.heads) if section.heads else (), rows)


def print_one(person: str, project: str | None, ascii_only: bool) -> None:
    sheet, rows = for_stream(1, ascii_only), shutil.get_terminal_size().lines or 24
    with Connection() as box:
        Frame(box, person, project).draw(sheet, max(rows - 1, 1))
    output.write(sheet.text())
