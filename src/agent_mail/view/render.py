"""The layout of one frame: who is stuck, on whom, and for how long."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from agent_mail import clock
from agent_mail.ladder import Standing
from agent_mail.view import text
from agent_mail.view.paint import Cell, Painter
from agent_mail.view.snapshot import Row, Snapshot

_BLOCKS = {"halted": "red", "degraded": "yellow", "none": ""}
_STATES = {"armed": "green", "released": "yellow", "stale": "red", "never": "dim"}
_SECTION_HEAD = (2, 2, 1)


def _share(wanted: list[int], rows: int) -> list[int]:
    """Deal the rows out in turns, three to questions and agents for each one to mail."""
    given = [0, 0, 0]
    while rows > 0 and given != wanted:
        for section in (0, 1, 2, 0, 1, 0, 1):
            if rows > 0 and given[section] < wanted[section]:
                given[section] += 1
                rows -= 1
    return given


class Frame:
    """`cursor` is (section, row), or None in a frame that nobody steers."""

    def __init__(self, paint: Painter, snapshot: Snapshot, cursor: tuple[int, int] | None) -> None:
        self._paint = paint
        self._snapshot = snapshot
        self._cursor = cursor
        longest = max((len(str(agent)) for agent in snapshot.states), default=0)
        self._name = max(min(longest, paint.columns // 5), 8)
        self._wide = paint.columns >= 120

    def _age(self, instant: int | None) -> str:
        return "" if instant is None else clock.span(self._snapshot.now - instant)

    def _banner(self) -> str:
        if not self._snapshot.questions:
            killed = [str(row["agent"]) for row in self._snapshot.agents if row["watch_state"] == "stale"]
            if killed:
                return self._paint.whole(f" No open questions. Watch killed: {', '.join(killed)}", "warning")
            return self._paint.whole(" No open questions.", "calm")
        worst = self._snapshot.questions[0]
        question = worst.question
        how = "waiting" if question.blocks == "none" else question.blocks.upper()
        line = f" {question.sender} {how} {self._age(question.asked)} on {question.recipient}"
        if self._snapshot.states[question.recipient] == "stale":
            line += " (watch killed)"
        if for_people := sum(standing.at_person for standing in self._snapshot.questions):
            line += f" {self._paint.glyph('dot')} {for_people} for a person"
        return self._paint.whole(line, "alarm" if question.blocks == "halted" else "warning")

    def _question(self, standing: Standing | None) -> list[Cell]:
        if standing is None:
            titles = ("", "STUCK", "BLOCKS", "FOR", "ON", "NOW WITH", "QUESTION")
            styles = ("",) * 7
        else:
            question = standing.question
            subject = ("[replied] " if question.id in self._snapshot.replied else "") + str(question.subject)
            if self._wide and question.default_action:
                subject += f" (else: {question.default_action})"
            holder = standing.holders[-1] if len(standing.holders) > 1 else ""
            mark, age = "!" * standing.at_person, self._age(question.asked)
            titles = (mark, question.sender, question.blocks, age, question.recipient, holder, subject)
            silent = "red" if self._snapshot.states[question.recipient] == "stale" else ""
            styles = ("red", "bold", _BLOCKS[question.blocks], "bold", silent, "red" * standing.at_person, "")
        cells: list[Cell] = list(zip(titles, (1, self._name, 8, -6, self._name, self._name, 0), styles, strict=True))
        cells.insert(4, ("", 1, ""))  # Keeps the right-aligned age apart from the next name.
        return cells if self._wide else cells[:6] + cells[7:]

    def _agent(self, row: Row | None) -> list[Cell]:
        widths = (1, min(self._name + 6, max(self._paint.columns - 58, 12)), 8, -6, -7, -5, -7, -7, 0)
        if row is None:
            titles = ("", "AGENT", "WATCH", "UNREAD", "OLDEST", "OWES", "AWAITS", "SEEN", "")
            return [(title, width, "") for title, width in zip(titles, widths, strict=True)]
        depth = min(row["depth"], 3)
        indent = "  " * (depth - 1) + f"{self._paint.glyph('branch')} " if depth else ""
        state, detached = row["watch_state"], self._wide and bool(row["coordinator"]) and not depth
        cells = [
            ("", ""),
            (indent + str(row["agent"]), "red" if row["stuck"] else ""),
            (state, _STATES[state]),
            (row["unread"] or "", ""),
            (self._age(row["oldest"]), ""),
            (row["owes"] or "", "yellow"),
            (row["awaits"] or "", ""),
            ("" if state == "armed" else self._age(clock.parse(row["last_seen"])), "dim"),
            (" halted", "red") if row["stuck"] else (f" under {row['coordinator']}" * detached, "dim"),
        ]
        return [(value, width, style) for (value, style), width in zip(cells, widths, strict=True)]

    def _mail(self, row: Row) -> list[Cell]:
        return [
            (self._age(clock.parse(row["created"])), -8, "dim"),
            (row["sender"], self._name, ""),
            (self._paint.glyph("arrow"), 1, "dim"),
            (row["recipient"], self._name, ""),
            (row["subject"], 0, ""),
        ]

    def _section(
        self, section: int, title: str, items: Sequence[Any], room: int, cells: Callable[[Any], list[Cell]]
    ) -> list[str]:
        paint = self._paint
        chosen = self._cursor[1] if self._cursor and self._cursor[0] == section else -1
        first = min(max(chosen, 0) // room * room, len(items) - room)
        shown = items[first : first + room]
        if len(shown) < len(items) and section != 2:
            title += f" {paint.glyph('dot')} showing {first + 1}-{first + len(shown)}"
        lines = [paint.heading(title)]
        if _SECTION_HEAD[section] == 2:
            lines.append(paint.line(("", 1, ""), *cells(None), style="dim"))
        for place, item in enumerate(shown, first):
            pointer = paint.glyph("cursor") * (place == chosen)
            lines.append(paint.line((pointer, 1, ""), *cells(item), style="reverse" * (place == chosen)))
        return lines

    def lines(self, rows: int) -> list[str]:
        snapshot = self._snapshot
        states = Counter(row["watch_state"] for row in snapshot.agents)
        tally = ", ".join(f"{states[state]} {state}" for state in _STATES if states[state])
        sections: list[tuple[str, Sequence[Any], Callable[[Any], list[Cell]]]] = [
            (f"Open questions: {len(snapshot.questions)}", snapshot.questions, self._question),
            (f"Agents: {tally}", snapshot.agents, self._agent),
            ("Recent mail", snapshot.mail, self._mail),
        ]
        sizes = [len(items) for _, items, _ in sections]
        rooms = _share(sizes, rows - 1 - sum(head for head, size in zip(_SECTION_HEAD, sizes, strict=True) if size))
        lines = [self._banner()]
        for section, (title, items, cells) in enumerate(sections):
            if rooms[section]:
                lines += self._section(section, title, items, rooms[section], cells)
        return lines[:rows]


def thread_lines(paint: Painter, mail: list[Row], standing: Standing | None, now: int) -> list[str]:
    def wrapped(value: object, style: str = "", indent: str = "") -> list[str]:
        parts = text.wrap(paint.safe(value), max(paint.columns - len(indent), 2))
        return [paint.whole(indent + part, style) for part in parts]

    lines = []
    if standing:
        question = standing.question
        lines += wrapped(f"Open ({question.blocks}), with {', '.join(standing.holders)}", "yellow")
        if question.default_action:
            lines += wrapped(f"Without an answer: {question.default_action}", "yellow")
    for message in mail:
        age = clock.span(now - (clock.parse(message["created"]) or now))
        lines.append(paint.heading(f"{message['sender']} {paint.glyph('arrow')} {message['recipient']}, {age} ago"))
        lines += wrapped(message["subject"], "bold")
        for line in str(message["body"]).split("\n") if message["body"] else ():
            lines += wrapped(line.expandtabs(4), indent="  ")
        if message["refs"]:
            lines += wrapped(f"refs: {message['refs']}", "dim", "  ")
    return lines
